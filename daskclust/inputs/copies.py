"""The decoded numbers of a file that is slow to read, in scratch or, if they are few, in memory."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain

import numpy as np
from numpy.typing import DTypeLike

from daskclust.data import checkpoints
from daskclust.data.objects import coalesced_writes
from daskclust.data.scratch import Scratch, ScratchArray, hold, require_scratch_space, room_to_hold
from daskclust.data.source import Source, Span, StoredSource, filled
from daskclust.inputs.table import spans_of
from daskclust.runtime.tasks import Node, Tasks, run_here

Piece = Callable[[], Iterable[np.ndarray]]  # gives successive blocks of rows
Runs = Callable[[], Iterable[tuple[int, np.ndarray]]]  # gives blocks, each after its first row


def copy_pieces(
    origin: str, shape: tuple[int, int], pieces: Mapping[int, Piece], dtype: DTypeLike = np.float64
) -> ScratchArray:
    """`pieces` are keyed by their first row. Each is one task."""
    return copy_runs(origin, shape, [partial(_numbered, *each) for each in pieces.items()], dtype)


def copy_runs(
    origin: str, shape: tuple[int, int], pieces: Sequence[Runs], dtype: DTypeLike
) -> ScratchArray:
    """The same for tasks whose rows do not follow each other."""

    def written(array: ScratchArray) -> ScratchArray:
        Tasks.over(partial(_write_runs, array), pieces).compute()
        return array

    size = math.prod(shape) * np.dtype(dtype).itemsize
    if size < _room_in_memory():
        return written(hold(np.empty(shape, dtype)))
    require_scratch_space(f"Reading {origin}", size)
    return checkpoints.checkpointed(
        "rows", lambda: written(Scratch(on_disk=True).array(shape, dtype))
    )


def copy_rows(source: Source, spans: Sequence[Span]) -> Source:
    """Of a source that depends on no other tasks. Each span is one task."""
    reads = zip(spans, source.read(spans).nodes, strict=True)
    pieces = {start: partial(_run_read, read) for (start, _), read in reads}
    return source_of(copy_pieces(source.origin, source.shape, pieces), source.origin)


def copy_stream(
    blocks: Iterator[np.ndarray], width: int, dtype: DTypeLike = np.float64
) -> ScratchArray:
    """Blocks of unknown number. They move to scratch once they outgrow the memory."""
    # The system supplies only those pages that are written.
    most = _room_in_memory() // (np.dtype(dtype).itemsize * width)
    values, n_rows = np.empty((most, width), dtype), 0
    if not len(values):
        return _spooled(blocks, width, dtype)
    for block in blocks:
        if n_rows + len(block) > len(values):
            return _spooled(chain([values[:n_rows], block], blocks), width, dtype)
        values[n_rows : n_rows + len(block)] = block
        n_rows += len(block)
    values.resize((n_rows, width), refcheck=False)
    return hold(values)


def spool(
    scratch: Scratch, blocks: Iterable[np.ndarray], width: int, dtype: DTypeLike = np.float64
) -> ScratchArray:
    array = scratch.growing(width, dtype)
    with coalesced_writes(are_read_here=False):
        for block in blocks:
            array.append(block)
    return array


def copy_whole(origin: str, values: np.ndarray) -> ScratchArray:
    if values.nbytes < _room_in_memory():
        return hold(values)
    require_scratch_space(f"Reading {origin}", values.nbytes)
    array = Scratch(on_disk=True).array(values.shape, values.dtype)
    for start, stop in spans_of(*values.shape):
        array.write(start, values[start:stop])
    return array


def source_of(copy: ScratchArray, origin: str) -> Source:
    n_rows, width = copy.shape
    return StoredSource(
        shape=(n_rows, width), origin=origin, read_rows=copy.rows_once, is_copy=True
    )


def _room_in_memory() -> int:
    """A later run that resumes this one can only find a file."""
    return 0 if checkpoints.are_kept() else room_to_hold()


def _spooled(blocks: Iterable[np.ndarray], width: int, dtype: DTypeLike) -> ScratchArray:
    return checkpoints.checkpointed(
        "rows", lambda: spool(Scratch(on_disk=True), blocks, width, dtype)
    )


def _run_read(read: Node) -> list[np.ndarray]:
    return [filled(run_here(read))]


def _numbered(start: int, piece: Piece) -> Iterator[tuple[int, np.ndarray]]:
    for block in piece():
        yield start, block
        start += len(block)


def _write_runs(array: ScratchArray, runs: Runs) -> None:
    with coalesced_writes(are_read_here=False):
        for start, block in runs():
            array.write(start, block)
