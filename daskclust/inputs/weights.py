"""A weight for each row, checked once and kept in scratch."""

from collections.abc import Sequence
from functools import partial
from itertools import starmap
from typing import Any, Literal

import numpy as np
from dask.base import is_dask_collection

from daskclust.data.loading import Layout
from daskclust.data.missing import LARGEST_VALUE
from daskclust.data.reduction import weighted_sum
from daskclust.data.rows import Rows
from daskclust.data.scratch import ScratchArray, collect
from daskclust.data.source import Source
from daskclust.errors import InputError
from daskclust.inputs.objects import object_table
from daskclust.inputs.options import Reading
from daskclust.inputs.table import spans_of
from daskclust.runtime.budget import current_budget

WeightType = Literal["importance", "counts"]

SAFE_LOGARITHM = 50


def weighted(rows: Rows, weights: Any, *, log_unit: float | None = None) -> Rows:
    """`weights` is None, or one column: a source, an array of any kind, or opened data.

    With a `log_unit`, a weight is the exponential of a value in that unit.
    """
    if weights is None:
        return rows
    if rows.weights:
        raise InputError("The data has a column of weights already. Leave out sample_weight.")
    if rows.grid and getattr(weights, "shape", None) == tuple(rows.grid.shape):
        weights = (weights.data if hasattr(weights, "dims") else weights).reshape(-1)
    column = Rows(_open_column(weights, rows.sparse_store), False, Layout(["weights"], [0], 1))
    if column.source.shape != (rows.n_input, 1):
        raise InputError(
            f"sample_weight should hold one number for each of the {rows.n_input:,} rows, "
            f"but has shape {column.source.shape}."
        )
    column = column.chosen(rows.selection)
    spans = column.plan(None, 0).spans
    blocks = column.source.read(spans).map(partial(np.asarray, dtype=float))
    if log_unit:
        # Counts keep their size. Only values that would overflow or vanish are rescaled.
        largest = blocks.map(np.max).reduce(max)
        shift = largest if SAFE_LOGARITHM < abs(largest / log_unit) < np.inf else 0
        blocks = blocks.map(partial(_from_logarithms, shift, log_unit))
    numbers = rows.selection.numbers.read(spans) if rows.selection else starmap(range, spans)
    checked, room = blocks.map(_checked_weights, numbers), current_budget().driver // 2
    stored = collect("Keeping the weights", checked, spans, np.float64, (), room)
    if not stored.view().any():
        raise InputError("All weights are zero. At least one must be positive.")
    return rows.but(weights=stored)


def independent_rows(rows: Rows, weight_type: WeightType) -> float:
    """How many rows the data is worth. For importance weights that is Kish's effective size."""
    if rows.missing == "error":
        return effective_size(rows.weights, weight_type) if rows.weights else rows.n_rows
    unit = float(rows.weights.view().max()) if rows.weights else 1.0
    return _size(
        rows.reduce(weighted_sum("weights", partial(_weight_sums, unit))), unit, weight_type
    )


def effective_size(weights: ScratchArray, weight_type: WeightType) -> float:
    """The same from the weights alone, as if no row were dropped."""
    unit = float((values := weights.view()).max())
    pieces = (values[start:stop] for start, stop in spans_of(len(values), 1))
    return _size(np.sum([_weight_sums(unit, each, each) for each in pieces], 0), unit, weight_type)


def _size(sums: np.ndarray, unit: float, weight_type: WeightType) -> float:
    total, squares = sums
    return float(total * unit if weight_type == "counts" else total**2 / squares)


def _weight_sums(unit: float, _: np.ndarray, weights: np.ndarray) -> np.ndarray:
    scaled = weights / unit
    return np.array([scaled.sum(), (scaled**2).sum()])


def _open_column(weights: Any, is_sparse: bool) -> Source:
    if isinstance(weights, Source):
        return weights
    if hasattr(weights, "outline"):  # from open_data
        return weights.outline.source
    if not (is_dask_collection(weights) or hasattr(weights, "store")):
        values = np.asanyarray(weights)
        weights = values.reshape(len(values) if values.ndim else 1, -1)
    try:
        column = weights.to_frame() if hasattr(weights, "to_frame") else weights
        table = object_table(column, Reading(sparse_store=is_sparse))
        return table.numbers(range(len(table.columns)))
    except ValueError as error:
        raise InputError(f"sample_weight is not usable: {error}") from error


def _from_logarithms(shift: float, unit: float, block: np.ndarray) -> np.ndarray:
    return np.exp((block - shift) / unit)


def _checked_weights(block: np.ndarray, numbers: Sequence[int]) -> np.ndarray:
    for row in np.flatnonzero(~((block >= 0) & (block <= LARGEST_VALUE)))[:1]:
        remedy = (
            "If these are logarithms, say so with --log-weights" if block[row] < 0 else "Correct it"
        )
        raise InputError(
            f"Row {numbers[row]} (counting from 0) has the weight {block[row, 0]:g}. Weights "
            f"must be finite and not negative, and 0 leaves a row out. {remedy}."
        )
    return block[:, 0]
