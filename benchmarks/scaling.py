"""EM on worker processes beside threads, and the costs from which larger runs are projected.

Usage: python benchmarks/scaling.py FOLDER   (it needs 3 GB there)
"""

import sys
import tempfile
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
from common import Targets, best_time, write_populations
from distributed import Client, LocalCluster

from daskclust import GaussianMixture, configure, open_data
from daskclust.data.rows import gather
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


def main():
    targets = Targets()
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
    targets.finish()


if __name__ == "__main__":
    main()
