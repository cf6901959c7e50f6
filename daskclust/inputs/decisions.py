"""What was decided about an input without being asked for, for the user to see and to check."""

import warnings
from collections.abc import Iterator, Sequence
from inspect import currentframe
from itertools import takewhile
from traceback import walk_stack

from daskclust.data.preprocessing import Preprocessing
from daskclust.inputs.columns import find_columns, label_of
from daskclust.inputs.features import excluded_columns
from daskclust.inputs.guesses import Audit
from daskclust.inputs.options import PreprocessOptions, Reading
from daskclust.inputs.table import Table
from daskclust.inputs.transforms import describe_preprocessing

MOST_LISTED = 10


def left_out_unasked(table: Table, features: Sequence[int], reading: Reading) -> list[int]:
    if reading.columns or len(features) == len(table.columns):
        return []
    settled = {*features, *excluded_columns(table, reading)}
    return [at for at in table.candidates if at not in settled]


def audits(tables: Sequence[Table], features: Sequence[int], reading: Reading) -> Iterator[Audit]:
    """Every file must bear out the first one's guesses, and its own about further columns."""
    first = tables[0]
    names = [column.name for column in first.columns]
    unasked = {at: first.columns[at] for at in left_out_unasked(first, features, reading)}

    def audit(table: Table) -> Audit:
        guessed = unasked
        if [column.name for column in table.columns] != names:
            by_name, known = {each.name: each for each in unasked.values()}, set(names)
            guessed = {
                at: by_name.get(column.name, column)
                for at in left_out_unasked(table, (), reading)
                if (column := table.columns[at]).name in by_name or column.name not in known
            }
        # Where a format itself says that a column is text, there is nothing to check.
        in_doubt = (at for at in guessed if table.columns[at].is_numeric or table.columns[at].guess)
        return Audit(table.origin, {at: guessed[at] for at in in_doubt if guessed[at].guess})

    yield from map(audit, tables)


def describe_left_out(table: Table, features: Sequence[int], reading: Reading) -> list[str]:
    labels: dict[str, list[str]] = {}
    for position in left_out_unasked(table, features, reading):
        labels.setdefault(table.columns[position].role, []).append(label_of(table, position))
    return [f"Left out {_listed(names)} ({role})." for role, names in labels.items()]


def describe_default_transforms(
    table: Table,
    features: Sequence[int],
    preprocessing: Preprocessing | None,
    options: PreprocessOptions,
) -> list[str]:
    if preprocessing is None or preprocessing.unpacks:
        return []
    cofactors = options.arcsinh if isinstance(options.arcsinh, dict) else ()
    patterns = [*options.log, *(options.periodic or ()), *options.periodic_degrees, *cofactors]
    named, has_cofactor = (
        set(find_columns(table, patterns)),
        isinstance(options.arcsinh, float | int),
    )
    curves = [
        "linear"
        if at in named or curve == "log1p" or (curve == "arcsinh" and has_cofactor)
        else curve
        for at, curve in zip(features, preprocessing.curves, strict=True)
    ]
    steps = describe_preprocessing(
        Preprocessing(curves, preprocessing.units, preprocessing.starts),
        [label_of(table, at) for at in features],
    )
    return [
        f"Applied {step} to {_listed(names) or 'all columns'}." for step, names in steps.items()
    ]


def warn_of(sentences: Sequence[str]) -> None:
    """One warning, which points at the line that called this package."""
    if sentences:
        modules = (frame.f_globals.get("__name__", "") for frame, _ in walk_stack(currentframe()))
        n_own = len(list(takewhile(lambda name: name.startswith("daskclust."), modules)))
        warnings.warn(" ".join(sentences), stacklevel=n_own + 1)


def _listed(names: Sequence[str]) -> str:
    rest = len(names) - MOST_LISTED
    return ", ".join(map(repr, names[:MOST_LISTED])) + (f" and {rest:,} more" if rest > 0 else "")
