"""Where a Zarr array is stored, and whether all of it is there."""

import asyncio
import math
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np
import zarr
from zarr.abc.store import RangeByteRequest, SuffixByteRequest
from zarr.buffer import default_buffer_prototype
from zarr.core.sync import sync
from zarr.storage import FsspecStore, LocalStore, ZipStore

from daskclust.locations import locate_on

REQUESTS_AT_ONCE = 64
_NO_CHUNK = 2**64 - 1  # in the index of a shard
_ENTRY_BYTES, _CHECKSUM_BYTES = 16, 4

Index = tuple[int, ...]


def stored_at(array: zarr.Array) -> list[Path]:
    """Nothing for a store in memory."""
    store = array.store
    if isinstance(store, LocalStore):
        return [(store.root / array.path).resolve()]
    if isinstance(store, FsspecStore):
        return [locate_on(store.fs, f"{store.path}/{array.path}".rstrip("/"))]
    return [store.path.resolve()] if isinstance(store, ZipStore) else []


def missing_chunk(array: zarr.Array) -> str | None:
    """Zarr reads an absent chunk as the fill value, so a lost file would pass for zeros."""
    return sync(_missing_chunk(array))


async def _missing_chunk(array: zarr.Array) -> str | None:
    unit, listed = array.shards or array.chunks, await _listed_keys(array)
    indices: Iterator[Index] = np.ndindex(*_grid(array.shape, unit))
    if not array.shards:
        indices = (index for index in indices if _key(array, index) not in listed)
    while batch := list(islice(indices, REQUESTS_AT_ONCE)):
        for missing in await asyncio.gather(*(_missing_at(array, index) for index in batch)):
            if missing:
                return missing
    return None


async def _listed_keys(array: zarr.Array) -> set[str]:
    """One listing saves a request for each chunk, but a web server or a bucket may give none."""
    try:
        return {key async for key in array.store.list_prefix(f"{array.path}/".lstrip("/"))}
    except (OSError, NotImplementedError):
        return set()


async def _missing_at(array: zarr.Array, index: Index) -> str | None:
    name = array.metadata.encode_chunk_key(index)
    corner = np.multiply(index, array.shards or array.chunks)
    if not await array.store.exists(_key(array, index)):
        return f"chunk {name}, which starts at row {corner[0]:,}"
    if array.shards:
        inside = _grid(np.minimum(array.shards, array.shape - corner), array.chunks)
        offsets = (await _shard_offsets(array, index))[tuple(map(slice, inside))]
        for row in np.nonzero(offsets == _NO_CHUNK)[0][:1] * array.chunks[0] + corner[0]:
            return f"the chunk in shard {name} that starts at row {row:,}"
    return None


async def _shard_offsets(array: zarr.Array, index: Index) -> np.ndarray:
    """Where each chunk lies in its shard. A damaged index is left to the read, which checks it."""
    grid = _grid(array.shards, array.chunks)
    sharding = array.metadata.codecs[0].to_dict()["configuration"]
    n_bytes = _ENTRY_BYTES * math.prod(grid)
    with_checksums = n_bytes + _CHECKSUM_BYTES * (len(sharding["index_codecs"]) - 1)
    is_first = sharding["index_location"] == "start"
    request = RangeByteRequest(0, n_bytes) if is_first else SuffixByteRequest(with_checksums)
    found = await array.store.get(_key(array, index), default_buffer_prototype(), request)
    return np.frombuffer(found.to_bytes()[:n_bytes].ljust(n_bytes, b"\0"), "<u8")[::2].reshape(grid)


def _key(array: zarr.Array, index: Index) -> str:
    return f"{array.path}/{array.metadata.encode_chunk_key(index)}".lstrip("/")


def _grid(shape: Index, unit: Index) -> list[int]:
    return [math.ceil(size / step) for size, step in zip(shape, unit, strict=True)]
