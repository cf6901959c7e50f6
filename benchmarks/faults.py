"""Kills a worker, and separately the driver, at 20 seeded moments over all stages of both methods.

Usage: python benchmarks/faults.py
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from common import Targets

from daskclust.results.folder import read_summary

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from runs import assert_same_labels, reaches, start, wait_until, workers_of, write_workflow

STAGES = [
    "gmm: preprocess", "gmm: start", "gmm: EM", "gmm: labels", "gmm: tables",
    "legclust: index", "legclust: neighbours", "legclust: merge",
    "legclust: labels", "legclust: write",
]  # fmt: skip
QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


def disturbed_run(flow, out, victim, stage, delay):
    """Returns whether the blow fell while the run was going."""
    command = ("run", flow, "-o", out, "--set", "config.cluster=processes", "--workers", 2)
    driver = start(*command, **QUIET)
    wait_until(lambda: reaches(out, stage) or driver.poll() is not None)
    time.sleep(delay)
    is_hit = driver.poll() is None and bool(workers := workers_of(driver))
    if is_hit:
        (driver if victim == "driver" else workers[0]).kill()
    if driver.wait() and victim == "driver":
        start(*command, **QUIET).wait()
    return is_hit


def main():
    targets, rng = Targets(), np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as folder:
        flow, laptop = (
            write_workflow(Path(folder), n_rows=300_000, passes=10),
            Path(folder, "laptop"),
        )
        start("run", flow, "-o", laptop, **QUIET).wait()
        seconds = {
            f"{name}: {stage}": each
            for name, step in read_summary(laptop)["steps"].items()
            for stage, each in step["seconds"].items()
        }
        for victim in ("worker", "driver"):
            hits = 0
            for number, stage in enumerate(STAGES * 2):
                out = Path(folder, f"{victim}-{number}")
                hits += disturbed_run(flow, out, victim, stage, rng.uniform(0, seconds[stage]))
                assert_same_labels(out, laptop)
            targets.at_least(f"{victim} killed, and the labels unchanged", hits, 20)
    targets.finish()


if __name__ == "__main__":
    main()
