"""EM on worker processes beside threads, and the costs from which larger runs are projected.

Usage: python benchmarks/scaling.py FOLDER [mixture | driver_share]   (it needs 3 GB there)
"""

import sys
import tempfile
import time
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
from common import best_time, run_parts, write_populations
from distributed import Client, LocalCluster

from daskclust import GaussianMixture, LEGClust, configure, open_data
from daskclust.data.rows import gather
from daskclust.runtime import tasks
from daskclust.runtime.tasks import Tasks

ROWS, COLUMNS, COMPONENTS, PASSES = 20_000_000, 16, 16, 4
MEANS = np.random.default_rng(0).normal(size=(COMPONENTS, COLUMNS)) / 2


def draw(rng, size):
    truth = rng.integers(COMPONENTS, size=size)
    return MEANS[truth] + rng.standard_normal((size, COLUMNS)), truth


@contextmanager
def processes(count):
    private = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with (
        LocalCluster(n_workers=count, memory_limit=f"{16 // count}GiB", **private) as cluster,
        Client(cluster),
    ):
        yield


def fit(rows, passes=PASSES):
    return GaussianMixture(COMPONENTS, means_init=MEANS, tol=0, max_iter=passes).fit(rows)


def measure(path, resident=True):
    """Seconds per pass, as the difference between a long and a short fit, and the labels."""
    rows = open_data(path).rows("error").resident()
    assert rows.is_resident == resident
    short, long = (best_time(partial(fit, rows, passes), 2) for passes in (1, 1 + PASSES))
    return (long - short) / PASSES, gather(fit(rows).predict(rows))


def driver_share(_):
    """Of a LEGClust fit on one thread. No number of workers shortens the driver's part."""
    X = np.random.default_rng(0).normal(size=(5_000_000, 3))
    run, in_tasks = tasks.run, []

    def timed(graph, keys, counted):
        started, results = time.perf_counter(), run(graph, keys, counted)
        in_tasks.append((time.perf_counter() - started, len(graph)))
        return results

    LEGClust().fit(X[:9000])
    with patch.object(tasks, "run", timed), configure(workers=1):
        whole = best_time(partial(LEGClust().fit, X), 1)
    seconds, count = np.sum(in_tasks, axis=0)
    costs = 1e9 * np.array([seconds, whole - seconds]) / len(X)
    print(
        f"LEGClust, ns per row: {costs[0]:.0f} in {count:.0f} tasks, {costs[1]:.0f} in the driver"
    )


def mixture(targets):
    with tempfile.TemporaryDirectory(dir=sys.argv[1]) as folder:
        write_populations(path := Path(folder, "x.zarr"), ROWS, draw)
        with configure(workers=2, memory="16GiB"):
            threads, labels = measure(path)
        with configure(workers=2, memory="1GiB"):
            from_disk = measure(path, resident=False)[0]
        with processes(1):
            one = measure(path)[0]
        with processes(2):
            two = measure(path)[0]
            per_task = best_time(lambda: Tasks.over(abs, range(2000)).reduce(max)) / 2667
        with processes(16):
            others = gather(fit(path).predict(path))
    targets.at_least(f"a pass on one process {one:.2f} s, on two {two:.2f} s", one / two, 1.8)
    targets.at_most(f"two processes over two threads ({threads:.2f} s)", two / threads, 1.15)
    targets.at_most("labels that differ on 16 workers", (others != labels).sum(), 0)
    print(f"ns per row and core: {1e9 * one / ROWS:.0f}, from Zarr {2e9 * from_disk / ROWS:.0f}")
    print(f"{1e3 * per_task:.2f} ms per task")


if __name__ == "__main__":
    run_parts(mixture, driver_share)
