"""Starting centres, from a sample drawn across all the rows."""

import math
from functools import partial
from typing import Literal

import numpy as np

from daskclust.data.rows import Rows
from daskclust.estimator import require_distinct
from daskclust.kmeans.lloyd import Solution, assign_block, lloyd, nearest_centers, squared_distances
from daskclust.runtime.jit import frozen
from daskclust.runtime.tasks import Tasks, upload

Seeding = Literal["k-means++", "random"]

SAMPLE_ROWS = 2**14
SAMPLE_VALUES = 2**21


def sample_size(rows: Rows, n_clusters: int) -> int:
    """It depends on the data's shape alone, so that the budget cannot change a result."""
    wanted = min(max(SAMPLE_ROWS, 100 * n_clusters), SAMPLE_VALUES // rows.n_columns)
    return min(max(wanted, 4 * n_clusters), rows.n_rows)


def draw_sample(rows: Rows, n_clusters: int, rng: np.random.Generator) -> np.ndarray:
    """A sample that holds at least `n_clusters` distinct rows."""
    sample = rows.sample(sample_size(rows, n_clusters), rng)
    if len(_some_distinct(sample[: 4 * n_clusters], n_clusters)) == n_clusters:
        return sample
    if len(_some_distinct(sample, n_clusters)) == n_clusters:
        return sample
    distinct = rows.reduce(partial(_some_distinct, most=n_clusters), partial(_join, n_clusters))
    require_distinct(len(distinct), n_clusters)
    return frozen(np.concatenate([sample, distinct]))


def cluster_sample(
    sample: np.ndarray,
    n_clusters: int,
    rng: np.random.Generator,
    *,
    n_init: int,
    seeding: Seeding = "k-means++",
    max_iter: int = 300,
    tol: float = 1e-4,
) -> Solution:
    """The best of `n_init` runs of k-means on the sample."""
    run = partial(_run, n_clusters=n_clusters, seeding=seeding, max_iter=max_iter, tol=tol)
    shared = upload([sample])
    runs = Tasks(list(shared.nodes) * n_init, shared.graph).map(run, rng.spawn(n_init))
    best = min(runs.compute(), key=lambda solution: solution.inertia)
    # Runs that find the same clusters differ by rounding, which must not decide their numbers.
    labels = np.r_[nearest_centers(sample, best.centers), :n_clusters]
    return best._replace(centers=best.centers[np.argsort(np.unique(labels, return_index=True)[1])])


def _run(
    sample: np.ndarray,
    rng: np.random.Generator,
    n_clusters: int,
    seeding: Seeding,
    max_iter: int,
    tol: float,
) -> Solution:
    sample = frozen(sample)
    if seeding == "random":
        centers = sample[rng.choice(len(sample), n_clusters, replace=False)]
    else:
        centers = _greedy_plus_plus(sample, n_clusters, rng)
    return lloyd(partial(assign_block, sample), centers, max_iter, tol)


def _greedy_plus_plus(sample: np.ndarray, n_clusters: int, rng: np.random.Generator) -> np.ndarray:
    """k-means++ (Arthur and Vassilvitskii, 2007), keeping the best of a few draws each time."""
    chosen = [int(rng.integers(len(sample)))]
    nearest = squared_distances(sample, sample[chosen])[0]
    for _ in range(1, n_clusters):
        cumulative = np.cumsum(nearest)
        draws = rng.random(2 + int(math.log(n_clusters))) * cumulative[-1]
        candidates = np.searchsorted(cumulative, draws)
        outcomes = np.minimum(squared_distances(sample, sample[candidates]), nearest)
        best = outcomes.sum(axis=1).argmin()
        chosen.append(candidates[best])
        nearest = outcomes[best]
    return sample[chosen]


def _some_distinct(block: np.ndarray, most: int) -> np.ndarray:
    """The first distinct rows in the order of their bytes, which no chunking can change."""
    as_bytes = (block + 0.0).view(f"V{8 * block.shape[1]}")  # adding zero turns -0.0 into 0.0
    return np.unique(as_bytes)[:most].view(float).reshape(-1, block.shape[1]).copy()


def _join(most: int, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return _some_distinct(np.concatenate([a, b]), most)
