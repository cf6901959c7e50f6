"""Matrices whose rows tasks can read, and ways to select from and join them."""

import math
from abc import ABC, abstractmethod
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import accumulate
from typing import Any

import numpy as np
from dask.task_spec import Task
from scipy import sparse

from daskclust.errors import InputError
from daskclust.runtime.tasks import Node, Tasks, upload

Span = tuple[int, int]

WIDEST_DENSE = 256  # so few columns of a sparse matrix are simply read as dense ones


@dataclass(frozen=True, kw_only=True)
class Source(ABC):
    """A matrix of numbers whose rows tasks can read."""

    shape: tuple[int, int]
    origin: str = "the input"  # how messages refer to it
    chunk_starts: Sequence[int] = (0,)  # rows at which a block starts at no extra cost
    decode_bytes: int = 0  # memory that any read needs besides its result; 0 if rows slice freely
    unused_columns: int = 0  # that a read holds for a moment
    is_copy: bool = False  # then reads no longer depend on the input's files
    nonzeros: float = 0  # in a row on average, if reads give SciPy's sparse rows. Otherwise 0

    @abstractmethod
    def read(self, spans: Sequence[Span]) -> Tasks[np.ndarray]:
        """One task per range of rows."""

    @property
    def held_columns(self) -> int:
        """The float64 that a row takes once it is read. A sparse value comes with its place."""
        return math.ceil(2 * self.nonzeros) or self.shape[1]

    def origins(self, span: Span) -> list[tuple[int, str]]:
        """The first row and the name of each file that these rows come from."""
        return [(0, self.origin)]

    def selected(self, positions: Sequence[int]) -> Source:
        if list(positions) == [*range(self.shape[1])]:
            return self
        nonzeros = min(self.nonzeros, len(positions)) if len(positions) > WIDEST_DENSE else 0
        return _SelectedSource(
            shape=(self.shape[0], len(positions)),
            origin=self.origin,
            chunk_starts=self.chunk_starts,
            decode_bytes=self.decode_bytes,
            unused_columns=self.unused_columns + max(self.held_columns - len(positions), 0),
            nonzeros=nonzeros,
            is_copy=self.is_copy,
            whole=self,
            positions=np.array(positions),
        )


@dataclass(frozen=True, kw_only=True)
class MemorySource(Source):
    array: np.ndarray = field(repr=False)

    def read(self, spans: Sequence[Span]) -> Tasks[np.ndarray]:
        return upload([self.array[start:stop] for start, stop in spans])


@dataclass(frozen=True, kw_only=True)
class StoredSource(Source):
    """Rows that every worker fetches for itself."""

    read_rows: Callable[[int, int], np.ndarray]

    def read(self, spans: Sequence[Span]) -> Tasks[np.ndarray]:
        return Tasks([Task(None, self.read_rows, *span) for span in spans])


@dataclass(frozen=True, kw_only=True)
class ChunkedSource(Source):
    """A grid of chunks that tasks produce, in C order, with one stripe per `chunk_starts`."""

    chunks: Tasks[np.ndarray]

    def read(self, spans: Sequence[Span]) -> Tasks[np.ndarray]:
        join = _assemble_sparse if self.nonzeros else _assemble
        return chunks_within(self.chunks, self.chunk_starts, spans, join)


def chunks_within(
    chunks: Tasks[np.ndarray],
    starts: Sequence[int],
    spans: Iterable[Span],
    join: Callable[..., np.ndarray],
) -> Tasks[np.ndarray]:
    """A task for each span. `join` gets the rows to cut from each stripe, and then their chunks."""
    across, nodes = len(chunks.nodes) // len(starts), []
    for start, stop in spans:
        reached = _reached(starts, (start, max(stop, start + 1)))
        cuts = [slice(max(start - row, 0), stop - row) for row in starts[reached]]
        own = chunks.nodes[reached.start * across : reached.stop * across]
        nodes.append(Task(None, join, cuts, *own))
    return Tasks(nodes, chunks.graph)


@dataclass(frozen=True, kw_only=True)
class _SelectedSource(Source):
    whole: Source
    positions: np.ndarray

    def read(self, spans: Sequence[Span]) -> Tasks[np.ndarray]:
        return self.whole.read(spans).map(partial(_columns, self.positions))

    def origins(self, span: Span) -> list[tuple[int, str]]:
        return self.whole.origins(span)


