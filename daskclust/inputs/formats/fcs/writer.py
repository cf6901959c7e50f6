"""A copy of an FCS file with each event's cluster."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from daskclust.inputs.formats.fcs.events import Events
from daskclust.inputs.formats.fcs.keywords import HEADER_BYTES
from daskclust.inputs.formats.fcs.roles import CLUSTER_CHANNEL
from daskclust.inputs.table import spans_of

LARGEST_HEADER_OFFSET = 99_999_999
_DELIMITERS = "/|\f\x1e\x1f"
_NO_CHECKSUM = b"0" * 8


def write_labelled(
    path: Path, events: Events, keywords: dict[str, str], labels: np.ndarray, names: Sequence[str]
) -> None:
    """As FCS 3.1 with the events as they were, uncompensated, and one more channel.

    The clusters' names, if they have any, become keywords.
    """
    n_channels = len(events.channels)
    keywords = _for_floats(keywords, events) | _cluster_keywords(events, labels)
    keywords |= {f"CLUSTER_{label}_NAME": name for label, name in enumerate(names)}
    with path.open("wb") as file:
        file.write(_head(keywords, data_bytes=4 * events.count * (n_channels + 1)))
        for start, stop in spans_of(events.count, n_channels):
            piece = events.read_amplified([(start, stop)], np.arange(n_channels))
            file.write(np.c_[piece, labels[start:stop]].astype("<f4").tobytes())
        file.write(_NO_CHECKSUM)


def _for_floats(keywords: dict[str, str], events: Events) -> dict[str, str]:
    """Floats are on a linear scale, also where the amplifier was not."""
    outdated = rf"\$P\d+DATATYPE|\$P{len(events.channels) + 1}\D+|CLUSTER_\d+_NAME"
    kept = {key: text for key, text in keywords.items() if not re.fullmatch(outdated, key)}
    kept |= {"$DATATYPE": "F", "$BYTEORD": "1,2,3,4", "$MODE": "L", "$TOT": str(events.count)}
    kept |= dict.fromkeys(
        ("$BEGINANALYSIS", "$ENDANALYSIS", "$BEGINSTEXT", "$ENDSTEXT", "$NEXTDATA"), "0"
    )
    for number, channel in enumerate(events.channels, 1):
        kept |= {f"$P{number}N": channel.name, f"$P{number}B": "32", f"$P{number}E": "0,0"}
        if channel.is_logarithmic:
            kept |= {f"$P{number}R": str(round(channel.linear(channel.top))), f"$P{number}G": "1"}
        elif channel.top == np.inf:
            kept[f"$P{number}R"] = str(2**18)
    return kept


def _cluster_keywords(events: Events, labels: np.ndarray) -> dict[str, str]:
    number, name = len(events.channels) + 1, CLUSTER_CHANNEL
    while any(channel.name == name for channel in events.channels):
        name = f"_{name}"
    described = {"N": name, "B": "32", "E": "0,0", "R": str(labels.max(initial=0) + 2)}
    return {"$PAR": str(number)} | {f"$P{number}{key}": text for key, text in described.items()}


def _head(keywords: dict[str, str], data_bytes: int) -> bytes:
    """The HEADER and the TEXT. Offsets have a fixed width, so that they do not move the events."""

    def text(first: int, last: int) -> bytes:
        return _text(keywords | {"$BEGINDATA": f"{first:020}", "$ENDDATA": f"{last:020}"})

    first = HEADER_BYTES + len(text(0, 0))
    last = first + data_bytes - 1
    data = (first, last) if last <= LARGEST_HEADER_OFFSET else (0, 0)
    offsets = "".join(f"{offset:8}" for offset in (HEADER_BYTES, first - 1, *data, 0, 0))
    return f"FCS3.1    {offsets}".encode() + text(first, last)


def _text(keywords: dict[str, str]) -> bytes:
    """With the rarest delimiter, because readers disagree on what a doubled one means."""
    words = [word for pair in keywords.items() for word in pair]
    delimiter = min(_DELIMITERS, key="".join(words).count)
    escaped = (word.replace(delimiter, 2 * delimiter) for word in words)
    return delimiter.join(["", *escaped, ""]).encode()
