"""A small weighted sample that stands for all the rows, rare clusters included.

Which rows it holds depends on the data and the seed alone, never on blocks or the budget.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from daskclust.data.gaps import rows_that_count
from daskclust.data.rows import Rows
from daskclust.data.scratch import ScratchArray
from daskclust.errors import InputError
from daskclust.kmeans.lloyd import nearest_centers
from daskclust.kmeans.seeding import cluster_once
from daskclust.neighbors.distinct import distinct_rows
from daskclust.runtime.jit import frozen

# Many rows are drawn, so that a rare cluster is among them. The common ones are then thinned.
DRAWN_ROWS, DRAWN_VALUES = 2**18, 2**21
KEPT_ROWS, KEPT_PER_CLUSTER = 2**14, 100
SCALE_ROWS = 2**12
PILOT_STEPS = 5
WEIGHTS_AT_A_TIME = 2**18


class Sample(NamedTuple):
    values: np.ndarray  # distinct rows
    weights: np.ndarray  # they sum to 1

    def subset(self, chosen: np.ndarray) -> "Sample":
        return _normalized(self.values[chosen], self.weights[chosen])

    def filled(self) -> "Sample":
        """With each missing value replaced by its column's mean."""
        missing = np.isnan(self.values)
        if not missing.any():
            return self
        means = self.weights @ np.nan_to_num(self.values) / (self.weights @ ~missing)
        return Sample(frozen(np.where(missing, means, self.values)), self.weights)

    def standardized(self) -> np.ndarray:
        centered = self.values - self.values[0]
        centered -= self.weights @ centered
        deviations = np.sqrt(self.weights @ centered**2)
        return frozen(centered / np.where(deviations > 0, deviations, 1))


def drawn_rows(rows: Rows, n_clusters: int) -> int:
    wanted = min(max(DRAWN_ROWS, KEPT_PER_CLUSTER * n_clusters), DRAWN_VALUES // rows.n_columns)
    return min(max(wanted, 4 * n_clusters), rows.n_rows)


def draw_sample(
    rows: Rows, n_clusters: int, rng: np.random.Generator, for_search: bool = True
) -> Sample:
    """It holds at least `n_clusters` rows, if the data has that many distinct ones.

    A fit from a given start needs only the columns' scales, for which few rows are enough.
    """
    size = drawn_rows(rows, n_clusters)
    if not for_search:
        size = min(size, max(SCALE_ROWS, 4 * n_clusters))
    if size == rows.n_rows:
        chosen, weights = np.arange(size), rows.weights.view() if rows.weights else np.ones(size)
    elif rows.weights:
        chosen, weights = np.unique(_draw_by_weight(rows.weights, size, rng), return_counts=True)
    else:
        chosen, weights = rows.spread_out(size, rng), np.ones(size)
    values, weights = rows_that_count(rows.take(chosen), weights.astype(float), rows.missing)
    values, weights = _merge_repeats(values, weights)
    if len(values) < n_clusters and size < rows.n_rows:
        rare = rows.reduce_weighted(
            partial(_first_distinct, n_clusters), partial(_join, n_clusters)
        )
        rare_weights = np.full(len(rare), size / rows.n_rows)
        values, weights = _merge_repeats(np.r_[values, rare], np.r_[weights, rare_weights])
    _require_observed(values, rows)
    return _thin(_normalized(values, weights), n_clusters, rng)


def _normalized(values: np.ndarray, weights: np.ndarray) -> Sample:
    return Sample(frozen(values), frozen(weights / weights.sum()))


def _draw_by_weight(weights: ScratchArray, size: int, rng: np.random.Generator) -> np.ndarray:
    starts = range(0, len(weights.view()), WEIGHTS_AT_A_TIME)
    pieces = [weights.rows(start, start + WEIGHTS_AT_A_TIME) for start in starts]
    ends = np.cumsum([piece.sum() for piece in pieces])
    marks = (np.arange(size) + rng.random(size)) * (ends[-1] / size)
    shares = np.split(marks, np.searchsorted(marks, ends[:-1]))
    return np.concatenate(
        [
            start + np.searchsorted(before + piece[:-1].cumsum(), share, side="right")
            for start, piece, before, share in zip(starts, pieces, [0, *ends], shares, strict=False)
        ]
    )


def _merge_repeats(values: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """In an order of their own, so that a weight of 2 and a repeated row are the same."""
    distinct = distinct_rows(values, np.ones(len(values), np.int32), copies=1)
    order = np.lexsort((distinct.hashes, values[distinct.kept, 0]))
    return values[distinct.kept[order]], np.bincount(distinct.of_row, weights)[order]


def _first_distinct(most: int, block: np.ndarray, _: np.ndarray | None = None) -> np.ndarray:
    return _merge_repeats(block, np.ones(len(block)))[0][:most].copy()


def _join(most: int, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return _first_distinct(most, np.r_[a, b])


def _require_observed(values: np.ndarray, rows: Rows) -> None:
    if len(values) == 0:
        raise InputError("Every row has a missing value or a weight of zero. Use fewer columns.")
    if (empty := np.flatnonzero(np.isnan(values).all(axis=0))).size:
        label = rows.layout.labels[empty[0]]
        raise InputError(f"Column {label!r} has next to no values. Leave it out.")


def _thin(sample: Sample, n_clusters: int, rng: np.random.Generator) -> Sample:
    """Keep the rows that a rough k-means fits worst, and more of its small clusters."""
    size = max(KEPT_ROWS, KEPT_PER_CLUSTER * n_clusters)
    if len(sample.values) <= size:
        return sample
    values, weights = sample.filled().standardized(), sample.weights
    pilot = _draw(weights * size / 4, rng)
    centers = cluster_once(
        frozen(values[pilot]),
        np.maximum(weights[pilot], 4 / size),
        rng,
        n_clusters,
        max_iter=PILOT_STEPS,
    ).centers
    labels = nearest_centers(values, centers)
    share_of_cluster = weights / np.bincount(labels, weights)[labels] / n_clusters
    chances = np.minimum(size * (weights / 2 + share_of_cluster / 4), 1)
    misfits = values - centers[labels]
    chances[np.argsort(np.einsum("ij,ij->i", misfits, misfits))[-size // 4 :]] = 1
    kept = _draw(chances, rng)
    return _normalized(sample.values[kept], weights[kept] / chances[kept])


def _draw(chances: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each row with its chance. Drawing at even steps along the sorted rows lowers the noise."""
    return np.flatnonzero(np.diff(np.floor(rng.random() + np.r_[0, chances.cumsum()])))
