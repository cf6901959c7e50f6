"""Columns as pyarrow arrays.

`pyarrow.array` imports pandas wherever that is installed, which adds 0.15 s, or a twelfth, to a
small run. So the usual columns are built from their buffers.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa


def as_arrow(cells: Any) -> pa.Array:
    """NaN and masked values become nulls."""
    if isinstance(cells, pa.Array | pa.ChunkedArray):
        return cells
    if len(cells) and isinstance(cells[0], str):
        return _of_strings(cells)
    values = np.ma.asarray(cells)
    return _of_numbers(values) if values.dtype.kind in "iuf" else pa.array(cells)


def _of_numbers(values: np.ma.MaskedArray) -> pa.Array:
    is_valid = ~(np.ma.getmaskarray(values) | np.isnan(values.data))
    native = np.ascontiguousarray(values.data, values.dtype.newbyteorder("="))
    buffers = [pa.py_buffer(np.packbits(is_valid, bitorder="little")), pa.py_buffer(native)]
    return pa.Array.from_buffers(pa.from_numpy_dtype(native.dtype), len(native), buffers)


def _of_strings(cells: Sequence[str]) -> pa.Array:
    encoded = list(map(str.encode, cells))
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(pa.string(), len(encoded), buffers)
