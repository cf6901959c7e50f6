"""Free energies: of the clusters, with errors from blocks in time, and over a plane."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from daskclust.data.reduction import weighted_sum
from daskclust.data.rows import Rows
from daskclust.results.projection import Projection

JOINED_BLOCKS = (1, 2, 4)
FEWEST_BLOCKS_VISITED = 3
FEWEST_BINS, MOST_BINS, MARGIN = 16, 100, 0.03


class Surface(NamedTuple):
    masses: np.ndarray  # the summed weights on a grid over one or two axes
    ends: np.ndarray  # (2, axes) of that grid


def free_energies(block_masses: np.ndarray, thermal_energy: float) -> tuple[np.ndarray, np.ndarray]:
    """-kT ln(population) above the lowest, and the standard error of each before that shift.

    Blocks that are shorter than the time between visits understate it, so the largest of several
    lengths is taken (Flyvbjerg and Petersen, 1989).
    """
    masses = block_masses.sum(axis=0)[:-1]
    masses = np.where(masses > 0, masses, np.nan)
    errors = np.zeros(len(masses))
    for joined in JOINED_BLOCKS:
        blocks = block_masses.reshape(-1, joined, block_masses.shape[1]).sum(axis=1)
        departures = blocks[:, :-1] / masses - blocks.sum(axis=1, keepdims=True) / blocks.sum()
        errors = np.maximum(errors, (departures**2).sum(axis=0) * len(blocks) / (len(blocks) - 1))
    energies = np.log(np.fmax.reduce(masses) / masses)
    return thermal_energy * energies, thermal_energy * np.sqrt(errors)


def seldom_visited(block_masses: np.ndarray) -> np.ndarray:
    """The clusters whose weight lies in too few blocks for their error to be trusted."""
    masses = block_masses[:, :-1]
    totals = masses.sum(axis=0)
    squares = ((masses / np.where(totals > 0, totals, 1)) ** 2).sum(axis=0)
    return np.flatnonzero(squares * FEWEST_BLOCKS_VISITED > 1)


def measure_surface(rows: Rows, projection: Projection) -> Surface:
    """From all rows, as far as they lie in the plot of the sample."""
    lows, highs = projection.points.min(axis=0), projection.points.max(axis=0)
    margins = MARGIN * (highs - lows) + 1e-9 * np.abs(highs) + 1e-300
    ends = np.array([lows - margins, highs + margins])
    n_bins = int(np.clip(math.isqrt(rows.n_rows) // 2, FEWEST_BINS, MOST_BINS))
    count = partial(_histogram, projection.place, ends, n_bins)
    return Surface(rows.reduce(weighted_sum("surface", count)), ends)


def _histogram(
    place: Callable[[np.ndarray], np.ndarray],
    ends: np.ndarray,
    n_bins: int,
    block: np.ndarray,
    weights: np.ndarray,
) -> np.ndarray:
    places, shape = (place(block) - ends[0]) / (ends[1] - ends[0]), (n_bins,) * ends.shape[1]
    is_inside = ((places >= 0) & (places < 1)).all(axis=1)
    bins = np.ravel_multi_index((places[is_inside] * n_bins).astype(int).T, shape, mode="clip")
    return np.bincount(bins, weights[is_inside], math.prod(shape)).reshape(shape)
