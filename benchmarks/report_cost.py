"""What the report adds to a run from the command line.

Usage: python benchmarks/report_cost.py FOLDER   (it needs 3 GB there)
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from common import Targets, run_command, write_populations


def draw(rng, size):
    truth = rng.integers(8, size=size)
    return 5 * np.c_[divmod(truth, 3)] + rng.standard_normal((size, 2)), truth


def added_seconds(method, n_rows):
    """Also returns the seconds without it. A 2-D mixture has the most figures."""
    with tempfile.TemporaryDirectory(dir=sys.argv[1]) as folder:
        write_populations(data := Path(folder, "x.zarr"), n_rows, draw)
        flags = ["--no-report", "--report"] * 4
        seconds = [
            run_command(method, data, "-k", 8, flag, "-o", f"{folder}/{n}")[0]
            for n, flag in enumerate(flags)
        ]
    return min(seconds[1::2]) - min(seconds[::2]), min(seconds[::2])


def main():
    targets = Targets()
    for method in ("gmm", "legclust"):
        targets.at_most(f"{method}, 100,000 rows: seconds", added_seconds(method, 100_000)[0], 3)
    added, plain = added_seconds("gmm", 100_000_000)
    targets.at_most(
        f"gmm, 100,000,000 rows: {added:.1f} s on {plain:.1f} s, in %", 100 * added / plain, 10
    )
    targets.finish()


if __name__ == "__main__":
    main()
