"""What the keywords of an FCS file say about its channels."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np

from daskclust.errors import InputError
from daskclust.inputs.table import Column, Role

CLUSTER_CHANNEL = "cluster"

_SCATTER = re.compile(r"(?i)[a-z]?(fsc|ssc|fs|ss|bsc)\d*($|[\W_])")
_INSTRUMENT = re.compile(
    rf"(?i)(event|cell)[\W_]?(length|#|id|count|number)?|center|offset|(pulse.)?width|residual|"
    rf"amplitude|beaddist|file.?(id|number)|sample.?id|_*{CLUSTER_CHANNEL}"
)
_MASS = re.compile(r".*[A-Z][a-z]?\d{2,3}\)?D[di]")


class Channel(NamedTuple):
    name: str
    marker: str
    decades: float  # of a logarithmic amplifier, or 0
    lowest: float  # the value that such an amplifier stores as 0
    gain: float
    top: float  # of the range of stored values

    @staticmethod
    def from_flowio(entry: dict[str, Any]) -> "Channel":
        decades, lowest = entry["pne"]
        return Channel(entry["pnn"], entry["pns"], decades, lowest, entry["png"], entry["pnr"])

    @property
    def is_time(self) -> bool:
        return self.name.lower() in ("time", "hdr-t")

    @property
    def counts_ions(self) -> bool:
        return bool(_MASS.fullmatch(self.name))

    def linear(self, stored: Any) -> Any:
        """What a logarithmic amplifier was given."""
        return self.lowest * 10 ** (self.decades * stored / self.top)


def columns_of(channels: Sequence[Channel]) -> list[Column]:
    """A column goes by its marker. Where markers are in use, a channel without one is empty."""
    names = {channel.name for channel in channels}
    columns = [Column(each.name, _role(each, names), alias=each.name) for each in channels]
    markers = {
        place: marker
        for place, (channel, column) in enumerate(zip(channels, columns, strict=True))
        if column.role == "feature" and (marker := channel.marker.strip()) not in ("", column.name)
    }
    uses = Counter(markers.values())
    for place, column in enumerate(columns):
        if place in markers and uses[markers[place]] == 1:
            columns[place] = column._replace(name=markers[place])
        elif markers and place not in markers and column.role == "feature":
            columns[place] = column._replace(role="no marker")
    return columns


def unmixing_matrix(keywords: dict[str, str], channels: Sequence[Channel]) -> np.ndarray | None:
    """Over all channels. Software that applies the matrix renames them, and then it fits none."""
    text = keywords.get("spillover", keywords.get("spill", "0"))
    count, *entries = [entry.strip() for entry in text.split(",")]
    names, spilling = [channel.name for channel in channels], entries[: int(count or 0)]
    if all(name.isdecimal() and name not in names for name in spilling):
        spilling = [names[int(number) - 1] for number in spilling]
    if not set(spilling) & set(names):
        return None
    if absent := sorted(set(spilling) - set(names)):
        raise InputError(
            f"The spillover matrix names the channel {absent[0]!r}, which the file lacks. "
            "If the values need no compensation, pass --fcs compensated."
        )
    spillover = np.array(entries[len(spilling) :], float).reshape(len(spilling), -1)
    matrix, places = np.eye(len(names)), [names.index(name) for name in spilling]
    matrix[np.ix_(places, places)] = spillover
    return None if (matrix == np.eye(len(names))).all() else np.linalg.inv(matrix)


def _role(channel: Channel, names: Collection[str]) -> Role:
    name = channel.name
    if channel.is_time:
        return "time"
    if _SCATTER.match(name):
        return "scatter"
    repeats_area = name.endswith(("-H", "-W")) and f"{name[:-1]}A" in names
    return "instrument" if repeats_area or _INSTRUMENT.fullmatch(name) else "feature"
