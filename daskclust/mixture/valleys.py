"""Whether the density falls between two groups of components, seen along one line."""

import math
from typing import NamedTuple

import numpy as np

from daskclust.mixture.model import Mixture

BANDWIDTH = 0.3  # in deviations of the two groups
BINS_PER_BANDWIDTH, MOST_BANDWIDTHS = 3, 100
_REACH = 4 * BINS_PER_BANDWIDTH
_KERNEL = np.exp(-((np.arange(-_REACH, _REACH + 1) / BINS_PER_BANDWIDTH) ** 2) / 2)


class Line(NamedTuple):
    """Fisher's discriminant of two Gaussians, scaled so that their means lie at 0 and 1."""

    origin: np.ndarray
    direction: np.ndarray
    deviations: np.ndarray  # (2,) of the Gaussians along it


def fisher_line(pair: Mixture) -> Line | None:
    """None if the two components have the same mean."""
    difference, covariances = pair.means[1] - pair.means[0], pair.covariances
    within = covariances.sum(axis=0)
    direction = (
        np.linalg.solve(within, difference) if covariances.ndim == 3 else difference / within
    )
    if (length := direction @ difference) < 1e-12:
        return None
    direction /= length
    spread = covariances @ direction if covariances.ndim == 3 else covariances * direction
    return Line(pair.means[0], direction, np.sqrt(spread @ direction))


def valley_ratio(line: Line, rows: np.ndarray, counts: np.ndarray, steps: np.ndarray) -> float:
    """The lowest density between the two means, over that of the lower peak.

    It is at least 1 if there is no valley. `counts` says how many rows each one stands for, and
    `steps` to what each column is rounded.
    """
    # Without the variance of the rounding, there would be a valley between any two values.
    rounding = np.square(line.direction * steps).sum() / 12
    bandwidth = math.sqrt(BANDWIDTH**2 * line.deviations.prod() + rounding)
    density = _density((rows - line.origin) @ line.direction, counts, bandwidth)
    peaks = np.minimum(np.maximum.accumulate(density), np.maximum.accumulate(density[::-1])[::-1])
    # Among few rows there are dips by chance, so the density is raised by its standard error.
    raised = density + np.sqrt(density)
    return float(np.divide(raised, peaks, out=np.ones_like(peaks), where=peaks > 0).min())


def _density(places: np.ndarray, counts: np.ndarray, bandwidth: float) -> np.ndarray:
    """The number of rows under a Gaussian kernel, at even steps from 0 to 1."""
    width = max(bandwidth, 1 / MOST_BANDWIDTHS) / BINS_PER_BANDWIDTH
    n_bins = round(1 / width) + 1 + 2 * _REACH
    bins = np.clip(np.rint(places / width) + _REACH + 1, 0, n_bins + 1).astype(np.intp)
    return np.convolve(np.bincount(bins, counts, n_bins + 2)[1:-1], _KERNEL, "valid")
