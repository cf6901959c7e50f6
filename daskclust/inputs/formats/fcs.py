"""FCS 2.0 to 3.1. flowio reads the keywords. The events are read in pieces, which it cannot do."""

import re
from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from flowio import FlowData, create_fcs

from daskclust.data.source import Source
from daskclust.errors import InputError
from daskclust.inputs.options import FcsState, Reading
from daskclust.inputs.table import (
    Column,
    Piece,
    Role,
    Table,
    copy_to_scratch,
    scratch_source,
    spans_of,
)
from daskclust.runtime.budget import current_budget

CLUSTER_CHANNEL = "cluster"
FLOW_COFACTOR, LOW_COUNT_COFACTOR = 150.0, 5.0
# Logicle and arcsinh values stay below the first. Scales of display channels end at the second.
LARGEST_TRANSFORMED, LARGEST_CHANNEL = 20, 4096
SURVEYED_EVENTS = 5000

_SCATTER = re.compile(r"(?i)[a-z]?(fsc|ssc|fs|ss|bsc)\d*($|[\W_])")
_INSTRUMENT = re.compile(
    rf"(?i)(event|cell)[\W_]?(length|#|id|count|number)?|center|offset|(pulse.)?width|residual|"
    rf"amplitude|beaddist|file.?(id|number)|sample.?id|_*{CLUSTER_CHANNEL}"
)
_MASS = re.compile(r".*[A-Z][a-z]?\d{2,3}\)?D[di]")


@dataclass(frozen=True)
class Events:
    path: Path
    offset: int
    count: int
    record: np.dtype
    channels: list[dict[str, Any]]  # as flowio describes them
    seconds_per_tick: float

    def read(self, start: int, stop: int, as_stored: bool = False) -> np.ndarray:
        """On a linear scale. Unless `as_stored`, gains are undone and time is in seconds."""
        with self.path.open("rb") as file:
            file.seek(self.offset + start * self.record.itemsize)
            records = np.frombuffer(file.read((stop - start) * self.record.itemsize), self.record)
        values = np.empty((len(self.channels), stop - start))
        for line, name, channel in zip(values, self.record.names or (), self.channels, strict=True):
            stored, (decades, lowest), top = records[name], channel["pne"], channel["pnr"]
            if stored.dtype.kind == "u":  # bits above the range may hold flags
                stored = stored & min(
                    2 ** (int(top) - 1).bit_length() - 1, np.iinfo(stored.dtype).max
                )
            line[:] = stored
            if decades and stored.dtype.kind == "u":
                line[:] = lowest * 10 ** (decades * line / top)
            elif as_stored:
                continue
            elif _is_time(channel):
                line[:] *= self.seconds_per_tick
            elif channel["png"] not in (0, 1):
                line[:] /= channel["png"]
        return values.T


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
        is_low = any(_MASS.fullmatch(each["pnn"]) or each["pne"][0] for each in channels)
        cofactor = LOW_COUNT_COFACTOR if is_low else FLOW_COFACTOR
        self.columns = [
            column._replace(cofactor=cofactor * (column.role in ("feature", "no marker")))
            for column in self.columns
        ]
        self.unmixing = _unmixing(self.keywords, channels) if state == "raw" else None
        self.notes.append(
            "Compensated with each file's spillover matrix."
            if self.unmixing is not None
            else "Not compensated here: "
            + ("no spillover matrix applies." if state == "raw" else "that was done before.")
        )

    def numbers(self, positions: Sequence[int]) -> Source:
        read, count = partial(_read_piece, self.events, self.unmixing, positions), self.events.count
        spans = spans_of(count, len(self.columns))
        pieces: dict[int, Piece] = {span[0]: partial(read, span) for span in spans}
        return scratch_source(
            copy_to_scratch(self.origin, (count, len(positions)), pieces), self.origin
        )

    def require_room_for_copy(self) -> None:
        size = 4 * self.events.count * (len(self.columns) + 2)
        current_budget().require(
            f"Copying {self.origin}", driver=size, remedy="use --labels-per-file"
        )

    def write_copy(self, path: Path, labels: np.ndarray) -> None:
        """As FCS 3.1 with the events as they were, uncompensated, and one more channel."""
        channels, values = self.events.channels, array("f")
        is_log = [bool(each["pne"][0]) and self.events.record[0].kind == "u" for each in channels]
        for start, stop in spans_of(self.events.count, len(channels)):
            events = self.events.read(start, stop, as_stored=True)
            values.frombytes(np.c_[events, labels[start:stop]].astype(np.float32).tobytes())
        keywords = {
            k: v for k, v in self.keywords.items() if not re.fullmatch(r"datatype|p\d+e", k)
        }
        for number, channel in enumerate(channels, 1):
            if is_log[number - 1]:
                keywords[f"p{number}r"] = str(round(channel["pne"][1] * 10 ** channel["pne"][0]))
                keywords[f"p{number}g"] = "1"
        keywords[f"p{len(channels) + 1}r"] = str(labels.max(initial=0) + 2)
        names, name = [channel["pnn"] for channel in channels], CLUSTER_CHANNEL
        while name in names:
            name = f"_{name}"
        markers = [channel["pns"] for channel in channels]
        with path.open("wb") as file:
            create_fcs(file, values, [*names, name], [*markers, ""], keywords)


