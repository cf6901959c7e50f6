"""A mixture fitted to a 16 GB Zarr array, with labels written, under --memory 1GiB.

Usage: python benchmarks/mixture_memory.py FOLDER   (it needs 17 GB there, and frees them again)
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from common import Targets, run_command, stored_ari, write_populations

ROWS, COLUMNS, COMPONENTS = 125_000_000, 16, 8


def main():
    targets = Targets()
    means = np.random.default_rng(0).normal(size=(COMPONENTS, COLUMNS)) * 3

    def draw(rng, size):
        truth = rng.integers(COMPONENTS, size=size)
        return means[truth] + rng.standard_normal((size, COLUMNS)), truth

    with tempfile.TemporaryDirectory(dir=sys.argv[1]) as temporary:
        data, out = Path(temporary, "data.zarr"), Path(temporary, "out")
        truth = write_populations(data, ROWS, draw)
        seconds, peak = run_command("gmm", data, "-k", COMPONENTS, "--memory", "1GiB", "-o", out)
        targets.at_most(f"peak MiB, {ROWS:,} x {COLUMNS} in {seconds:.0f} s", peak, 1024)
        targets.at_least("ARI of the written labels", stored_ari(truth, out), 0.99)
    targets.finish()


if __name__ == "__main__":
    main()
