"""An FCS file as a table, and what remains to be done to its values."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np

from daskclust.data.source import Source, Span, StoredSource
from daskclust.errors import InputError
from daskclust.inputs.copies import copy_rows
from daskclust.inputs.formats.fcs.events import Events, find_events
from daskclust.inputs.formats.fcs.isotopes import counts_ions
from daskclust.inputs.formats.fcs.keywords import Keywords, read_keywords
from daskclust.inputs.formats.fcs.roles import columns_of
from daskclust.inputs.formats.fcs.spillover import Spillover, find_spillover
from daskclust.inputs.formats.fcs.states import LARGEST_CHANNEL, Verdict, common_state, judge
from daskclust.inputs.formats.fcs.writer import write_labelled
from daskclust.inputs.options import FcsState, Reading
from daskclust.inputs.table import NO_SIGNAL_ROLES, Table, spans_of
from daskclust.runtime.blas import one_blas_thread

FLOW_COFACTOR, LOW_COUNT_COFACTOR = 150.0, 5.0


@dataclass(kw_only=True)
class FcsTable(Table):
    events: Events
    keywords: Keywords = field(repr=False)
    given_state: FcsState | None
    applied: Spillover | None = field(default=None, repr=False)

    @cached_property
    def spillover(self) -> Spillover | None:
        return find_spillover(self.keywords, self.events, self.columns)

    @property
    def counts_ions(self) -> bool:
        return any(map(counts_ions, self.events.channels))

    def verdict(self) -> Verdict:
        if self.given_state:
            return [self.given_state], True
        return judge(self.events, self.keywords, self.columns, lambda: self.spillover)

    def settle(self, state: FcsState, is_compensated_here: bool) -> None:
        """Prepare to do to the events what has not been done yet."""
        self.fcs_state = state
        if state == "raw":
            self.applied = self.spillover
            self.fcs_state += f" with{'' if is_compensated_here else 'out'} a spillover matrix"
        if not self.given_state:
            self.notes.append(_NOTES[self.fcs_state])
        if state != "transformed":
            self.columns = [
                each if each.role in NO_SIGNAL_ROLES else each._replace(cofactor=cofactor)
                for each, cofactor in zip(self.columns, self._usual_cofactors(), strict=True)
            ]

    def numbers(self, positions: Sequence[int]) -> Source:
        """A pass over the file itself would take twice as long as one over a copy."""
        source = StoredSource(
            shape=(self.events.count, len(positions)),
            origin=self.origin,
            read_rows=self._reader(positions).rows,
        )
        with one_blas_thread():
            return copy_rows(source, spans_of(self.events.count, len(self.columns)))

    def sample(self, positions: Sequence[int], size: int) -> np.ndarray:
        """About so many of the rows that `numbers` gives, from all over the file."""
        return self._reader(positions).read(self.events.sample(size))

    def write_copy(self, path: Path, labels: np.ndarray, names: Sequence[str]) -> None:
        write_labelled(path, self.events, self.keywords.values, labels, names)

    def _reader(self, positions: Sequence[int]) -> _ColumnReader:
        if self.applied is None:
            return _ColumnReader(self.events, np.array(positions), None)
        unmixing = self.applied.unmixing(len(self.columns))[:, positions]
        needed = np.flatnonzero(unmixing.any(axis=1))
        return _ColumnReader(self.events, needed, unmixing[needed])

    def _usual_cofactors(self) -> list[float]:
        is_low = self.counts_ions or any(each.is_logarithmic for each in self.events.channels)
        return [
            LOW_COUNT_COFACTOR if is_low or each.top <= LARGEST_CHANNEL else FLOW_COFACTOR
            for each in self.events.channels
        ]


_NOTES = {
    "raw with a spillover matrix": "Compensated with each file's spillover matrix.",
    "raw without a spillover matrix": "Not compensated here: no spillover matrix applies.",
    "compensated": "Not compensated here: the values show that it was done before.",
    "transformed": "The FCS values are transformed already, and are used as they are.",
}


@dataclass(frozen=True)
class _ColumnReader:
    events: Events
    needed: np.ndarray  # the positions of the channels to read
    unmixing: np.ndarray | None  # turns those into the compensated columns

    def read(self, spans: Sequence[Span]) -> np.ndarray:
        values = self.events.read(spans, self.needed)
        return values if self.unmixing is None else values @ self.unmixing

    def rows(self, start: int, stop: int) -> np.ndarray:
        return self.read([(start, stop)])


def open_fcs(path: Path, origin: str, reading: Reading) -> Table:
    with path.open("rb") as file:
        keywords = read_keywords(file, origin)
        events = find_events(path, keywords, file.seek(0, os.SEEK_END))
    has_more = keywords.get("$NEXTDATA").strip("0")
    return FcsTable(
        origin=origin,
        columns=list(columns_of(tuple(events.channels))),
        n_rows=events.count,
        notes=["Read the first of the file's data sets."] if has_more else [],
        events=events,
        keywords=keywords,
        given_state=reading.fcs,
    )


def settle_states(tables: Sequence[Table]) -> None:
    """Decide what is done to the FCS files among these. It must be the same for all."""
    files = [table for table in tables if isinstance(table, FcsTable)]
    with one_blas_thread():
        state = common_state({each.origin: each.verdict() for each in files})
    if state != "transformed" and len(files) < len(tables):
        other = next(table for table in tables if not isinstance(table, FcsTable))
        raise InputError(
            f"{files[0].origin} holds {state} FCS values, which would be treated otherwise than "
            f"those of {other.origin}. Give files of one format."
        )
    raw = [each for each in files if each.events.count] if state == "raw" else []
    by_matrix = {each.spillover is not None: each.origin for each in raw}
    if len(by_matrix) > 1:
        raise InputError(
            f"{by_matrix[True]} has a spillover matrix and {by_matrix[False]} has none, so only "
            "one of them would be compensated. Export both with their matrix, or leave one out."
        )
    for table in files:
        table.settle(state, is_compensated_here=True in by_matrix)
