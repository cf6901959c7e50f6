"""LEGClust from the command line on data larger than --memory 2GiB.

Usage: python benchmarks/legclust_scale.py FOLDER [narrow | wide | uniform | largest]

`largest` needs 50 GB in FOLDER, and the others 25.
"""

import json
import sys
import tempfile
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np
from common import run_command, run_parts, stored_ari, write_populations
from cytometry_like import draw_events, draw_populations

POPULATIONS = 32


def populations():
    """Round Gaussians of unequal size, on a grid in three columns."""
    shares = np.random.default_rng(0).lognormal(sigma=0.7, size=POPULATIONS)
    means = 7.0 * np.transpose(np.unravel_index(np.arange(POPULATIONS), (4, 4, 2)))

    def draw(rng, size):
        truth = rng.choice(POPULATIONS, size, p=shares / shares.sum())
        return means[truth] + rng.standard_normal((size, 3)), truth

    return draw


def events(n_columns):
    return partial(draw_events, *draw_populations(np.random.default_rng(0), n_columns))


def measure(targets, n_rows, draw, gibibytes=2):
    with tempfile.TemporaryDirectory(dir=sys.argv[1]) as temporary:
        data, out = Path(temporary, "data.zarr"), Path(temporary, "out")
        truth = write_populations(data, n_rows, draw)
        seconds, peak = run_command("legclust", data, "--memory", f"{gibibytes}GiB", "-o", out)
        summary = json.loads((out / "summary.json").read_text())
        print({stage: round(each) for stage, each in summary["seconds"].items()})
        targets.at_most(f"{n_rows:,} rows in {seconds:.0f} s: peak MiB", peak, 1024 * gibibytes)
        found = f"{summary['n_clusters']} clusters at a recall of {summary['scores']['recall']}"
        targets.at_least(f"{found}: ARI", stored_ari(truth, out), 0.98)
    return seconds


def growth(targets, sizes, draw, most):
    measure(targets, 100_000, draw)  # it may have to compile
    for small, large in pairwise(measure(targets, n_rows, draw) for n_rows in sizes):
        targets.at_most("time for ten times the rows", large / small, most)


def narrow(targets):
    growth(targets, (10**7, 10**8), populations(), 13)


def wide(targets):
    growth(targets, (300_000, 3_000_000, 30_000_000), events(32), 12)


def uniform(targets):
    growth(targets, (100_000, 1_000_000), lambda rng, size: (rng.random((size, 50)), 0), 12)


def largest(targets):
    measure(targets, 60_000_000, events(40), gibibytes=4)


if __name__ == "__main__":
    run_parts(narrow, wide, uniform, largest)
