"""The spillover matrix of an FCS file, and whether its values still hold that spillover."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from daskclust.errors import InputError
from daskclust.inputs.formats.fcs.events import Events
from daskclust.inputs.formats.fcs.keywords import Keywords
from daskclust.inputs.formats.fcs.roles import original_name
from daskclust.inputs.table import NO_SIGNAL_ROLES, Column

_KEYWORDS = ("$SPILLOVER", "SPILL", "$SPILL", "SPILLOVER", "$COMP")
SAMPLED_EVENTS, BRIGHTEST_EVENTS, SMALLEST_SPILL = 2048, 40, 0.02


class Spillover(NamedTuple):
    keyword: str
    positions: list[int]  # of its channels
    matrix: np.ndarray  # a row for each dye: the part of its signal that each detector sees

    def unmixing(self, n_channels: int) -> np.ndarray:
        """Events times this are compensated."""
        whole = np.eye(n_channels)
        whole[np.ix_(self.positions, self.positions)] = np.linalg.inv(self.matrix)
        return whole

    def evidence(self, events: Events) -> tuple[int, int]:
        """For how many pairs of a dye and a detector the values show the spill, and lack it.

        In raw values, a detector sees at least what a bright dye spills into it. In compensated
        ones it sees about nothing, unless the cells carry its own dye too, which proves neither.
        """
        values = events.read(events.sample(SAMPLED_EVENTS), np.array(self.positions))
        values = values[np.isfinite(values).all(axis=1)]
        if len(values) < 2 * BRIGHTEST_EVENTS:
            return 0, 0
        dyes = values @ np.linalg.inv(self.matrix)
        brightest = np.argpartition(dyes, -BRIGHTEST_EVENTS, axis=0)[-BRIGHTEST_EVENTS:]
        dye, detector = np.nonzero(self.matrix - np.eye(len(self.matrix)) >= SMALLEST_SPILL)
        spilled = dyes[brightest[:, dye], dye] * self.matrix[dye, detector]
        is_lit = spilled.min(axis=0) > 0
        seen = values[brightest[:, dye], detector][:, is_lit] / spilled[:, is_lit]
        low, quartile = np.sort(seen, axis=0)[[BRIGHTEST_EVENTS // 10, BRIGHTEST_EVENTS // 4]]
        # Noise must not reach halfway to the other answer.
        noise = 3 * (quartile - low)
        shown = (quartile - noise > 0.5) & (quartile < 1.5)
        lacking = (quartile + noise < 0.5) & (abs(quartile) < 0.25)
        return int(shown.sum()), int(lacking.sum())


def find_spillover(
    keywords: Keywords, events: Events, columns: Sequence[Column]
) -> Spillover | None:
    """The first matrix that would change any value."""
    found = (_read(keywords, each, events, columns) for each in _KEYWORDS if keywords.get(each))
    return next(filter(None, found), None)


def _read(
    keywords: Keywords, keyword: str, events: Events, columns: Sequence[Column]
) -> Spillover | None:
    try:
        names, matrix = _parse(keywords.get(keyword))
        if keyword == "$COMP":
            matrix = _from_comp(matrix)
        if (matrix == np.eye(len(matrix))).all():
            return None
        if not np.isfinite(matrix).all() or np.linalg.matrix_rank(matrix) < len(matrix):
            raise ValueError("has no inverse")
        # Software that applies the matrix renames the channels, and may keep the keyword.
        channels = {each.name for each in events.channels}
        if set(names) & set(map(original_name, channels)) and not set(names) & channels:
            return None
        positions = _positions(names, events) or _implied(len(matrix), columns)
    except ValueError as error:
        raise InputError(
            f"The matrix in the keyword {keyword} of {keywords.origin} {error}. Export the file "
            "again, or if its values need no compensation, pass --fcs compensated."
        ) from None
    return Spillover(keyword, positions, matrix)


def _parse(text: str) -> tuple[list[str], np.ndarray]:
    """A size, then the channels, then the rows. MACSQuant may give no rows, $COMP no channels."""
    count, *entries = [entry.strip() for entry in text.rstrip(", ").split(",")]
    size = int(count) if count.isdecimal() else -1
    if len(entries) == size or not size:
        return [], np.eye(0)
    if size < 0 or len(entries) not in (size**2, size**2 + size):
        raise ValueError("has the wrong number of entries")
    names, numbers = entries[: -(size**2)], entries[-(size**2) :]
    try:
        matrix = np.array(numbers, float).reshape(size, -1)
    except ValueError:
        raise ValueError("has an entry that is no number") from None
    return names, matrix / 100 if (matrix.diagonal() == 100).all() else matrix


def _from_comp(matrix: np.ndarray) -> np.ndarray:
    """Writers put a spillover matrix into $COMP, or its inverse, or what FCS 3.0 prescribes.

    That is the percentages which the electronics have subtracted already.
    """
    if not matrix.diagonal().any() or matrix.min(initial=0) < -2:
        return np.eye(len(matrix))
    return np.linalg.pinv(matrix) if matrix.sum() < matrix.trace() else matrix


def _positions(names: Sequence[str], events: Events) -> list[int]:
    """A matrix calls a channel by its name, its marker or its number."""
    channels = events.channels
    places: dict[str, int] = {}
    for labels in (
        [str(number + 1) for number in range(len(channels))],
        [each.marker for each in channels],
        [each.name for each in channels],
    ):
        uses = Counter(labels)
        places |= {label: at for at, label in enumerate(labels) if uses[label] == 1}
    if absent := [name for name in names if name not in places]:
        raise ValueError(f"names the channel {absent[0]!r}, which the file lacks or has twice")
    if len(set(positions := [places[name] for name in names])) < len(names):
        raise ValueError("names a channel twice")
    return positions


def _implied(size: int, columns: Sequence[Column]) -> list[int]:
    """A matrix without names covers all channels, or those of fluorescence."""
    for left_out in ((), ("time",), NO_SIGNAL_ROLES, (*NO_SIGNAL_ROLES, "repeat")):
        positions = [at for at, column in enumerate(columns) if column.role not in left_out]
        if len(positions) == size:
            return positions
    raise ValueError("does not say which channels it is for")
