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
    n_rows: int
    mean: np.ndarray
    variance: np.ndarray


def column_moments(rows: Rows) -> ColumnMoments:
    return rows.reduce(_block_moments, _merge_moments)


def _block_moments(block: np.ndarray) -> ColumnMoments:
    # Measured from the first row, a constant column has a variance of exactly zero.
    centered = block - block[0]
    shift = np.einsum("ij->j", centered) / len(block)
    centered -= shift
    variance = np.einsum("ij,ij->j", centered, centered) / len(block)
    return ColumnMoments(len(block), block[0] + shift, variance)


def _merge_moments(a: ColumnMoments, b: ColumnMoments) -> ColumnMoments:
    n_rows = a.n_rows + b.n_rows
    share, gap = b.n_rows / n_rows, b.mean - a.mean
    variance = (1 - share) * (a.variance + share * gap**2) + share * b.variance
    return ColumnMoments(n_rows, a.mean + share * gap, variance)
