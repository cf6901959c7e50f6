"""The EM loop. Each pass is a map over the blocks and a tree reduction."""

from functools import partial
from typing import NamedTuple

import numpy as np

from daskclust.data.rows import Rows
from daskclust.mixture import kernels
from daskclust.mixture.covariance import CovarianceType, diagonals
from daskclust.mixture.kernels import Components, Moments, new_workspace
from daskclust.mixture.model import Mixture
from daskclust.mixture.regularization import Regularization
from daskclust.runtime import progress
from daskclust.runtime.jit import all_frozen

# A change in the mean log-likelihood this small is rounding, and says nothing about a rate.
ROUNDING = 1e-13


class Statistics(NamedTuple):
    log_likelihood: float
    moments: Moments


class Fit(NamedTuple):
    mixture: Mixture
    lower_bounds: list[float]  # the mean log-likelihood that each pass found
    converged: bool


def run_em(
    rows: Rows,
    mixture: Mixture,
    kind: CovarianceType,
    regularization: Regularization,
    max_iter: int,
    tol: float,
) -> Fit:
    """A converged fit ends on the parameters that its last pass scored."""
    lower_bounds: list[float] = []
    for n_iter in range(1, max_iter + 1):
        progress.describe(f"pass {n_iter}")
        statistics = rows.reduce(partial(_expect, mixture.components()), _combine)
        lower_bounds.append(statistics.log_likelihood / rows.n_rows)
        if _remaining_gain(lower_bounds) < tol:
            return Fit(mixture, lower_bounds, converged=True)
        mixture = _maximize(statistics.moments, mixture, kind, regularization)
    return Fit(mixture, lower_bounds, converged=False)


def _remaining_gain(lower_bounds: list[float]) -> float:
    """The last gain plus all later ones, if they keep shrinking at the same rate (Aitken)."""
    if len(lower_bounds) < 3:
        return np.inf
    earlier, last = np.abs(np.diff(lower_bounds[-3:]))
    if last <= ROUNDING * max(abs(lower_bounds[-1]), 1):
        return 0.0
    return float(last / (1 - last / earlier)) if last < earlier else np.inf


def _expect(components: Components, block: np.ndarray) -> Statistics:
    shapes = (components.offsets.shape, components.means.shape, components.factors.shape)
    moments = Moments(*map(np.zeros, shapes))
    space = new_workspace(components)
    return Statistics(kernels.accumulate(block, all_frozen(components), space, moments), moments)


def _combine(a: Statistics, b: Statistics) -> Statistics:
    moments = Moments(*map(np.add, a.moments, b.moments))
    return Statistics(a.log_likelihood + b.log_likelihood, moments)


def _maximize(
    moments: Moments, previous: Mixture, kind: CovarianceType, regularization: Regularization
) -> Mixture:
    d = previous.means.shape[1]
    abandoned = moments.counts == 0
    counts = np.where(abandoned, np.finfo(float).eps, moments.counts)
    shifts = moments.first[:, :d] / counts[:, None]
    if kind.has_matrices:
        second = moments.second[:, :d, :d] / counts[:, None, None]
        second = np.where(np.tri(d, dtype=bool), second, second.transpose(0, 2, 1))
        covariances = second - shifts[:, :, None] * shifts[:, None, :]
    else:
        # Spherical components sum their squares over the columns.
        by_column = (
            moments.second[:, :d] if moments.second.ndim == 2 else moments.second[:, None] / d
        )
        second = by_column / counts[:, None]
        covariances = second - shifts**2
    covariances += kind.from_variances(regularization.for_moments(diagonals(second)))
    covariances[abandoned] = previous.covariances[abandoned]
    weights = counts / counts.sum()
    return Mixture(weights, previous.means + shifts, kind.constrain(covariances, weights))
