"""Sources of any kind, put side by side or one below the other."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

import numpy as np
from scipy import sparse

from daskclust.data.source import ChunkedSource, MemorySource, Source, Span, filled
from daskclust.inputs.table import spans_of
from daskclust.runtime.tasks import Tasks, chained


def side_by_side(left: Source, right: Source) -> Source:
    return _SideBySide(
        shape=(left.shape[0], left.shape[1] + right.shape[1]),
        origin=left.origin,
        chunk_starts=left.chunk_starts,
        decode_bytes=left.decode_bytes + right.decode_bytes,
        unused_columns=left.unused_columns + right.unused_columns,
        is_copy=left.is_copy and right.is_copy,
        nonzeros=left.nonzeros and left.nonzeros + (right.nonzeros or right.shape[1]),
        left=left,
        right=right,
    )


def stacked(parts: Sequence[Source]) -> Source:
    """Unlike `joined`, it takes arrays in memory and Dask arrays too."""
    shape = (sum(part.shape[0] for part in parts), parts[0].shape[1])
    if len(arrays := [part.array for part in parts if type(part) is MemorySource]) == len(parts):
        return MemorySource(shape=shape, array=np.concatenate(arrays))
    spans = list(map(chunk_spans, parts))
    reads = [part.read(each).map(filled) for part, each in zip(parts, spans, strict=True)]
    heights = [stop - start for each in spans for start, stop in each]
    return ChunkedSource(
        shape=shape,
        chunk_starts=list(accumulate(heights[:-1], initial=0)),
        chunks=chained(reads),
    )


def chunk_spans(part: Source) -> list[Span]:
    if len(part.chunk_starts) == 1:
        return spans_of(*part.shape)
    return list(pairwise(sorted({*part.chunk_starts, part.shape[0]})))


@dataclass(frozen=True, kw_only=True)
class _SideBySide(Source):
    left: Source
    right: Source

    def read(self, spans: Sequence[Span]) -> Tasks[np.ndarray]:
        return self.left.read(spans).map(_beside, self.right.read(spans))

    def selected(self, positions: Sequence[int]) -> Source:
        """A side that is not needed is not read."""
        border = self.left.shape[1]
        if max(positions) < border:
            return self.left.selected(positions)
        if min(positions) >= border:
            return self.right.selected([at - border for at in positions])
        return super().selected(positions)


def _beside(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    if sparse.issparse(left):
        return sparse.hstack([left, sparse.csr_array(right, dtype=float)], "csr")
    return np.hstack([left, filled(right)], dtype=float)
