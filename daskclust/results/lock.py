"""The lock that lets one run at a time write to a result folder.

It has two parts. The system's `flock` holds for as long as its process lives, but many cluster
file systems lack it, or apply it to one node only. A *lease* works anywhere: its holder keeps
touching a file, and another run takes over once that has ceased.
"""

import errno
import time
from _thread import interrupt_main
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, LeaseCompromise, SoftFileLease, Timeout

from daskclust.errors import InputError
from daskclust.runtime import progress, stopping
from daskclust.runtime.disk import writing_to

RENEWAL_SECONDS, LEASE_SECONDS = 1, 30
_LOCK, _LEASE = ".daskclust-lock", ".daskclust-lease"
_NO_FLOCK = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)


def is_locked(folder: Path) -> bool:
    """A run that was killed on another machine counts until its lease has expired."""
    try:
        if (folder / _LOCK).exists():
            with _flocked(folder, timeout=0):
                pass
        if time.time() - _renewed(folder) < LEASE_SECONDS:
            with _lease(folder).acquire(timeout=0):  # it sees whether a holder here has died
                pass
    except Timeout:
        return True
    return False


@contextmanager
def locked(folder: Path, output: str) -> Iterator[None]:
    """Hold the lock of `folder`, which messages call `output`."""
    with writing_to(folder, "choose another output folder"), ExitStack() as held:
        try:
            held.enter_context(_flocked(folder, timeout=0.5))  # `is_locked` holds it for an instant
            held.callback(_remove, folder / _LOCK)
            held.enter_context(_leased(folder))
        except Timeout:
            raise InputError(f"Another run is writing to {output}. Wait for it.") from None
        yield


@contextmanager
def _flocked(folder: Path, timeout: float) -> Iterator[None]:
    """It does nothing where the file system has no `flock`."""
    lock = FileLock(folder / _LOCK, fallback_to_soft=False)
    try:
        lock.acquire(timeout)
    except OSError as error:
        if error.errno not in _NO_FLOCK:
            raise
    try:
        yield
    finally:
        lock.release()


@contextmanager
def _leased(folder: Path) -> Iterator[None]:
    """Wait for the lease to expire, but give up as soon as its holder renews it."""
    lease, first = _lease(folder), _renewed(folder)

    def is_renewed() -> bool:
        return _renewed(folder) not in (first, 0)

    try:
        lease.acquire(timeout=0)
    except Timeout:
        with progress.stage("waiting for an earlier run's lock"):
            lease.acquire(timeout=2 * LEASE_SECONDS, cancel_check=is_renewed)
    try:
        with stopping.on_stop(lease.release):
            yield
    finally:
        lease.release()


def _lease(folder: Path) -> SoftFileLease:
    return SoftFileLease(
        folder / _LEASE,
        lease_duration=LEASE_SECONDS,
        heartbeat_interval=RENEWAL_SECONDS,
        on_compromise=_stop_if_superseded,
        thread_local=False,  # a signal's thread releases it
    )


def _stop_if_superseded(loss: LeaseCompromise) -> None:
    """A run that was suspended may wake to find that another has taken over."""
    if loss.reason == "owner-changed":
        interrupt_main()


def _renewed(folder: Path) -> float:
    """When the lease was last touched, or 0 if there is none."""
    try:
        return (folder / _LEASE).stat().st_mtime
    except FileNotFoundError, NotADirectoryError:
        return 0


def _remove(file: Path) -> None:
    with suppress(OSError):  # Windows cannot remove an open file
        file.unlink()
