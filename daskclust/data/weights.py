"""A weight for each row, checked once and kept in scratch."""

from functools import partial
from typing import Any, Literal

import numpy as np
from dask.base import is_dask_collection

from daskclust.data.inputs import open_rows
from daskclust.data.rows import Rows
from daskclust.data.scratch import Scratch, ScratchArray
from daskclust.errors import InputError
from daskclust.runtime.budget import current_budget

WeightType = Literal["importance", "counts"]


def weighted(rows: Rows, weights: Any, *, logarithms: bool = False) -> Rows:
    """`weights` is None, or one column in any form that data can take."""
    if weights is None:
        return rows
    column = _open_column(weights)
    if (column.n_rows, column.n_columns) != (rows.n_rows, 1):
        raise InputError(
            f"sample_weight should hold one number for each of the {rows.n_rows:,} rows, "
            f"but has shape {(column.n_rows, column.n_columns)}."
        )
    if logarithms:
        column = column.transformed(partial(_from_logarithms, column.reduce(np.max, max)))
    scratch = Scratch.for_tasks(fits_in_memory=2 * column.n_bytes <= current_budget().driver)
    stored, spans = scratch.array((rows.n_rows,), np.float64), column.spans()
    store = column.blocks(spans).map(partial(_store, stored), (start for start, _ in spans))
    if store.reduce(max) == 0:
        raise InputError("All weights are zero. At least one must be positive.")
    return rows.but(weights=stored)


def independent_rows(rows: Rows, weight_type: WeightType) -> float:
    """How many rows the data is worth. For importance weights that is Kish's effective size."""
    if rows.weights is None and rows.missing == "error":
        return rows.n_rows
    unit = float(rows.weights.view().max()) if rows.weights else 1.0
    total, squares = rows.sum_weighted(partial(_weight_sums, unit))
    return float(total * unit if weight_type == "counts" else total**2 / squares)


def _weight_sums(unit: float, _: np.ndarray, weights: np.ndarray) -> np.ndarray:
    scaled = weights / unit
    return np.array([scaled.sum(), (scaled**2).sum()])


def _open_column(weights: Any) -> Rows:
    if not (isinstance(weights, Rows) or is_dask_collection(weights) or hasattr(weights, "store")):
        values = np.asarray(weights)
        weights = values.reshape(len(values) if values.ndim else 1, -1)
    try:
        return open_rows(weights.to_frame() if hasattr(weights, "to_frame") else weights)
    except ValueError as error:
        raise InputError(f"sample_weight is not usable: {error}") from error


def _from_logarithms(largest: float, block: np.ndarray) -> np.ndarray:
    return np.exp(block - largest)


def _store(stored: ScratchArray, block: np.ndarray, first_row: int) -> float:
    if block.min() < 0:
        raise InputError(
            f"Row {first_row + block.argmin()} (counting from 0) has the negative weight "
            f"{block.min():g}. If these are logarithms, say so with --log-weights."
        )
    stored.write(first_row, block[:, 0])
    return float(block.max())
