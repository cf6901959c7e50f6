"""The means, variances and principal axes of the columns, in passes over the rows."""

from functools import partial
from typing import NamedTuple

import numpy as np

from daskclust.data.rows import Rows
from daskclust.runtime.budget import current_budget

WIDEST_EXACT = 2048
SPARE_AXES, POWER_PASSES = 20, 7


class ColumnMoments(NamedTuple):
    """Of the values that are present, whatever their rows weigh."""

    counts: np.ndarray
    mean: np.ndarray
    variance: np.ndarray


def column_moments(rows: Rows) -> ColumnMoments:
    counts, mean, variance = rows.reduce_weighted(_block_moments, merge_moments)
    variance = _settled(variance, variance * 2.0**-32)
    spacing = np.maximum(np.sqrt(variance) * 2.0**-32, np.abs(mean) * 2.0**-40)
    return ColumnMoments(counts, _settled(mean, spacing * (variance > 0)), variance)


def _settled(values: np.ndarray, spacing: np.ndarray | float) -> np.ndarray:
    """Without the last bits, which depend on the blocks, and would break ties in rounded data."""
    exponents = np.frexp(spacing)[1]
    return np.where(spacing, np.ldexp(np.round(np.ldexp(values, -exponents)), exponents), values)


def _block_moments(block: np.ndarray, _: np.ndarray) -> ColumnMoments:
    missing = np.isnan(block)
    has_gaps = missing.any()
    counts = np.full(block.shape[1], len(block)) - (missing.sum(axis=0) if has_gaps else 0)
    # Measured from one of its values, a constant column has a variance of exactly zero.
    origin = np.nan_to_num(np.fmin.reduce(block if has_gaps else block[:1], initial=np.nan))
    centered = block - origin
    np.copyto(centered, 0, where=missing)
    shift = np.einsum("ij->j", centered) / np.maximum(counts, 1)
    centered -= shift
    np.copyto(centered, 0, where=missing)
    variance = np.einsum("ij,ij->j", centered, centered) / np.maximum(counts, 1)
    return ColumnMoments(counts, origin + shift, variance)


def merge_moments(a: ColumnMoments, b: ColumnMoments) -> ColumnMoments:
    counts = a.counts + b.counts
    share, gap = b.counts / np.where(counts, counts, 1), b.mean - a.mean
    variance = (1 - share) * (a.variance + share * gap**2) + share * b.variance
    return ColumnMoments(counts, a.mean + share * gap, variance)


def principal_axes(rows: Rows, count: int) -> np.ndarray:
    """Of centred rows, as columns, the widest first.

    They are exact up to `WIDEST_EXACT` columns. Beyond, the covariance matrix is never formed,
    and they come from subspace iteration (Halko, Martinsson and Tropp, 2011).
    """
    d = rows.n_columns
    size = d if d <= WIDEST_EXACT else min(count + SPARE_AXES, d)
    current_budget().require(f"PCA over {d:,} columns", task=4 * 8 * d * size)
    if size == d:
        axes = np.linalg.eigh(rows.sum_weighted(_scatter))[1]
    else:
        product = np.random.default_rng(0).normal(size=(d, size))
        for _ in range(POWER_PASSES):
            basis = np.linalg.qr(product)[0]
            product = rows.sum_weighted(partial(_scatter_times, basis))
        axes = basis @ np.linalg.eigh(basis.T @ product)[1]
    axes = axes[:, ::-1][:, :count]
    # The sign of an axis is arbitrary, and rounding must not choose it.
    return _settled(axes * np.sign(np.sqrt(np.arange(1, d + 1)) @ axes + 1e-9), 2.0**-30)


def _scatter(block: np.ndarray, _: np.ndarray) -> np.ndarray:
    return block.T @ block


def _scatter_times(basis: np.ndarray, block: np.ndarray, _: np.ndarray) -> np.ndarray:
    return block.T @ (block @ basis)
