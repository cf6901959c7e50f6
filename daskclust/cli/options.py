"""Options that several commands share."""

import json
from collections.abc import Callable
from contextlib import suppress
from functools import reduce
from pathlib import Path
from typing import Any

import click

from daskclust.errors import listed_in

Decorator = Callable[[Any], Any]

EXIT_FAILURE, EXIT_BAD_INPUT, EXIT_UNFINISHED = 1, 2, 3

PATH = click.Path(path_type=Path)
COUNT = click.IntRange(min=1)


def together(*decorators: Decorator) -> Decorator:
    return lambda command: reduce(lambda inner, each: each(inner), reversed(decorators), command)


def periodic_names(text: str) -> list[str]:
    return [] if text == "none" else listed_in(text)


def cofactors(text: str) -> float | dict[str, float]:
    pairs = [name.rpartition("=") for name in listed_in(text)]
    return {name: float(number) for name, _, number in pairs} if "=" in text else float(text)


def delimiter(text: str) -> str:
    return {"\t": "tab", "\\t": "tab", " ": "space"}.get(text, text)


def number_or_word(text: str) -> float | str:
    with suppress(ValueError):
        return float(text)
    return text


def one_or_more(text: str) -> Any:
    items = [
        int(item) if item.removeprefix("-").isdecimal() else item
        for item in text.replace(" ", "").split(",")
    ]
    return items if len(items) > 1 else items[0]


def _pairs(_: click.Context, option: click.Parameter, given: tuple[str, ...]) -> Any:
    pairs = dict(each.partition("=")[::2] for each in given)
    if not all(map(all, pairs.items())) or len(pairs) < len(given):
        raise click.BadParameter(f"Write each as {option.metavar}, and none twice.")
    return pairs or None


def _swept(context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> Any:
    pairs = _pairs(context, option, given) or {}
    values = {
        key.replace("-", "_"): list(map(_plain, listed_in(text))) for key, text in pairs.items()
    }
    return {key: each if len(each) > 1 else each[0] for key, each in values.items()} or None


def _plain(text: str) -> Any:
    with suppress(ValueError):
        return json.loads(text)
    return text


def _all_given(_: click.Context, __: click.Parameter, given: tuple[str, ...]) -> Any:
    return list(given) or None


def output(required: bool) -> Decorator:
    return together(
        click.option(
            "-o", "--output", metavar="DIR", required=required, help="Result folder or URL."
        ),
        click.option("--overwrite", is_flag=True, help="Replace a different result in DIR."),
        click.option("--force", is_flag=True, help="Run and replace, even if DIR is up to date."),
        _flag("--labels-per-file", "Also write a CSV file of labels for each input file."),
        _flag("--fcs-copies", "Also write each FCS file again, with a cluster channel."),
        _flag("--obs-copy", "Also write each h5ad file again, with the clusters in obs."),
        click.option("--report/--no-report", default=None, help="[default: write report.html]"),
        click.option(
            "--embedding",
            type=click.Choice(["discriminant", "pca", "umap"]),
            help="The axes of the report's overview. [default: discriminant]",
        ),
    )


def _flag(name: str, description: str) -> Decorator:
    return click.option(name, is_flag=True, default=None, help=description)


def _columns(name: str, description: str) -> Decorator:
    return click.option(name, type=listed_in, metavar="A,B", help=description)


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
    click.option(
        "--where",
        multiple=True,
        callback=_all_given,
        metavar="CONDITION",
        help="Use only rows that meet it, such as 'CD45 > 100'. May be repeated.",
    ),
    click.option("--within", metavar="DIR:A,B", help="Use only these clusters of a stored result."),
    click.option("--samples", metavar="FILE", help="A sheet that describes each input file."),
    click.option(
        "--alias",
        "aliases",
        multiple=True,
        callback=_pairs,
        metavar="OLD=NEW",
        help="Rename a column wherever it is spelt so. May be repeated.",
    ),
    click.option("--truth", metavar="COLUMN", help="Known classes, to compare the clusters with."),
    click.option("--array", metavar="NAME", help="Which array, variable, obsm entry or sheet."),
    click.option(
        "--feature-axis",
        type=one_or_more,
        metavar="N|NAME",
        help="Of an array. [default: the last]",
    ),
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
    click.option(
        "--topology", metavar="FILE", help="The atoms of a trajectory, such as a PDB file."
    ),
    click.option(
        "--features",
        type=click.Choice(["dihedrals", "distances", "positions"]),
        help="Of each frame. [default: dihedrals]",
    ),
    click.option("--select", metavar="ATOMS", help="As in mdtraj. [default: protein, or name CA]"),
    click.option("--smiles", metavar="COLUMN", help="Cluster the molecules in this column."),
    _flag("--all-frames", "Keep the frames of a simulation that a restart repeats."),
    _flag("--sparse-store", "Read absent Zarr chunks as fill values."),
)

preprocessing = together(
    click.option(
        "--packed-bits/--no-packed-bits", default=None, help="Whether each byte is eight bits."
    ),
    click.option("--normalize", type=click.Choice(["l2", "sum", "snv"]), help="Scale each row."),
    _flag("--log1p", "Take log(1 + x) of all columns."),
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
    click.option(
        "--top-variance", type=COUNT, metavar="N", help="Keep the N most variable columns."
    ),
    _flag("--standardize", "Scale columns to mean 0 and variance 1."),
    click.option("--pca", type=COUNT, metavar="N", help="Keep N principal components."),
    click.option("--tica", type=COUNT, metavar="N", help="Keep the N slowest components."),
    click.option("--lag", type=COUNT, metavar="ROWS", help="The time over which tica looks."),
)

sweep = click.option(
    "--sweep",
    multiple=True,
    callback=_swept,
    is_eager=True,  # it stands in for required options
    metavar="KEY=A,B",
    help="Run for each value and compare, as in n_clusters=2..6 or pca=5,10. May be repeated.",
)

fitting = together(
    sweep,
    data,
    preprocessing,
    click.option("--seed", type=int, default=0, show_default=True),
    output(required=True),
    resources,
)

weights = together(
    click.option("--weights", metavar="COLUMN", help="The column that holds each row's weight."),
    click.option("--log-weights", metavar="COLUMN", help="The same, as natural logarithms."),
    click.option("--bias", metavar="COLUMN", help="The same, as a simulation's bias."),
    click.option("--temperature", type=float, metavar="KELVIN", help="Also gives free energies."),
    click.option(
        "--energy-unit",
        type=click.Choice(["kJ/mol", "kcal/mol", "eV", "hartree"]),
        help="[default: kJ/mol]",
    ),
)
