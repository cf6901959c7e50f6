"""A Parquet column of lists as features, beside the file's other columns."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from itertools import accumulate

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from daskclust.data import checkpoints
from daskclust.data.source import Source
from daskclust.errors import InputError
from daskclust.inputs.copies import copy_pieces, source_of
from daskclust.inputs.joins import side_by_side
from daskclust.inputs.table import Cells, Table, is_arrow_number, plain_columns

type ReadLists = Callable[[int], Iterator[pa.Array]]  # those of one row group


def holds_lists(kind: pa.DataType) -> bool:
    is_list = pa.types.is_list(kind) or pa.types.is_large_list(kind)
    return (is_list or pa.types.is_fixed_size_list(kind)) and is_arrow_number(kind.value_type)


def common_length(lists: pa.Array) -> int:
    """0 unless all that are present have the same."""
    lengths = pc.unique(pc.list_value_length(lists).drop_null()).to_pylist()
    return lengths[0] if len(lengths) == 1 else 0


def with_embedding(
    table: Table, field: pa.Field, width: int, sizes: Sequence[int], read: ReadLists
) -> Table:
    """`sizes` are those of the row groups. The file's other numbers are no features by default."""
    others = [c._replace(role="annotation") if c.role == "feature" else c for c in table.columns]
    names = (f"{field.name}_{at}" for at in range(width))
    return _Embedded(
        origin=table.origin,
        columns=[*others, *plain_columns(width, table.origin, names)],
        n_rows=table.n_rows,
        notes=[f"Read the lists in {field.name!r} as an embedding."],
        has_records=True,
        plain=table,
        sizes=sizes,
        read=read,
        dtype=np.float32 if field.type.value_type in (pa.float16(), pa.float32()) else np.float64,
    )


@dataclass(kw_only=True)
class _Embedded(Table):
    plain: Table
    sizes: Sequence[int]
    read: ReadLists
    dtype: type

    def numbers(self, positions: Sequence[int]) -> Source:
        first, parts = len(self.plain.columns), []
        listed, scalar = (
            [at for at in positions if at >= first],
            [at for at in positions if at < first],
        )
        if listed:
            rows = partial(
                _rows, self.origin, self.read, len(self.columns) - first, np.subtract(listed, first)
            )
            starts = accumulate(self.sizes, initial=0)
            groups = enumerate(zip(starts, self.sizes, strict=False))
            pieces = {at: partial(rows, group) for group, (at, size) in groups if size}
            with checkpoints.within("lists"):
                copy = copy_pieces(self.origin, (sum(self.sizes), len(listed)), pieces, self.dtype)
            parts.append(source_of(copy, self.origin))
        parts += [self.plain.numbers(scalar)] if scalar else []
        place = {at: number for number, at in enumerate([*listed, *scalar])}
        return reduce(side_by_side, parts).selected([place[at] for at in positions])

    def cells(self, positions: Sequence[int]) -> Iterator[Cells]:
        if max(positions) < len(self.plain.columns):
            return self.plain.cells(positions)
        return super().cells(positions)


def _rows(
    origin: str, read: ReadLists, width: int, positions: np.ndarray, group: int
) -> Iterator[np.ndarray]:
    """A list that is absent is a row of missing values."""
    for lists in read(group):
        is_present = lists.is_valid().to_numpy(zero_copy_only=False)
        if is_present.any() and common_length(lists) != width:
            raise InputError(
                f"The lists in {origin} should all hold {width:,} numbers, as the first do."
            )
        rows = np.full((len(lists), width), np.nan)
        values = lists.flatten().cast(pa.float64(), safe=False)
        rows[is_present] = values.to_numpy(zero_copy_only=False).reshape(-1, width)
        yield rows.take(positions, axis=1)
