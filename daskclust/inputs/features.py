"""Which columns are clustered, and where each file of a data set has them."""

from collections.abc import Sequence
from contextlib import suppress

from daskclust.data.preparation import Layout
from daskclust.errors import InputError
from daskclust.inputs.columns import find_column, find_columns, find_named, label_of, names_of
from daskclust.inputs.options import Reading
from daskclust.inputs.table import Table


def choose_features(tables: Sequence[Table], reading: Reading) -> list[int]:
    """Their positions in the first table."""
    first, *others = tables
    for pattern in reading.exclude:
        if not any(_found(table, pattern) for table in tables):
            find_columns(first, [pattern])  # for its message
    if not (features := _chosen(first, reading)):
        raise InputError(
            f"No column of {first.origin} is left to cluster. Name some with --columns."
        )
    names = {column.name for column in first.columns}
    for table in others:
        matching(first, table, features)
        if reading.columns:
            continue
        for position in _chosen(table, reading):
            if table.columns[position].name not in names:
                raise InputError(
                    f"{table.origin} has the column {label_of(table, position)!r}, which "
                    f"{first.origin} lacks. Choose with --columns or --exclude."
                )
    return features


def share_hints(tables: list[Table]) -> list[Table]:
    """The first file stands for all, so it learns what only later ones show about a column."""
    if len(tables) == 1:
        return tables
    later = [column for table in tables[1:] for column in table.columns if column.name]
    periods = {column.name: column.period for column in later if column.period}
    filled = {column.name for column in later if column.role == "feature"}
    tables[0].columns = [
        column._replace(
            period=column.period or periods.get(column.name),
            role="feature" if column.role == "empty" and column.name in filled else column.role,
        )
        for column in tables[0].columns
    ]
    return tables


def require_same_treatment(table: Table, reading: Reading, fitted: Layout) -> None:
    states = {fitted.fcs_state, table.fcs_state} - {None}
    if len(states) > 1 and ("transformed" in states or not reading.fcs):
        raise InputError(
            f"The model was fitted to {fitted.fcs_state} FCS values, but {table.origin} looks "
            f"{table.fcs_state}. Give files that were treated alike, or say what it is with --fcs."
        )


def fitted_features(
    tables: Sequence[Table], reading: Reading, fitted: Layout, estimator: str
) -> list[int]:
    found = _as_fitted(tables, reading, fitted, estimator)
    if unwanted := set(found) & excluded_columns(tables[0], reading):
        raise InputError(
            f"The model needs column {label_of(tables[0], min(unwanted))!r}. Do not leave it out."
        )
    return found


def _as_fitted(
    tables: Sequence[Table], reading: Reading, fitted: Layout, estimator: str
) -> list[int]:
    """By name where both sides have names. `columns` stands in for names that have changed."""
    table, count = tables[0], len(fitted.positions)
    names = list(fitted.names or ())
    has_names = len(set(names)) == count
    if reading.columns:
        chosen = choose_features(tables, reading)
        if len(chosen) != count:
            raise InputError(f"The model takes {count} columns, not {len(chosen)}.")
        is_reordered = has_names and set(names_of(table, chosen) or ()) == set(names)
        return find_named(table, names) if is_reordered else chosen
    if has_names and any(column.name for column in table.columns):
        within = [at for at in fitted.positions if at < len(table.columns)]
        return within if names_of(table, within) == names else find_named(table, names)
    is_as_wide = len(table.columns) == fitted.input_width
    if is_as_wide and all(table.columns[at].role == "feature" for at in fitted.positions):
        return list(fitted.positions)
    if len(chosen := _chosen(table, reading)) == count:
        return chosen
    raise InputError(
        f"X has {len(chosen)} features, but {estimator} is expecting {count} features as input. "
        "Give the columns that it was fitted to."
    )


def matching(first: Table, other: Table, positions: Sequence[int]) -> list[int]:
    """Where another file has these columns of the first."""
    if [column.name for column in other.columns] == [column.name for column in first.columns]:
        return list(positions)
    if not any(column.name for column in first.columns):
        raise InputError(
            f"{other.origin} has other columns than {first.origin}, which has no names to "
            "match them by. Give files with the same columns."
        )
    return find_named(other, (first.columns[position].name or "" for position in positions))


def left_out(table: Table, features: Sequence[int], reading: Reading) -> dict[str, list[str]]:
    """The other columns, by the reason."""
    uses = {position: use for use, position in _special(table, reading).items()}
    reasons: dict[str, list[str]] = {}
    for position in sorted(set(range(len(table.columns))) - set(features)):
        role = table.columns[position].role
        reason = uses.get(position, "not chosen" if role == "feature" else role)
        reasons.setdefault(reason, []).append(label_of(table, position))
    return reasons


def _chosen(table: Table, reading: Reading) -> list[int]:
    if reading.columns:
        chosen = find_columns(table, reading.columns)
    else:
        chosen = [at for at, column in enumerate(table.columns) if column.role == "feature"]
    excluded = excluded_columns(table, reading)
    return [position for position in chosen if position not in excluded]


def excluded_columns(table: Table, reading: Reading) -> set[int]:
    by_pattern = {at for pattern in reading.exclude for at in _found(table, pattern)}
    return by_pattern | set(_special(table, reading).values())


def _special(table: Table, reading: Reading) -> dict[str, int]:
    names = {"weights": reading.weights or reading.log_weights, "truth": reading.truth}
    return {use: find_column(table, name) for use, name in names.items() if name}


def _found(table: Table, pattern: str) -> list[int]:
    with suppress(InputError):
        return find_columns(table, [pattern])
    return []
