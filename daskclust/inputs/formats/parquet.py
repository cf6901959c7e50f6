"""Parquet files. Their row groups are decoded once, side by side, into a copy."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, islice, takewhile
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from daskclust.data import checkpoints
from daskclust.data.scratch import ScratchArray
from daskclust.data.source import Source, StoredSource
from daskclust.inputs.copies import copy_pieces, source_of
from daskclust.inputs.formats.choice import choose_array
from daskclust.inputs.formats.embeddings import common_length, holds_lists, with_embedding
from daskclust.inputs.guesses import GUESSING_ROWS, numeric_column, with_cellprofiler_roles
from daskclust.inputs.options import Reading
from daskclust.inputs.table import PIECE_BYTES, Cells, Column, Table, is_arrow_number, require_width
from daskclust.locations import is_remote
from daskclust.runtime.budget import current_budget

# Opening the file parses the metadata of all groups, so a task takes several.
VALUES_PER_TASK = 2**24
# Each column of a batch has a cost of its own, which few rows would not repay.
FEWEST_BATCH_ROWS, AMPLE_BATCH_ROWS = 256, 4096
BATCH_COPIES = 4
HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
# A column that is being read holds a buffer, its dictionary, and a page as stored and as decoded.
BUFFER_BYTES, PAGE_BYTES, PAGE_COPIES = 2**16, 2**20, 6


def open_parquet(path: Path, origin: str, reading: Reading) -> Table:
    file = _open(path)
    schema, metadata = file.schema_arrow, file.metadata
    require_width(len(schema), origin)
    groups = list(map(metadata.row_group, range(metadata.num_row_groups)))
    largest = max((group.total_byte_size for group in groups), default=0) // max(len(schema), 1)
    at_once = max(
        current_budget().task // (PAGE_COPIES * min(largest, PAGE_BYTES) + BUFFER_BYTES), 1
    )
    heads = _first_values(file, at_once)
    index = (schema.pandas_metadata or {}).get("index_columns", [])
    columns = with_cellprofiler_roles(
        [_describe(field, at, heads.get(at, ()), index) for at, field in enumerate(schema)]
    )
    blank = [at for at, head in heads.items() if head.null_count == len(head)]
    for at in _all_null(file, blank):
        columns[at] = Column(columns[at].name, "empty")
    partitions = {key: value for key, value in _partitions(path) if key not in schema.names}
    columns += [Column(key, "partition", is_numeric=False) for key in partitions]
    sizes = [group.num_rows for group in groups]
    table = _Parquet(
        origin=origin,
        columns=columns,
        n_rows=sum(sizes),
        has_records=True,
        path=path,
        sizes=sizes,
        schema=schema,
        at_once=at_once,
        partitions=list(partitions.values()),
    )
    if not (widths := _list_widths(file)) and reading.array is None:
        return table
    shapes = {schema.field(at).name: (sum(sizes), width) for at, width in widths.items()}
    if len(shapes) > 1 and reading.array is None and reading.columns:
        return table
    at = schema.get_field_index(choose_array(shapes, reading.array, origin))
    read = partial(_read_lists, path, at, max(PIECE_BYTES // (8 * widths[at]), 1))
    return with_embedding(table, schema.field(at), widths[at], sizes, read)


def _list_widths(file: pq.ParquetFile) -> dict[int, int]:
    """Of the columns whose first lists all hold the same count of numbers, by position."""
    widths = {}
    for at in (at for at, field in enumerate(file.schema_arrow) if holds_lists(field.type)):
        for (lists,) in islice(_batches(file, [at], batch_size=FEWEST_BATCH_ROWS), 1):
            widths[at] = common_length(lists)
    return {at: width for at, width in widths.items() if width > 1}


def _read_lists(path: Path, position: int, height: int, group: int) -> Iterator[pa.Array]:
    batches = _batches(_open(path), [position], batch_size=height, row_groups=[group])
    return (lists for (lists,) in batches)


@dataclass(kw_only=True)
class _Parquet(Table):
    path: Path
    sizes: list[int]
    schema: pa.Schema
    at_once: int  # the columns whose pages fit in a task
    partitions: list[str | None]  # the values of the columns that follow those of the file

    def numbers(self, positions: Sequence[int]) -> Source:
        copies = []
        for first in range(0, len(positions), self.at_once):
            with checkpoints.within(f"columns-{first}-{self.at_once}"):
                copies.append(self._copy(positions[first : first + self.at_once]))
        if len(copies) == 1:
            return source_of(copies[0], self.origin)
        shape = (sum(self.sizes), len(positions))
        read_rows = partial(_side_by_side, copies)
        return StoredSource(shape=shape, origin=self.origin, read_rows=read_rows, is_copy=True)

    def _copy(self, positions: Sequence[int]) -> ScratchArray:
        fields, budget = [self.schema.field(position) for position in positions], current_budget()
        starts = list(accumulate(self.sizes, initial=0))
        shape = (starts[-1], len(fields))
        n_tasks = max(math.prod(shape) // VALUES_PER_TASK, budget.workers)
        shares = np.array_split(np.arange(len(self.sizes)), n_tasks)
        height = _batch_rows(len(fields), budget.task)
        read = partial(_read_groups, self.path, positions, height)
        pieces = {starts[each[0]]: partial(read, each.tolist()) for each in shares if len(each)}
        dtype = np.float32 if all(field.type == pa.float32() for field in fields) else np.float64
        return copy_pieces(self.origin, shape, pieces, dtype)

    def cells(self, positions: Sequence[int]) -> Iterator[Cells]:
        width = len(self.schema)
        stored = [at for at in positions if at < width] or [0]
        for arrays in _batches(_open(self.path), stored):
            found, n_rows = dict(zip(stored, arrays, strict=True)), len(arrays[0])
            yield [
                found[at] if at < width else _repeated(self.partitions[at - width], n_rows)
                for at in positions
            ]

    def _blocks(self, positions: Sequence[int]) -> Iterator[np.ndarray]:
        height = _batch_rows(len(positions), current_budget().task)
        return _read_groups(self.path, positions, height, list(range(len(self.sizes))))


def _open(path: Path) -> pq.ParquetFile:
    # With a buffer, a row group of any size is read a page at a time.
    source = path.open("rb") if is_remote(path) else path
    return pq.ParquetFile(
        source, pre_buffer=False, buffer_size=BUFFER_BYTES, page_checksum_verification=True
    )


def _batches(
    file: pq.ParquetFile, positions: Sequence[int], **options: Any
) -> Iterator[list[pa.Array]]:
    """These columns. pyarrow finds them only by name, and gives all that share one."""
    schema = file.schema_arrow
    names = [schema.field(at).name for at in positions]
    ranks = [schema.get_all_field_indices(schema.field(at).name).index(at) for at in positions]
    for batch in file.iter_batches(
        columns=list(dict.fromkeys(names)), use_threads=False, **options
    ):
        find = batch.schema.get_all_field_indices
        yield [batch.column(find(name)[rank]) for name, rank in zip(names, ranks, strict=True)]


def _first_values(file: pq.ParquetFile, at_once: int) -> dict[int, pa.Array]:
    numeric = [at for at, field in enumerate(file.schema_arrow) if is_arrow_number(field.type)]
    heads: dict[int, pa.Array] = {}
    for first in range(0, len(numeric), at_once):
        positions = numeric[first : first + at_once]
        for arrays in islice(_batches(file, positions, batch_size=GUESSING_ROWS), 1):
            heads.update(zip(positions, arrays, strict=True))
    return heads


def _all_null(file: pq.ParquetFile, positions: list[int]) -> Iterator[int]:
    """Those of these columns that hold no value, by the statistics of each row group."""
    if not positions or file.metadata.num_columns != len(file.schema_arrow):
        return  # a nested column has several statistics, which shifts the others
    groups = list(map(file.metadata.row_group, range(file.num_row_groups)))
    for at in positions:
        found = (group.column(at).statistics for group in groups)
        if all(each is not None and each.has_null_count and not each.num_values for each in found):
            yield at


def _partitions(path: Path) -> list[tuple[str, str | None]]:
    """Hive keeps the columns that a data set is split by in its folders' names, as in plate=3."""
    folders = takewhile(lambda name: "=" in name[1:], reversed(path.parts[:-1]))
    pairs = [map(unquote, folder.split("=", 1)) for folder in folders][::-1]
    return [(key, None if value == HIVE_NULL else value) for key, value in pairs]


