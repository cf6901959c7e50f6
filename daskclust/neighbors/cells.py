"""A division of space into cells that hold similar numbers of rows."""

from typing import NamedTuple

import numpy as np

from daskclust.runtime.jit import all_frozen, kernel


class Cells(NamedTuple):
    """A binary tree of splits. A negative child `c` is the cell `~c`; node 0 is the root."""

    columns: np.ndarray
    thresholds: np.ndarray
    children: np.ndarray

    @property
    def n_cells(self) -> int:
        return len(self.columns) + 1

    def of_rows(self, block: np.ndarray) -> np.ndarray:
        cells = np.zeros(len(block), np.uint16 if self.n_cells < 2**16 else np.uint32)
        if self.n_cells > 1:
            _descend(block, all_frozen(self), cells)
        return cells


def divide_space(sample: np.ndarray, wanted: int) -> Cells:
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
        children[node] = [
            divide(rows[below], parts_below),
            divide(rows[~below], parts - parts_below),
        ]
        return node

    divide(sample, wanted)
    return Cells(np.array(columns, np.intp), np.array(thresholds), np.array(children, np.intp))


@kernel
def _descend(block: np.ndarray, cells: Cells, out: np.ndarray) -> None:
    for row in range(len(block)):
        node = 0
        while node >= 0:
            side = block[row, cells.columns[node]] >= cells.thresholds[node]
            node = cells.children[node, np.intp(side)]
        out[row] = ~node
