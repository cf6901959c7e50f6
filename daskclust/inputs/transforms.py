"""Works out the preprocessing from the options, the file's own hints, and the rows."""

import math
from collections.abc import Sequence
from functools import partial
from itertools import repeat
from typing import Any

import numpy as np

from daskclust.data.checkpoints import checkpointed
from daskclust.data.moments import column_moments, principal_axes, with_settled_signs
from daskclust.data.normalizing import row_sums
from daskclust.data.partitions import Partition
from daskclust.data.preprocessing import Curve, Preprocessing
from daskclust.data.rows import Rows
from daskclust.data.tica import slow_axes
from daskclust.errors import InputError
from daskclust.inputs.columns import find_columns, label_of
from daskclust.inputs.counts import most_variable
from daskclust.inputs.features import matching
from daskclust.inputs.formats.fcs.cofactors import choose_cofactors
from daskclust.inputs.options import PreprocessOptions
from daskclust.inputs.table import NO_SIGNAL_ROLES, Column, Table
from daskclust.runtime import progress

Choice = tuple[Curve, float, float]  # a curve, its unit and its start

_LINEAR: Choice = ("linear", 1.0, 0.0)
RANGE_ROWS, MOST_TOTALS = 1000, 2**21


def outline_preprocessing(
    tables: Sequence[Table], features: Sequence[int], options: PreprocessOptions
) -> Preprocessing | None:
    """All that is known before the rows are read. None if they are used as they are."""
    asked = _asked_choices(tables[0], features, options)
    left_open = [at for at in features if at not in asked]
    chosen = asked | dict(zip(left_open, _fcs_choices(tables, left_open), strict=True))
    return _outline(
        [chosen[at] for at in features], options, _unpacks(tables[0], features, options)
    )


def _unpacks(table: Table, features: Sequence[int], options: PreprocessOptions) -> bool:
    are_packed = [table.columns[at].is_packed for at in features]
    if any(are_packed) and not all(are_packed):
        raise InputError("Fingerprints cannot be clustered beside other columns. Choose one kind.")
    if any(are_packed) and options.packed_bits is False:
        raise InputError("The fingerprints of molecules are bits. Leave out --no-packed-bits.")
    return all(are_packed) if options.packed_bits is None else options.packed_bits


def require_same_preprocessing(
    table: Table, features: Sequence[int], options: PreprocessOptions, fitted: Preprocessing | None
) -> None:
    """The options must describe a model's preprocessing. Cofactors that they leave open are its."""

    def kind(steps: Preprocessing | None) -> Any:
        if steps is None:
            return None
        absent = [each is None for each in (steps.scale, steps.kept)]
        settings = (steps.width, steps.norm, steps.lag, steps.unpacks)
        return list(steps.curves), list(steps.units), absent, settings

    asked = _asked_choices(table, features, options)
    own = (
        zip(fitted.curves, fitted.units, fitted.starts, strict=True) if fitted else repeat(_LINEAR)
    )
    choices = [asked.get(at, choice) for at, choice in zip(features, own, strict=False)]
    if kind(_outline(choices, options, _unpacks(table, features, options))) != kind(fitted):
        raise InputError("The model has other preprocessing, and applies its own. Leave it out.")


def _outline(
    choices: list[Choice], options: PreprocessOptions, unpacks: bool
) -> Preprocessing | None:
    count = options.pca or options.tica
    is_asked = options.normalize or options.top_variance or options.standardize or count
    if (is_linear := set(choices) == {_LINEAR}) and not (is_asked or unpacks):
        return None
    if unpacks and not is_linear:
        raise InputError("Bits take no logarithm, arcsinh or period. Leave that out.")
    curves, units, starts = map(list, zip(*(choices * 8 if unpacks else choices), strict=True))
    steps = Preprocessing(curves, units, starts, norm=options.normalize, lag=options.lag)
    steps = steps._replace(unpacks=unpacks)
    if "angle" in curves and (options.normalize or options.top_variance):
        raise InputError("normalize and top_variance do not apply to angles. Leave them out.")
    if options.top_variance:
        steps = steps._replace(kept=np.arange(min(options.top_variance, len(curves))))
    if options.standardize:
        steps = steps._replace(scale=np.empty(steps.width))
    if count and count > steps.width:
        key = "pca" if options.pca else "tica"
        raise InputError(f"{key} is {count}, but there are only {steps.width} columns.")
    return steps._replace(axes=np.empty((steps.width, count))) if count else steps


