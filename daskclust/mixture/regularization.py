"""Keeps covariances positive definite, and penalises spikes: components that have collapsed."""

import math
from typing import NamedTuple

import numpy as np

from daskclust.mixture.covariance import CovarianceType, are_positive_definite, diagonals, inverses
from daskclust.mixture.model import Mixture, component_sizes

FRACTION_OF_COLUMN_VARIANCE = 1e-6
# Well above the rounding error of a component's own sums.
FRACTION_OF_OWN_MOMENT = 1e-12


class Regularization(NamedTuple):
    widths: np.ndarray  # the typical deviation of each column
    steps: np.ndarray  # to which each column's values are rounded
    added: float | None  # None puts a floor under the variances instead

    def apply(
        self,
        kind: CovarianceType,
        covariances: np.ndarray,
        weights: np.ndarray,
        squares: np.ndarray,
    ) -> np.ndarray:
        """Regularised covariances. `squares` are the second moments that they came from."""
        extra = (
            FRACTION_OF_OWN_MOMENT * squares
            if self.added is None
            else np.full_like(squares, self.added)
        )
        return self.floored(kind.constrain(covariances + kind.from_variances(extra), weights))

    def floored(self, covariances: np.ndarray) -> np.ndarray:
        """The likeliest covariances above the floor, so that no EM step lowers the likelihood."""
        if self.added is not None:
            return covariances
        floor = np.maximum(self._least_variances, self.steps**2 / 12)
        if covariances.ndim == 2:
            return np.maximum(covariances, floor.mean() if covariances.shape[1] == 1 else floor)
        if are_positive_definite(covariances - np.diag(floor)):
            return covariances
        units = np.outer(np.sqrt(floor), np.sqrt(floor))
        values, axes = np.linalg.eigh(covariances / units)
        lacking = axes * np.sqrt(np.maximum(1 - values, 0))[:, None]
        return covariances + lacking @ lacking.mT * units

    def spike_gain(
        self, mixture: Mixture, rows: np.ndarray, known_degenerate: np.ndarray | float = 0.0
    ) -> float:
        """The log-likelihood per row that is owed to repeated or rounded values, not to fit.

        `rows` are distinct rows of the data. `known_degenerate` is a fraction of each component's
        directions that counts as degenerate in any case.
        """
        covariances, least = mixture.covariances, self._least_variances + (self.added or 0)
        degenerate = np.maximum(_spike_fractions(mixture, rows, 1.01 * least), known_degenerate)
        collapse = degenerate * max(np.log(self.widths / np.sqrt(least)).sum(), 0)
        # Summed over a grid of rounded values, a narrow Gaussian's density exceeds 1.
        with np.errstate(divide="ignore", over="ignore"):
            in_steps = 1 / (diagonals(inverses(covariances)) * self.steps**2)
        excess = np.log1p(2 * np.exp(-2 * math.pi**2 * in_steps)).sum(axis=1)
        return float(mixture.weights @ (collapse + excess))

    @property
    def _least_variances(self) -> np.ndarray:
        return FRACTION_OF_COLUMN_VARIANCE * self.widths**2


def _spike_fractions(mixture: Mixture, rows: np.ndarray, least: np.ndarray) -> np.ndarray:
    """The fraction of each component's directions in which it is a spike, narrower than `least`.

    It is one where a column's value repeats, or where it has too few rows to have a width. Many
    rows without variance in any other direction show that some columns are derived from others.
    """
    covariances = mixture.covariances
    variances = diagonals(covariances)
    constant = (variances < (least.mean() if variances.shape[1] == 1 else least)).mean(axis=1)
    if covariances.ndim == 2 or are_positive_definite(covariances - np.diag(least)):
        return constant
    units = np.outer(np.sqrt(least), np.sqrt(least))
    singular = (np.linalg.eigvalsh(covariances / units) < 1).mean(axis=1)
    unspanned = unspanned_fractions(component_sizes(mixture, rows), len(least))
    return np.maximum(constant, np.minimum(singular, unspanned))


def unspanned_fractions(sizes: np.ndarray, n_columns: int) -> np.ndarray:
    """The fraction of directions that so many distinct rows cannot span, or a negative number."""
    return (n_columns + 1 - np.maximum(sizes, 1)) / n_columns


def measure_columns(sample: np.ndarray, added: float | None) -> Regularization:
    """The width and the rounding step of each column, from a sample.

    A width is the standard deviation, less the empty stretches between clusters. For evenly
    scattered values, the lower quartile of the spacings times their number is the standard
    deviation. A few wide spacings do not move it.
    """
    columns = sample.T.copy()
    columns.sort()
    spacings = np.diff(columns, append=np.nan)
    spacings[~(spacings > 0)] = np.inf
    spacings.sort()
    n_spacings, n_values = np.isfinite(spacings).sum(axis=1), np.isfinite(columns).sum(axis=1)
    spacings[n_spacings == 0] = 0
    deviations = (np.std if n_values.min() == len(sample) else np.nanstd)(columns, axis=1)
    widths = np.minimum(
        spacings[np.arange(len(spacings)), n_spacings // 4] * n_spacings, deviations
    )
    # A constant column has no scale of its own. It borrows the smallest, which changes nothing.
    widths[widths == 0] = widths[widths > 0].min() if widths.any() else 1.0
    is_rounded = (n_spacings < n_values - 1) | (n_spacings > 2)
    return Regularization(widths, spacings[:, 0] * is_rounded, added)
