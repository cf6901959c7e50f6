"""How the clusters compare with a known grouping, or with those of another step."""

from collections import Counter
from typing import Any

import numpy as np
import pyarrow as pa
import zarr
from natsort import natsorted

from daskclust.inputs.dataset import Dataset
from daskclust.results.exports import labelled_cells
from daskclust.results.spreadsheets import as_text

MOST_CLASSES = 1000
ROWS_AT_A_TIME = 2**20


def compare_with_truth(data: Dataset, labels: zarr.Array, n_clusters: int) -> dict[str, Any] | None:
    """Rows of an unknown class are left out. None if the column has too many values for classes."""
    assert data.truth_column is not None
    pairs: Counter[tuple[str, int]] = Counter()
    for file in range(len(data.tables)):
        for _, found, (cells,) in labelled_cells(data, labels, file, [data.truth_column]):
            pairs += _count_pairs(as_text(cells), found)
            if len({name for name, _ in pairs}) > MOST_CLASSES:
                return None
    classes = natsorted({name for name, _ in pairs} - {None, "", "NA", "NaN", "nan"})
    table = [[pairs[name, label] for label in (*range(n_clusters), -1)] for name in classes]
    return {
        "column": data.reading.truth,
        "classes": classes,
        "counts": table,
        "ari": rand_index(pairs, classes),
    }


def agreement(a: zarr.Array, b: zarr.Array) -> float:
    pairs: Counter[tuple[Any, int]] = Counter()
    for start in range(0, a.shape[0], ROWS_AT_A_TIME):
        pairs += _count_pairs(a[start : start + ROWS_AT_A_TIME], b[start : start + ROWS_AT_A_TIME])
    return rand_index(pairs, {first for first, _ in pairs})


def rand_index(counts: Counter[tuple[Any, int]], classes: Any) -> float:
    """The adjusted Rand index (Hubert and Arabie, 1985) of the rows in these classes."""
    sides: list[Counter[Any]] = [Counter(), Counter(), Counter(), Counter()]
    for (name, label), count in counts.items():
        for side, key in zip(sides, ((name, label), name, label, None), strict=True):
            side[key] += count * (name in classes)
    both, first, second, every = (sum(n * (n - 1) for n in side.values()) for side in sides)
    spread = (first + second) * every - 2 * first * second
    return 2 * (both * every - first * second) / spread if spread else 1.0


def _count_pairs(first: Any, second: np.ndarray) -> Counter[tuple[Any, int]]:
    groups = (
        pa.table([first, second], ["a", "b"]).group_by(["a", "b"]).aggregate([([], "count_all")])
    )
    return Counter({(each["a"], each["b"]): each["count_all"] for each in groups.to_pylist()})
