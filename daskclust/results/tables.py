"""The tables about clusters: clusters.csv, and counts.csv for several files."""

from pathlib import Path
from typing import Any

import numpy as np

from daskclust.data.loading import Layout
from daskclust.data.preprocessing import Preprocessing
from daskclust.data.rows import Rows
from daskclust.inputs.dataset import Dataset
from daskclust.results.profile import Profile
from daskclust.results.spreadsheets import write_csv

CLUSTERS, COUNTS = "clusters.csv", "counts.csv"


def centers(profile: Profile, preprocessing: Preprocessing | None) -> np.ndarray:
    """Each cluster's mean, turned back into the input's units."""
    means = np.where(profile.weights > 0, profile.means, np.nan)[:-1]
    return preprocessing._replace(axes=None).invert(means) if preprocessing else means


def write_sizes(folder: Path, sizes: list[int]) -> None:
    write_csv(folder / CLUSTERS, ["cluster", "size"], [[np.arange(len(sizes)), sizes]])


def write_cluster_tables(folder: Path, profile: Profile, data: Dataset, rows: Rows) -> None:
    sizes, chosen = profile.counts.sum(axis=0), profile.representatives()
    origins, starts = [table.origin for table in data.tables], np.cumsum([0, *data.file_sizes])
    files, is_empty = np.searchsorted(starts, chosen, side="right") - 1, chosen < 0
    columns: dict[str, Any] = {
        "cluster": np.arange(len(chosen)),
        "size": sizes[:-1],
        "share": sizes[:-1] / (rows.n_rows - rows.n_skipped),
    }
    if rows.weights:
        columns["weighted_share"] = profile.shares[:-1]
    columns["representative_file"] = np.where(is_empty, "", np.take(origins, files))
    columns["representative_row"] = np.ma.masked_array(chosen - starts[files], is_empty)
    if times := data.times:
        wanted, places = np.unique(np.maximum(chosen, 0), return_inverse=True)
        values = Rows(times, False, Layout(["time"], [0], 1), missing="drop").take(wanted)
        columns["representative_time"] = np.where(is_empty, np.nan, values[places, 0])
    means = centers(profile, rows.preprocessing)
    write_csv(folder / CLUSTERS, [*columns, *data.layout.labels], [[*columns.values(), means]])
    if len(origins) > 1:
        _write_counts(folder / COUNTS, profile, origins, is_weighted=bool(rows.weights))


def _write_counts(path: Path, profile: Profile, origins: list[str], is_weighted: bool) -> None:
    labels = list(range(profile.counts.shape[1] - 1))
    if profile.counts[:, -1].any():
        labels.append(-1)
    columns = {"file": origins, **{str(label): profile.counts[:, label] for label in labels}}
    if is_weighted:
        shares = profile.file_shares
        columns |= {f"weighted_share_{label}": shares[:, label] for label in labels}
    write_csv(path, list(columns), [list(columns.values())])
