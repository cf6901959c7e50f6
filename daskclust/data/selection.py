"""Some of an input's rows, as a data set of their own, and the way back to the input's rows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, pairwise

import dask.array as da
import numpy as np

from daskclust.data.missing import no_result
from daskclust.data.rechunking import rechunked
from daskclust.data.scratch import ScratchArray, collect_held
from daskclust.data.source import ChunkedSource, Source, Span, StoredSource
from daskclust.runtime.budget import MIB
from daskclust.runtime.tasks import Tasks

SPREAD_BYTES = 4 * MIB
# Up to this share of the rows is copied, so that a pass need not read all the others again.
LARGEST_COPIED_SHARE = 0.5


@dataclass(frozen=True)
class Selection:
    numbers: ScratchArray  # of the chosen rows in the input, ascending
    n_input: int

    @staticmethod
    def of(masks: Tasks[np.ndarray], spans: Sequence[Span]) -> Selection | None:
        """From a mask for each span of the input. None if every row is chosen."""
        purpose = "Choosing the rows"
        kept = collect_held(purpose, masks, spans, np.bool_).read(spans)
        ends = list(accumulate(kept.map(_count).compute(), initial=0))
        if ends[-1] == spans[-1][1]:
            return None
        numbers, chosen = kept.map(_numbers, spans), list(pairwise(ends))
        return Selection(collect_held(purpose, numbers, chosen, np.int64), spans[-1][1])

    @property
    def n_chosen(self) -> int:
        return self.numbers.shape[0]

    def before(self, rows: Sequence[int] | np.ndarray) -> np.ndarray:
        """How many chosen rows precede each of these rows of the input."""
        return self.numbers.view().searchsorted(rows)

    def within(self, span: Span) -> np.ndarray:
        """The chosen ones among these rows of the input, counting from the first of those."""
        return self.numbers.rows(*self.before(span)) - span[0]

    def picked(
        self, parts: Tasks[np.ndarray], spans: Sequence[Span]
    ) -> tuple[Tasks[np.ndarray], list[Span]]:
        """The chosen rows of the parts that have any, and where they lie among all chosen ones."""
        chosen = self._chosen_spans(spans)
        used = [at for at, (start, stop) in enumerate(chosen) if start < stop]
        own = [chosen[at] for at in used]
        needed: Tasks[np.ndarray] = Tasks([parts.nodes[at] for at in used], parts.graph)
        return needed.map(_pick, self.numbers.read(own), [spans[at] for at in used]), own

    def source(self, whole: Source, spans: Sequence[Span]) -> Source:
        """The chosen rows of a source, which is read in these spans."""
        parts, chosen = self.picked(whole.read(spans), spans)
        shape, longest = (self.n_chosen, whole.shape[1]), max(stop - start for start, stop in spans)
        inner: Source
        if self.n_chosen <= LARGEST_COPIED_SHARE * self.n_input and not (
            parts.graph or whole.nonzeros
        ):
            copy = collect_held("Keeping the chosen rows", parts, chosen, float, shape[1:])
            inner = StoredSource(shape=shape, read_rows=copy.rows_once)
        else:
            inner = ChunkedSource(
                shape=shape,
                chunk_starts=[start for start, _ in chosen],
                decode_bytes=whole.decode_bytes
                + 8 * longest * (whole.held_columns + whole.unused_columns),
                nonzeros=whole.nonzeros,
                chunks=parts,
            )
        return _ChosenSource(
            shape=shape,
            origin=whole.origin,
            chunk_starts=inner.chunk_starts,
            decode_bytes=inner.decode_bytes,
            nonzeros=whole.nonzeros,
            inner=inner,
            whole=whole,
            numbers=self.numbers,
        )

    def spread(self, values: np.ndarray | da.Array) -> np.ndarray | da.Array:
        """A result for each row of the input. Those that were not chosen get -1, or NaN."""
        if isinstance(values, np.ndarray):
            return _spread(values, self.numbers.view(), (0, self.n_input))
        row = values.shape[1:]
        step = max(SPREAD_BYTES // (values.dtype.itemsize * math.prod(row)), 1)
        spans = list(pairwise([*range(0, self.n_input, step), self.n_input]))
        chosen = self._chosen_spans(spans)
        parts = Tasks.of_array(rechunked(values, _lengths(chosen)), optimize=False)
        spread = parts.map(_spread, self.numbers.read(chosen), spans)
        return spread.to_array(_lengths(spans), values.dtype, row)

    def renumbered(self, rows: da.Array) -> da.Array:
        """Numbers of chosen rows as those of the input. -1 stays."""
        return da.map_blocks(partial(_renumbered, self.numbers), rows, meta=rows)

    def _chosen_spans(self, spans: Sequence[Span]) -> list[Span]:
        return list(pairwise(self.before([0, *(stop for _, stop in spans)]).tolist()))


@dataclass(frozen=True, kw_only=True)
class _ChosenSource(Source):
    inner: Source
    whole: Source
    numbers: ScratchArray

    def read(self, spans: Sequence[Span]) -> Tasks[np.ndarray]:
        return self.inner.read(spans)

    def origins(self, span: Span) -> list[tuple[int, str]]:
        numbers = self.numbers.rows(*span)
        return self.whole.origins((int(numbers[0]), int(numbers[-1]) + 1))


def _lengths(spans: Sequence[Span]) -> tuple[int, ...]:
    return tuple(stop - start for start, stop in spans)


def _count(mask: np.ndarray) -> int:
    return int(np.count_nonzero(mask))


def _numbers(mask: np.ndarray, span: Span) -> np.ndarray:
    return span[0] + np.flatnonzero(mask)


def _pick(part: np.ndarray, numbers: np.ndarray, span: Span) -> np.ndarray:
    return part[numbers - span[0]]


def _spread(values: np.ndarray, numbers: np.ndarray, span: Span) -> np.ndarray:
    spread = np.full((span[1] - span[0], *values.shape[1:]), no_result(values), values.dtype)
    spread[numbers - span[0]] = values
    return spread


def _renumbered(numbers: ScratchArray, rows: np.ndarray) -> np.ndarray:
    return np.where(rows < 0, -1, numbers.take(np.maximum(rows, 0))).astype(rows.dtype)
