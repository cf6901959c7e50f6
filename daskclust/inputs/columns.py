"""Choosing columns by name, pattern or position."""

import re
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

from daskclust.errors import InputError, spelling_hint
from daskclust.inputs.table import Table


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
