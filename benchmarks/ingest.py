"""Large text, Parquet and FCS inputs: the time to read them beside pyarrow's, and a run's memory.

Usage: python benchmarks/ingest.py FOLDER [csv | parquet | fcs]   (it needs 12 GB there)
"""

import sys
import tempfile
from array import array
from pathlib import Path

import flowio
import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
from common import best_time, run_command, run_parts, stored_ari

from daskclust import configure, open_data

COLUMNS, COMPONENTS, BYTES = 16, 8, 5 * 10**9
MEANS = np.random.default_rng(0).normal(size=(COMPONENTS, COLUMNS)) * 3
NAMES = [f"m{column}" for column in range(COLUMNS)]


def draw(n_rows, seed):
    rng = np.random.default_rng(seed)
    truth = rng.integers(COMPONENTS, size=n_rows).astype(np.int8)
    return MEANS[truth] + rng.standard_normal((n_rows, COLUMNS)), truth


def check(targets, data, truth, read_with_pyarrow=None):
    folder = Path(data).parent
    with configure(scratch=folder):
        ours = best_time(lambda: open_data(data).file_sizes, 2)
    if read_with_pyarrow:
        theirs = best_time(read_with_pyarrow, 2)
        targets.at_most(
            f"{data.name}: read in {ours:.1f} s, pyarrow {theirs:.1f} s", ours / theirs, 1.5
        )
    seconds, peak = run_command(
        "gmm", data, "-k", COMPONENTS, "--memory", "1GiB", "-o", folder / "out"
    )
    targets.at_most(
        f"{data.name}: read in {ours:.1f} s, whole run {seconds:.0f} s, peak MiB", peak, 1024
    )
    targets.at_least(
        f"ARI of {len(truth):,} labels", stored_ari(np.array(truth), folder / "out"), 0.99
    )


def csv(targets):
    rows, truth = draw(1_000_000, 0)
    text = pa.BufferOutputStream()
    table = pa.table(list(rows.round(6).T), NAMES)
    pyarrow.csv.write_csv(table, text, pyarrow.csv.WriteOptions(include_header=False))
    text = text.getvalue()
    copies = -(-BYTES // len(text))
    with tempfile.TemporaryDirectory(dir=sys.argv[1]) as folder:
        with (path := Path(folder, "table.csv")).open("wb") as file:
            file.writelines([",".join(NAMES).encode() + b"\n", *[text] * copies])
        check(targets, path, np.tile(truth, copies), lambda: pyarrow.csv.read_csv(path))


def parquet(targets):
    with tempfile.TemporaryDirectory(dir=sys.argv[1]) as folder:
        truths = []
        for part in range(20):
            rows, truth = draw(BYTES // (20 * 8 * COLUMNS), part)
            pyarrow.parquet.write_table(
                pa.table(list(rows.T), NAMES), Path(folder, f"{part}.parquet")
            )
            truths.append(truth)

        def read_with_pyarrow():
            for path in Path(folder).glob("*.parquet"):
                pyarrow.parquet.read_table(path)

        check(targets, Path(folder, "*.parquet"), np.concatenate(truths), read_with_pyarrow)


def fcs(targets):
    spill = np.eye(COLUMNS) + 0.05 * np.eye(COLUMNS, k=1)
    keywords = {"spillover": ",".join(map(str, [COLUMNS, *NAMES, *spill.flat]))}
    with tempfile.TemporaryDirectory(dir=sys.argv[1]) as folder:
        truths = []
        for part in range(400):
            rows, truth = draw(25_000, part)
            events = array("f", (150 * np.sinh(rows / 2) @ spill).astype(np.float32).tobytes())
            with Path(folder, f"{part}.fcs").open("wb") as file:
                flowio.create_fcs(file, events, NAMES, metadata_dict=keywords)
            truths.append(truth)
        check(targets, Path(folder, "*.fcs"), np.concatenate(truths))


if __name__ == "__main__":
    run_parts(csv, parquet, fcs)
