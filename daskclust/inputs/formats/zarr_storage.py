"""Where a Zarr array is stored, and whether all of it is there."""

import asyncio
import math
import os
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

import numpy as np
import zarr
from zarr.abc.store import RangeByteRequest, SuffixByteRequest
from zarr.buffer import default_buffer_prototype
from zarr.core.sync import sync
from zarr.storage import FsspecStore, LocalStore, ZipStore

from daskclust.inputs.formats.recognition import is_zarr
from daskclust.locations import REQUESTS_AT_ONCE, locate_on, unless_unlisted, zarr_store

_NO_CHUNK = 2**64 - 1  # in the index of a shard
_ENTRY_BYTES, _CHECKSUM_BYTES = 16, 4
_BLOSC_HEADER_BYTES = 16  # the last four give the size of the chunk

Index = tuple[int, ...]


def stored_at(array: zarr.Array) -> list[Path]:
    """Nothing for a store in memory."""
    store = array.store
    if isinstance(store, LocalStore):
        return [(store.root / array.path).resolve()]
    if isinstance(store, FsspecStore):
        return [locate_on(store.fs, f"{store.path}/{array.path}".rstrip("/"))]
    return [store.path.resolve()] if isinstance(store, ZipStore) else []


def chunks_on_web(path: Path) -> list[str]:
    """The keys of a Zarr store's chunks, if it is on a web server. No listing shows their state."""
    if not (str(path).startswith(("http://", "https://")) and is_zarr(path)):
        return []
    nodes = [root := zarr.open(zarr_store(path), mode="r")]
    if isinstance(root, zarr.Group):
        with unless_unlisted():
            nodes += dict(root.members(max_depth=None)).values()
    arrays = (node for node in nodes if isinstance(node, zarr.Array))
    return sorted(_key(array, index) for array in arrays for index in _indices(array))


def missing_chunk(array: zarr.Array) -> str | None:
    """Zarr reads an absent chunk as the fill value, so a lost file would pass for zeros."""
    return sync(_missing_chunk(array))


def cut_chunk(array: zarr.Array) -> str | None:
    """A local Blosc chunk that is shorter than its header says. Blosc would read past its end."""
    last = "".join(map(str, array.compressors[-1:])).lower()
    if not (isinstance(array.store, LocalStore) and last.startswith("blosc")) or array.shards:
        return None
    for key in (_key(array, index) for index in _indices(array)):
        with suppress(FileNotFoundError), (array.store.root / key).open("rb", buffering=0) as file:
            declared = int.from_bytes(file.read(_BLOSC_HEADER_BYTES)[-4:], "little")
            if file.seek(0, os.SEEK_END) < max(declared, _BLOSC_HEADER_BYTES):
                return key
    return None


async def _missing_chunk(array: zarr.Array) -> str | None:
    indices, listed = _indices(array), await _listed_keys(array)
    if not array.shards:
        indices = (index for index in indices if _key(array, index) not in listed)
    while batch := list(islice(indices, REQUESTS_AT_ONCE)):
        for missing in await asyncio.gather(*(_missing_at(array, index) for index in batch)):
            if missing:
                return missing
    return None


async def _listed_keys(array: zarr.Array) -> set[str]:
    """One listing saves a request for each chunk, but a web server or a bucket may give none."""
    with unless_unlisted():
        return {key async for key in array.store.list_prefix(f"{array.path}/".lstrip("/"))}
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
    entries = found.to_bytes()[:n_bytes].ljust(n_bytes, b"\xff")  # an empty shard has no chunks
    return np.frombuffer(entries, "<u8")[::2].reshape(grid)


def _indices(array: zarr.Array) -> Iterator[Index]:
    """Of the files that should hold its values, which are shards or chunks."""
    return np.ndindex(*_grid(array.shape, array.shards or array.chunks))


def _key(array: zarr.Array, index: Index) -> str:
    return f"{array.path}/{array.metadata.encode_chunk_key(index)}".lstrip("/")


def _grid(shape: Index, unit: Index) -> list[int]:
    return [math.ceil(size / step) for size, step in zip(shape, unit, strict=True)]
