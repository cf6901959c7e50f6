"""Parquet files. Their row groups are decoded once, side by side, into scratch."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from daskclust.data.source import Source
from daskclust.inputs.columns import ROLE_ROWS, numeric_role
from daskclust.inputs.options import Reading
from daskclust.inputs.table import (
    PIECE_BYTES,
    Cells,
    Column,
    Piece,
    Table,
    copy_to_scratch,
    require_width,
    scratch_source,
)
from daskclust.locations import is_remote


def open_parquet(path: Path, origin: str, _: Reading) -> Table:
    file = _open(path)
    schema, metadata = file.schema_arrow, file.metadata
    require_width(len(schema), origin)
    first = next(
        file.iter_batches(ROLE_ROWS, use_threads=False), pa.RecordBatch.from_pylist([], schema)
    )
    index = (schema.pandas_metadata or {}).get("index_columns", [])
    columns = [
        _describe(field, position, first.column(position), field.name in index)
        for position, field in enumerate(schema)
    ]
    sizes = [metadata.row_group(group).num_rows for group in range(metadata.num_row_groups)]
    return _Parquet(
        origin=origin, columns=columns, has_records=True, path=path, sizes=sizes, schema=schema
    )


@dataclass(kw_only=True)
class _Parquet(Table):
    path: Path
    sizes: list[int]
    schema: pa.Schema

    def numbers(self, positions: Sequence[int]) -> Source:
        fields = [self.schema.field(position) for position in positions]
        kind = pa.float32() if all(each.type == pa.float32() for each in fields) else pa.float64()
        read = partial(_read_groups, self.path, [each.name for each in fields], kind)
        starts = list(accumulate(self.sizes, initial=0))
        # Opening the file parses the metadata of all groups, so a task takes several.
        tasks = np.array_split(np.arange(len(self.sizes)), max(starts[-1] * len(fields) >> 24, 2))
        pieces: dict[int, Piece] = {
            starts[g[0]]: partial(read, g.tolist()) for g in tasks if len(g)
        }
        shape = (starts[-1], len(fields))
        array = copy_to_scratch(self.origin, shape, pieces, f"f{kind.byte_width}")
        return scratch_source(array, self.origin)

    def cells(self, positions: Sequence[int]) -> Iterator[Cells]:
        names = [self.schema.names[position] for position in positions]
        for batch in _open(self.path).iter_batches(columns=names):
            yield batch.select(names).columns


def _open(path: Path) -> pq.ParquetFile:
    # With a buffer, a row group of any size is read a page at a time.
    source = path.open("rb") if is_remote(path) else path
    return pq.ParquetFile(
        source, pre_buffer=False, buffer_size=2**16, page_checksum_verification=True
    )


def _describe(field: pa.Field, position: int, first: pa.Array, is_index: bool) -> Column:
    kinds = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean)
    if not any(is_kind(field.type) for is_kind in kinds):
        kind = field.type.value_type if pa.types.is_dictionary(field.type) else field.type
        is_text = pa.types.is_temporal(kind) or kind in (pa.string(), pa.large_string())
        return Column(field.name, "text" if is_text else "annotation", is_numeric=False)
    values = first.cast(pa.float64(), safe=False).drop_null().to_numpy()
    return Column(field.name, "ID" if is_index else numeric_role(field.name, position, values))


def _read_groups(
    path: Path, names: list[str], kind: pa.DataType, groups: list[int]
) -> Iterator[np.ndarray]:
    height = max(PIECE_BYTES // (32 * len(names)), 256)
    for batch in _open(path).iter_batches(height, groups, names, use_threads=False):
        arrays = [batch[name].cast(kind, safe=False) for name in names]
        yield pa.record_batch(arrays, names).to_tensor(null_to_nan=True).to_numpy()
