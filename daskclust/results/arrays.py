"""Checksummed Zarr arrays. Exactly one task writes each chunk: two would lose each other's rows."""

import math
import shutil
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import partial
from itertools import starmap
from operator import add
from pathlib import Path

import dask.array as da
import numpy as np
import zarr
from zarr.codecs import Crc32cCodec, ZstdCodec

from daskclust.data.grids import ROW_AXES, Grid, boxes, by_rows, run_shape
from daskclust.data.rows import RowValues
from daskclust.data.scratch import (
    Scratch,
    ScratchArray,
    require_scratch_space,
    unshared_scratch,
    workers_reach_scratch,
)
from daskclust.data.source import Span
from daskclust.data.stamps import Stamp, require_unchanged
from daskclust.errors import InputError, shown
from daskclust.inputs.formats.zarr_arrays import read_slice
from daskclust.inputs.formats.zarr_storage import missing_chunk
from daskclust.locations import absolute, zarr_store
from daskclust.runtime.budget import MIB, current_budget
from daskclust.runtime.reach import workers_see
from daskclust.runtime.schedulers import on_driver
from daskclust.runtime.tasks import Tasks

CHUNK_BYTES = 4 * MIB


def write_array(path: Path, values: RowValues | ScratchArray) -> None:
    _write(path, values, len)


def write_labels(path: Path, labels: RowValues) -> Counter[int]:
    """Returns the number of rows with each label."""
    return _write(path, labels, _count_labels)


def read_array(path: Path) -> np.ndarray:
    array = open_array(path)
    return read_slice(array, shown(path), slice(0, array.shape[0]))


def read_lazily(path: Path) -> da.Array:
    array, stamp = open_array(path), Stamp.of(absolute(path))
    spans = chunk_spans(path)
    reads = read_spans(path, spans)
    if workers_see([path]):
        reads = reads.after(partial(require_unchanged, [stamp]))
    return reads.to_array([stop - start for start, stop in spans], array.dtype, array.shape[1:])


def read_into_scratch(path: Path) -> ScratchArray:
    array, is_seen = open_array(path), workers_see([path])
    # A model has a few such arrays, which share the driver's memory.
    room, is_shared = current_budget().driver // 4, workers_reach_scratch()
    if array.nbytes > room and not is_shared:
        raise unshared_scratch(f"Opening {path}", array.nbytes, room)
    scratch = Scratch.for_tasks(array.nbytes <= room) if is_shared else Scratch()
    if scratch.folder:
        require_scratch_space(f"Opening {path}", array.nbytes)
    copy = scratch.array(array.shape, array.dtype)
    with nullcontext() if is_seen and is_shared else on_driver():
        Tasks.over(partial(_copy_chunk, array, shown(path), copy), _chunk_slices(array)).compute()
    return copy


def chunk_spans(path: Path) -> list[Span]:
    return [(rows.start, rows.stop) for rows in _chunk_slices(open_array(path))]


def read_spans(path: Path, spans: Sequence[Span]) -> Tasks[np.ndarray]:
    """One task for each range of rows."""
    if not workers_see([path]):
        return read_into_scratch(path).read(spans)
    return Tasks.over(partial(read_slice, open_array(path), shown(path)), starmap(slice, spans))


def _write[T](
    path: Path, values: RowValues | ScratchArray, summarize: Callable[[np.ndarray], T]
) -> T:
    """Returns the sum of the chunks' summaries, once this process has seen every chunk."""
    like = values.view() if isinstance(values, ScratchArray) else values
    array = _create(path, like)
    if isinstance(like, np.ndarray):
        with on_driver():
            write = partial(_write_slice, array, summarize, like)
            total = Tasks.over(write, _chunk_slices(array)).reduce(add)
    else:
        total = _write_by_tasks(path.resolve(), array, like, summarize)
    if missing := missing_chunk(array):
        raise OSError(f"{path} lacks {missing}, although it was written. Check that disk.")
    return total


