"""The parameters from which EM starts."""

import numpy as np

from daskclust.errors import InputError
from daskclust.kmeans.lloyd import nearest_centers, squared_distances
from daskclust.mixture.covariance import CovarianceType, diagonals, one_blas_thread
from daskclust.mixture.model import Mixture
from daskclust.mixture.regularization import Regularization
from daskclust.runtime.jit import frozen


def start_from_means(means: np.ndarray, kind: CovarianceType) -> Mixture:
    """gmmTrain's start: equal weights, and the squared distance to the nearest other mean."""
    k, d = means.shape
    squares = squared_distances(frozen(means), means)
    np.fill_diagonal(squares, np.inf)
    variances = squares.min(axis=1) if k > 1 else np.ones(1)
    weights = np.full(k, 1 / k)
    covariances = kind.from_variances(np.broadcast_to(variances[:, None], (k, d)))
    return Mixture(weights, means, kind.constrain(covariances, weights))


def require_distinct_means(means: np.ndarray) -> None:
    if len(np.unique(means, axis=0)) < len(means):
        raise InputError("means_init has equal rows, which EM cannot separate. Move one of them.")


def start_from_clusters(
    sample: np.ndarray, centers: np.ndarray, kind: CovarianceType, regularization: Regularization
) -> Mixture:
    """The weight and scatter of the sample's rows around each k-means centre."""
    labels = nearest_centers(sample, centers)
    groups = (sample[labels == label] - center for label, center in enumerate(centers))
    with one_blas_thread():
        scatters = np.array([z.T @ z if kind.has_matrices else (z * z).sum(0) for z in groups])
    # One imagined row of average scatter keeps a tiny cluster from starting as a spike.
    counts = np.bincount(labels, minlength=len(centers)) + 1
    covariances = ((scatters + scatters.sum(axis=0) / len(sample)).T / counts).T
    covariances += kind.from_variances(regularization.for_moments(diagonals(covariances)))
    weights = counts / counts.sum()
    return Mixture(weights, centers, kind.constrain(covariances, weights))
