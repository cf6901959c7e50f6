"""What the keywords of an FCS file say about its channels."""

import math
from typing import Any, NamedTuple

from daskclust.errors import InputError
from daskclust.inputs.formats.fcs.keywords import Keywords, damaged

# For each $DATATYPE, NumPy's kind and the possible numbers of bits.
_TYPES = {"I": ("u", range(8, 65, 8)), "F": ("f", (32,)), "D": ("f", (64,))}


class Channel(NamedTuple):
    name: str
    marker: str
    kind: str  # "u" for integers, "f" for floats
    n_bytes: int
    decades: float  # of a logarithmic amplifier, or 0
    lowest: float  # the value that such an amplifier stores as 0
    gain: float
    top: float  # of the range of stored values. Infinite if it is unknown

    @property
    def is_time(self) -> bool:
        return self.name.lower() in ("time", "hdr-t")

    @property
    def is_logarithmic(self) -> bool:
        """Floats are not converted, whatever the keywords say."""
        return self.kind == "u" and self.decades != 0

    @property
    def value_mask(self) -> int:
        """An integer's bits above the channel's range may hold flags."""
        return 2 ** (math.ceil(min(self.top, 256**self.n_bytes)) - 1).bit_length() - 1

    def linear(self, stored: Any) -> Any:
        """What a logarithmic amplifier was given."""
        return self.lowest * 10 ** (self.decades * stored / self.top)


def read_channels(keywords: Keywords) -> list[Channel]:
    if not (count := keywords.integer("$PAR")):
        raise keywords.invalid("$PAR")
    return [_channel(keywords, f"$P{number}") for number in range(1, count + 1)]


def rare_form(origin: str, form: str) -> InputError:
    return InputError(
        f"{origin} is in a rare form of FCS, with {form}. Export it as FCS 3.1 in list mode."
    )


def _channel(keywords: Keywords, prefix: str) -> Channel:
    datatype = (keywords.get(f"{prefix}DATATYPE") or keywords.required("$DATATYPE")).upper()
    kind, sizes = _TYPES.get(datatype, ("", ()))
    if not kind or (bits := keywords.integer(f"{prefix}B")) not in sizes:
        form = f"{keywords.get(f'{prefix}B')}-bit values of type {datatype}"
        raise rare_form(keywords.origin, form)
    decades, lowest = keywords.numbers(f"{prefix}E", (0, 0))
    (gain,), (top,) = keywords.numbers(f"{prefix}G", (1,)), keywords.numbers(f"{prefix}R", (0,))
    channel = Channel(
        name=keywords.get(f"{prefix}N", prefix[1:]),
        marker=keywords.get(f"{prefix}S"),
        kind=kind,
        n_bytes=bits // 8,
        decades=decades,
        lowest=lowest or 1.0,
        gain=gain or 1.0,
        top=top if top > 0 else math.inf,
    )
    if channel.is_logarithmic and channel.top == math.inf:
        raise damaged(keywords.origin, f"the logarithmic channel {channel.name!r} has no range")
    return channel
