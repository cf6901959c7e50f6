"""Options that several commands share."""

import csv
from collections.abc import Callable
from contextlib import suppress
from functools import reduce
from pathlib import Path
from typing import Any

import click

Decorator = Callable[[Any], Any]

PATH = click.Path(path_type=Path)
COUNT = click.IntRange(min=1)


def _together(*decorators: Decorator) -> Decorator:
    return lambda command: reduce(lambda inner, each: each(inner), reversed(decorators), command)


def _split_columns(_context: click.Context, _option: Any, text: str | None) -> list[str] | None:
    return None if text is None else [name.strip() for name in next(csv.reader([text]))]


def number_or_word(text: str) -> float | str:
    with suppress(ValueError):
        return float(text)
    return text


def one_or_more(text: str) -> Any:
    items = [int(item) if item.isdecimal() else item for item in text.replace(" ", "").split(",")]
    return items if len(items) > 1 else items[0]


def missing(*more: str) -> Decorator:
    kind = click.Choice(["error", "drop", *more])
    return click.option("--missing", type=kind, help="What to do with rows that lack a value.")


def output(required: bool) -> Decorator:
    return _together(
        click.option(
            "-o", "--output", type=PATH, metavar="DIR", required=required, help="Result folder."
        ),
        click.option("--overwrite", is_flag=True, help="Replace a different result in DIR."),
    )


resources = _together(
    click.option("--config", type=PATH, metavar="FILE", help="Where to run. [default: threads]"),
    click.option("--workers", type=COUNT, metavar="N", help="[default: one per core]"),
    click.option("--memory", metavar="SIZE", help="Such as 4GiB. [default: half of what is free]"),
    click.option("--scratch", type=PATH, help="Folder for temporary files. [default: beside DIR]"),
)

data = _together(
    click.argument("path", metavar="DATA"),
    click.option(
        "--columns", metavar="A,B,C", callback=_split_columns, help="Names, or positions from 0."
    ),
    click.option("--sparse-store", is_flag=True, help="Read absent Zarr chunks as fill values."),
)

fitting = _together(
    data,
    click.option("--standardize", is_flag=True, help="Scale columns to mean 0 and variance 1."),
    click.option("--seed", type=int, default=0, show_default=True),
    output(required=True),
    resources,
)

iterations = _together(
    click.option("--n-init", type=COUNT, metavar="N", help="Starts to try."),
    click.option("--max-iter", type=COUNT, metavar="N", help="Most passes over the data."),
    click.option("--tol", type=float, help="When to stop. 0 never stops early."),
)

weights = _together(
    click.option("--weights", metavar="COLUMN", help="The column that holds each row's weight."),
    click.option("--log-weights", metavar="COLUMN", help="The same, as natural logarithms."),
)

mixture_outputs = _together(
    click.option("--probabilities", is_flag=True, help="Also write probabilities.zarr."),
    click.option("--densities", is_flag=True, help="Also write log_densities.zarr."),
)
