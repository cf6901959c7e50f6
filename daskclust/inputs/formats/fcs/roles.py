"""The channels of an FCS file as columns: their names, and which are clustered by default."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from daskclust.inputs.formats.fcs.channels import Channel
from daskclust.inputs.formats.fcs.isotopes import isotope_roles
from daskclust.inputs.table import NO_SIGNAL_ROLES, Column, Role

CLUSTER_CHANNEL = "cluster"

_COMPENSATED = re.compile(r"(?i)(?:fj)?comp[-_ ](.+)|<(.+)>|\*(.+)")
_SCATTER = re.compile(r"(?i)[a-z]?(fsc|ssc|fs|ss|bsc)\d*($|[\W_])")
_SCATTER_WORD = re.compile(r"(?i)(?<![a-z])(fsc|ssc|scatter|light.?loss|extinction)(?![a-z])")
_INSTRUMENT = re.compile(
    rf"""(?ix)
      time(stamp|\d+|[\W_].*)? | clock.* | hdr-.* | (delta|event).?time        # clocks
    | (event|cell)[\W_]?(length|\#|id|count|number|info|index|label)?\d*       # counters
    | (trigger.?)?(pulse.?)?width | tof | doublet | saturated                  # pulse shapes
    | center | offset | residual | amplitude | bead.?dist | bc.?(separation|neg|pos).*
    | mahalanobis.?dist
    | sort(ed)?([\W_\d].*|result|index)? | .*[\W_]bits | drop.?(phase|id)      # sorting
    | (tray|index|idx|plate|well)([\W_]?(x|y|id|row|col|column))?
    | (file|sample).?(id|no|num|number|index) | _*{CLUSTER_CHANNEL}            # added by software
    | (umap|(opt|t|vi).?sne)[\W_]?[\dxy].* | flowsom.* | phenograph.*
    """
)
_PULSE = re.compile(
    r"(?i)(.+?)[-_ ](?:(?:lin|log)[-_ ])?(a|area|int|h|height|peak|w|width|tof)(?: ?(?:lin|log))?"
)
_MEASURES = {"i": "a", "p": "h", "t": "w"}  # integral, peak and time of flight


class Pulse(NamedTuple):
    """A name such as FL2-H, taken apart."""

    source: str  # the detector, or in a marker's name the stain
    measure: str  # "a" for area, "h" for height, "w" for width, or ""

    @staticmethod
    def named(name: str) -> Pulse:
        if not (parts := _PULSE.fullmatch(name)):
            return Pulse(name.lower(), "")
        initial = parts[2][0].lower()
        return Pulse(parts[1].lower(), _MEASURES.get(initial, initial))


@lru_cache(maxsize=8)  # the files of a study have the same channels
def columns_of(channels: tuple[Channel, ...]) -> list[Column]:
    """Where markers are in use, a channel without one is taken to be empty."""
    by_isotope = isotope_roles(channels)
    roles = [by_isotope.get(at) or _role(channel) for at, channel in enumerate(channels)]
    for position, role in _repeats(channels, roles).items():
        roles[position] = role
    if "feature" not in roles:
        roles = ["feature" if role == "no marker" else role for role in roles]
    return [
        Column(name, role, alias=channel.name)
        for name, role, channel in zip(_names(channels, roles), roles, channels, strict=True)
    ]


def _role(channel: Channel) -> Role:
    if channel.is_time:
        return "time"
    if _SCATTER.match(channel.name) or _SCATTER_WORD.search(f"{channel.name} {channel.marker}"):
        return "scatter"
    holds_logarithms = channel.decades and channel.name.endswith("HLog") and channel.kind == "f"
    if _INSTRUMENT.fullmatch(channel.name) or channel.marker.lower() == "time" or holds_logarithms:
        return "instrument"
    return "feature" if _stain(channel) else "no marker"


def _stain(channel: Channel) -> str:
    """Nothing if the marker only spells out the channel's name, as FL1-Height does."""
    marker = Pulse.named(channel.marker)
    return "" if marker == Pulse.named(channel.name) else marker.source


def _repeats(channels: Sequence[Channel], roles: Sequence[Role]) -> dict[int, Role]:
    """The channels that measure again what another of their detector does.

    A stained channel is preferred, then the measure that most detectors have, then the area.
    """
    signals = [at for at, role in enumerate(roles) if role in ("feature", "no marker")]
    pulses = {at: Pulse.named(channels[at].name) for at in signals}
    detectors = Counter(pulse.source for pulse in pulses.values())
    measures = Counter(pulse.measure for pulse in pulses.values())
    compensated = {original_name(each.name) for each in channels}
    repeats: dict[int, Role] = {}
    stains: dict[str, set[str]] = {}
    for at in sorted(
        signals, key=lambda at: (roles[at] != "feature", -measures[pulses[at].measure], pulses[at])
    ):
        (detector, measure), stain = pulses[at], _stain(channels[at])
        if measure == "w" and detectors[detector] > 1:
            repeats[at] = "instrument"
        elif channels[at].name in compensated or (measure and stain in stains.get(detector, ())):
            repeats[at] = "repeat"
        else:
            stains.setdefault(detector, {""}).add(stain)
    return repeats


def original_name(name: str) -> str | None:
    """Of a channel that software renamed when it compensated it."""
    parts = _COMPENSATED.fullmatch(name)
    return parts and "".join(parts.groups(""))


def _names(channels: Sequence[Channel], roles: Sequence[Role]) -> list[str]:
    """A column goes by its marker, and also by its channel if another has that marker too."""
    names = [
        channel.name if _keeps_channel_name(channel, role) else channel.marker or channel.name
        for channel, role in zip(channels, roles, strict=True)
    ]
    uses = Counter([*names, *(channel.name for channel in channels)])
    return [
        name if uses[name] == 1 or name == channel.name else f"{name} ({channel.name})"
        for name, channel in zip(names, channels, strict=True)
    ]


def _keeps_channel_name(channel: Channel, role: Role) -> bool:
    """So that a pattern for markers finds each stain once."""
    return role in NO_SIGNAL_ROLES or (role == "repeat" and bool(_stain(channel)))
