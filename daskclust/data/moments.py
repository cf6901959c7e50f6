"""The means, variances and principal axes of the columns, in passes over the rows."""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh

from daskclust.data import sparse
from daskclust.data.partitions import NO_WEIGHTS
from daskclust.data.pca import subspace_iteration
from daskclust.data.reduction import Reduction, weighted_sum
from daskclust.data.rows import Rows
from daskclust.runtime.budget import current_budget
from daskclust.runtime.jit import kernel, readonly

WIDEST_EXACT = 2048
SPARE_AXES, POWER_PASSES = 20, 7


class ColumnMoments(NamedTuple):
    """Of the values that are present."""

    counts: np.ndarray
    mean: np.ndarray
    variance: np.ndarray


def column_moments(rows: Rows) -> ColumnMoments:
    """Column means and variances, ignoring weights."""
    if rows.can_keep_sparse and (rows.preprocessing is None or rows.preprocessing.center is None):
        sums = sparse.sums_by_label(rows.but(weights=None), None, 1)
        counts, mean, variance = moments_of_sums(sums[:, 0])
    else:
        counts, mean, variance = rows.reduce(Reduction("moments", _block_moments, merge_moments))
    variance = _settled(variance, variance * 2.0**-32)
    spacing = np.maximum(np.sqrt(variance) * 2.0**-32, np.abs(mean) * 2.0**-40)
    return ColumnMoments(counts, _settled(mean, spacing * (variance > 0)), variance)


def moments_of_sums(sums: np.ndarray) -> ColumnMoments:
    """From weights, sums and squares, which only for sparse values do not cancel."""
    mean, square = sums[1:] / np.where(sums[0] > 0, sums[0], 1)
    return ColumnMoments(
        sums[0], mean, np.where(square > (1 + 1e-12) * mean**2, square - mean**2, 0)
    )


def _settled(values: np.ndarray, spacing: np.ndarray | float) -> np.ndarray:
    """Without the last bits, which depend on the blocks, and would break ties in rounded data."""
    exponents = np.frexp(spacing)[1]
    return np.where(spacing, np.ldexp(np.round(np.ldexp(values, -exponents)), exponents), values)


def _block_moments(block: np.ndarray, _: np.ndarray) -> ColumnMoments:
    found = moments_by_label(block, readonly(np.zeros(len(block), np.int32)), NO_WEIGHTS, 1)
    return ColumnMoments(*(each[0] for each in found))


def moments_by_label(
    block: np.ndarray, labels: np.ndarray, weights: np.ndarray, n_lines: int
) -> ColumnMoments:
    """With a line for each label. Empty `weights` are all 1."""
    origins = np.full((n_lines, block.shape[1]), np.nan)
    totals, sums, squares = np.zeros((3, *origins.shape))
    _accumulate(block, labels, weights, origins, totals, sums, squares)
    shifts, seconds = np.array([sums, squares]) / np.where(totals, totals, 1)
    return ColumnMoments(
        totals, np.nan_to_num(origins) + shifts, np.maximum(seconds - shifts**2, 0)
    )


@kernel
def _accumulate(
    block: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    origins: np.ndarray,
    totals: np.ndarray,
    sums: np.ndarray,
    squares: np.ndarray,
) -> None:
    """Sums are taken about each label's first value, so that they do not cancel."""
    for row in range(len(block)):
        label, weight = labels[row], weights[row] if len(weights) else 1.0
        origin, total, first, second = origins[label], totals[label], sums[label], squares[label]
        for column in range(block.shape[1]):
            value = block[row, column]
            if value == value:
                if origin[column] != origin[column]:
                    origin[column] = value
                offset = value - origin[column]
                total[column] += weight
                first[column] += weight * offset
                second[column] += weight * offset * offset


def merge_moments(a: ColumnMoments, b: ColumnMoments) -> ColumnMoments:
    counts = a.counts + b.counts
    share, gap = b.counts / np.where(counts, counts, 1), b.mean - a.mean
    variance = (1 - share) * (a.variance + share * gap**2) + share * b.variance
    return ColumnMoments(counts, a.mean + share * gap, variance)


def principal_axes(rows: Rows, count: int) -> np.ndarray:
    """Of centred rows, as columns, the widest first.

    They are exact up to `WIDEST_EXACT` columns. Beyond, they come from subspace iteration.
    """
    d = rows.n_columns
    size = d if d <= WIDEST_EXACT else min(count + SPARE_AXES, d)
    current_budget().require(f"PCA over {d:,} columns", task=4 * 8 * d * size)
    scatter_times = partial(sparse.scatter_times if rows.can_keep_sparse else _dense_scatter, rows)
    if size == d:
        axes = eigh(scatter_times(None), subset_by_index=(d - count, d - 1), check_finite=False)[1]
    else:
        axes = subspace_iteration(scatter_times, (d, size), POWER_PASSES)[1]
    return with_settled_signs(axes[:, ::-1][:, :count])


def with_settled_signs(axes: np.ndarray) -> np.ndarray:
    """The sign of an axis is arbitrary, and rounding must not choose it."""
    lengths = np.linalg.norm(axes, axis=0).round(6)
    signs = np.sign(np.sqrt(np.arange(1, len(axes) + 1)) @ axes + 1e-9 * lengths)
    return _settled(axes * signs, 2.0**-30 * lengths)


def _dense_scatter(rows: Rows, basis: np.ndarray | None) -> np.ndarray:
    chunk = _scatter if basis is None else partial(_scatter_times, basis)
    return rows.reduce(weighted_sum("scatter", chunk))


def _scatter(block: np.ndarray, _: np.ndarray) -> np.ndarray:
    return block.T @ block


def _scatter_times(basis: np.ndarray, block: np.ndarray, _: np.ndarray) -> np.ndarray:
    return block.T @ (block @ basis)
