"""Options that several commands share."""

import csv
from collections.abc import Callable
from contextlib import suppress
from functools import reduce
from pathlib import Path
from typing import Any

import click

Decorator = Callable[[Any], Any]

EXIT_FAILURE, EXIT_BAD_INPUT, EXIT_UNFINISHED = 1, 2, 3

PATH = click.Path(path_type=Path)
COUNT = click.IntRange(min=1)


def together(*decorators: Decorator) -> Decorator:
    return lambda command: reduce(lambda inner, each: each(inner), reversed(decorators), command)


def names(text: str) -> list[str]:
    """A name with a comma in it goes in double quotes."""
    return [name.strip() for name in next(csv.reader([text], skipinitialspace=True), [])]


def periodic_names(text: str) -> list[str]:
    return [] if text == "none" else names(text)


def cofactors(text: str) -> float | dict[str, float]:
    pairs = [name.rpartition("=") for name in names(text)]
    return {name: float(number) for name, _, number in pairs} if "=" in text else float(text)


def delimiter(text: str) -> str:
    return {"\t": "tab", "\\t": "tab", " ": "space"}.get(text, text)


def number_or_word(text: str) -> float | str:
    with suppress(ValueError):
        return float(text)
    return text


def one_or_more(text: str) -> Any:
    items = [int(item) if item.isdecimal() else item for item in text.replace(" ", "").split(",")]
    return items if len(items) > 1 else items[0]


def output(required: bool) -> Decorator:
    return together(
        click.option(
            "-o", "--output", metavar="DIR", required=required, help="Result folder or URL."
        ),
        click.option("--overwrite", is_flag=True, help="Replace a different result in DIR."),
        click.option("--force", is_flag=True, help="Run and replace, even if DIR is up to date."),
        _flag("--labels-per-file", "Also write a CSV file of labels for each input file."),
        _flag("--fcs-copies", "Also write each FCS file again, with a cluster channel."),
        click.option("--report/--no-report", default=None, help="[default: write report.html]"),
    )


def _flag(name: str, description: str) -> Decorator:
    return click.option(name, is_flag=True, default=None, help=description)


def _columns(name: str, description: str) -> Decorator:
    return click.option(name, type=names, metavar="A,B", help=description)


resources = together(
    click.option("--config", type=PATH, metavar="FILE", help="Where to run. [default: threads]"),
    click.option("--workers", type=COUNT, metavar="N", help="[default: one per core]"),
    click.option("--memory", metavar="SIZE", help="Such as 4GiB. [default: half of what is free]"),
    click.option(
        "--scratch", metavar="PATH", help="Folder or URL for temporary files. [default: beside DIR]"
    ),
)

workflow = together(
    click.argument("workflow", type=PATH),
    click.option(
        "--set",
        "overrides",
        multiple=True,
        metavar="KEY=VALUE",
        help="Override a value, as in seed=3, gmm.n_components=5 or config.workers=8.",
    ),
)

data = together(
    click.argument("path", metavar="DATA...", nargs=-1, required=True),
    _columns("--columns", "Names, patterns (CD*), or positions from 0 (2 or 2..9)."),
    _columns("--exclude", "Columns to leave out, written the same way."),
    click.option("--truth", metavar="COLUMN", help="Known classes, to compare the clusters with."),
    click.option("--array", metavar="NAME", help="Which array, variable, obsm entry or sheet."),
    click.option("--delimiter", type=delimiter, metavar="[,|;|tab|space]", help="[default: found]"),
    click.option("--decimal", type=click.Choice([".", ","]), help="[default: found]"),
    click.option("--encoding", metavar="NAME", help="[default: UTF-8, UTF-16 or Windows-1252]"),
    click.option("--header/--no-header", default=None, help="Whether a line names the columns."),
    click.option("--skip-rows", type=int, metavar="N", help="Lines to ignore at the top."),
    click.option(
        "--fcs",
        type=click.Choice(["raw", "compensated", "transformed"]),
        help="What has been done to FCS values already. [default: found]",
    ),
    _flag("--all-frames", "Keep the frames of a simulation that a restart repeats."),
    _flag("--sparse-store", "Read absent Zarr chunks as fill values."),
)

preprocessing = together(
    _columns("--log", "Columns to take the logarithm of. '*' is all."),
    click.option(
        "--arcsinh", type=cofactors, metavar="COFACTOR", help="Such as 5, or CD3=5,CD4=9."
    ),
    click.option(
        "--periodic",
        type=periodic_names,
        metavar="A,B",
        help="Angles in radians, or 'none'. [default: from a COLVAR header]",
    ),
    _columns("--periodic-degrees", "Angles in degrees."),
    _flag("--standardize", "Scale columns to mean 0 and variance 1."),
    click.option("--pca", type=COUNT, metavar="N", help="Keep N principal components."),
)

fitting = together(
    data,
    preprocessing,
    click.option("--seed", type=int, default=0, show_default=True),
    output(required=True),
    resources,
)

weights = together(
    click.option("--weights", metavar="COLUMN", help="The column that holds each row's weight."),
    click.option("--log-weights", metavar="COLUMN", help="The same, as natural logarithms."),
)
