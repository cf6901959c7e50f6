"""Guesses which columns of a table are no measurements, and holds each guess to the whole file.

A reader guesses from a column's name and first values. An `Audit` then sees all of its values
while the file is parsed, and stops the run if they say otherwise.
"""

import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice, pairwise

import numpy as np

from daskclust.errors import InputError
from daskclust.inputs.table import Column, Guess
from daskclust.inputs.tally import FEWEST_COUNTED, Tally, tally_of

GUESSING_ROWS = 1000
SMALLEST_CODE = 10**5  # whole numbers this long, such as 20260131, are labels in any order

_ID = re.compile(
    r"(?i:(.*[\W_])?id|id[\W_].*|(sample|cell|subject|patient|event)id|date)|.*[a-z]I[Dd]"
)
# What these number is beyond doubt, so the numbers may repeat in any order.
_SURE_ID = re.compile(
    r"(?i)(sample|cell|subject|patient|event|donor|participant|animal|mouse|user|batch|plate|well"
    r"|site|image|file|run|track|group|cluster|class|label)[\W_]?id|unnamed: 0|__index.*"
)
# Beside one of these, "id" may stand for identity, as in a percentage of it.
_QUANTITY = re.compile(
    r"(?i)%|(?<![a-z])(pct|perc(ent(age)?)?|frac(tion)?|mean|avg|average|median|min|max|score|count"
    r"|rate|ratio)(id)?(?![a-z])"
)
_INDEX = re.compile(r"(?i:index|idx|row(name)?s?|nr\.?|no\.|#|unnamed: 0|__index.*)")
_COUNTER = re.compile(r"(?i:frame|step)")
_TIME = re.compile(r"(?is)time([\W_].*)?")
_TELLING_NAME = re.compile("|".join([_ID.pattern, _INDEX.pattern, _COUNTER.pattern]))
_CELLPROFILER_COUNTER = re.compile(r"(Table|Image|Object)Number")
_CELLPROFILER_METADATA = re.compile(
    r"(\w+_)?((Table|Image|Object)Number(_\w+)?|Number_Object_Number|(Metadata|Parent)_.*)"
    r"|\w+ClosestObjectNumber_\w+|(\w+_)?TrackObjects_(Label|Parent\w+Number)_\w+"
    r"|(Image_)?(Group_(Index|Number|Length)|(ExecutionTime|ModuleError|ImageSet)_.*"
    r"|(Channel|Frame|Series|Height|Width|Scaling)_\w+)"
)
_OBJECTIONS: dict[Guess, str] = {
    "whole": "has the name of an ID or none at all, but its values are not whole numbers",
    "label": "has the name of an ID, but its values are not whole numbers that are unique or "
    "come in runs",
    "serial": "has a name that suits an ID or a measurement, and its values do not count the rows",
    "counter": "has the name of a counter, but its values do not count up",
    "row count": "counts the first rows, but not all of them",
    "time": "rises like a time in the first rows, but not throughout",
    "blank": "is empty in the first rows, but has numbers further on",
    "words": "holds text in the first rows, but many numbers further on",
}


def numeric_column(name: str | None, position: int, first_values: Iterable[float]) -> Column:
    """With its likely role. Most columns show by their name and two values that they are data."""
    if name == "" and position == 0:  # the row labels that pandas and R write
        return Column(name, "row number", guess="whole")
    title, finite = name or "", filter(math.isfinite, first_values)
    if _TIME.fullmatch(title):
        return Column(name, "time", guess="time") if _is_even_time(finite) else Column(name)
    if not _TELLING_NAME.fullmatch(title):
        is_count = _rises_by_one(finite)
        return Column(name, "row number", guess="row count") if is_count else Column(name)
    if any(value % 1 for value in finite):
        return Column(name)
    if _COUNTER.fullmatch(title):
        return Column(name, "row number", guess="counter")
    return Column(name, "ID" if _ID.fullmatch(title) else "row number", guess=_id_guess(title))


def _id_guess(name: str) -> Guess:
    """The less sure the name, the more the values must show."""
    if _SURE_ID.fullmatch(name):
        return "whole"
    return "serial" if _QUANTITY.search(name) else "label"


def with_cellprofiler_roles(columns: list[Column]) -> list[Column]:
    """CellProfiler, and the tools that read its tables, tell bookkeeping apart by its name."""
    names = [column.name or "" for column in columns]
    has_counters = any(map(_CELLPROFILER_COUNTER.fullmatch, names))
    return [
        column._replace(role="metadata", guess=None)
        if name.startswith("Metadata_") or (has_counters and _CELLPROFILER_METADATA.fullmatch(name))
        else column
        for name, column in zip(names, columns, strict=True)
    ]


class Audit:
    """Tallies the columns of one file that are left out on a guess, and then judges them."""

    def __init__(self, origin: str, guessed: Mapping[int, Column]) -> None:
        self.positions: Sequence[int] = list(guessed)
        self._origin, self._columns = origin, list(guessed.values())
        self._tallies = [Tally() for _ in guessed]

    def add(self, block: np.ndarray) -> None:
        """The next rows of those columns."""
        for tally, values in zip(self._tallies, block.T, strict=True):
            tally.add(values)

    def conclude(self) -> None:
        for at, column, tally in zip(self.positions, self._columns, self._tallies, strict=True):
            if column.guess and not _bears_out(tally, column.guess):
                raise InputError(_objection(self._origin, column.name or str(at), column.guess))


def _bears_out(tally: Tally, guess: Guess) -> bool:
    match guess:
        case "blank" | "words":
            return tally.n_numbers == 0 or tally.n_words > 2 * tally.n_numbers
        case "whole":
            return tally.is_whole or tally.is_counting
        case "serial":
            return tally.is_counting and tally.n_rises + tally.n_falls == tally.n_numbers - 1
        case "label":
            are_labels = tally.is_ordered or tally.lowest >= SMALLEST_CODE or tally.is_unique
            return tally.is_counting or (tally.is_whole and are_labels)
        case "counter":
            return tally.is_counting
        case "row count":
            return tally.is_counting and tally.n_falls == 0
        case "time":
            return tally.is_ordered


def _objection(origin: str, label: str, guess: Guess) -> str:
    first_step = "correct the text" if guess == "words" else "name it and the others with --columns"
    return (
        f"Column {label!r} of {origin} {_OBJECTIONS[guess]}. If it is a measurement, {first_step}. "
        f"If not, leave it out with --exclude {label!r}."
    )


def _rises_by_one(values: Iterable[float]) -> bool:
    count = 1
    for before, value in pairwise(values):
        if value - before != 1 or value % 1:
            return False
        count += 1
    return count >= FEWEST_COUNTED


def _is_even_time(values: Iterator[float]) -> bool:
    first = list(islice(values, FEWEST_COUNTED))
    steps = [value - before for before, value in pairwise(first)]
    begins_evenly = len(first) == FEWEST_COUNTED and min(steps) > 0.9 * max(steps) > 0
    return begins_evenly and tally_of(np.array([*first, *values])).is_counting