def open_fcs(path: Path, origin: str, reading: Reading) -> Table:
    with path.open("rb") as file:
        if file.read(3) != b"FCS":
            raise InputError(f"{origin} is no FCS file: it does not begin with 'FCS'.")
        parsed = FlowData(file, only_text=True, ignore_offset_discrepancy=True, nextdata_offset=0)
    keywords, channels = parsed.text, [parsed.channels[n] for n in sorted(parsed.channels)]
    events = Events(
        path,
        offset=parsed.header["data_start"] or int(keywords["begindata"]),
        count=parsed.event_count,
        record=_record(keywords, len(channels), origin),
        channels=channels,
        seconds_per_tick=float(keywords.get("timestep", "").strip() or 1),
    )
    if events.offset + events.count * events.record.itemsize > parsed.file_size:
        raise InputError(f"{origin} is cut short: it should hold {events.count:,} events.")
    columns = _columns(channels)
    notes = ["Read the first of the file's data sets."] * (int(keywords.get("nextdata", 0)) > 0)
    states = [reading.fcs] if reading.fcs else _possible_states(events, keywords, columns)
    return FcsTable(
        origin=origin,
        columns=columns,
        notes=notes,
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


def _record(keywords: dict[str, str], n_channels: int, origin: str) -> np.dtype:
    order = [int(place) for place in keywords["byteord"].split(",")]
    kind = {"I": "u", "F": "f", "D": "f"}.get(keywords["datatype"].upper())
    bits = [keywords[f"p{number}b"].strip() for number in range(1, n_channels + 1)]
    if (
        kind is None
        or keywords.get("mode", "L").upper() != "L"
        or not set(bits) <= {"8", "16", "32", "64"}
        or sorted(order) not in (order, order[::-1])
    ):
        raise InputError(f"{origin} is in a rare form of FCS. Export it as FCS 3 in list mode.")
    return np.dtype(
        [("", f"{'<' if order[0] == 1 else '>'}{kind}{int(size) // 8}") for size in bits]
    )


def _is_time(channel: dict[str, Any]) -> bool:
    return channel["pnn"].lower() in ("time", "hdr-t")


def _columns(channels: list[dict[str, Any]]) -> list[Column]:
    """A column goes by its marker. Where markers are in use, a channel without one is empty."""
    names = [channel["pnn"] for channel in channels]
    columns = [Column(each["pnn"], _role(each, names), alias=each["pnn"]) for each in channels]
    markers = {
        place: marker
        for place, (channel, column) in enumerate(zip(channels, columns, strict=True))
        if column.role == "feature" and (marker := channel["pns"].strip()) not in ("", column.name)
    }
    for place, column in enumerate(columns):
        if [*markers.values()].count(markers.get(place)) == 1:
            columns[place] = column._replace(name=markers[place])
        elif markers and place not in markers and column.role == "feature":
            columns[place] = column._replace(role="no marker")
    return columns


def _role(channel: dict[str, Any], names: list[str]) -> Role:
    name = channel["pnn"]
    if _is_time(channel):
        return "time"
    if _SCATTER.match(name):
        return "scatter"
    repeats_area = name.endswith(("-H", "-W")) and f"{name[:-1]}A" in names
    return "instrument" if repeats_area or _INSTRUMENT.fullmatch(name) else "feature"


def _possible_states(
    events: Events, keywords: dict[str, str], columns: list[Column]
) -> list[FcsState]:
    """With several, other files may decide. With none, only the user can."""
    markers = [position for position, column in enumerate(columns) if column.role == "feature"]
    if not events.count or not markers:
        return ["raw", "transformed"]
    values = np.abs(events.read(0, min(events.count, SURVEYED_EVENTS))[:, markers])
    peaks = np.fmax.reduce(values, axis=0)
    if events.record[0].kind == "u":
        return ["raw"]
    if peaks.max() <= LARGEST_TRANSFORMED:
        return ["transformed"]
    is_mass = any(_MASS.fullmatch(channel["pnn"]) for channel in events.channels)
    if is_mass:
        return ["raw"]
    # flowCore keeps the spillover matrix after applying it, and may transform single channels.
    is_doubtful = any(key.startswith("flowcore_") for key in keywords) and (
        peaks.min() <= LARGEST_TRANSFORMED or _unmixing(keywords, events.channels) is not None
    )
    return (
        [] if is_doubtful else ["raw"] if peaks.max() > LARGEST_CHANNEL else ["raw", "compensated"]
    )


def _unmixing(keywords: dict[str, str], channels: list[dict[str, Any]]) -> np.ndarray | None:
    """Over all channels. Software that applies the matrix renames them, and then it fits none."""
    text = next((keywords[key] for key in ("spillover", "spill") if key in keywords), "0")
    count, *entries = [entry.strip() for entry in text.split(",")]
    names, spilling = [channel["pnn"] for channel in channels], entries[: int(count or 0)]
    if all(name.isdecimal() and name not in names for name in spilling):
        spilling = [names[int(number) - 1] for number in spilling]
    if not set(spilling) & set(names):
        return None
    if absent := sorted(set(spilling) - set(names)):
        raise InputError(
            f"The spillover matrix names the channel {absent[0]!r}, which the file lacks. "
            "If the values need no compensation, pass --fcs compensated."
        )
    matrix, places = np.eye(len(names)), [names.index(name) for name in spilling]
    matrix[np.ix_(places, places)] = np.array(entries[len(places) :], float).reshape(
        len(places), -1
    )
    return None if (matrix == np.eye(len(names))).all() else np.linalg.inv(matrix)


def _read_piece(
    events: Events, unmixing: np.ndarray | None, positions: Sequence[int], span: tuple[int, int]
) -> Iterator[np.ndarray]:
    values = events.read(*span)
    yield values[:, positions] if unmixing is None else values @ unmixing[:, positions]
