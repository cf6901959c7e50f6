"""Brings rows to workers that cannot read them where they are."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from daskclust.data.scratch import unshared_scratch
from daskclust.data.source import Source, Span, filled
from daskclust.runtime.budget import current_budget
from daskclust.runtime.schedulers import on_driver
from daskclust.runtime.tasks import LARGEST_RECOVERABLE, Tasks, chained, upload


def relayed(source: Source) -> Source:
    """The driver reads the rows and sends them to the workers, in whose memory they must fit."""
    size, room = 8 * source.shape[0] * source.shape[1], current_budget().resident
    if size > room:
        raise unshared_scratch(f"Bringing {source.origin} to the workers", size, room)
    return RelayedSource(shape=source.shape, origin=source.origin, is_copy=True, stored=source)


@dataclass(frozen=True, kw_only=True)
class RelayedSource(Source):
    stored: Source

    def read(self, spans: Sequence[Span]) -> Tasks[np.ndarray]:
        longest = 8 * self.shape[1] * max(stop - start for start, stop in spans)
        step = max(min(LARGEST_RECOVERABLE, current_budget().driver // 4) // longest, 1)
        return chained([self._send(spans[at : at + step]) for at in range(0, len(spans), step)])

    def origins(self, span: Span) -> list[tuple[int, str]]:
        return self.stored.origins(span)

    def _send(self, spans: Sequence[Span]) -> Tasks[np.ndarray]:
        with on_driver():
            blocks = self.stored.read(spans).map(filled).map(np.array).compute()  # no maps of files
        return upload(blocks)
