"""Dataframes as tables. Whoever builds one means all of its columns."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import dask
import numpy as np
from dask.base import is_dask_collection

from daskclust.data.source import Source
from daskclust.inputs.dask_arrays import DaskTable
from daskclust.inputs.memory import memory_source
from daskclust.inputs.table import Cells, Column, MatrixTable, Table, is_arrow_number, spans_of


@dataclass(kw_only=True)
class Frame(Table):
    """A table whose columns, numeric or not, can be read at any rows."""

    n_rows: int

    @abstractmethod
    def texts(self, position: int, rows: slice) -> list[str]:
        """A missing value is empty."""

    def cells(self, positions: Sequence[int]) -> Iterator[Cells]:
        for rows in self.batches(len(positions)):
            yield [self.texts(at, rows) for at in positions]

    def batches(self, n_columns: int) -> list[slice]:
        """Rows to read at a time. A text takes about the room of eight numbers."""
        return [slice(*span) for span in spans_of(self.n_rows, 8 * n_columns)]


def texts(values: Iterable[Any]) -> list[str]:
    return [
        "" if each is np.ma.masked else each.decode() if isinstance(each, bytes) else str(each)
        for each in values
    ]


def frame_table(data: Any) -> Table | None:
    """None unless it is a dataframe of pandas, Dask, polars, pyarrow or their like."""
    if not hasattr(data, "columns"):
        return None
    if hasattr(data, "iloc"):
        return _dask_frame(data) if is_dask_collection(data) else pandas_frame(data)
    return _arrow_frame(data) if hasattr(data, "__arrow_c_stream__") else None


def pandas_frame(frame: Any, origin: str = "the dataframe") -> Frame:
    return _Pandas(origin=origin, columns=_columns(frame), n_rows=len(frame), frame=frame)


def _dask_frame(frame: Any) -> Table:
    return DaskTable(
        origin="the dataframe", columns=_columns(frame), select=partial(_dask_columns, frame)
    )


def _arrow_frame(frame: Any) -> Table:
    import pyarrow as pa  # noqa: PLC0415 - slow to import

    table = pa.table(frame)
    columns = [Column(field.name, is_numeric=is_arrow_number(field.type)) for field in table.schema]
    read = partial(_arrow_numbers, table)
    return _Arrow(
        origin="the dataframe", columns=columns, n_rows=len(table), read=read, table=table
    )


@dataclass(kw_only=True)
class _Arrow(MatrixTable):
    table: Any

    def cells(self, positions: Sequence[int]) -> Iterator[Cells]:
        return (batch.columns for batch in self.table.select(list(positions)).to_batches())


@dataclass(kw_only=True)
class _Pandas(Frame):
    frame: Any

    def numbers(self, positions: Sequence[int]) -> Source:
        chosen = self.frame.iloc[:, list(positions)]
        return memory_source(chosen.set_axis(range(len(positions)), axis=1))  # names may repeat

    def texts(self, position: int, rows: slice) -> list[str]:
        column = self.frame.iloc[rows, position]
        return texts(np.ma.array(column.to_numpy(object), mask=column.isna()))


def _columns(frame: Any) -> list[Column]:
    has_names = all(isinstance(name, str) for name in frame.columns)
    return [
        Column(name if has_names else None, is_numeric=dtype.kind in "biuf")
        for name, dtype in zip(frame.columns, frame.dtypes, strict=True)
    ]


def _dask_columns(frame: Any, positions: Sequence[int]) -> Any:
    # Dask would join Parquet files of which few columns are read, and results would not line up.
    with dask.config.set({"optimization.tune.active": False}):
        return frame.iloc[:, list(positions)].astype(float).to_dask_array()


def _arrow_numbers(table: Any, positions: Sequence[int]) -> Source:
    """Nulls become NaN."""
    columns = [table.column(at).cast("float64", safe=False).to_numpy() for at in positions]
    return memory_source(np.column_stack(columns))
