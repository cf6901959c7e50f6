"""How the clusters compare with a known grouping, or with those of another step."""

import math
from collections import Counter
from collections.abc import Collection, Hashable, Iterable
from typing import Any

import numpy as np
import pyarrow as pa
import zarr
from natsort import natsorted

from daskclust.results.arrow import as_arrow
from daskclust.results.exports import FileLabels

MOST_CLASSES = 1000
ROWS_AT_A_TIME = 2**20


def compare_with_truth(labels: FileLabels, n_clusters: int) -> dict[str, Any] | None:
    """None if the column has too many values for classes.

    Rows that do not count, or whose class is unknown, are left out.
    """
    data = labels.data
    assert data.truth_column is not None
    pairs: Counter[tuple[str, int]] = Counter()
    first_row, selection = 0, data.outline.selection
    for file in range(len(data.tables)):
        for _, found, (cells,) in labels.with_cells(file, [data.truth_column]):
            span = (first_row, first_row := first_row + len(found))
            own = selection.within(span) if selection else np.arange(len(found))
            pairs += _count_pairs(as_arrow(cells).cast(pa.string()).take(as_arrow(own)), found[own])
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


def agreement(a: zarr.Array, b: zarr.Array, n_skipped: int) -> float:
    """The adjusted Rand index of two labellings, without the rows that count in neither."""
    pairs: Counter[tuple[Any, int]] = Counter()
    for start in range(0, a.shape[0], ROWS_AT_A_TIME):
        pairs += _count_pairs(a[start : start + ROWS_AT_A_TIME], b[start : start + ROWS_AT_A_TIME])
    pairs -= Counter({(-1, -1): n_skipped})
    return rand_index(pairs, {first for first, _ in pairs})


def rand_index(counts: Counter[tuple[Any, int]], classes: Collection[Hashable]) -> float:
    """The adjusted Rand index (Hubert and Arabie, 1985) of the rows in these classes."""
    known = set(classes)
    cells = {(name, label): count for (name, label), count in counts.items() if name in known}
    by_class: Counter[Hashable] = Counter()
    by_label: Counter[int] = Counter()
    for (name, label), count in cells.items():
        by_class[name] += count
        by_label[label] += count
    both, every = _pairs_within(cells.values()), _pairs_within([by_class.total()])
    first, second = _pairs_within(by_class.values()), _pairs_within(by_label.values())
    spread = (first + second) * every - 2 * first * second
    return 2 * (both * every - first * second) / spread if spread else 1.0


def _pairs_within(sizes: Iterable[int]) -> int:
    return sum(math.comb(size, 2) for size in sizes)


def _count_pairs(first: Any, second: np.ndarray) -> Counter[tuple[Any, int]]:
    table = pa.Table.from_arrays([as_arrow(first), as_arrow(second)], ["a", "b"])
    groups = table.group_by(["a", "b"]).aggregate([([], "count_all")])
    return Counter({(each["a"], each["b"]): each["count_all"] for each in groups.to_pylist()})
