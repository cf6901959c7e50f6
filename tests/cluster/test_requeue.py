"""Checkpoints are not flushed, so they count only if their machine outlived the run."""

import shutil
import signal
import socket
import subprocess
import sys
from contextlib import suppress

import psutil
import pytest

from daskclust.data.resuming import resuming

RUN = """
import os, pathlib, sys, time
from daskclust.runtime.stopping import stop_on_signals
from daskclust.data.resuming import resuming

stop_on_signals()
with resuming(pathlib.Path(sys.argv[1]), "job"):
    os.kill(os.getpid(), int(sys.argv[2]))
    time.sleep(120)
"""


def resumes(folder):
    with resuming(folder, "job") as answer:
        return answer


@pytest.mark.parametrize("ending", [signal.SIGUSR1, signal.SIGKILL])
def test_another_node_resumes_only_a_run_that_was_stopped(tmp_path, monkeypatch, ending):
    subprocess.run([sys.executable, "-c", RUN, tmp_path / "a", str(int(ending))], check=False)
    assert resumes(shutil.copytree(tmp_path / "a", tmp_path / "b"))
    monkeypatch.setattr(socket, "gethostname", lambda: "another-node")
    assert resumes(tmp_path / "a") == (ending == signal.SIGUSR1)


def test_a_failed_run_resumes_elsewhere_but_not_after_a_reboot(tmp_path, monkeypatch):
    with suppress(MemoryError), resuming(tmp_path / "a", "job"):
        raise MemoryError
    monkeypatch.setattr(psutil, "boot_time", lambda: 0.0)
    assert not resumes(shutil.copytree(tmp_path / "a", tmp_path / "b"))
    monkeypatch.setattr(socket, "gethostname", lambda: "another-node")
    assert resumes(tmp_path / "a")
