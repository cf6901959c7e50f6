"""Per-row results in the chunks of a Dask input, which may be many more than our partitions."""

from collections.abc import Callable
from itertools import accumulate, pairwise
from typing import Any

import dask.array as da
import numpy as np

from daskclust.data.source import chunks_within
from daskclust.runtime.tasks import Tasks


class _Rechunked(da.Array):
    """Computed as a whole, it skips the task for each chunk, which would take most of the time."""

    original: da.Array
    original_of: str  # its own name. Assigning to its elements gives it another

    def compute(self, **options: Any) -> Any:
        original = as_computed(self)
        return super().compute(**options) if original is self else original.compute(**options)


def rechunked(values: da.Array, lengths: tuple[int, ...]) -> da.Array:
    """`values` has one chunk for each range of rows."""
    if lengths == values.chunks[0]:
        return values
    starts = list(accumulate(values.chunks[0][:-1], initial=0))
    spans = pairwise(accumulate(lengths, initial=0))
    parts = chunks_within(Tasks.of_array(values, optimize=False), starts, spans, _join)
    plain = parts.named("rechunk").to_array(lengths, values.dtype, values.shape[1:])
    result = _Rechunked(plain.dask, plain.name, plain.chunks, meta=plain)
    result.original, result.original_of = values, result.name
    return result


def as_computed(values: da.Array) -> da.Array:
    """In the chunks that it had before it was `rechunked`."""
    is_unchanged = isinstance(values, _Rechunked) and values.original_of == values.name
    return values.original if is_unchanged else values


def before_rechunking(change: Callable[[da.Array], da.Array], values: da.Array) -> da.Array:
    """Apply a change that keeps the rows and their chunks, in fewer tasks."""
    return rechunked(change(as_computed(values)), values.chunks[0])


def _join(cuts: list[slice], *chunks: np.ndarray) -> np.ndarray:
    return np.concatenate([chunk[cut] for chunk, cut in zip(chunks, cuts, strict=True)])
