"""From values as they were read to a block that a kernel can trust."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from daskclust.data.missing import Missing, require_usable, widened, with_skipped
from daskclust.data.preprocessing import Preprocessing
from daskclust.data.source import Span
from daskclust.runtime.jit import readonly


class Layout(NamedTuple):
    """Which of the input's columns the rows hold. A model keeps it, to find them in new data."""

    names: Sequence[str] | None
    positions: Sequence[int]
    input_width: int
    array: str | None = None  # as it was asked for
    fcs_state: str | None = None

    @property
    def labels(self) -> list[str]:
        return list(self.names or map(str, self.positions))


@dataclass(frozen=True)
class BlockLoader:
    layout: Layout
    origins: list[tuple[int, str]]  # the first row and the name of each file
    missing: Missing
    skipped: Sequence[Span]
    preprocessing: Preprocessing | None

    def load(self, values: Any, first_row: int) -> np.ndarray:
        block, is_usable = widened(values)
        place_of = partial(self._place, first_row)
        if not is_usable:
            counted = with_skipped(block, self.skipped, first_row, 0.0)
            require_usable(counted, self.missing, place_of)
        block = with_skipped(block, self.skipped, first_row, np.nan)
        if self.preprocessing is None:
            return block
        self.preprocessing.require_in_domain(block, place_of)
        return readonly(self.preprocessing.apply(block))

    def _place(self, first_row: int, row: int, column: int) -> str:
        start, origin = [each for each in self.origins if each[0] <= first_row + row][-1]
        names = self.layout.names
        label = repr(names[column]) if names else self.layout.positions[column]
        return f"Row {first_row + row - start} (counting from 0), column {label} of {origin}"
