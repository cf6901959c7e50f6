"""Whether a component's rows look as it says they should. If they do, no split of it can gain.

As in Hamerly and Elkan's G-means (2003), but from third and fourth moments (Mardia, 1970).
"""

import math

import numpy as np
from scipy.special import ndtri

from daskclust.kmeans.sample import Sample, principal_axes

FEWEST_ROWS = 20
FALSE_ALARMS = 0.01


def misfit(own: Sample, covariance: np.ndarray, is_free: bool, n_components: int) -> float:
    """Chance explains less than 1. `is_free` says that no constraint has shaped the covariance."""
    n_rows, d = own.effective_size, own.values.shape[1]
    if n_rows < FEWEST_ROWS + is_free * d:
        return 1.0
    centered = own.centered()
    scores = _whitened_by(covariance, centered)
    if not is_free:
        scores = scores @ principal_axes(scores, own.weights)[1]
    margin = -ndtri(FALSE_ALARMS / (10 * n_components * d)) / math.sqrt(n_rows)
    deviations = np.sqrt(own.weights @ scores**2)
    with np.errstate(all="ignore"):  # a constant column gives NaN
        scores /= deviations
        errors = [
            # By chance alone, the deviations spread this far (Marchenko and Pastur, 1967).
            np.maximum(np.abs(deviations - 1) - math.sqrt(d / n_rows), 0),
            *_axial_errors(scores, own.weights),
            *_axial_errors(centered, own.weights),
            *_radial_errors(scores, own.weights),
        ]
    return float(np.fmax.reduce(np.abs(np.concatenate(errors, axis=None))) / margin)


def _axial_errors(centered: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Skew and kurtosis. For n Gaussian rows, each has mean 0 and variance 1 / n."""
    squares = centered * centered
    variances = weights @ squares
    skews = weights @ (squares * centered) / variances**1.5
    kurtoses = weights @ np.square(squares, out=squares) / variances**2
    # The logarithm of a kurtosis is much nearer to normal.
    return skews / math.sqrt(6), np.log(kurtoses / 3) * 3 / math.sqrt(24)


def _radial_errors(scores: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The same for the distance from the mean, which also sees what lies between the axes."""
    d, squares = scores.shape[1], np.einsum("ij,ij->i", scores, scores)
    expected = d * (d + 2) * (1 - 2 * (weights @ weights))
    skews, kurtosis = (weights * squares) @ scores, weights @ squares**2
    return skews / math.sqrt(2 * (d + 2)), np.log(kurtosis / expected) * math.sqrt(expected / 8)


def _whitened_by(covariance: np.ndarray, centered: np.ndarray) -> np.ndarray:
    if covariance.ndim == 1:
        return centered / np.sqrt(covariance)
    deviations = np.sqrt(covariance.diagonal())
    variances, axes = np.linalg.eigh(covariance / np.outer(deviations, deviations))
    return centered @ (axes / np.outer(deviations, np.sqrt(np.maximum(variances, 1e-20))))
