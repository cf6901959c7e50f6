"""A partition of wide data into the Voronoi cells of k-means centres."""

import math
import operator
from typing import NamedTuple

import numpy as np

from daskclust.data.reduction import Reduction
from daskclust.data.rows import Rows
from daskclust.neighbors.metrics import as_queries, nearest_center, round_off
from daskclust.neighbors.tree import tree_order
from daskclust.runtime.popcount import WORD

SMALLEST_CELL_ROWS = 1024
# A cell with buckets holds this many times the root of all rows, unless its task would then
# need more bytes than this.
BUCKETED_ROOTS, BUCKETED_BYTES = 8, 2**25
# Large cells get a larger sample, which evens out their sizes.
SAMPLE_ROWS_PER_CELL, SAMPLE_ROWS_PER_BUCKETED_CELL = 32, 128
SAMPLE_VALUES = 2**22


class Voronoi(NamedTuple):
    centers: np.ndarray
    has_buckets: bool = False
    dtype: str = "float64"

    @property
    def n_cells(self) -> int:
        return len(self.centers)

    def of_rows(self, block: np.ndarray) -> np.ndarray:
        """The nearest centre, exactly: the search relies on it."""
        if self.n_cells == 1:
            return np.zeros(len(block), np.int32)
        return nearest_center(block, self.centers)[0]


def bucketed_cell_rows(n_rows: int, bytes_per_row: int) -> int:
    """The mean size of cells that have buckets."""
    root = math.isqrt(n_rows)
    return max(min(BUCKETED_ROOTS * root, BUCKETED_BYTES // bytes_per_row), root)


def plan_voronoi(
    rows: Rows, are_words: bool, rng: np.random.Generator, bucketed_rows: int | None
) -> Voronoi:
    """It follows from the data and `rng` alone, because an approximate result depends on it."""
    with_buckets = bucketed_rows is not None
    cell_rows = max(bucketed_rows or math.isqrt(rows.n_rows), SMALLEST_CELL_ROWS)
    wanted = max(rows.n_rows // cell_rows, 1)
    per_cell = SAMPLE_ROWS_PER_BUCKETED_CELL if with_buckets else SAMPLE_ROWS_PER_CELL
    size = min(per_cell * wanted, max(4 * wanted, SAMPLE_VALUES // rows.n_columns))
    sample = rows.sample(size, rng)
    # Each type is compiled for, which only large data repays.
    is_short = with_buckets and not are_words and _is_float32(sample) and rows.reduce(ALL_FLOAT32)
    dtype = WORD.name if are_words else "float32" if is_short else "float64"
    if wanted == 1:
        return Voronoi(as_queries(sample.mean(axis=0, keepdims=True), dtype), with_buckets, dtype)
    sample = as_queries(sample, dtype)
    centers, counts = round_off(sample, sample[rng.choice(len(sample), wanted, replace=False)])
    centers = centers[counts > 0]
    # Near numbers are near in space, so that successive tasks read the same cells.
    return Voronoi(centers[tree_order(centers.astype(float))[0]], with_buckets, dtype)


def _is_float32(block: np.ndarray, _: np.ndarray | None = None) -> bool:
    with np.errstate(over="ignore"):
        return np.array_equal(block.astype(np.float32), block)


ALL_FLOAT32 = Reduction("precision", _is_float32, operator.and_)
