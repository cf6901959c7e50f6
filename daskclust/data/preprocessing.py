"""What is done to rows before a model sees them. It is stored with the model."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from daskclust.data.rows import Rows


class Standardization(NamedTuple):
    """Subtract each column's mean and divide by its standard deviation."""

    mean: np.ndarray
    scale: np.ndarray

    @staticmethod
    def fit(rows: Rows) -> Standardization:
        moments = column_moments(rows)
        deviation = np.sqrt(moments.variance)
        return Standardization(moments.mean, np.where(deviation > 0, deviation, 1.0))

    def apply(self, block: np.ndarray) -> np.ndarray:
        centered: np.ndarray = block - self.mean
        centered /= self.scale
        return centered

    def invert(self, block: np.ndarray) -> np.ndarray:
        original: np.ndarray = block * self.scale + self.mean
        return original


class ColumnMoments(NamedTuple):
    """Of the values that are present, whatever their rows weigh."""

    counts: np.ndarray
    mean: np.ndarray
    variance: np.ndarray


def column_moments(rows: Rows) -> ColumnMoments:
    return rows.reduce_weighted(_block_moments, _merge_moments)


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


def _merge_moments(a: ColumnMoments, b: ColumnMoments) -> ColumnMoments:
    counts = a.counts + b.counts
    share, gap = b.counts / np.maximum(counts, 1), b.mean - a.mean
    variance = (1 - share) * (a.variance + share * gap**2) + share * b.variance
    return ColumnMoments(counts, a.mean + share * gap, variance)
