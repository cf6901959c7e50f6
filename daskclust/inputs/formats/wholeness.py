"""Zarr and HDF5 give a fill value for whatever an array lacks. That must not pass for data."""

from typing import Any

import zarr

from daskclust.errors import InputError
from daskclust.inputs.formats.conventions import encoding_of
from daskclust.inputs.formats.zarr_storage import cut_chunk, missing_chunk


def require_whole(array: Any, origin: str, is_sparse: bool) -> None:
    """`array` is a Zarr array or an HDF5 data set. If sparse on purpose, it may lack parts."""
    if isinstance(array, zarr.Array) and (key := cut_chunk(array)):
        raise InputError(f"{origin} has a damaged chunk: {key} is cut short. Restore it.")
    if is_sparse:
        return
    if isinstance(array, zarr.Array):
        missing = missing_chunk(array)
        purpose = f"Zarr omits chunks that hold only {_quoted(array.fill_value)}"
    else:
        from daskclust.inputs.formats.hdf5_storage import missing_part  # noqa: PLC0415 - h5py is slow

        missing = missing_part(array, origin, encoding_of(array).is_gap)
        purpose = f"HDF5 gives {_quoted(array.fillvalue)} for what is absent"
    if missing:
        raise InputError(
            f"{origin} lacks {missing}. Restore it. If the store is sparse on purpose ({purpose}), "
            "pass --sparse-store, set sparse_store: true under input, or use "
            "open_data(..., sparse_store=True)."
        )


def _quoted(fill: Any) -> str:
    return "empty text" if isinstance(fill, str | bytes) and not fill else str(fill)
