"""A normality test for the rows of one component. If they pass, no split of it can gain.

As in Hamerly and Elkan's G-means (2003), but from third and fourth moments (Mardia, 1970).
"""

import math

import numpy as np
from scipy.special import ndtri

from daskclust.kmeans.sample import Sample, variances_and_axes

FEWEST_ROWS = 20
DEGENERATE = 1e-6  # of the deviation that the component claims
SIGNIFICANCE, TESTS_PER_COLUMN = 0.01, 5


def normality_statistic(
    own: Sample, covariance: np.ndarray, is_free: bool, n_components: int
) -> float:
    """The largest test statistic over its critical value, so that the rows pass below 1.

    `is_free` says that no constraint has shaped the covariance.
    """
    n_rows, d = own.effective_size, own.values.shape[1]
    if n_rows < FEWEST_ROWS + is_free * d:
        return 1.0  # they could be anything
    centered = own.centered()
    scores = _whitened_by(covariance, centered)
    if not is_free:
        scores = scores @ variances_and_axes(scores, own.weights)[1]
    n_tests = 2 * TESTS_PER_COLUMN * d * n_components  # each has two sides
    margin = -ndtri(SIGNIFICANCE / n_tests) / math.sqrt(n_rows)
    deviations = np.sqrt(own.weights @ scores**2)
    if deviations.min() < DEGENERATE:
        return math.inf
    scores /= deviations
    # By chance alone, the extreme directions lie about this far out (Marchenko and Pastur, 1967).
    reach = math.sqrt(d / n_rows)
    with np.errstate(all="ignore"):  # a constant column gives NaN
        errors = [
            np.maximum(np.abs(deviations - 1) - reach, 0),
            np.maximum(_bimodality(scores, own.weights) - 1.5 * reach, 0),
            *_axial_errors(scores, own.weights),
            *_axial_errors(centered, own.weights),
            *_radial_errors(scores, own.weights),
        ]
    return float(np.fmax.reduce(np.abs(np.concatenate(errors, axis=None))) / margin)


def bimodal_axis(white: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The direction of least kurtosis in whitened rows, as Cardoso's FOBI (1989) estimates it."""
    squares = np.einsum("ij,ij->i", white, white)
    return np.linalg.eigh((white.T * (weights * (squares - weights @ squares))) @ white)[1][:, 0]


def _bimodality(scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    along = scores @ bimodal_axis(scores, weights)
    return -_axial_errors(along[:, None], weights)[1]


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
