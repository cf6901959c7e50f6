"""Choosing columns by name or position."""

from collections import Counter
from collections.abc import Callable, Sequence

from daskclust.errors import InputError, spelling_hint

Columns = Sequence[str | int]
# None for all, or a function that picks them from an input's column names and width.
ColumnChoice = Columns | Callable[[Sequence[str] | None, int], Columns] | None


def column_positions(
    choice: ColumnChoice, names: Sequence[str] | None, width: int, origin: str
) -> list[int]:
    """Resolve a choice. Digits are a position unless they are a column's name."""
    if choice is None:
        return list(range(width))
    if callable(choice):
        choice = choice(names, width)
    positions = [_position(column, names or (), width, origin) for column in choice]
    position, times = Counter(positions).most_common(1)[0]
    if times > 1:
        raise InputError(f"Column {choice[positions.index(position)]!r} is chosen twice.")
    return positions


def _position(column: str | int, names: Sequence[str], width: int, origin: str) -> int:
    if isinstance(column, str) and column in names:
        if names.count(column) > 1:
            raise InputError(f"{origin} has several columns named {column!r}. Choose by position.")
        return names.index(column)
    if str(column).isdecimal():
        if int(column) < width:
            return int(column)
        raise InputError(f"{origin} has no column {column}: positions run from 0 to {width - 1}.")
    if names:
        raise InputError(f"{origin} has no column {column!r}. {spelling_hint(str(column), names)}")
    raise InputError(
        f"{origin} has no column names, so {column!r} cannot be found. "
        f"Choose by position, from 0 to {width - 1}."
    )
