"""The parameters from which EM starts."""

from typing import Literal

import numpy as np

from daskclust.centers.blocks import lloyd_in_memory, nearest_centers, squared_distances
from daskclust.errors import InputError
from daskclust.kmeans.coreset import coreset
from daskclust.kmeans.sample import Sample, variances_and_axes
from daskclust.kmeans.seeding import Seeding, kmeans_in_memory, order_of_appearance, seeds
from daskclust.kmeans.swaps import SEARCHED_ROWS, improve_by_swaps
from daskclust.mixture.covariance import CovarianceType, diagonals
from daskclust.mixture.model import Mixture
from daskclust.mixture.trials import SampleProblem
from daskclust.runtime.jit import all_readonly, readonly

KMEANS_RUNS, KMEANS_STEPS, KMEANS_TOL = 3, 30, 1e-2
# Rows of average scatter in each cluster, which keep a tiny one from starting as a spike.
PSEUDOCOUNT = 1

InitParams = Literal["kmeans", "k-means++", "random", "random_from_data"]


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


def partitions(
    problem: SampleProblem, view: str, rng: np.random.Generator, k: int
) -> list[np.ndarray]:
    """The labels from a few k-means runs, the tightest first."""
    sample = problem.sample.mean_imputed()
    values = readonly(VIEWS[view](sample))
    runs = (
        kmeans_in_memory(values, sample.weights, rng, k, max_iter=KMEANS_STEPS, tol=KMEANS_TOL)
        for _ in range(KMEANS_RUNS)
    )
    return [_partition(values, run.centers) for run in sorted(runs, key=lambda run: run.inertia)]


def best_partition(problem: SampleProblem, k: int, rng: np.random.Generator) -> np.ndarray:
    """The labels that `KMeans` would give the sample."""
    sample = all_readonly(problem.sample.mean_imputed())
    few = coreset(sample, SEARCHED_ROWS, k, rng)
    first = kmeans_in_memory(*few, rng, k, KMEANS_STEPS, KMEANS_TOL)
    centers = improve_by_swaps(few, first, rng, KMEANS_STEPS, KMEANS_TOL).centers
    return _partition(
        sample.values, lloyd_in_memory(*sample, centers, KMEANS_STEPS, KMEANS_TOL).centers
    )


def _partition(values: np.ndarray, centers: np.ndarray) -> np.ndarray:
    """The nearest centres, numbered so that equal partitions get equal labels."""
    labels = nearest_centers(values, centers)
    return order_of_appearance(labels, len(centers)).argsort().take(labels)


def start_from_kmeans(problem: SampleProblem, k: int, rng: np.random.Generator) -> Mixture:
    return start_from_labels(problem, best_partition(problem, k, rng), k)


def start_of_kind(
    problem: SampleProblem, k: int, init_params: InitParams, rng: np.random.Generator
) -> Mixture:
    """One of scikit-learn's starts."""
    if init_params == "kmeans":
        return start_from_kmeans(problem, k, rng)
    values, weights = all_readonly(problem.sample.mean_imputed())
    if init_params == "random":
        return start_from_labels(problem, rng.permutation(len(values)) % k, k)
    seeding: Seeding = "random" if init_params == "random_from_data" else init_params
    means = seeds(values, weights, k, seeding, rng)
    return start_from_labels(problem, nearest_centers(values, means), k)._replace(means=means)


def start_from_labels(problem: SampleProblem, labels: np.ndarray, k: int) -> Mixture:
    """The weight, mean and scatter of each label's rows."""
    sample, kind = problem.sample.mean_imputed(), problem.kind
    values, weights = sample
    means, scatters = [], []
    for label in range(k):
        chosen = np.flatnonzero(labels == label)
        rows, own = sample.subset(chosen) if len(chosen) else sample
        means.append(rows[0] + own @ (rows - rows[0]))
        spread = (rows - means[-1]) * np.sqrt(own)[:, None]
        scatters.append(spread.T @ spread if kind.has_matrices else (spread**2).sum(axis=0))
    counts, proportions = np.bincount(labels, minlength=k), np.bincount(labels, weights, k)
    average = np.tensordot(proportions, scatters, 1)
    covariances = np.array(
        [
            (n * each + PSEUDOCOUNT * average) / (n + PSEUDOCOUNT)
            for n, each in zip(counts, scatters, strict=True)
        ]
    )
    proportions = np.where(proportions > 0, proportions, 1 / len(values))
    proportions = proportions / proportions.sum()
    covariances = problem.regularization.apply(
        kind, covariances, proportions, diagonals(covariances)
    )
    return Mixture(proportions, np.array(means), covariances)


def whitened(sample: Sample) -> np.ndarray:
    """The rows along their principal axes, each with variance 1, the widest last."""
    values = sample.standardized()
    variances, axes = variances_and_axes(values, sample.weights)
    real = variances > 1e-10 * variances[-1]
    return values @ (axes[:, real] / np.sqrt(variances[real])) if real.any() else values


# No one view suits all data: a wide noisy column hides clusters from the first, and many noisy
# directions hide them from the last.
VIEWS = {"raw": lambda sample: sample.values, "standard": Sample.standardized, "white": whitened}
