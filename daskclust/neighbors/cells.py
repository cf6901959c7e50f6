"""A partition of space, along its axes, into cells that hold similar numbers of rows."""

import math
from typing import NamedTuple

import numpy as np

from daskclust.data.rows import Rows
from daskclust.runtime.budget import current_budget
from daskclust.runtime.jit import kernel, readonly

# A cell of this size is sorted within the processor's cache.
CELL_ROWS = 2**17
MOST_CACHE_SIZED_CELLS = 1024
SMALLEST_CELL_ROWS = 2**12
# Several cells for a worker even out the load, but are worth their borders only if each is this
# many times the smallest size.
MOST_CELLS_PER_WORKER, WORTHWHILE_SIZE = 4, 5
SAMPLE_ROWS_PER_CELL = 128


class AxisSplits(NamedTuple):
    """A binary tree of splits. A negative child `c` is the cell `~c`; node 0 is the root."""

    columns: np.ndarray
    thresholds: np.ndarray
    children: np.ndarray
    has_buckets: bool = False
    dtype: str = "float64"

    @property
    def n_cells(self) -> int:
        return len(self.columns) + 1

    def of_rows(self, block: np.ndarray) -> np.ndarray:
        cells = np.zeros(len(block), np.int32)
        if self.n_cells > 1:
            columns, thresholds = readonly(self.columns), readonly(self.thresholds)
            _descend(block, columns, thresholds, readonly(self.children), cells)
        return cells


def plan_axis_splits(rows: Rows, bytes_per_row: int) -> AxisSplits:
    budget = current_budget()
    # A cell may be twice the size that the sample suggests.
    fitting = budget.task // (2 * bytes_per_row)
    for_cache = min(math.ceil(rows.n_rows / CELL_ROWS), MOST_CACHE_SIZED_CELLS)
    most = rows.n_rows // SMALLEST_CELL_ROWS
    per_worker = min(max(most // (WORTHWHILE_SIZE * budget.workers), 1), MOST_CELLS_PER_WORKER)
    for_workers = min(per_worker * budget.workers, most)
    wanted = max(math.ceil(rows.n_rows / max(fitting, 1)), for_cache, for_workers)
    if wanted == 1:
        return _divide_space(np.empty((0, rows.n_columns)), 1)
    size = min(wanted * SAMPLE_ROWS_PER_CELL, budget.driver // (3 * 8 * rows.n_columns))
    return _divide_space(rows.sample(size, np.random.default_rng(0)), wanted)


def _divide_space(sample: np.ndarray, wanted: int) -> AxisSplits:
    """At most `wanted` cells, numbered so that near numbers are near in space."""
    columns: list[int] = []
    thresholds: list[float] = []
    children: list[list[int]] = []
    cell_numbers = iter(range(wanted))

    def divide(rows: np.ndarray, parts: int) -> int:
        if parts == 1:
            return ~next(cell_numbers)
        column = int((rows - rows[0]).var(axis=0).argmax())
        values = np.sort(rows[:, column])
        if values[0] == values[-1]:
            return ~next(cell_numbers)
        above_least = np.searchsorted(values, values[0], side="right")
        threshold = values[max(len(rows) * (parts // 2) // parts, above_least)]
        below = rows[:, column] < threshold
        parts_below = min(max(round(parts * below.mean()), 1), parts - 1)
        node = len(columns)
        columns.append(column)
        thresholds.append(threshold)
        children.append([])
        first = divide(rows[below], parts_below)
        children[node] = [first, divide(rows[~below], parts - parts_below)]
        return node

    divide(sample, wanted)
    return AxisSplits(np.array(columns, np.intp), np.array(thresholds), np.array(children, np.intp))


@kernel
def _descend(
    block: np.ndarray,
    columns: np.ndarray,
    thresholds: np.ndarray,
    children: np.ndarray,
    out: np.ndarray,
) -> None:
    for row in range(len(block)):
        node = 0
        while node >= 0:
            node = children[node, np.intp(block[row, columns[node]] >= thresholds[node])]
        out[row] = ~node
