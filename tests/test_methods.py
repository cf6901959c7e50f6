"""A method registers once."""

import json
import re
import subprocess
import sys

import numpy as np
from samples import BLOBS, REPOSITORY, read_zarr, save_csv

PROGRAM = """
import sys
import daskclust
from daskclust.methods import METHODS, Method

daskclust.__path__.append(".")
METHODS["halves"] = Method("halves.Halves", "Two halves", "Split at a mean.")

from daskclust.cli.commands import cli

assert daskclust.Halves(1).get_params() == {"split_at": 1}
for line in sys.argv[1:]:
    cli(line.split(), standalone_mode=False)
"""


def test_the_method_in_the_guide_gets_a_command_a_stored_model_and_a_report(tmp_path):
    guide = (REPOSITORY / "docs/architecture.md").read_text().partition("Adding a method\n")[2]
    (tmp_path / "halves").mkdir()
    (tmp_path / "halves/estimator.py").write_text(re.search("(?s)```python\n(.*?)```", guide)[1])
    save_csv(tmp_path / "blobs.csv", BLOBS, ["x", "y"])
    lines = ["halves -h", "halves blobs.csv --split-at 1 -o a", "predict a blobs.csv -o b"]
    command = [sys.executable, "-c", PROGRAM, *lines]
    output = subprocess.check_output(command, cwd=tmp_path, text=True)

    assert "The position of the column to split." in output
    for result in "ab":
        labels = read_zarr(tmp_path / result / "labels.zarr")
        np.testing.assert_array_equal(labels, BLOBS[:, 1] > BLOBS[:, 1].mean())
    assert json.loads((tmp_path / "a/summary.json").read_text())["parameters"] == {"split_at": 1}
    assert "Two halves" in (tmp_path / "a/report.html").read_text()
