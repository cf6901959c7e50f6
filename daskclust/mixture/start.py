"""The parameters from which EM starts."""

import numpy as np

from daskclust.errors import InputError
from daskclust.kmeans.blocks import nearest_centers, settle, squared_distances
from daskclust.kmeans.sample import Sample, variances_and_axes
from daskclust.kmeans.seeding import cluster_once, order_of_appearance
from daskclust.kmeans.swaps import SEARCHED_ROWS, improve_by_swaps
from daskclust.kmeans.thinning import thinned
from daskclust.mixture.covariance import CovarianceType, diagonals
from daskclust.mixture.model import Mixture
from daskclust.mixture.trials import Bench
from daskclust.runtime.jit import all_readonly, readonly

KMEANS_RUNS, KMEANS_STEPS, KMEANS_TOL = 3, 30, 1e-2


def start_from_means(means: np.ndarray, kind: CovarianceType) -> Mixture:
    """gmmTrain's start: equal weights, and the squared distance to the nearest other mean."""
    k, d = means.shape
    squares = squared_distances(readonly(means), means)
    np.fill_diagonal(squares, np.inf)
    variances = squares.min(axis=1) if k > 1 else np.ones(1)
    weights = np.full(k, 1 / k)
    covariances = kind.from_variances(np.broadcast_to(variances[:, None], (k, d)))
    return Mixture(weights, means, kind.constrain(covariances, weights))


def require_distinct_means(means: np.ndarray) -> None:
    if len(np.unique(means, axis=0)) < len(means):
        raise InputError("means_init has equal rows, which EM cannot separate. Move one of them.")


def partitions(bench: Bench, view: str, rng: np.random.Generator, k: int) -> list[np.ndarray]:
    """The labels from a few k-means runs, the tightest first."""
    sample = bench.sample.filled()
    values = readonly(VIEWS[view](sample))
    runs = (
        cluster_once(values, sample.weights, rng, k, max_iter=KMEANS_STEPS, tol=KMEANS_TOL)
        for _ in range(KMEANS_RUNS)
    )
    return [_partition(values, run.centers) for run in sorted(runs, key=lambda run: run.inertia)]


def best_partition(bench: Bench, k: int, rng: np.random.Generator) -> np.ndarray:
    """The labels that `KMeans` would give the sample."""
    sample = all_readonly(bench.sample.filled())
    few = thinned(sample, SEARCHED_ROWS, k, rng)
    first = cluster_once(*few, rng, k, KMEANS_STEPS, KMEANS_TOL)
    centers = improve_by_swaps(few, first, rng, KMEANS_STEPS, KMEANS_TOL).centers
    return _partition(sample.values, settle(*sample, centers, KMEANS_STEPS, KMEANS_TOL).centers)


def _partition(values: np.ndarray, centers: np.ndarray) -> np.ndarray:
    """Equal partitions get equal labels."""
    labels = nearest_centers(values, centers)
    return order_of_appearance(labels, len(centers)).argsort().take(labels)


def start_from_kmeans(bench: Bench, k: int, rng: np.random.Generator) -> Mixture:
    return start_from_labels(bench, best_partition(bench, k, rng), k)


def start_from_labels(bench: Bench, labels: np.ndarray, k: int) -> Mixture:
    """The weight, mean and scatter of each label's rows."""
    sample, kind = bench.sample.filled(), bench.kind
    values, weights = sample
    means, scatters = [], []
    for label in range(k):
        chosen = np.flatnonzero(labels == label)
        rows, own = sample.subset(chosen) if len(chosen) else sample
        means.append(rows[0] + own @ (rows - rows[0]))
        spread = (rows - means[-1]) * np.sqrt(own)[:, None]
        scatters.append(spread.T @ spread if kind.has_matrices else (spread**2).sum(axis=0))
    counts, shares = np.bincount(labels, minlength=k), np.bincount(labels, weights, k)
    # One imagined row of average scatter keeps a tiny cluster from starting as a spike.
    average = np.tensordot(shares, scatters, 1)
    covariances = np.array(
        [(n * each + average) / (n + 1) for n, each in zip(counts, scatters, strict=True)]
    )
    shares = np.where(shares > 0, shares, 1 / len(values))
    shares = shares / shares.sum()
    covariances = bench.regularization.apply(kind, covariances, shares, diagonals(covariances))
    return Mixture(shares, np.array(means), covariances)


def whitened(sample: Sample) -> np.ndarray:
    """The rows along their principal axes, each with variance 1, the widest last."""
    values = sample.standardized()
    variances, axes = variances_and_axes(values, sample.weights)
    real = variances > 1e-10 * variances[-1]
    return values @ (axes[:, real] / np.sqrt(variances[real])) if real.any() else values


# No one view suits all data: a wide noisy column hides clusters from the first, and many noisy
# directions hide them from the last.
VIEWS = {"raw": lambda sample: sample.values, "standard": Sample.standardized, "white": whitened}
