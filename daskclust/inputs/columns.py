"""Choosing columns by name, pattern or position, and telling which only identify a row."""

import math
import re
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from itertools import pairwise

from daskclust.errors import InputError, spelling_hint
from daskclust.inputs.table import Role, Table

_ID = re.compile(
    r"(?i:(.*[\W_])?id|id[\W_].*|(sample|cell|subject|patient|event)id|date)|.*[a-z]I[Dd]"
)
_ROW_NUMBER = re.compile(
    r"(?i:index|idx|row(name)?s?|frame|step|nr\.?|no\.|#|unnamed: 0|__index.*)"
)
_TIME = re.compile(r"(?is)time([\W_].*)?")
FEWEST_COUNTED, ROLE_ROWS = 5, 1000


def find_columns(table: Table, choices: Iterable[str]) -> list[int]:
    """Each choice is a name, or else a position, a range such as 2..5, or a pattern such as CD*."""
    return list(dict.fromkeys(at for choice in choices for at in _matches(table, choice)))


def find_column(table: Table, name: str) -> int:
    if len(found := _matches(table, name)) > 1:
        raise InputError(f"{name!r} matches {len(found)} columns of {table.origin}. Name one.")
    return found[0]


def find_named(table: Table, names: Iterable[str]) -> list[int]:
    """By their exact names alone."""
    places: dict[str | None, list[int]] = {}
    for position, column in enumerate(table.columns):
        for name in {column.name, column.alias}:
            places.setdefault(name, []).append(position)
    return [_only(table, name, places.get(name, [])) for name in names]


def label_of(table: Table, position: int) -> str:
    return table.columns[position].name or str(position)


def names_of(table: Table, positions: Sequence[int]) -> list[str] | None:
    has_names = any(table.columns[position].name for position in positions)
    return [label_of(table, position) for position in positions] if has_names else None


def numeric_role(name: str | None, position: int, first_values: Iterable[float]) -> Role:
    """Of a numeric column in a table. Most show by their name and two values that they are data."""
    if name == "" and position == 0:  # the row labels that pandas and R write
        return "row number"
    name, finite = name or "", filter(math.isfinite, first_values)
    if not any(pattern.fullmatch(name) for pattern in (_ID, _ROW_NUMBER, _TIME)):
        return "row number" if _rises_by_one(finite) else "feature"
    values = list(finite)
    is_whole = all(value % 1 == 0 for value in values)
    if is_whole and _ID.fullmatch(name):
        return "ID"
    if is_whole and _ROW_NUMBER.fullmatch(name):
        return "row number"
    return "time" if _TIME.fullmatch(name) and _rises_evenly(values) else "feature"


def _rises_by_one(values: Iterable[float]) -> bool:
    count = 1
    for before, value in pairwise(values):
        if value - before != 1 or value % 1:
            return False
        count += 1
    return count >= FEWEST_COUNTED


def _rises_evenly(values: Sequence[float]) -> bool:
    steps = [value - before for before, value in pairwise(values)]
    return len(values) >= FEWEST_COUNTED and min(steps) > 0.9 * max(steps) > 0


def _matches(table: Table, choice: str) -> list[int]:
    columns = list(enumerate(table.columns))
    if named := [at for at, column in columns if choice in (column.name, column.alias)]:
        return [_only(table, choice, named)]
    if ends := re.fullmatch(r"([0-9]+)(?:\.\.([0-9]+))?", choice):
        first, last = int(ends[1]), int(ends[2] or ends[1])
        if first <= last < len(columns):
            return list(range(first, last + 1))
        raise InputError(
            f"{table.origin} has no column {choice}: positions run from 0 to {len(columns) - 1}."
        )
    found = [
        at
        for at, column in columns
        if any(fnmatchcase(name or "", choice) for name in (column.name, column.alias))
    ]
    return found or [_only(table, choice, [])]


def _only(table: Table, name: str, found: list[int]) -> int:
    if len(found) == 1:
        return found[0]
    if found:
        raise InputError(f"{table.origin} has several columns named {name!r}. Choose by position.")
    if names := [each for column in table.columns for each in (column.name, column.alias) if each]:
        raise InputError(f"{table.origin} has no column {name!r}. {spelling_hint(name, names)}")
    raise InputError(
        f"{table.origin} has no column names, so {name!r} cannot be found. "
        f"Choose by position, from 0 to {len(table.columns) - 1}."
    )
