"""The two halves of an EM step: sums over rows, and the parameters that follow from them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from daskclust.data.missing import incomplete_rows, without_rows
from daskclust.mixture import kernels
from daskclust.mixture.covariance import CovarianceType, diagonals
from daskclust.mixture.incomplete import batch_moments, batches
from daskclust.mixture.kernels import Components, Moments, new_workspace
from daskclust.mixture.model import Mixture
from daskclust.mixture.regularization import Regularization
from daskclust.runtime.jit import all_readonly
from daskclust.runtime.tasks import add_fields


class Statistics(NamedTuple):
    """Sums weighted by responsibility, about each component's mean."""

    log_likelihood: float
    counts: np.ndarray  # (k,)
    first: np.ndarray  # (k, d)
    second: np.ndarray  # (k, d, d) or (k, d)

    @property
    def mean_log_likelihood(self) -> float:
        return float(self.log_likelihood / self.counts.sum())


def expect(
    mixtures: Sequence[Components], has_missing: bool, block: np.ndarray, weights: np.ndarray
) -> list[Statistics]:
    """The E-step of each mixture on one block. Empty `weights` are all 1."""
    incomplete = incomplete_rows(block) if has_missing else np.empty(0, np.intp)
    if len(incomplete) == 0:
        return [_expect_complete(components, block, weights) for components in mixtures]
    weights = weights if len(weights) else np.ones(len(block))
    complete = [without_rows(each, incomplete) for each in (block, weights)]
    results = []
    for components in mixtures:
        total = _expect_complete(components, *complete)
        for batch in batches(components, block, incomplete):
            own = weights[batch.rows]
            total = add_fields(
                total, Statistics(own @ batch.log_densities, *batch_moments(batch, own))
            )
        results.append(total)
    return results


def _expect_complete(components: Components, block: np.ndarray, weights: np.ndarray) -> Statistics:
    d, shapes = components.n_columns, (components.offsets, components.means, components.factors)
    counts, first, second = moments = Moments(*(np.zeros(each.shape) for each in shapes))
    space = new_workspace(components)
    log_likelihood = kernels.accumulate(block, weights, all_readonly(components), space, moments)
    if second.ndim == 3:
        second = second[:, :d, :d]
        second = np.where(np.arange(d)[:, None] >= np.arange(d), second, second.transpose(0, 2, 1))
    else:  # spherical components sum their squares over the columns
        second = second[:, :d] if second.ndim == 2 else np.outer(second, np.full(d, 1 / d))
    return Statistics(log_likelihood, counts, first[:, :d], second)


def maximize(
    statistics: Statistics, previous: Mixture, kind: CovarianceType, regularization: Regularization
) -> Mixture:
    """The M-step. A component without rows keeps its mean and covariance."""
    total = statistics.counts.sum()
    is_empty = statistics.counts <= total * np.finfo(float).tiny
    counts = np.where(is_empty, total * np.finfo(float).eps, statistics.counts)
    shifts = statistics.first / counts[:, None]
    second = (statistics.second.T / counts).T
    covariances = second - (
        shifts[:, :, None] * shifts[:, None] if kind.has_matrices else shifts**2
    )
    covariances[is_empty] = previous.covariances[is_empty]
    weights = counts / counts.sum()
    covariances = regularization.apply(kind, covariances, weights, diagonals(second))
    return Mixture(weights, previous.means + shifts, covariances)
