"""From values as they were read to a block that a kernel can trust."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array, issparse

from daskclust.data.missing import LARGEST_VALUE, Missing, require_usable
from daskclust.data.preprocessing import Preprocessing
from daskclust.data.source import filled, stack
from daskclust.runtime.jit import kernel, readonly

DENSE_VALUES = 2**18  # that sparse rows are written out to at a time


class Layout(NamedTuple):
    """Which of the input's columns the rows hold. A model keeps it, to find them in new data."""

    names: Sequence[str] | None
    positions: Sequence[int]
    input_width: int
    array: str | None = None  # as it was asked for
    fcs_state: str | None = None
    options: Mapping[str, Any] = {}  # others of reading, which hold for new data too

    @property
    def labels(self) -> list[str]:
        return list(self.names or map(str, self.positions))


@dataclass(frozen=True)
class BlockLoader:
    layout: Layout
    missing: Missing
    preprocessing: Preprocessing | None
    origins: list[tuple[int, str]]  # the first row and the name of each file
    keeps_sparse: bool = False
    start: int = 0  # of its partition
    numbers: np.ndarray | None = (
        None  # of that partition's rows in the input, if they are a selection
    )

    def load(self, values: Any, first_row: int) -> np.ndarray:
        if not issparse(values):
            return self._load_dense(values, first_row)
        steps, stored = self.preprocessing, values.data
        # Dense rows have the checks, which tell where a bad value is.
        is_plain = len(stored) == 0 or (stored.min() > -1 and stored.max() <= LARGEST_VALUE)
        if is_plain and (steps is None or steps.keeps_zeros):
            block = steps.apply(values) if steps else values
            return block if self.keeps_sparse else readonly(filled(block))
        height = max(DENSE_VALUES // values.shape[1], 1)
        tops = range(0, values.shape[0], height)
        parts = (self._load_dense(filled(values[at : at + height]), first_row + at) for at in tops)
        if self.keeps_sparse:
            return stack(True, *map(csr_array, parts))
        return readonly(stack(False, *parts))

    def _load_dense(self, values: Any, first_row: int) -> np.ndarray:
        block, is_usable = widened(values)
        place_of = partial(self._place, first_row)
        if not is_usable:
            require_usable(block, self.missing, place_of)
        if self.preprocessing is None:
            return block
        self.preprocessing.require_in_domain(block, place_of)
        return readonly(self.preprocessing.apply(block))

    def _place(self, first_row: int, row: int, column: int) -> str:
        row += first_row
        if self.numbers is not None:
            row = self.numbers[row - self.start]
        start, origin = [each for each in self.origins if each[0] <= row][-1]
        names = self.layout.names
        label = repr(names[column]) if names else self.layout.positions[column]
        return f"Row {row - start} (counting from 0), column {label} of {origin}"


def widened(values: np.ndarray) -> tuple[np.ndarray, bool]:
    """A block of float64, and whether making it has shown that all of its values are usable."""
    if values.dtype != np.float32 or not values.flags.c_contiguous:
        return readonly(np.ascontiguousarray(values, np.float64)), values.dtype.kind in "biu"
    block = np.empty(values.shape)
    n_unusable = _widen(readonly(values).reshape(-1), block.reshape(-1))
    return readonly(block), n_unusable == 0


@kernel
def _widen(values: np.ndarray, out: np.ndarray) -> int:
    """Returns how many are not finite."""
    count = 0
    for i in range(len(values)):
        out[i] = value = np.float64(values[i])
        count += not abs(value) <= LARGEST_VALUE
    return count
