"""A table with further columns that are worked out from one of its own, and are its features."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from daskclust.data import checkpoints
from daskclust.data.source import Source
from daskclust.inputs.joins import side_by_side
from daskclust.inputs.table import Cells, Column, Role, Table


def beside_features(table: Table, features: Sequence[Column], role: Role) -> list[Column]:
    """The table's own numbers get that role, and so are no features by default."""
    own = (c._replace(role=role) if c.role == "feature" else c for c in table.columns)
    return [*own, *features]


@dataclass(kw_only=True)
class DerivedTable(Table):
    plain: Table

    @abstractmethod
    def _derive(self, places: np.ndarray) -> Source:
        """These of the further columns, counted from the first of those."""

    def numbers(self, positions: Sequence[int]) -> Source:
        first, parts = len(self.plain.columns), []
        derived = [at for at in positions if at >= first]
        own = [at for at in positions if at < first]
        if derived:
            with checkpoints.within("derived"):
                parts.append(self._derive(np.subtract(derived, first)))
        parts += [self.plain.numbers(own)] if own else []
        place = {at: number for number, at in enumerate([*derived, *own])}
        return reduce(side_by_side, parts).selected([place[at] for at in positions])

    def cells(self, positions: Sequence[int]) -> Iterator[Cells]:
        if max(positions) < len(self.plain.columns):
            return self.plain.cells(positions)
        return super().cells(positions)
