"""HDF5 arrays that are compressed with gzip, as most are.

h5py admits one thread at a time, also while it inflates a chunk, so it is asked only for the bytes.
That saves no work, but spreads it: without this module, "read .h5" in benchmarks/everything.py
takes half as long again on two cores.
"""

import math
import zlib
from contextlib import suppress
from itertools import product

import h5py
import numpy as np

SMALLEST_CHUNK_BYTES = 2**14  # below this, Python's share of the time outweighs the gain

_DEFLATE, _SHUFFLE = h5py.h5z.FILTER_DEFLATE, h5py.h5z.FILTER_SHUFFLE


def read_box(array: h5py.Dataset, box: tuple[slice, ...]) -> np.ndarray:
    """The same as `array[box]`, for a slice with both ends along each axis."""
    filters = _filters(array)
    if filters not in ([_DEFLATE], [_SHUFFLE, _DEFLATE]) or not _has_large_plain_chunks(array):
        return array[box]
    values = np.empty([side.stop - side.start for side in box], array.dtype)
    for overlaps in product(*map(_overlaps, box, array.chunks, strict=True)):
        corner, in_chunk, in_box, in_array = zip(*overlaps, strict=True)
        inflated = _inflated(array, corner, is_shuffled=_SHUFFLE in filters)
        values[in_box] = array[in_array] if inflated is None else inflated[in_chunk]
    return values


def _filters(array: h5py.Dataset) -> list[int]:
    settings = array.id.get_create_plist()
    return [settings.get_filter(number)[0] for number in range(settings.get_nfilters())]


def _has_large_plain_chunks(array: h5py.Dataset) -> bool:
    """Plain values are stored as NumPy would hold them."""
    dtype = array.dtype
    is_plain = dtype.kind in "iuf" and array.id.get_type() == h5py.h5t.py_create(dtype)
    return is_plain and math.prod(array.chunks) * dtype.itemsize >= SMALLEST_CHUNK_BYTES


def _overlaps(side: slice, step: int) -> list[tuple[int, slice, slice, slice]]:
    """Where each chunk starts along one axis, and its part of `side` as seen from three origins."""
    found = []
    for start in range(side.start - side.start % step, side.stop, step):
        low, high = max(start, side.start), min(start + step, side.stop)
        in_chunk = slice(low - start, high - start)
        in_box = slice(low - side.start, high - side.start)
        found.append((start, in_chunk, in_box, slice(low, high)))
    return found


def _inflated(array: h5py.Dataset, corner: tuple[int, ...], is_shuffled: bool) -> np.ndarray | None:
    """None for a chunk that is unwritten, stored plainly or damaged. h5py knows what to do then."""
    with suppress(OSError, RuntimeError, ValueError, zlib.error):
        skipped_filters, stored = array.id.read_direct_chunk(corner)
        if not skipped_filters:
            content = np.frombuffer(zlib.decompress(stored), np.uint8)
            if is_shuffled:
                content = np.stack(list(content.reshape(array.dtype.itemsize, -1)), axis=1)
            return content.view(array.dtype).reshape(array.chunks)
    return None
