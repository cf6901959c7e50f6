"""An FCS file as a table, and what remains to be done to its values. flowio reads the keywords."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np
from flowio import FlowData

from daskclust.data.source import Source, StoredSource
from daskclust.errors import InputError
from daskclust.inputs.copies import copy_rows
from daskclust.inputs.formats.fcs.channels import Channel, columns_of, unmixing_matrix
from daskclust.inputs.formats.fcs.events import Events, record_type
from daskclust.inputs.formats.fcs.writer import bytes_to_write, write_labelled
from daskclust.inputs.options import FcsState, Reading
from daskclust.inputs.table import Column, Table, spans_of
from daskclust.runtime.blas import one_blas_thread
from daskclust.runtime.budget import current_budget

FLOW_COFACTOR, LOW_COUNT_COFACTOR = 150.0, 5.0
# Logicle and arcsinh values stay below the first. Scales of display channels end at the second.
LARGEST_TRANSFORMED, LARGEST_CHANNEL = 20, 4096
SURVEYED_EVENTS = 5000


@dataclass(kw_only=True)
class FcsTable(Table):
    events: Events
    keywords: dict[str, str]
    possible_states: Sequence[FcsState]
    unmixing: np.ndarray | None = field(default=None, repr=False)

    def settle(self, state: FcsState) -> None:
        """Prepare to do to the events what has not been done yet."""
        self.fcs_state = state
        if state == "transformed":
            self.notes.append("The FCS values are transformed already, and are used as they are.")
            return
        channels = self.events.channels
        is_low = any(channel.counts_ions or channel.decades for channel in channels)
        cofactor = LOW_COUNT_COFACTOR if is_low else FLOW_COFACTOR
        self.columns = [
            each._replace(cofactor=cofactor) if each.role in ("feature", "no marker") else each
            for each in self.columns
        ]
        if state == "compensated":
            self.notes.append("Not compensated here: that was done before.")
            return
        self.unmixing = unmixing_matrix(self.keywords, channels)
        if self.unmixing is None:
            self.notes.append("Not compensated here: no spillover matrix applies.")
        else:
            self.notes.append("Compensated with each file's spillover matrix.")

    def numbers(self, positions: Sequence[int]) -> Source:
        """A pass over the file itself would take twice as long as one over a copy."""
        needed, mixture = np.array(positions), None
        if self.unmixing is not None:
            needed = np.flatnonzero(self.unmixing[:, positions].any(axis=1))
            mixture = self.unmixing[needed][:, positions]
        source = StoredSource(
            shape=(self.events.count, len(positions)),
            origin=self.origin,
            read_rows=partial(_read_rows, self.events, needed, mixture),
        )
        with one_blas_thread():
            return copy_rows(source, spans_of(self.events.count, len(self.columns)))

    def require_room_for_copy(self) -> None:
        size = bytes_to_write(self.events)
        current_budget().require(
            f"Copying {self.origin}", driver=size, remedy="use --labels-per-file"
        )

    def write_copy(self, path: Path, labels: np.ndarray) -> None:
        write_labelled(path, self.events, self.keywords, labels)


def open_fcs(path: Path, origin: str, reading: Reading) -> Table:
    with path.open("rb") as file:
        if file.read(3) != b"FCS":
            raise InputError(f"{origin} is no FCS file: it does not begin with 'FCS'.")
        parsed = FlowData(file, only_text=True, ignore_offset_discrepancy=True, nextdata_offset=0)
    keywords = parsed.text
    channels = [Channel.from_flowio(parsed.channels[n]) for n in sorted(parsed.channels)]
    events = Events(
        path,
        offset=parsed.header["data_start"] or int(keywords["begindata"]),
        count=parsed.event_count,
        record=record_type(keywords, len(channels), origin),
        channels=channels,
        seconds_per_tick=float(keywords.get("timestep", "").strip() or 1),
    )
    if events.offset + events.count * events.record.itemsize > parsed.file_size:
        raise InputError(f"{origin} is cut short: it should hold {events.count:,} events.")
    columns = columns_of(channels)
    has_more = int(keywords.get("nextdata", 0)) > 0
    states = [reading.fcs] if reading.fcs else _possible_states(events, keywords, columns)
    return FcsTable(
        origin=origin,
        columns=columns,
        notes=["Read the first of the file's data sets."] if has_more else [],
        events=events,
        keywords=keywords,
        possible_states=states,
    )


def settle_states(tables: Sequence[Table]) -> None:
    """A dim or empty file says little about itself, and follows the others."""
    tables = [table for table in tables if isinstance(table, FcsTable)]
    known = {
        each.possible_states[0]: each.origin for each in tables if len(each.possible_states) == 1
    }
    doubtful = [each.origin for each in tables if not set(known) & set(each.possible_states)]
    if len(known) > 1 or doubtful:
        cause = (
            f"It cannot be told what has been done to the values in {doubtful[0]}"
            if doubtful
            else " and ".join(f"{origin} looks {state}" for state, origin in known.items())
        )
        raise InputError(
            f"{cause}. Say so with --fcs raw (to be compensated and transformed), "
            "--fcs compensated (to be transformed) or --fcs transformed (to be used as they are)."
        )
    (state,) = known
    for table in tables:
        table.settle(state)


def _possible_states(
    events: Events, keywords: dict[str, str], columns: list[Column]
) -> list[FcsState]:
    """With several, other files may decide. With none, only the user can."""
    markers = [position for position, column in enumerate(columns) if column.role == "feature"]
    if not events.count or not markers:
        return ["raw", "transformed"]
    if events.are_integers:
        return ["raw"]
    values = events.read(0, min(events.count, SURVEYED_EVENTS), np.array(markers))
    peaks = np.fmax.reduce(np.abs(values, out=values), axis=0)
    if peaks.max() <= LARGEST_TRANSFORMED:
        return ["transformed"]
    if any(channel.counts_ions for channel in events.channels):
        return ["raw"]
    # flowCore keeps the spillover matrix after applying it, and may transform single channels.
    if any(key.startswith("flowcore_") for key in keywords) and (
        peaks.min() <= LARGEST_TRANSFORMED or unmixing_matrix(keywords, events.channels) is not None
    ):
        return []
    return ["raw"] if peaks.max() > LARGEST_CHANNEL else ["raw", "compensated"]


def _read_rows(
    events: Events, needed: np.ndarray, mixture: np.ndarray | None, start: int, stop: int
) -> np.ndarray:
    """`mixture` turns the `needed` channels into the compensated columns."""
    values = events.read(start, stop, needed)
    return values if mixture is None else values @ mixture