def fit_preprocessing(rows: Rows, file_starts: Sequence[int]) -> Rows:
    """The rows have the outline of it."""
    if rows.preprocessing is None:
        return rows
    fit = partial(_fit, rows.but(weights=None), rows.preprocessing, file_starts)
    return rows.but(preprocessing=checkpointed("preprocessing", fit))


def _fit(rows: Rows, outline: Preprocessing, file_starts: Sequence[int]) -> Preprocessing:
    fitted = outline._replace(starts=_angle_starts(rows, outline), kept=None, scale=None, axes=None)
    if fitted.norm == "sum":
        before = fitted.unpacking if fitted.unpacks else None
        with progress.stage("preprocess"):
            fitted = fitted._replace(total=_median_total(rows.but(preprocessing=before)))
    if outline.kept is None and outline.scale is None and outline.axes is None:
        return fitted
    with progress.stage("preprocess"):
        moments = column_moments(rows.but(preprocessing=fitted))
        mean, variance = moments.mean, moments.variance
        if outline.kept is not None:
            fitted = fitted._replace(kept=(kept := most_variable(moments, len(outline.kept))))
            mean, variance = mean[kept], variance[kept]
        if outline.scale is not None:
            fitted = fitted._replace(center=mean, scale=_scale(variance, fitted))
        if outline.axes is None:
            return fitted
        fitted = fitted._replace(center=mean)
        return _projecting(rows.but(preprocessing=fitted), fitted, outline.width, file_starts)


def _projecting(
    rows: Rows, steps: Preprocessing, count: int, file_starts: Sequence[int]
) -> Preprocessing:
    if not steps.lag:
        return steps._replace(axes=principal_axes(rows, count))
    mean, axes = slow_axes(rows, file_starts, count, steps.lag)
    return steps._replace(center=steps.unscaled(mean), axes=with_settled_signs(axes))


