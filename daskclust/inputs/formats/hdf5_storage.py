"""Whether an HDF5 array has all of its values. HDF5 gives a fill value for those that it lacks."""

import math
from collections.abc import Callable
from itertools import product
from typing import Any

import h5py
import numpy as np
from h5py import h5d, h5s

from daskclust.inputs.formats.hdf5_links import (
    VirtualPart,
    opened_beside,
    raw_files,
    virtual_parts,
    within,
)

IsGap = Callable[[Any], bool]  # whether a stored value is read as missing


def missing_part(
    array: h5py.Dataset, origin: str, is_gap: IsGap, used: h5s.SpaceID | None = None
) -> str | None:
    """What is absent of the selection `used`. Unwritten values are fine if they read as missing."""
    if not array.size:
        return None
    for path, needed in raw_files(array, origin):
        if not path.exists():
            return f"the file {path}, which holds its values"
        if (short := needed - path.stat().st_size) > 0:
            return f"the last {short:,} bytes of {path}, which holds its values"
    parts = list(virtual_parts(array, origin)) if array.is_virtual else []
    for part in parts:
        if missing := _missing_source(array, part, origin, is_gap):
            return missing
    is_filled = array.id.get_create_plist().get_fill_time() != h5d.FILL_TIME_NEVER
    if is_filled and array.dtype.kind in "iuf" and is_gap(array.fillvalue):
        return None
    if array.is_virtual:
        row = _first_unmapped_row(array, parts)
    else:
        row = _first_unwritten_row(array, used or array.id.get_space())
    return None if row is None else f"values that were never written, as at index {row:,}"


def _missing_source(
    array: h5py.Dataset, part: VirtualPart, origin: str, is_gap: IsGap
) -> str | None:
    if not part.region.get_select_npoints():
        return None
    if part.path is None:
        return f"the file {part.file_name}, which holds a part of its values"
    with opened_beside(array, part.path) as file:
        source, called = file.get(part.key), f"{part.key!r} in {part.path}"
        if not isinstance(source, h5py.Dataset):
            return f"the array {called}, which holds a part of its values"
        used = within(part.selection, source.shape)
        if used.get_select_npoints() < part.region.get_select_npoints():
            return f"the end of {called}, which is shorter than it should be"
        missing = missing_part(source, origin, is_gap, used)
    return missing and f"{missing} (of {called})"


def _first_unmapped_row(array: h5py.Dataset, parts: list[VirtualPart]) -> int | None:
    unmapped = h5s.create_simple(array.shape)
    unmapped.select_hyperslab((0,) * array.ndim, array.shape)
    for part in parts:
        if part.region.get_select_npoints() == array.size:
            return None
        if part.region.get_select_npoints() and unmapped.get_select_npoints():
            unmapped.modify_select(part.region, h5s.SELECT_NOTB)
    return unmapped.get_select_bounds()[0][0] if unmapped.get_select_npoints() else None


def _first_unwritten_row(array: h5py.Dataset, used: h5s.SpaceID) -> int | None:
    first, last = used.get_select_bounds()
    if not array.chunks:
        if not array.id.get_storage_size():
            return first[0]
    elif array.id.get_num_chunks() < _count_chunks(array):
        written: set[tuple[int, ...]] = set()
        array.id.chunk_iter(lambda chunk: written.add(chunk.chunk_offset))
        for corner in product(*map(_chunk_starts, first, last, array.chunks, strict=True)):
            if corner not in written:
                return corner[0]
    return last[0] if _holds_only_chosen_fill(array, last[0]) else None


def _count_chunks(array: h5py.Dataset) -> int:
    return math.prod(-(-size // step) for size, step in zip(array.shape, array.chunks, strict=True))


def _chunk_starts(first: int, last: int, step: int) -> range:
    return range(first - first % step, last + 1, step)


def _holds_only_chosen_fill(array: h5py.Dataset, row: int) -> bool:
    """Inside a chunk, only a fill value other than the usual 0 shows where the writing stopped."""
    has_chosen_fill = array.dtype.kind in "iuf" and array.fillvalue != 0
    return bool(has_chosen_fill and np.all(array[row] == array.fillvalue))
