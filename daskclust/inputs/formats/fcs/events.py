"""The DATA segment of an FCS file, read in pieces."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from pathlib import Path

import numpy as np

from daskclust.data.source import Span
from daskclust.errors import ChangedInputError
from daskclust.inputs.formats.fcs.channels import Channel, rare_form, read_channels
from daskclust.inputs.formats.fcs.keywords import Keywords
from daskclust.inputs.formats.fcs.offsets import locate_events

SAMPLED_RUNS, SHORTEST_RUN = 64, 64


@dataclass(frozen=True)
class Events:
    path: Path
    offset: int
    count: int
    channels: Sequence[Channel]
    byte_order: str
    seconds_per_tick: float

    def read(self, spans: Sequence[Span], positions: np.ndarray) -> np.ndarray:
        """On a linear scale, with gains undone and time in seconds."""
        values = self.read_amplified(spans, positions)
        if ((gains := self._gains[positions]) != 1).any():
            values /= gains
        values[:, self._counts_ticks[positions]] *= self.seconds_per_tick
        return values

    def read_amplified(self, spans: Sequence[Span], positions: np.ndarray) -> np.ndarray:
        """On a linear scale, but otherwise as stored."""
        values = self._decoded(self._records(spans), positions)
        for column, position in enumerate(positions):
            if (channel := self.channels[position]).is_logarithmic:
                values[:, column] = channel.linear(values[:, column])
        return values

    def sample(self, size: int) -> list[Span]:
        """About so many events, in short runs that are spread evenly over the file."""
        if size >= self.count:
            return [(0, self.count)]
        n_runs = min(math.ceil(size / SHORTEST_RUN), SAMPLED_RUNS)
        length = size // n_runs
        starts = ((2 * run + 1) * self.count // (2 * n_runs) - length // 2 for run in range(n_runs))
        return [(start, start + length) for start in starts]

    def _records(self, spans: Sequence[Span]) -> np.ndarray:
        """A row of bytes for each event."""
        width, pieces = self._starts[-1], []
        with self.path.open("rb") as file:
            for start, stop in spans:
                file.seek(self.offset + start * width)
                pieces.append(file.read((stop - start) * width))
                if len(pieces[-1]) < (stop - start) * width:
                    raise ChangedInputError(f"{self.path} has been cut short since it was opened.")
        return np.frombuffer(b"".join(pieces), np.uint8).reshape(-1, width)

    def _decoded(self, records: np.ndarray, positions: np.ndarray) -> np.ndarray:
        if self._common_type is None:
            return np.stack([self._channel(records, at) for at in positions], 1, dtype=np.float64)
        stored = records.view(self._common_type)
        is_run = bool((np.diff(positions) == 1).all())
        stored = (
            stored[:, positions[0] : positions[-1] + 1] if is_run else stored.take(positions, 1)
        )
        if stored.dtype.kind == "u":
            masks = [self.channels[at].value_mask for at in positions]
            stored = stored & np.array(masks, stored.dtype)
        return stored.astype(np.float64)

    def _channel(self, records: np.ndarray, position: int) -> np.ndarray:
        channel = self.channels[position]
        stored = records[:, self._starts[position] : self._starts[position + 1]]
        if channel.kind == "f":
            return stored.view(f"{self.byte_order}f{channel.n_bytes}")[:, 0]
        widened = np.zeros((len(stored), 8), np.uint8)
        widened[:, : channel.n_bytes] = stored if self.byte_order == "<" else stored[:, ::-1]
        return widened.view("<u8")[:, 0] & channel.value_mask

    @cached_property
    def _starts(self) -> list[int]:
        """Of each channel's bytes within an event, and then its end."""
        return list(accumulate((each.n_bytes for each in self.channels), initial=0))

    @cached_property
    def _common_type(self) -> str | None:
        (kind, size), *others = {(each.kind, each.n_bytes) for each in self.channels}
        return None if others or size not in (1, 2, 4, 8) else f"{self.byte_order}{kind}{size}"

    @cached_property
    def _counts_ticks(self) -> np.ndarray:
        return np.array([each.is_time and not each.is_logarithmic for each in self.channels])

    @cached_property
    def _gains(self) -> np.ndarray:
        return np.array(
            [1.0 if each.is_logarithmic or each.is_time else each.gain for each in self.channels]
        )


def find_events(path: Path, keywords: Keywords, file_size: int) -> Events:
    if (mode := keywords.get("$MODE", "L").upper()) != "L":
        raise rare_form(keywords.origin, f"histograms ($MODE {mode}) in place of events")
    channels = read_channels(keywords)
    offset, count = locate_events(keywords, sum(each.n_bytes for each in channels), file_size)
    (seconds_per_tick,) = keywords.numbers("$TIMESTEP", (1,))
    return Events(path, offset, count, channels, _byte_order(keywords), seconds_per_tick or 1)


def _byte_order(keywords: Keywords) -> str:
    order = keywords.required("$BYTEORD").replace(" ", "")
    if "1,2,3,4,5,6,7,8".startswith(order):
        return "<"
    if "8,7,6,5,4,3,2,1".endswith(order):
        return ">"
    raise rare_form(keywords.origin, f"the byte order {order}")
