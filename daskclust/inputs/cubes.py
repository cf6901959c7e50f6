"""Arrays of any dimensions as tables. One axis holds the features, and the others the rows."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from daskclust.data.grids import Box, Grid, rows_in_boxes, run_shape
from daskclust.data.source import Source, StoredSource
from daskclust.errors import InputError, spelling_hint
from daskclust.inputs.copies import copy_runs, source_of
from daskclust.inputs.frames import texts
from daskclust.inputs.options import Reading
from daskclust.inputs.table import PIECE_BYTES, MatrixTable, Table, matrix_shape, plain_columns
from daskclust.runtime.budget import current_budget

TILE_COPIES = 4


def is_cube(array: Any, feature_axis: int | str | None) -> bool:
    """Whether it needs more than to be read as a matrix."""
    return len(getattr(array, "shape", ())) > 2 or feature_axis is not None


def refuse_feature_axis(reading: Reading, origin: str) -> None:
    if reading.feature_axis is not None:
        raise InputError(f"--feature-axis is for dense arrays, and does not apply to {origin}.")


@dataclass(frozen=True)
class Axes:
    origin: str
    shape: Sequence[int]
    dims: Sequence[str] | None
    wanted: int | str | None  # the feature axis
    coords: Mapping[str, Any] = field(default_factory=dict)  # arrays by axis, or xarray's variables

    @property
    def feature_axis(self) -> int:
        wanted, n_axes = -1 if self.wanted is None else self.wanted, len(self.shape)
        if isinstance(wanted, str) and wanted in (self.dims or ()):
            return list(self.dims or ()).index(wanted)
        if isinstance(wanted, int) and -n_axes <= wanted < n_axes > 1:
            return wanted % n_axes
        hint = spelling_hint(str(wanted), self.dims or map(str, range(n_axes)))
        raise InputError(
            f"{self.origin} has the shape {tuple(self.shape)}, so {wanted!r} cannot be the axis of "
            f"its features. {hint}"
        )

    @property
    def grid(self) -> Grid:
        dims = self.dims and self.of_rows(self.dims)
        lie_along = {name: getattr(each, "dims", [name]) for name, each in self.coords.items()}
        coords = {
            name: self.coords[name] for name in lie_along if {*lie_along[name]} <= {*(dims or ())}
        }
        return Grid(self.of_rows(self.shape), dims, coords)

    def of_rows[T](self, by_axis: Sequence[T]) -> list[T]:
        return [each for axis, each in enumerate(by_axis) if axis != self.feature_axis]

    def as_matrix(self, array: Any) -> Any:
        """Of a NumPy or Dask array."""
        return np.moveaxis(array, self.feature_axis, -1).reshape(-1, self.shape[self.feature_axis])

    @property
    def feature_names(self) -> list[str] | None:
        labels = self.coords.get(self.dims[self.feature_axis]) if self.dims else None
        return None if labels is None else texts(np.asarray(labels))

    def table(self, dtype: np.dtype, read: Callable[[Sequence[int]], Source]) -> Table:
        shape = (math.prod(self.grid.shape), self.shape[self.feature_axis])
        n_rows, width = matrix_shape(np.broadcast_to(np.zeros((), dtype), shape), self.origin)
        columns = plain_columns(width, self.origin, self.feature_names)
        return self.described(
            MatrixTable(origin=self.origin, columns=columns, n_rows=n_rows, read=read)
        )

    def described(self, table: Table) -> Table:
        """With its grid, and a note of it unless it was asked for."""
        table.grid, sizes = self.grid, " x ".join(map(str, self.grid.shape))
        if self.wanted is None:
            table.hints.append(
                f"The last axis holds the features of {sizes} rows (--feature-axis)."
            )
        return table


def cube_table(
    axes: Axes, dtype: np.dtype, read_box: Callable[[Box], np.ndarray], chunks: Sequence[int] | None
) -> Table:
    """An array in `chunks` is decoded once, into a copy. Any other is read where it is."""
    return axes.table(dtype, partial(_numbers, axes, dtype, read_box, chunks))


def _numbers(
    axes: Axes,
    dtype: np.dtype,
    read_box: Callable[[Box], np.ndarray],
    chunks: Sequence[int] | None,
    positions: Sequence[int],
) -> Source:
    shape, width = axes.grid.shape, axes.shape[axes.feature_axis]
    read = partial(_features_last, read_box, axes.feature_axis, width)
    if chunks is None:
        rows = partial(rows_in_boxes, read, shape)
        whole = StoredSource(shape=(math.prod(shape), width), origin=axes.origin, read_rows=rows)
        return whole.selected(positions)
    sides = _tile_shape(shape, axes.of_rows(chunks), width)
    tiles = product(*(_cuts(size, side) for size, side in zip(shape, sides, strict=True)))
    pieces = [partial(_runs, read, shape, np.array(positions), tile) for tile in tiles]
    kind = np.result_type(dtype, np.float32)  # which also holds the NaN of a missing value
    return source_of(
        copy_runs(axes.origin, (math.prod(shape), len(positions)), pieces, kind), axes.origin
    )


def _features_last(
    read_box: Callable[[Box], np.ndarray], axis: int, width: int, box: Box
) -> np.ndarray:
    return np.moveaxis(read_box((*box[:axis], slice(0, width), *box[axis:])), axis, -1)


def _tile_shape(shape: Sequence[int], chunk: Sequence[int], width: int) -> list[int]:
    """Whole chunks, so that none is decoded twice, unless one with all features is too large."""
    chunk = list(map(min, chunk, shape, strict=True))
    room = current_budget().task // (TILE_COPIES * 8 * width)
    if math.prod(chunk) > room:
        return list(run_shape(chunk, room))
    counts = [math.ceil(size / side) for size, side in zip(shape, chunk, strict=True)]
    joined = run_shape(counts, min(room, 4 * PIECE_BYTES // (8 * width)) // math.prod(chunk))
    return [side * count for side, count in zip(chunk, joined, strict=True)]


def _cuts(size: int, side: int) -> list[slice]:
    return [slice(start, min(start + side, size)) for start in range(0, size, side)]


def _runs(
    read: Callable[[Box], np.ndarray], shape: Sequence[int], positions: np.ndarray, tile: Box
) -> Iterator[tuple[int, np.ndarray]]:
    """The tile's rows that follow each other, each run after the number of its first."""
    values = read(tile).take(positions, axis=-1).reshape(-1, len(positions))
    numbers = np.ravel_multi_index(tuple(np.mgrid[tile]), tuple(shape)).ravel()
    starts = np.flatnonzero(np.diff(numbers, prepend=-2) != 1)
    return zip(numbers[starts].tolist(), np.split(values, starts[1:]), strict=True)
