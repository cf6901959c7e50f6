"""Plain Zarr arrays on a disk, decoded by the task that needs them.

Zarr sends each chunk through an event loop and two more copies, which its public interface cannot
avoid. Without this module, "read .zarr" in benchmarks/everything.py takes a sixth longer.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numcodecs
import numpy as np
import zarr
from zarr.storage import LocalStore

_COMPRESSORS = {"zstd": numcodecs.Zstd, "blosc": numcodecs.Blosc, "gzip": numcodecs.GZip}


@dataclass(frozen=True)
class ChunkFiles:
    folder: Path
    metadata: Any
    chunk: tuple[int, ...]
    dtype: np.dtype  # as stored
    compressor: Any

    def fill(self, target: np.ndarray, row: int, column: int) -> None:
        """From the chunk that holds this element, which is the first of `target`."""
        index = (row // self.chunk[0], column // self.chunk[-1])[: len(self.chunk)]
        path = self.folder / self.metadata.encode_chunk_key(index)
        stored = np.fromfile(path, np.uint8)
        decoded = self.compressor.decode(stored) if self.compressor else stored
        values = np.frombuffer(decoded, self.dtype).reshape((*self.chunk, 1)[:2])
        target[:] = values[row % self.chunk[0] :][: len(target), : target.shape[1]]


def chunk_files(array: zarr.Array) -> ChunkFiles | None:
    """None for other stores, and for shards, filters and other codecs."""
    if type(array.store) is not LocalStore or array.shards or array.filters:
        return None
    if array.metadata.zarr_format == 2:
        if array.metadata.order != "C":
            return None
        dtype, compressor = array.dtype, array.metadata.compressor
    else:
        serializer, *others = (codec.to_dict() for codec in array.metadata.codecs)
        names = [each["name"] for each in others]
        if serializer["name"] != "bytes" or len(names) > 1 or not set(names) <= set(_COMPRESSORS):
            return None
        dtype = array.dtype.newbyteorder(
            serializer.get("configuration", {}).get("endian", "little")
        )
        compressor = _COMPRESSORS[names[0]]() if names else None
    return ChunkFiles(
        array.store.root / array.path, array.metadata, array.chunks, dtype, compressor
    )
