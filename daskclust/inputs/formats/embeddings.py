"""A Parquet column of lists as features, beside the file's other columns."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from daskclust.data.source import Source
from daskclust.errors import InputError
from daskclust.inputs.copies import copy_pieces, source_of
from daskclust.inputs.derived import DerivedTable, beside_features
from daskclust.inputs.table import Table, is_arrow_number, plain_columns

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
    names = (f"{field.name}_{at}" for at in range(width))
    return _Embedded(
        origin=table.origin,
        columns=beside_features(table, plain_columns(width, table.origin, names), "annotation"),
        n_rows=table.n_rows,
        notes=[f"Read the lists in {field.name!r} as an embedding."],
        has_records=True,
        plain=table,
        sizes=sizes,
        read=read,
        dtype=np.float32 if field.type.value_type in (pa.float16(), pa.float32()) else np.float64,
    )


@dataclass(kw_only=True)
class _Embedded(DerivedTable):
    sizes: Sequence[int]
    read: ReadLists
    dtype: type

    def _derive(self, places: np.ndarray) -> Source:
        width = len(self.columns) - len(self.plain.columns)
        rows = partial(
            _rows, self.origin, self.read, pa.from_numpy_dtype(self.dtype), width, places
        )
        groups = enumerate(zip(accumulate(self.sizes, initial=0), self.sizes, strict=False))
        pieces = {at: partial(rows, group) for group, (at, size) in groups if size}
        copy = copy_pieces(self.origin, (sum(self.sizes), len(places)), pieces, self.dtype)
        return source_of(copy, self.origin)


def _rows(
    origin: str, read: ReadLists, kind: pa.DataType, width: int, positions: np.ndarray, group: int
) -> Iterator[np.ndarray]:
    """A list that is absent is a row of missing values."""
    for lists in read(group):
        is_present = lists.is_valid().to_numpy(zero_copy_only=False)
        if is_present.any() and common_length(lists) != width:
            raise InputError(
                f"The lists in {origin} should all hold {width:,} numbers, as the first do."
            )
        values = lists.flatten().cast(kind, safe=False).to_numpy(zero_copy_only=False)
        rows = values.reshape(-1, width).take(positions, axis=1)
        absent = np.flatnonzero(~is_present)
        yield (
            np.insert(rows, absent - np.arange(len(absent)), np.nan, axis=0)
            if len(absent)
            else rows
        )