def _repeated(value: str | None, n_rows: int) -> pa.Array:
    return pa.repeat(pa.scalar(value, pa.string()), n_rows)


def _describe(
    field: pa.Field, position: int, first: Iterable[pa.Scalar], index: list[Any]
) -> Column:
    if not is_arrow_number(field.type):
        kind = field.type.value_type if pa.types.is_dictionary(field.type) else field.type
        is_text = pa.types.is_temporal(kind) or kind in (pa.string(), pa.large_string())
        return Column(field.name, "text" if is_text else "annotation", is_numeric=False)
    values = (float(cell.as_py()) for cell in first if cell.is_valid)
    return (
        Column(field.name, "ID")
        if field.name in index
        else numeric_column(field.name, position, values)
    )


def _batch_rows(width: int, task_bytes: int) -> int:
    row_bytes = BATCH_COPIES * 8 * width
    affordable = min(AMPLE_BATCH_ROWS, task_bytes // (2 * row_bytes))
    return max(PIECE_BYTES // row_bytes, affordable, FEWEST_BATCH_ROWS)


def _read_groups(
    path: Path, positions: Sequence[int], height: int, groups: list[int]
) -> Iterator[np.ndarray]:
    names = list(map(str, positions))
    for arrays in _batches(_open(path), positions, batch_size=height, row_groups=groups):
        batch = pa.RecordBatch.from_arrays(list(map(_for_tensor, arrays)), names)
        # They become rows when they are stored, which saves a copy.
        yield batch.to_tensor(null_to_nan=True, row_major=False).to_numpy()


def _side_by_side(copies: list[ScratchArray], start: int, stop: int) -> np.ndarray:
    return np.hstack([copy.rows_once(start, stop) for copy in copies])


def _for_tensor(column: pa.Array) -> pa.Array:
    """A tensor takes integers and the usual floats, and finds a type that holds them all."""
    kind = column.type
    if pa.types.is_float64(kind) or pa.types.is_float32(kind) or pa.types.is_integer(kind):
        return column
    return column.cast(pa.float64(), safe=False)
