"""The means, variances and principal axes of the columns, in passes over the rows."""

from functools import partial
from typing import NamedTuple

import numpy as np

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
    counts, mean, variance = rows.reduce(Reduction("moments", _block_moments, merge_moments))
    variance = _settled(variance, variance * 2.0**-32)
    spacing = np.maximum(np.sqrt(variance) * 2.0**-32, np.abs(mean) * 2.0**-40)
    return ColumnMoments(counts, _settled(mean, spacing * (variance > 0)), variance)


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
    if size == d:
        axes = np.linalg.eigh(rows.reduce(weighted_sum("scatter", _scatter)))[1]
    else:
        _, axes = subspace_iteration(
            lambda basis: rows.reduce(weighted_sum("scatter", partial(_scatter_times, basis))),
            (d, size),
            POWER_PASSES,
        )
    axes = axes[:, ::-1][:, :count]
    # The sign of an axis is arbitrary, and rounding must not choose it.
    return _settled(axes * np.sign(np.sqrt(np.arange(1, d + 1)) @ axes + 1e-9), 2.0**-30)


def _scatter(block: np.ndarray, _: np.ndarray) -> np.ndarray:
    return block.T @ block


def _scatter_times(basis: np.ndarray, block: np.ndarray, _: np.ndarray) -> np.ndarray:
    return block.T @ (block @ basis)
