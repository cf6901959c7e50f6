"""UMAP coordinates of each step's sample (McInnes, Healy and Melville, 2018)."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np

from daskclust.results.folder import EMBEDDING, steps_of
from daskclust.results.sample import Sample
from daskclust.results.spreadsheets import write_csv

AXES = ["umap_1", "umap_2"]
NEIGHBORS = 15


def write_embedding(folder: Path, summary: dict[str, Any]) -> None:
    """A line for each sampled row of each step."""
    samples = (Sample.read(folder / place, step) for place, step in steps_of(summary).items())
    batches = [_lines(sample) for sample in samples if sample]
    write_csv(folder / EMBEDDING, ["step", "file", "row", "cluster", *AXES], batches)


def read_embedding(folder: Path, step: str) -> np.ndarray:
    """In the order of that step's sample."""
    import pandas as pd  # noqa: PLC0415 - slow to import

    with (folder / EMBEDDING).open("rb") as file:
        table = pd.read_csv(file, dtype={"step": str}, keep_default_na=False)
    return table.loc[table["step"] == step, AXES].to_numpy(float)


def _lines(sample: Sample) -> list[Any]:
    from umap import UMAP  # noqa: PLC0415 - an extra

    summary, rows = sample.summary, sample.profile.sample_rows[sample.is_kept]
    with warnings.catch_warnings(action="ignore"):  # that a seed costs it its threads
        model = UMAP(min(NEIGHBORS, len(rows) - 1), random_state=summary["seed"])
        points = model.fit_transform(sample.filled)
    starts = np.cumsum([0, *summary["input"]["rows"]])
    files = starts.searchsorted(rows, side="right") - 1
    origins = np.take(summary["input"]["files"], files)
    return [[summary["name"]] * len(rows), origins, rows - starts[files], sample.labels, points]
