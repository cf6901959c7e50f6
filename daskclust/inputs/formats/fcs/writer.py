"""A copy of an FCS file with each event's cluster."""

import re
from array import array
from pathlib import Path

import numpy as np
from flowio import create_fcs

from daskclust.inputs.formats.fcs.channels import CLUSTER_CHANNEL
from daskclust.inputs.formats.fcs.events import Events
from daskclust.inputs.table import spans_of


def bytes_to_write(events: Events) -> int:
    """flowio takes all events at once, here with their labels twice."""
    return 4 * events.count * (len(events.channels) + 2)


def write_labelled(
    path: Path, events: Events, keywords: dict[str, str], labels: np.ndarray
) -> None:
    """As FCS 3.1 with the events as they were, uncompensated, and one more channel."""
    channels, values = events.channels, array("f")
    for start, stop in spans_of(events.count, len(channels)):
        piece = events.read_amplified(start, stop, np.arange(len(channels)))
        values.frombytes(np.c_[piece, labels[start:stop]].astype(np.float32).tobytes())
    keywords = _for_floats(keywords, events)
    keywords[f"p{len(channels) + 1}r"] = str(labels.max(initial=0) + 2)
    names, name = [channel.name for channel in channels], CLUSTER_CHANNEL
    while name in names:
        name = f"_{name}"
    markers = [channel.marker for channel in channels]
    with path.open("wb") as file:
        create_fcs(file, values, [*names, name], [*markers, ""], keywords)


def _for_floats(keywords: dict[str, str], events: Events) -> dict[str, str]:
    """Floats are on a linear scale, also where the amplifier was not."""
    kept = {key: text for key, text in keywords.items() if not re.fullmatch(r"datatype|p\d+e", key)}
    for position in np.flatnonzero(events.is_logarithmic).tolist():
        channel = events.channels[position]
        kept[f"p{position + 1}r"] = str(round(channel.linear(channel.top)))
        kept[f"p{position + 1}g"] = "1"
    return kept
