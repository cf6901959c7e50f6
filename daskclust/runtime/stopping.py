"""Ends the process promptly on a signal, also in the middle of a kernel.

Python runs its handlers only between bytecodes, so a thread of its own listens. It need not wait
for the work: checkpoints are atomic, and whatever is unfinished is done again.
"""

import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

GRACE_SECONDS = 5
_SIGNALS = [getattr(signal, n) for n in ("SIGINT", "SIGTERM", "SIGUSR1") if hasattr(signal, n)]
_actions: list[Callable[[], Any]] = []
_received: list[signal.Signals] = []


def stop_on_signals() -> None:
    """For the main thread of a program."""
    receiver, sender = socket.socketpair()
    sender.setblocking(False)
    signal.set_wakeup_fd(sender.fileno())
    for each in _SIGNALS:
        signal.signal(each, lambda *_: threading.Event().wait())  # the main thread goes no further
    threading.Thread(target=_listen, args=(receiver, sender), daemon=True).start()


@contextmanager
def on_stop(action: Callable[[], Any]) -> Iterator[None]:
    """Do this if a signal ends the process within the block."""
    _actions.append(action)
    try:
        yield
    finally:
        _actions.remove(action)


def received() -> str:
    return _received[0].name


def wait_for(condition: Callable[[], Any], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.1)
    return True


def _listen(receiver: socket.socket, _kept_open: socket.socket) -> None:
    while (number := receiver.recv(1)[0]) not in _SIGNALS:
        pass
    _received.append(signal.Signals(number))
    # Side by side, because one may wait for a lock that the halted main thread holds.
    threads = [threading.Thread(target=_attempt, args=(each,), daemon=True) for each in _actions]
    for thread in threads:
        thread.start()
    wait_for(lambda: not any(thread.is_alive() for thread in threads), GRACE_SECONDS)
    message = f"Stopped by {received()}. The same command goes on from here.\n"
    _attempt(lambda: os.write(sys.stderr.fileno(), message.encode()))
    os._exit(128 + number)


def _attempt(action: Callable[[], Any]) -> None:
    with suppress(Exception):
        action()
