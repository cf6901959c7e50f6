"""The events of an FCS file. They are read in pieces, which flowio cannot do."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured

from daskclust.errors import ChangedInputError, InputError
from daskclust.inputs.formats.fcs.channels import Channel


@dataclass(frozen=True)
class Events:
    path: Path
    offset: int
    count: int
    record: np.dtype
    channels: Sequence[Channel]
    seconds_per_tick: float

    @property
    def are_integers(self) -> bool:
        return self.record[0].kind == "u"

    @cached_property
    def is_logarithmic(self) -> np.ndarray:
        """By channel. Floats are linear whatever the keywords say."""
        return np.array([self.are_integers and each.decades != 0 for each in self.channels])

    def read(self, start: int, stop: int, positions: np.ndarray) -> np.ndarray:
        """On a linear scale, with gains undone and time in seconds."""
        values = self.read_amplified(start, stop, positions)
        if ((gains := self._gains[positions]) != 1).any():
            values /= gains
        values[:, self._counts_ticks[positions]] *= self.seconds_per_tick
        return values

    def read_amplified(self, start: int, stop: int, positions: np.ndarray) -> np.ndarray:
        """On a linear scale, but otherwise as stored."""
        stored = self._stored(start, stop)
        is_run = bool((np.diff(positions) == 1).all())
        stored = (
            stored[:, positions[0] : positions[-1] + 1] if is_run else stored.take(positions, 1)
        )
        if self.are_integers:
            stored = stored & self._value_bits[positions].astype(stored.dtype)
        values = stored.astype(np.float64)
        for column in np.flatnonzero(self.is_logarithmic[positions]):
            values[:, column] = self.channels[positions[column]].linear(values[:, column])
        return values

    def _stored(self, start: int, stop: int) -> np.ndarray:
        size = (stop - start) * self.record.itemsize
        with self.path.open("rb") as file:
            file.seek(self.offset + start * self.record.itemsize)
            if len(content := file.read(size)) < size:
                raise ChangedInputError(f"{self.path} has been cut short since it was opened.")
        if self._has_one_type:
            return np.frombuffer(content, self.record[0]).reshape(-1, len(self.channels))
        return structured_to_unstructured(np.frombuffer(content, self.record))

    @cached_property
    def _has_one_type(self) -> bool:
        return all(self.record[at] == self.record[0] for at in range(len(self.channels)))

    @cached_property
    def _value_bits(self) -> np.ndarray:
        """Bits above a channel's range may hold flags."""
        n_bits = (min((int(each.top) - 1).bit_length(), 64) for each in self.channels)
        return np.array([2**count - 1 for count in n_bits], np.uint64)

    @cached_property
    def _counts_ticks(self) -> np.ndarray:
        return np.array([each.is_time for each in self.channels]) & ~self.is_logarithmic

    @cached_property
    def _gains(self) -> np.ndarray:
        gains = [each.gain or 1.0 for each in self.channels]
        return np.where(self.is_logarithmic | self._counts_ticks, 1.0, gains)


def record_type(keywords: dict[str, str], n_channels: int, origin: str) -> np.dtype:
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
    byte_order = "<" if order[0] == 1 else ">"
    return np.dtype([("", f"{byte_order}{kind}{int(size) // 8}") for size in bits])