def _median_total(rows: Rows) -> float:
    """Of the rows with a positive sum, or of very many evenly spaced ones."""
    rows, step = rows.but(keeps_sparse=rows.can_keep_sparse), -(-rows.n_rows // MOST_TOTALS)
    totals = np.concatenate(rows.partitions(rows.plan(1)).map(partial(_totals, step)).compute())
    return float(np.median(totals[totals > 0])) if (totals > 0).any() else 1.0


def _totals(step: int, partition: Partition) -> np.ndarray:
    return np.concatenate([row_sums(each.values)[-each.start % step :: step] for each in partition])


def describe_preprocessing(
    preprocessing: Preprocessing | None, labels: Sequence[str]
) -> dict[str, list[str]]:
    """What is done, and to which columns. No columns stands for all."""
    if preprocessing is None:
        return {}
    norms = {"l2": "rows of length 1", "sum": "rows of one sum", "snv": "standardized rows"}
    steps: dict[str, list[str]] = {}
    steps |= {f"{len(preprocessing.curves):,} packed bits": []} if preprocessing.unpacks else {}
    steps |= {norms[preprocessing.norm]: []} if preprocessing.norm else {}
    for label, curve, unit in zip(labels, preprocessing.curves, preprocessing.units, strict=False):
        period = "2π" if math.isclose(unit, math.tau) else f"{unit:g}"
        names = {
            "log": "log",
            "log1p": "log(1 + x)",
            "arcsinh": f"arcsinh(x / {unit:g})",
            "angle": f"period {period}",
        }
        if curve in names:
            steps.setdefault(names[curve], []).append(label)
    steps = {name: [] if len(each) == len(labels) else each for name, each in steps.items()}
    if preprocessing.kept is not None:
        steps[f"{len(preprocessing.kept):,} most variable columns"] = []
    if preprocessing.scale is not None:
        steps["standardized"] = []
    if preprocessing.axes is not None:
        kind = f"slowest components at a lag of {lag}" if (lag := preprocessing.lag) else ""
        steps[f"{preprocessing.width} {kind or 'principal components'}"] = []
    return steps


def _asked_choices(
    table: Table, features: Sequence[int], options: PreprocessOptions
) -> dict[int, Choice]:
    """By position, for all features but those whose cofactor is left to their values."""
    named = _named_choices(table, features, options)
    choices = {at: named.get(at) or _default(table, table.columns[at], options) for at in features}
    return {at: choice for at, choice in choices.items() if choice}


def _fcs_choices(tables: Sequence[Table], features: Sequence[int]) -> list[Choice]:
    if not features:
        return []
    positions = [matching(tables[0], table, features) for table in tables]
    return list(map(_arcsinh, choose_cofactors(tables, positions)))


def _named_choices(
    table: Table, features: Sequence[int], options: PreprocessOptions
) -> dict[int, Choice]:
    cofactors = options.arcsinh if isinstance(options.arcsinh, dict) else {}
    requests: list[tuple[Sequence[str], Choice]] = [
        (options.periodic or (), ("angle", math.tau, math.nan)),
        (options.periodic_degrees, ("angle", 360.0, math.nan)),
        (options.log, ("log", 1.0, 0.0)),
        *(([pattern], _arcsinh(cofactor)) for pattern, cofactor in cofactors.items()),
    ]
    choices: dict[int, Choice] = {}
    for patterns, choice in requests:
        for pattern in patterns:
            found = features if pattern == "*" else find_columns(table, [pattern])
            if not (used := set(found) & set(features)):
                name = label_of(table, found[0])
                raise InputError(f"Column {name!r} is to be transformed, but it is not clustered.")
            for position in used:
                # A pattern gives way to an earlier choice, but two names contradict each other.
                if choices.setdefault(position, choice) != choice and len(found) == 1:
                    raise InputError(f"Column {pattern!r} is given two transforms. Choose one.")
    return choices


def _default(table: Table, column: Column, options: PreprocessOptions) -> Choice | None:
    if column.period and options.periodic is None:
        return ("angle", column.period[1] - column.period[0], column.period[0])
    if table.fcs_state and column.role in NO_SIGNAL_ROLES:
        return _LINEAR
    if options.log1p:
        return ("log1p", 1.0, 0.0)
    if isinstance(options.arcsinh, float | int):
        return _arcsinh(options.arcsinh)
    return None if column.cofactor else _LINEAR


def _arcsinh(cofactor: float) -> Choice:
    return ("arcsinh", float(cofactor), 0.0) if cofactor else _LINEAR


def _angle_starts(rows: Rows, preprocessing: Preprocessing) -> list[float]:
    """Centres are reported from 0 or from minus half a turn, whichever the first rows use."""
    starts, periods = np.array(preprocessing.starts), np.array(preprocessing.units)
    if np.isnan(starts).any():
        first = rows.but(preprocessing=None).take(np.arange(min(rows.n_rows, RANGE_ROWS)))
        from_zero = np.fmax.reduce(first, axis=0) > 0.501 * periods
        starts = np.where(np.isnan(starts), np.where(from_zero, 0, -periods / 2), starts)
    return list(map(float, starts))


def _scale(variances: np.ndarray, preprocessing: Preprocessing) -> np.ndarray:
    """The cosine and the sine of an angle share one scale, so that the circle stays round."""
    cosines, sines = preprocessing.where("angle"), slice(len(preprocessing.curves), None)
    variances[cosines] = variances[sines] = variances[cosines] + variances[sines]
    return np.sqrt(np.where(variances > 0, variances, 1.0))
