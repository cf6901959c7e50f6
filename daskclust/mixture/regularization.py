"""What is added to the variances, so that covariances stay positive definite."""

from typing import NamedTuple

import numpy as np

SHARE_OF_COLUMN_VARIANCE = 1e-6
# Well above the rounding error of a component's own sums.
SHARE_OF_OWN_MOMENT = 1e-12


class Regularization(NamedTuple):
    absolute: np.ndarray | float
    relative: float = 0.0

    def for_moments(self, squares: np.ndarray) -> np.ndarray:
        """The amount to add, given each component's mean squares by column."""
        return self.absolute + self.relative * squares


def default_regularization(sample: np.ndarray) -> Regularization:
    widths = np.array([_typical_width(column) for column in sample.T])
    # A constant column has no scale of its own. It borrows the smallest, which changes nothing.
    widths[widths == 0] = widths[widths > 0].min() if widths.any() else 1.0
    return Regularization(SHARE_OF_COLUMN_VARIANCE * widths**2, SHARE_OF_OWN_MOMENT)


def _typical_width(values: np.ndarray) -> float:
    """The standard deviation, less the empty stretches between clusters.

    For evenly scattered values, the lower quartile of the gaps times their number is the
    standard deviation. A few wide gaps do not move it.
    """
    gaps = np.diff(np.unique(values))
    if len(gaps) == 0:
        return 0.0
    quartile = len(gaps) // 4
    return float(min(np.partition(gaps, quartile)[quartile] * len(gaps), values.std()))
