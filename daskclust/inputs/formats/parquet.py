"""Parquet files. Their row groups are decoded once, side by side, into a copy."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from daskclust.data.source import Source
from daskclust.inputs.columns import ROLE_ROWS, numeric_role
from daskclust.inputs.copies import copy_pieces, source_of
from daskclust.inputs.options import Reading
from daskclust.inputs.table import PIECE_BYTES, Cells, Column, Table, require_width
from daskclust.locations import is_remote
from daskclust.runtime.budget import current_budget

# Opening the file parses the metadata of all groups, so a task takes several.
VALUES_PER_TASK = 2**24
# Each column of a batch has a cost of its own, which few rows would not repay.
FEWEST_BATCH_ROWS, AMPLE_BATCH_ROWS = 256, 4096
BATCH_COPIES = 4


def open_parquet(path: Path, origin: str, _: Reading) -> Table:
    file = _open(path)
    schema, metadata = file.schema_arrow, file.metadata
    require_width(len(schema), origin)
    first = next(file.iter_batches(ROLE_ROWS, use_threads=False), None)
    index = (schema.pandas_metadata or {}).get("index_columns", [])
    columns = [
        _describe(field, position, first[position] if first else (), field.name in index)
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
        fields, budget = [self.schema.field(position) for position in positions], current_budget()
        starts = list(accumulate(self.sizes, initial=0))
        shape = (starts[-1], len(fields))
        n_tasks = max(math.prod(shape) // VALUES_PER_TASK, budget.workers)
        shares = np.array_split(np.arange(len(self.sizes)), n_tasks)
        height = _batch_rows(len(fields), budget.task)
        read = partial(_read_groups, self.path, [field.name for field in fields], height)
        pieces = {starts[each[0]]: partial(read, each.tolist()) for each in shares if len(each)}
        dtype = np.float32 if all(field.type == pa.float32() for field in fields) else np.float64
        return source_of(copy_pieces(self.origin, shape, pieces, dtype), self.origin)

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


def _describe(field: pa.Field, position: int, first: Iterable[pa.Scalar], is_index: bool) -> Column:
    kinds = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean)
    if not any(is_kind(field.type) for is_kind in kinds):
        kind = field.type.value_type if pa.types.is_dictionary(field.type) else field.type
        is_text = pa.types.is_temporal(kind) or kind in (pa.string(), pa.large_string())
        return Column(field.name, "text" if is_text else "annotation", is_numeric=False)
    values = (float(cell.as_py()) for cell in first if cell.is_valid)
    return Column(field.name, "ID" if is_index else numeric_role(field.name, position, values))


def _batch_rows(width: int, task_bytes: int) -> int:
    row_bytes = BATCH_COPIES * 8 * width
    affordable = min(AMPLE_BATCH_ROWS, task_bytes // (2 * row_bytes))
    return max(PIECE_BYTES // row_bytes, affordable, FEWEST_BATCH_ROWS)


def _read_groups(
    path: Path, names: list[str], height: int, groups: list[int]
) -> Iterator[np.ndarray]:
    for batch in _open(path).iter_batches(height, groups, names, use_threads=False):
        arrays = list(map(_for_tensor, batch.select(names).columns))
        yield pa.RecordBatch.from_arrays(arrays, names).to_tensor(null_to_nan=True).to_numpy()


def _for_tensor(column: pa.Array) -> pa.Array:
    """A tensor takes integers and the usual floats, and finds a type that holds them all."""
    kind = column.type
    if pa.types.is_float64(kind) or pa.types.is_float32(kind) or pa.types.is_integer(kind):
        return column
    return column.cast(pa.float64(), safe=False)
