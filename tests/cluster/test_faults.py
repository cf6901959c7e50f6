"""Runs that are disturbed end with the labels of one that was not."""

import errno
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
from runs import assert_same_labels, reaches, read_until, start, wait_until, workers_of
from samples import BLOBS, REPOSITORY, read_zarr, save_csv

from daskclust.data import checkpoints
from daskclust.data.rows import Rows
from daskclust.legclust import layers
from daskclust.results import arrays
from daskclust.workflow import runner

PROCESSES = ("--config", REPOSITORY / "configs/processes.yaml", "--workers", 2)


def test_workers_and_the_driver_are_killed_in_turn(flow, daskclust):
    command = ("run", flow, "-o", "out", *PROCESSES)
    driver = start(*command, stderr=subprocess.PIPE)
    read_until(driver, "gmm: EM")
    assert "Another run" in daskclust(*command, code=2)
    workers_of(driver)[0].kill()
    read_until(driver, "legclust: neighbours")
    driver.kill()
    driver.wait()
    assert "killed\n  stage    legclust" in daskclust("status", "out", code=1)

    driver = start(*command, stderr=subprocess.PIPE)
    log = read_until(driver, "legclust: read")
    victim = workers_of(driver)[1]  # looking for it takes longer than the merge may
    log += read_until(driver, "legclust: merge")
    victim.kill()
    log += driver.stderr.read()
    assert driver.wait() == 0, log
    assert "gmm" not in log
    assert_same_labels("out", flow.with_name("laptop"))
    assert daskclust("status", "out").startswith("finished")
    assert list(Path().glob("**/.daskclust*")) == [Path("out/.daskclust-files.json")]


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGUSR1, signal.SIGINT])
def test_a_signal_stops_a_run_with_its_code(flow, daskclust, stop):
    driver = start("run", flow, "-o", "out", "--set", "gmm.max_iter=1000000")
    wait_until(lambda: reaches("out", "gmm: EM"))
    assert daskclust("status", "out", code=3).startswith("running")
    driver.send_signal(stop)
    assert driver.wait(timeout=30) == 128 + stop
    assert stop.name in daskclust("status", "out", code=1)
    # Other parameters must not pick up those passes.
    daskclust("run", flow, "-o", "out")
    assert_same_labels("out", flow.with_name("laptop"))


def fail_after(monkeypatch, owner, name, calls):
    """Returns the list of calls. The one after the first `calls` finds the disk full."""
    made, original = [], getattr(owner, name)

    def counted(*arguments):
        made.append(arguments)
        if len(made) == calls + 1:
            raise OSError(errno.ENOSPC, "No space left on device")
        return original(*arguments)

    monkeypatch.setattr(owner, name, counted)
    return made


def test_no_pass_and_no_partition_is_done_twice(flow, daskclust, monkeypatch, on_disk):
    passes = fail_after(monkeypatch, Rows, "reduce", 25)
    cells = fail_after(monkeypatch, layers, "_fill", 2)
    for _ in range(2):
        assert "No space" in daskclust("run", flow, "-o", "out", "--workers", 1, code=1)
        assert not Path("out/summary.json").exists()
    daskclust("run", flow, "-o", "out", "--memory", "100MiB", code=2)
    daskclust("run", flow, "-o", "out", "--workers", 2)
    assert_same_labels("out", flow.with_name("laptop"))
    assert (
        len(passes) <= 40 + 4
    )  # the failed one, the score, and the columns' moments for each step
    assert len(cells) == len({arguments[-1] for arguments in cells}) + 1 > 3


def test_changed_input_is_never_mixed_with_old_checkpoints(daskclust, monkeypatch):
    fail_after(monkeypatch, arrays, "_write_slice", 0)
    command = ("kmeans", save_csv("x.csv", BLOBS), "-k", 3, "--no-report", "-o", "out")
    daskclust(*command, code=1)
    save_csv("x.csv", BLOBS[:300] + 50)
    daskclust(*command)
    assert len(np.unique(read_zarr("out/labels.zarr"))) == 3
    assert read_zarr("out/model.zarr/cluster_centers_").min() > 40


def test_input_that_changes_during_the_run_is_noticed(daskclust, monkeypatch):
    monkeypatch.setattr(runner._Run, "plan", lambda *_: save_csv("x.csv", BLOBS + 1))
    assert "changed during" in daskclust(
        "kmeans", save_csv("x.csv", BLOBS), "-k", 3, "-o", "out", code=2
    )


def test_a_checkpoint_cannot_run_code(tmp_path):
    (tmp_path / "a.done").write_bytes(b"cos\nmkdir\n(V%b\ntR." % bytes(tmp_path / "ran"))
    with checkpoints.kept_in(tmp_path):
        assert checkpoints.checkpointed("a", lambda: 7) == 7
        assert checkpoints.checkpointed("a", lambda: 8) == 7
    assert not (tmp_path / "ran").exists()
