"""Runs of the command line in processes of their own, to disturb and to watch."""

import sys
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
from samples import read_zarr, save_zarr

from daskclust.results.status import read_status

COMMAND = [sys.executable, "-m", "daskclust"]
STEPS = ("gmm", "legclust")


def write_workflow(folder, n_rows=40_000, passes=40):
    """Both methods on overlapping clusters, whose labels show any change in the fit."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, 3)) + 3 * np.eye(3)[rng.integers(3, size=n_rows)]
    save_zarr(folder / "x.zarr", X, chunks=(n_rows // 16, 3))
    (folder / "flow.yaml").write_text(f"""
input: x.zarr
preprocess: {{standardize: true}}
steps:
  - {{method: gmm, n_components: 4, tol: 0, max_iter: {passes}}}
  - {{method: legclust, n_clusters: 5}}
output: {{report: false}}
""")
    return folder / "flow.yaml"


def start(*arguments, **options):
    return psutil.Popen([*COMMAND, *map(str, arguments)], text=True, **options)


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.005)
    return found


def reaches(folder, title):
    status = read_status(Path(folder))
    return status and status.state == "running" and status.reached.title.startswith(title)


def workers_of(driver):
    with suppress(psutil.NoSuchProcess):
        return [each for each in driver.children() if "spawn_main" in " ".join(each.cmdline())]
    return []


def listening(processes):
    return {
        (each.laddr.ip, each.laddr.port)
        for process in processes
        for each in process.net_connections()
        if each.status == psutil.CONN_LISTEN
    }


def assert_same_labels(found, expected):
    for step in STEPS:
        np.testing.assert_array_equal(
            *(read_zarr(f"{each}/{step}/labels.zarr") for each in (found, expected))
        )
