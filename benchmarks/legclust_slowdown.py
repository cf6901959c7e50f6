"""How many times as long LEGClust's fit takes as in another checkout, such as the last release.

Usage: python benchmarks/legclust_slowdown.py CHECKOUT

Each checkout has a process of its own. They take turns, because the machine's speed drifts.
"""

import multiprocessing
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import datasets
import numpy as np
from common import Targets

# Rows, columns, and the fits of which the quickest counts.
CASES = [
    (200, 7, 30),
    (2000, 3, 30),
    (10_000, 30, 5),
    (20_000, 12, 5),
    (100_000, 8, 2),
    (100_000, 32, 2),
    (1_000_000, 2, 1),
    (1_000_000, 3, 1),
]


def use(checkout):
    sys.path.insert(0, str(checkout))


def fit(n_rows, n_columns):
    """Its seconds, on the clock and of CPU."""
    import daskclust  # noqa: PLC0415 - from this process's checkout

    assert Path(daskclust.__file__).is_relative_to(sys.path[0])
    X = datasets.blobs(n_rows, n_columns, k=5, spread=4.0)
    started = np.array([time.perf_counter(), time.process_time()])
    daskclust.LEGClust().fit(X)
    return [time.perf_counter(), time.process_time()] - started


def process(checkout):
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), use, [checkout.resolve()])


if __name__ == "__main__":
    targets = Targets()
    with process(Path(__file__).parents[1]) as ours, process(Path(sys.argv[1])) as theirs:
        for *shape, repeats in CASES:
            turns = [
                [each.submit(fit, *shape).result() for each in (ours, theirs)]
                for _ in range(repeats)
            ]
            now, before = np.min(turns, axis=0)
            clock, cpu = now / before
            name = "{:,} x {}: ".format(*shape) + f"{1e3 * now[0]:,.0f} ms; {cpu:.2f} times the CPU"
            targets.at_most(name, clock, 1.5)
    targets.finish()