@dataclass(frozen=True, kw_only=True)
class _JoinedSource(Source):
    parts: Sequence[Source]
    starts: Sequence[int]
    is_one_file: bool

    def read(self, spans: Sequence[Span]) -> Tasks[np.ndarray]:
        join = partial(stack, bool(self.nonzeros))
        return Tasks([Task(None, join, *self._pieces(*span)) for span in spans])

    def origins(self, span: Span) -> list[tuple[int, str]]:
        if self.is_one_file:
            return super().origins(span)
        return [(first, part.origin) for first, part in self._within(span)]

    def _pieces(self, start: int, stop: int) -> list[Node]:
        return [
            part.read([(max(start - first, 0), min(stop - first, part.shape[0]))]).nodes[0]
            for first, part in self._within((start, stop))
            if part.shape[0]
        ]

    def _within(self, span: Span) -> list[tuple[int, Source]]:
        reached = _reached(self.starts, span)
        return list(zip(self.starts[reached], self.parts[reached], strict=True))


def joined(parts: Sequence[Source], is_one_file: bool = False) -> Source:
    """Stored sources of equal width, one below the other."""
    if len(parts) == 1:
        return parts[0]
    *starts, n_rows = accumulate((part.shape[0] for part in parts), initial=0)
    chunk_starts = {
        first + row for first, part in zip(starts, parts, strict=True) for row in part.chunk_starts
    }
    return _JoinedSource(
        shape=(n_rows, parts[0].shape[1]),
        origin=parts[0].origin if is_one_file else Source.origin,
        is_one_file=is_one_file,
        chunk_starts=sorted(chunk_starts - {n_rows}),
        decode_bytes=max(part.decode_bytes for part in parts),
        unused_columns=max(part.unused_columns for part in parts),
        is_copy=all(part.is_copy for part in parts),
        nonzeros=max(part.nonzeros for part in parts) if all(p.nonzeros for p in parts) else 0,
        parts=parts,
        starts=starts,
    )


def _reached(starts: Sequence[int], span: Span) -> slice:
    return slice(bisect_right(starts, span[0]) - 1, bisect_left(starts, span[1]))


def sparse_source(
    origin: str,
    shape: tuple[int, int],
    n_stored: int,
    read: Callable[[int, int], Any],
    is_copy: bool = False,
) -> StoredSource:
    """`read` gives rows in SciPy's compressed form."""
    nonzeros = max(n_stored / shape[0], 1) if shape[1] > WIDEST_DENSE else 0
    rows = partial(_sparse_rows, read, bool(nonzeros))
    return StoredSource(
        shape=shape, origin=origin, read_rows=rows, nonzeros=nonzeros, is_copy=is_copy
    )


def _sparse_rows(read: Callable[[int, int], Any], stays_sparse: bool, start: int, stop: int) -> Any:
    (block := read(start, stop)).sum_duplicates()
    return block if stays_sparse else block.toarray()


def _columns(positions: np.ndarray, block: Any) -> Any:
    if not sparse.issparse(block):
        return block.take(positions, axis=1)
    # In one order, equal rows of two files have sums that are equal to the last bit.
    (chosen := block[:, positions]).sort_indices()
    return chosen if len(positions) > WIDEST_DENSE else chosen.toarray()


def stack(stays_sparse: bool, *pieces: Any) -> Any:
    if stays_sparse:
        return pieces[0] if len(pieces) == 1 else sparse.vstack(pieces, "csr")
    return (
        filled(pieces[0])
        if len(pieces) == 1
        else np.concatenate([*map(filled, pieces)], dtype=float)
    )


def rows_between(values: Any, start: int, stop: int) -> Any:
    """SciPy's own slicing would test the column of each stored value."""
    if not sparse.issparse(values):
        return values[start:stop]
    borders = values.indptr[start : stop + 1]
    stored, shape = slice(borders[0], borders[-1]), (len(borders) - 1, values.shape[1])
    return sparse.csr_array(
        (values.data[stored], values.indices[stored], borders - borders[0]), shape
    )


def filled(block: Any) -> np.ndarray:
    """With its zeros written out, if it is sparse."""
    # Unlike zeros, an empty array gets huge pages.
    return (
        block.toarray(out=np.empty(block.shape, block.dtype)) if sparse.issparse(block) else block
    )


def dense(chunk: Any) -> np.ndarray:
    """A chunk of a Dask array, with NaN for masked values."""
    if not isinstance(chunk, np.ndarray):
        raise InputError(
            f"The Dask array's chunks are of type {type(chunk).__name__}. "
            "Convert them to dense NumPy arrays."
        )
    return np.ma.filled(chunk.astype(float), np.nan) if np.ma.isMaskedArray(chunk) else chunk


def _assemble_sparse(cuts: list[slice], *chunks: Any) -> Any:
    return stack(True, *(chunk[cut] for chunk, cut in zip(chunks, cuts, strict=True)))


def _assemble(cuts: list[slice], *chunks: np.ndarray) -> np.ndarray:
    across = len(chunks) // len(cuts)
    grid = [
        [dense(chunk)[cut].astype(float, copy=False) for chunk in stripe]
        for i, cut in enumerate(cuts)
        for stripe in [chunks[i * across : (i + 1) * across]]
    ]
    return grid[0][0] if len(chunks) == 1 else np.block(grid)
