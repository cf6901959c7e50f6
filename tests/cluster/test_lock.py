"""One run at a time, on a file system without flock, from machines with different names."""

import errno
import fcntl
import signal
import subprocess
import sys

import pytest

from daskclust import InputError
from daskclust.results import lock

HOLDER = """
import errno, fcntl, pathlib, socket, sys, time
from daskclust.results import lock
from daskclust.runtime.stopping import stop_on_signals

def flock(*_):
    raise OSError(errno.ENOSYS, "Function not implemented")

fcntl.flock, socket.gethostname = flock, lambda: "another-node"
lock.RENEWAL_SECONDS, lock.LEASE_SECONDS = 0.05, float(sys.argv[2])
stop_on_signals()
with lock.locked(pathlib.Path(sys.argv[1]), "out"):
    print(flush=True)
    time.sleep(120)
"""


@pytest.fixture
def hold(tmp_path, monkeypatch):
    """Starts a run on another node that holds the lock of `tmp_path`."""
    holders = []

    def flock(*_):
        raise OSError(errno.ENOLCK, "No locks available")

    def start(lease_seconds):
        monkeypatch.setattr(lock, "LEASE_SECONDS", lease_seconds)
        monkeypatch.setattr(lock, "RENEWAL_SECONDS", 0.05)
        command = [sys.executable, "-c", HOLDER, tmp_path, str(lease_seconds)]
        holders.append(holder := subprocess.Popen(command, stdout=subprocess.PIPE))
        assert holder.stdout.readline()
        return holder

    monkeypatch.setattr(fcntl, "flock", flock)
    yield start
    for holder in holders:
        holder.kill()
        holder.communicate()


def test_a_live_run_keeps_others_out_and_frees_the_lock_on_a_signal(tmp_path, hold):
    holder = hold(lease_seconds=1000)
    assert lock.is_locked(tmp_path)
    with pytest.raises(InputError, match="Another run"), lock.locked(tmp_path, "out"):
        pass
    holder.send_signal(signal.SIGUSR1)
    assert holder.wait() == 138
    assert not lock.is_locked(tmp_path)
    with lock.locked(tmp_path, "out"):
        assert lock.is_locked(tmp_path)
    assert not list(tmp_path.iterdir())


def test_the_lock_of_a_killed_run_is_taken_over(tmp_path, hold):
    holder = hold(lease_seconds=0.5)
    holder.kill()
    holder.wait()
    with lock.locked(tmp_path, "out"):
        pass
    assert not list(tmp_path.iterdir())


def test_a_suspended_run_stops_once_it_finds_itself_superseded(tmp_path, hold):
    holder = hold(lease_seconds=0.5)
    holder.send_signal(signal.SIGSTOP)
    with lock.locked(tmp_path, "out"):
        holder.send_signal(signal.SIGCONT)
        assert holder.wait(timeout=30) == 130
        assert list(tmp_path.glob("*lease"))
