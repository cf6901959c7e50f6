"""A step for each combination of some values, and the table that compares their results."""

import math
import re
from collections.abc import Sequence
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from daskclust.errors import InputError, spelling_hint
from daskclust.inputs.options import PreprocessOptions
from daskclust.results.spreadsheets import write_csv
from daskclust.validation import build, mistake_at
from daskclust.workflow.steps import Step

SWEEP = "sweep.csv"
MOST_VARIANTS = 100
_NOT_SWEPT = ("method", "name", "sweep", "input")


class Variant(NamedTuple):
    step: Step
    family: str  # the title of the step as it was written
    values: dict[str, Any]  # those that were swept, if any


def variants_of(step: Step, preprocess: PreprocessOptions) -> list[Variant]:
    """`preprocess` is the workflow's."""
    if not step.sweep:
        return [Variant(step, step.title, {})]
    if (count := math.prod(map(len, step.sweep.values()))) > MOST_VARIANTS:
        message = f"The sweep of {step.title} has {count:,} runs, and the limit is {MOST_VARIANTS}."
        raise mistake_at("steps", message)
    combinations = [
        dict(zip(step.sweep, each, strict=True)) for each in product(*step.sweep.values())
    ]
    endings = ["-".join(map(_word, each.values())) for each in combinations]
    if len(set(map(str.casefold, endings))) < count:
        endings = [str(number + 1) for number in range(count)]
    try:
        return [
            Variant(_varied(step, each, preprocess, f"{step.title}-{ending}"), step.title, each)
            for each, ending in zip(combinations, endings, strict=True)
        ]
    except InputError as error:
        raise mistake_at("steps", f"In the sweep of {step.title}, {error}") from None


def sweep_rows(variants: Sequence[Variant], summary: dict[str, Any]) -> list[dict[str, Any]]:
    """One for each swept step of a finished workflow."""
    agreement = {pair["steps"][1]: pair["ari"] for pair in summary["agreement"]}
    rows = []
    for step, _, values in (each for each in variants if each.values):
        found = summary["steps"][step.title]
        scores = {key: each for key, each in found["scores"].items() if isinstance(each, float)}
        row = {"step": step.title, **values, "clusters": found["n_clusters"], **scores}
        row |= {"truth_ari": found["truth"]["ari"]} if found.get("truth") else {}
        row |= {"ari_with_previous": agreement.get(step.title)}
        rows.append(row | {"seconds": round(sum(found["seconds"].values()), 2)})
    return rows


def write_sweep(folder: Path, rows: Sequence[dict[str, Any]]) -> None:
    header = list(dict.fromkeys(key for row in rows for key in row))
    write_csv(folder / SWEEP, header, [[_column([row.get(key) for row in rows]) for key in header]])


def _column(cells: list[Any]) -> Any:
    if all(type(cell) in (int, float) or cell is None for cell in cells):
        return np.array(cells, float)
    return ["" if cell is None else str(cell) for cell in cells]


def _varied(step: Step, values: dict[str, Any], preprocess: PreprocessOptions, title: str) -> Step:
    fields = [key for key in type(step).model_fields if key not in _NOT_SWEPT]
    own = {key: getattr(step, key) for key in step.model_fields_set - {"sweep"}}
    for name, value in values.items():
        key = "random_state" if name == "seed" else name
        if key in fields:
            own[key] = value
        elif key in PreprocessOptions.model_fields and "preprocess" in fields:
            own["preprocess"] = dict(own.get("preprocess") or preprocess) | {key: value}
        else:
            raise InputError(f"{name!r} is none of its keys. {spelling_hint(name, fields)}")
    return build(type(step), own).model_copy(update={"name": title})


def _word(value: Any) -> str:
    return re.sub(r"[^\w.]+", "_", str(value)).strip("_")[:40]
