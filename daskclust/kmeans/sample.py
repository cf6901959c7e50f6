"""A small weighted sample that stands for all the rows."""

from typing import NamedTuple

import numpy as np

from daskclust.data.pca import WIDEST_EXACT_SAMPLE, widest_axes
from daskclust.runtime.jit import readonly

AXES_OF_WIDE_ROWS = 32


class Sample(NamedTuple):
    values: np.ndarray  # distinct rows
    weights: np.ndarray  # they sum to 1

    @property
    def effective_size(self) -> float:
        return float(1 / (self.weights @ self.weights))

    def subset(self, chosen: np.ndarray, factors: np.ndarray | float = 1.0) -> Sample:
        """The rows with these indices, their weights multiplied by `factors` and normalised."""
        return normalized(self.values.take(chosen, axis=0), self.weights.take(chosen) * factors)

    def mean_imputed(self) -> Sample:
        """A copy with each missing value replaced by its column's mean."""
        has_missing = np.isnan(self.values).any()
        return (
            Sample(with_means_imputed(self.values, self.means()), self.weights)
            if has_missing
            else self
        )

    def means(self) -> np.ndarray:
        """Weighted column means, ignoring missing values."""
        is_present = self.values == self.values
        present = np.maximum(self.weights @ is_present, np.finfo(float).tiny)
        return self.weights @ np.where(is_present, self.values, 0) / present

    def centered(self) -> np.ndarray:
        centered = self.values - self.values[0]  # which leaves a constant column exactly zero
        centered -= self.weights @ centered
        return centered

    def deviations(self) -> np.ndarray:
        """Weighted standard deviations of the columns. A constant column gets 1."""
        deviations = np.sqrt(self.weights @ self.centered() ** 2)
        return np.where(deviations > 0, deviations, 1)

    def standardized(self) -> np.ndarray:
        return readonly(self.centered() / self.deviations())


def variances_and_axes(centered: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The principal axes are columns, the widest last. Of very many, only the widest are found."""
    count = d if (d := centered.shape[1]) <= WIDEST_EXACT_SAMPLE else AXES_OF_WIDE_ROWS
    return widest_axes(centered * np.sqrt(weights)[:, None], count)


def normalized(values: np.ndarray, weights: np.ndarray) -> Sample:
    return Sample(readonly(values), readonly(weights / weights.sum()))


def with_means_imputed(values: np.ndarray, means: np.ndarray) -> np.ndarray:
    missing = np.isnan(values)
    return readonly(np.where(missing, means, values)) if missing.any() else values