def _write_by_tasks[T](
    path: Path, array: zarr.Array, values: da.Array, summarize: Callable[[np.ndarray], T]
) -> T:
    """What has not arrived is fetched, since workers may see another disk than this process."""
    chunks = Tasks.of_array(values.rechunk(array.chunks, method="tasks"))
    slices, corner = _chunk_slices(array), (0,) * (array.ndim - 1)
    total = chunks.map(partial(_write_if_shared, path, array, summarize), slices).reduce(add)
    keys = (array.metadata.encode_chunk_key((at, *corner)) for at in range(len(slices)))
    absent = [at for at, key in enumerate(keys) if not (path / key).exists()]
    again: Tasks[np.ndarray] = Tasks([chunks.nodes[at] for at in absent], chunks.graph)
    for at, chunk in zip(absent, again.streamed(CHUNK_BYTES), strict=True):
        array[slices[at]] = chunk
    return total


def _create(path: Path, like: RowValues) -> zarr.Array:
    row = tuple(max(size, 1) for size in like.shape[1:])
    height = min(CHUNK_BYTES // (math.prod(row) * like.dtype.itemsize), like.shape[0])
    is_float = like.dtype.kind == "f"
    return zarr.create_array(
        path.resolve(),
        shape=like.shape,
        dtype=like.dtype,
        chunks=(max(height, 1), *row),
        # Compression saves a few percent on measured values, at several times the cost.
        compressors=Crc32cCodec() if is_float else ZstdCodec(level=1, checksum=True),
        fill_value=np.nan if is_float else -1 if like.dtype.kind == "i" else 0,
        config={"write_empty_chunks": True},
    )


def reshape_stored(path: Path, grid: Grid) -> None:
    """Give a stored result the shape of a cube. `open_array` still reads it by rows."""
    flat, shaped = open_array(path), path.with_name(f".{path.name}")
    sides, row = run_shape(grid.shape, flat.chunks[0]), flat.shape[1:]
    array = zarr.create_array(
        shaped.resolve(),
        shape=(*grid.shape, *row),
        chunks=(*sides, *row),
        dtype=flat.dtype,
        compressors=flat.compressors,
        fill_value=flat.fill_value,
        dimension_names=grid.dims and [*grid.dims, *["cluster" for _ in row]],
        attributes={ROW_AXES: len(grid.shape)},
        config={"write_empty_chunks": True},
    )
    for rows in _chunk_slices(flat):
        values = flat[rows]
        for box in boxes(grid.shape, rows.start, rows.stop):
            sizes = [side.stop - side.start for side in box]
            own, values = np.split(values, [math.prod(sizes)])
            array[box] = own.reshape(*sizes, *row)
    shutil.rmtree(path)
    shaped.rename(path)


def open_array(path: Path) -> zarr.Array:
    """With one line for each row."""
    return by_rows(open_stored(path))


def open_stored(path: Path) -> zarr.Array:
    try:
        array = zarr.open_array(zarr_store(path), mode="r")
    except (ValueError, OSError) as error:
        raise InputError(f"{path} is missing or damaged. Restore it, or fit again.") from error
    if missing := missing_chunk(array):
        raise InputError(f"{path} lacks {missing}. Restore it, or fit again.")
    return array


def _chunk_slices(array: zarr.Array) -> list[slice]:
    n_rows, height = array.shape[0], array.chunks[0]
    return [slice(start, min(start + height, n_rows)) for start in range(0, max(n_rows, 1), height)]


def _write_slice[T](
    array: zarr.Array, summarize: Callable[[np.ndarray], T], values: np.ndarray, rows: slice
) -> T:
    array[rows] = values[rows]
    return summarize(values[rows])


def _write_if_shared[T](
    path: Path,
    array: zarr.Array,
    summarize: Callable[[np.ndarray], T],
    chunk: np.ndarray,
    rows: slice,
) -> T:
    if path.exists():
        array[rows] = chunk
    return summarize(chunk)


def _copy_chunk(array: zarr.Array, origin: str, copy: ScratchArray, rows: slice) -> None:
    copy.write(rows.start, read_slice(array, origin, rows))


def _count_labels(labels: np.ndarray) -> Counter[int]:
    return Counter(dict(enumerate(np.bincount(labels + 1).tolist(), start=-1)))
