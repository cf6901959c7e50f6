"""Time and memory against the number of input files. Usage: many_files.py FOLDER"""

import json
from pathlib import Path

import numpy as np
from common import Targets, large_folder, run_command

ROWS, COLUMNS = 100, 10


def write_files(folder, count):
    folder.mkdir()
    rng, names = np.random.default_rng(0), ",".join(["id", *(f"c{at}" for at in range(COLUMNS))])
    for number in range(count):
        values = rng.normal(size=(ROWS, COLUMNS)) + 5 * rng.integers(3, size=(ROWS, 1))
        table = np.c_[np.arange(ROWS), values]
        np.savetxt(folder / f"{number}.csv", table, "%.5g", ",", header=names, comments="")


targets = Targets()
with large_folder() as top:
    found = {}
    for count in (5, 500, 5000):  # the first compiles
        write_files(folder := Path(top, str(count)), count)
        output = Path(top, f"result-{count}")
        found[count] = run_command("kmeans", folder / "*.csv", "-k", 3, "-o", output)
        stages = json.loads((output / "summary.json").read_text())["seconds"]
        print(
            f"{count:5} files: {found[count][0]:.1f} s, {found[count][1]:.0f} MiB;",
            ", ".join(f"{stage} {seconds:.1f}" for stage, seconds in stages.items()),
        )
for name, ratio in zip(("time", "memory"), np.divide(found[5000], found[500]), strict=True):
    targets.at_most(f"{name} for 5,000 files over that for 500", ratio, 12)
targets.finish()
