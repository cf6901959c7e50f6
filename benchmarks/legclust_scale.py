"""LEGClust from the command line on data larger than --memory 2GiB.

Usage: python benchmarks/legclust_scale.py FOLDER [narrow | wide]   (it needs 25 GB there)
"""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
from common import run_command, run_parts, stored_ari, write_populations

POPULATIONS = 32


def populations(n_columns):
    """Round Gaussians of unequal size. In many columns that is the hardest case for a search."""
    rng = np.random.default_rng(0)
    shares = rng.lognormal(sigma=0.7, size=POPULATIONS)
    if n_columns == 3:
        means = 7.0 * np.transpose(np.unravel_index(np.arange(POPULATIONS), (4, 4, 2)))
    else:
        means = 2 * rng.normal(size=(POPULATIONS, n_columns))

    def draw(rng, size):
        truth = rng.choice(POPULATIONS, size, p=shares / shares.sum())
        return means[truth] + rng.standard_normal((size, n_columns)), truth

    return draw


def measure(targets, n_rows, n_columns):
    with tempfile.TemporaryDirectory(dir=sys.argv[1]) as temporary:
        data, out = Path(temporary, "data.zarr"), Path(temporary, "out")
        truth = write_populations(data, n_rows, populations(n_columns))
        seconds, peak = run_command("legclust", data, "--memory", "2GiB", "-o", out)
        summary = json.loads((out / "summary.json").read_text())
        print({stage: round(each) for stage, each in summary["seconds"].items()})
        targets.at_most(f"{n_rows:,} x {n_columns} in {seconds:.0f} s: peak MiB", peak, 2048)
        targets.at_least(f"{summary['n_clusters']} clusters: ARI", stored_ari(truth, out), 0.9)
    return seconds, peak


def narrow(targets):
    (small, _), (large, _) = (measure(targets, n, 3) for n in (10_000_000, 100_000_000))
    targets.at_most("time for ten times the rows", large / small, 13)


def wide(targets):
    (_, small), (_, large) = (measure(targets, n, 30) for n in (2_000_000, 10_000_000))
    per_row = max(large - small, 0) / 8_000_000
    # All of the growth is charged to the driver, and scaled up with the columns.
    projected = (large + per_row * 50_000_000) * 40 / 30 / 1024
    targets.at_most(f"{per_row * 2**20:.0f} bytes per row: GiB for 60M x 40", projected, 16)


if __name__ == "__main__":
    run_parts(narrow, wide)
