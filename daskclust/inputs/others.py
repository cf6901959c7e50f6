"""The numeric columns that are not clustered. The tables describe them too."""

import warnings
from collections import Counter
from collections.abc import Sequence

from daskclust.data import checkpoints
from daskclust.data.source import Source
from daskclust.errors import ChangedInputError, InputError
from daskclust.inputs.columns import label_of
from daskclust.inputs.contents import Contents
from daskclust.inputs.features import matching
from daskclust.inputs.table import Table

MOST_OTHER_COLUMNS = 1000
_NOT_MEASURED = ("ID", "row number", "empty")


def other_columns(tables: Sequence[Table], features: Sequence[int]) -> list[int]:
    """Those that every file has, by their positions in the first. None if they are very many."""
    first, chosen = tables[0], set(features)
    names = Counter(column.name for column in first.columns)
    others = [
        at
        for at, column in enumerate(first.columns)
        if at not in chosen and column.is_numeric and column.role not in _NOT_MEASURED
        if column.name is None or names[column.name] == 1
    ]
    if len(others) > MOST_OTHER_COLUMNS:
        return []
    layouts = {tuple(table.columns): table for table in tables}.values()
    return [at for at in others if all(_has(first, table, at) for table in layouts)]


def readable(contents: Contents, positions: list[int]) -> list[tuple[list[int], Source]]:
    """Groups of these columns with their values. One that was left out may hold anything."""
    if not positions:
        return []
    try:
        with checkpoints.kept_in(None):
            parts = contents.numbers(positions, None, lasting=False)
            return [(positions, contents.for_workers(parts, positions))]
    except ChangedInputError:
        raise
    except InputError as error:
        if half := len(positions) // 2:
            return readable(contents, positions[:half]) + readable(contents, positions[half:])
        name = label_of(contents.tables[0], positions[0])
        warnings.warn(f"The tables lack the column {name!r}. {error}", stacklevel=1)
        return []


def _has(first: Table, table: Table, position: int) -> bool:
    try:
        return table.columns[matching(first, table, [position])[0]].is_numeric
    except InputError:
        return False
