"""The axes along which the rows of a cube lie. Rows are numbered through them in C order."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

type Box = tuple[slice, ...]

ROW_AXES = "row_axes"  # the attribute of a stored result that says how many axes are a cube's


class Grid(NamedTuple):
    shape: Sequence[int]
    dims: Sequence[str] | None = None  # as xarray calls them
    coords: Mapping[str, Any] = {}

    def shaped(self, values: Any) -> Any:
        """A result for each row in this shape, and as a DataArray if the axes have names."""
        values = values.reshape(*self.shape, *values.shape[1:])
        if not self.dims:
            return values
        import xarray  # noqa: PLC0415 - only those who use it need it

        dims = [*self.dims, "cluster"][: values.ndim]
        return xarray.DataArray(values, self.coords, dims)


def by_rows(array: Any) -> Any:
    """A stored result, with one line for each row also if it has the shape of a cube."""
    return _ByRows(array, array.attrs[ROW_AXES]) if ROW_AXES in array.attrs else array


class _ByRows:
    def __init__(self, array: Any, n_axes: int) -> None:
        self._array, self._grid, row = array, array.shape[:n_axes], array.shape[n_axes:]
        self.shape, self.chunks = (
            (math.prod(self._grid), *row),
            (math.prod(array.chunks[:n_axes]), *row),
        )
        self.dtype, self.nbytes = array.dtype, array.nbytes

    def __getitem__(self, rows: slice) -> np.ndarray:
        start, stop, _ = rows.indices(self.shape[0])
        if start >= stop:
            return np.empty((0, *self.shape[1:]), self.dtype)
        return rows_in_boxes(self._array.__getitem__, self._grid, start, stop)


def boxes(shape: Sequence[int], start: int, stop: int) -> Iterator[Box]:
    """The fewest that hold these rows, in their order."""
    if not shape:
        yield ()
        return
    slab = math.prod(shape[1:])
    while start < stop:
        first, offset = divmod(start, slab)
        if not offset and (count := (stop - start) // slab):
            yield (slice(first, first + count), *(slice(0, size) for size in shape[1:]))
            start += count * slab
        else:
            end = min(stop - first * slab, slab)
            yield from ((slice(first, first + 1), *box) for box in boxes(shape[1:], offset, end))
            start = first * slab + end


def rows_in_boxes(
    read: Callable[[Box], np.ndarray], shape: Sequence[int], start: int, stop: int
) -> np.ndarray:
    """`read` gives a box's values with any further axes last."""
    parts = [read(box) for box in boxes(shape, start, stop)]
    flat = [part.reshape(-1, *part.shape[len(shape) :]) for part in parts]
    return flat[0] if len(flat) == 1 else np.concatenate(flat)


def run_shape(shape: Sequence[int], n_rows: int) -> tuple[int, ...]:
    """That of the largest box of at most so many rows that follow each other."""
    sides = []
    for size in reversed(shape):
        sides.append(min(size, max(n_rows, 1)))
        n_rows //= size
    return tuple(reversed(sides))
