"""Which columns are clustered, and where each file of a data set has them."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase

from daskclust.data.loading import Layout
from daskclust.errors import InputError, spelling_hint
from daskclust.inputs.columns import find_column, find_columns, find_named, label_of, names_of
from daskclust.inputs.molecules import BYTE_NAMES
from daskclust.inputs.options import Reading
from daskclust.inputs.table import Column, Table


def choose_features(tables: Sequence[Table], reading: Reading) -> list[int]:
    """Their positions in the first table."""
    first, *others = tables
    for pattern in reading.exclude:
        if not any(_found(table, pattern) for table in tables):
            find_columns(first, [pattern])  # for its message
    if not (features := _chosen(first, reading)):
        raise InputError(
            f"No column of {first.origin} is left to cluster. Name some with --columns, or a "
            "column of molecules with --smiles."
        )
    names = {column.name for column in first.columns}
    for table in others:
        matched = set(matching(first, table, features))
        if reading.columns:
            continue
        for position in _chosen(table, reading):
            if position not in matched and table.columns[position].name not in names:
                raise InputError(
                    f"{table.origin} has the column {label_of(table, position)!r}, which "
                    f"{first.origin} lacks. Choose with --columns or --exclude, or join two "
                    "spellings with --alias."
                )
    return features


def join_spellings(tables: list[Table], aliases: Mapping[str, str]) -> None:
    """Rename each column that has one of these spellings."""
    known = dict.fromkeys(column.name for table in tables for column in table.columns)
    for spelling in aliases.keys() - known:
        hint = spelling_hint(spelling, filter(None, known))
        raise InputError(f"No file has a column {spelling!r} for its alias to rename. {hint}")
    for table in tables:
        old = dict.fromkeys(column.name or "" for column in table.columns)
        name, times = Counter(aliases.get(each, each) for each in old).most_common(1)[0]
        if times > 1:
            raise InputError(f"With the aliases, {table.origin} has {name!r} twice. Rename one.")
        table.columns = [
            each._replace(name=aliases.get(each.name or "", each.name)) for each in table.columns
        ]


def share_hints(tables: list[Table], reading: Reading) -> list[Table]:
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
    _name_by_channel(tables, reading.columns or ())
    return tables


def _name_by_channel(tables: Sequence[Table], choices: Sequence[str]) -> None:
    """An FCS column that was chosen by its channel goes by it, unless all files have its marker."""

    def is_chosen(name: str | None) -> bool:
        return any(name == choice or fnmatchcase(name or "", choice) for choice in choices)

    if not (choices and tables[0].fcs_state):
        return
    shared = set.intersection(*({column.name for column in table.columns} for table in tables))
    tables[0].columns = [
        column._replace(name=column.alias)
        if column.name not in shared and is_chosen(column.alias) and not is_chosen(column.name)
        else column
        for column in tables[0].columns
    ]


def require_same_treatment(table: Table, reading: Reading, fitted: Layout) -> None:
    """Raw values, once compensated here, may meet values that --fcs says are compensated."""
    before, now = fitted.fcs_state, table.fcs_state
    # Some models say only "raw", and not whether with a spillover matrix.
    if not before or not now or now.startswith(before):
        return
    if not reading.fcs or "transformed" in (before, now) or "compensated" not in (before, now):
        raise InputError(
            f"The model was fitted to FCS values that were {before}, but those of {table.origin} "
            f"are {now}. Give files that were treated alike. If these were, say how with --fcs."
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
    if reading.columns:
        chosen = choose_features(tables, reading)
        if len(chosen) != count:
            raise InputError(f"The model takes {count} columns, not {len(chosen)}.")
        return _in_fitted_order(table, chosen, names)
    if names and any(column.name for column in table.columns):
        within = [at for at in fitted.positions if at < len(table.columns)]
        for positions in (within, _chosen(table, reading)):
            if names_of(table, positions) == names:
                return positions
        if names == BYTE_NAMES:
            raise InputError("The model was fitted to molecules. Name their column with --smiles.")
        return _find_by_name(table, names)
    is_as_wide = len(table.columns) == fitted.input_width
    if is_as_wide and all(table.columns[at].role == "feature" for at in fitted.positions):
        return list(fitted.positions)
    if len(chosen := _chosen(table, reading)) == count:
        return chosen
    raise InputError(
        f"X has {len(chosen)} features, but {estimator} is expecting {count} features as input. "
        "Give the columns that it was fitted to."
    )


def _in_fitted_order(table: Table, chosen: list[int], names: Sequence[str]) -> list[int]:
    """Chosen columns keep their order, unless their names show that the model has another."""
    labels, known = names_of(table, chosen) or [], set(names)
    moved = [a for a, b in zip(labels, names, strict=False) if a != b and a in known]
    if not moved:
        return chosen
    if set(labels) == known and len(known) == len(names):
        places = dict(zip(labels, chosen, strict=True))
        return [places[name] for name in names]
    raise InputError(
        f"The model takes {moved[0]!r} as its column {names.index(moved[0])}, counting from 0. "
        "Give --columns in the order of the fit."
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
    wanted = [first.columns[position] for position in positions]
    _require_markers(first, other, wanted)
    return _find_by_name(other, [column.name or "" for column in wanted])


def _require_markers(first: Table, other: Table, wanted: Sequence[Column]) -> None:
    """A channel that two FCS files share may hold different stains."""
    markers = {column.alias: column.name for column in other.columns if column.alias}
    known = {_spelling(name) for name in (*markers, *markers.values())}
    for column in wanted:
        if column.alias in markers and _spelling(column.name) not in known:
            raise InputError(
                f"The channel {column.alias!r} is {column.name!r} in {first.origin}, but "
                f"{markers[column.alias]!r} in {other.origin}. If that is one stain, join the "
                "names with --alias, or give --columns the channels instead of the markers. If "
                "not, leave both out."
            )


def _find_by_name(table: Table, names: Sequence[str]) -> list[int]:
    """Each in a column of its own. FCS markers are typed by hand, so HLA-DR is also HLADR."""
    exact = {name for column in table.columns for name in (column.name, column.alias)}
    spelt: dict[str, list[str]] = {}
    for column in table.columns:
        if column.alias and column.name:
            spelt.setdefault(_spelling(column.name), []).append(column.name)
    alike = {key: only for key, (only, *others) in spelt.items() if not others}
    found = find_named(
        table, [name if name in exact else alike.get(_spelling(name), name) for name in names]
    )
    position, uses = Counter(found).most_common(1)[0]
    if uses > 1:
        raise InputError(
            f"Several columns are needed where {table.origin} has only "
            f"{label_of(table, position)!r}. Give files with the same columns."
        )
    return found


def _spelling(marker: str | None) -> str:
    return re.sub(r"[\s_./]|-(?!$)", "", marker or "").casefold()


def left_out(table: Table, features: Sequence[int], reading: Reading) -> dict[str, list[str]]:
    """The other columns, by the reason."""
    uses = {position: use for use, position in special_columns(table, reading).items()}
    reasons: dict[str, list[str]] = {}
    for position in sorted(set(range(len(table.columns))) - set(features)):
        if table.columns[position].is_packed:  # it is none of the file's own
            continue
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
    return by_pattern | set(special_columns(table, reading).values())


def special_columns(table: Table, reading: Reading) -> dict[str, int]:
    names = {"weights": reading.weight_column, "truth": reading.truth}
    return {use: find_column(table, name) for use, name in names.items() if name}


def _found(table: Table, pattern: str) -> list[int]:
    with suppress(InputError):
        return find_columns(table, [pattern])
    return []
