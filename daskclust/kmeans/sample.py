"""A small weighted sample that stands for all the rows, rare clusters included.

Which rows it holds depends on the data and the seed alone, never on blocks or the budget.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
from sklearn.utils.extmath import randomized_svd

from daskclust.data.gaps import rows_that_count
from daskclust.data.rows import Rows
from daskclust.data.scratch import ScratchArray
from daskclust.errors import InputError
from daskclust.kmeans.blocks import misfits
from daskclust.kmeans.seeding import cluster_once
from daskclust.neighbors.distinct import distinct_rows
from daskclust.runtime.jit import frozen

# Many rows are drawn, so that a rare cluster is among them. The common ones are then thinned.
DRAWN_ROWS, DRAWN_VALUES = 2**18, 2**21
THINNING, MOST_KEPT, KEPT_PER_CLUSTER = 8, 2**14, 100
SCALE_ROWS = 2**12
PILOT_STEPS = 5
WIDEST_EXACT, WIDEST_AXES = 256, 32
WEIGHTS_AT_A_TIME, VALUES_AT_A_TIME = 2**18, 2**16


class Sample(NamedTuple):
    values: np.ndarray  # distinct rows
    weights: np.ndarray  # they sum to 1

    @property
    def effective_size(self) -> float:
        return float(1 / (self.weights @ self.weights))

    def subset(self, chosen: np.ndarray, shares: np.ndarray | float = 1.0) -> "Sample":
        """The rows of these numbers, with these shares of their weights."""
        return _normalized(self.values.take(chosen, axis=0), self.weights.take(chosen) * shares)

    def filled(self) -> "Sample":
        """With each missing value replaced by its column's mean."""
        has_gaps = np.isnan(self.values).any()
        return Sample(_filled(self.values, self.means()), self.weights) if has_gaps else self

    def means(self) -> np.ndarray:
        """Of the values that are present."""
        is_present = self.values == self.values
        present = np.maximum(self.weights @ is_present, np.finfo(float).tiny)
        return self.weights @ np.where(is_present, self.values, 0) / present

    def centered(self) -> np.ndarray:
        centered = self.values - self.values[0]  # which leaves a constant column exactly zero
        centered -= self.weights @ centered
        return centered

    def deviations(self) -> np.ndarray:
        """1 for a constant column."""
        deviations = np.sqrt(self.weights @ self.centered() ** 2)
        return np.where(deviations > 0, deviations, 1)

    def standardized(self) -> np.ndarray:
        return frozen(self.centered() / self.deviations())


def principal_axes(centered: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Their variances, and the axes as columns, the widest last. Of very many, only the widest."""
    scaled = centered * np.sqrt(weights)[:, None]
    if centered.shape[1] <= WIDEST_EXACT:
        return np.linalg.eigh(scaled.T @ scaled)
    _, deviations, axes = randomized_svd(scaled, WIDEST_AXES, n_iter=2, random_state=0)
    return deviations[::-1] ** 2, axes[::-1].T


def drawn_rows(rows: Rows, n_clusters: int) -> int:
    wanted = min(max(DRAWN_ROWS, KEPT_PER_CLUSTER * n_clusters), DRAWN_VALUES // rows.n_columns)
    return min(max(wanted, 4 * n_clusters), rows.n_rows)


def draw_sample(
    rows: Rows, n_clusters: int, rng: np.random.Generator, fewest_kept: int | None
) -> Sample:
    """It holds at least `n_clusters` rows, if the data has that many distinct ones.

    Without `fewest_kept` it is not to be searched. It then only shows the columns' scales.
    """
    size = drawn_rows(rows, n_clusters)
    if fewest_kept is None:
        size = fewest_kept = min(size, max(SCALE_ROWS, 4 * n_clusters))
    values, weights = _draw_rows(rows, size, rng)
    order, merged = _distinct(values, weights)
    if len(order) < n_clusters and size < rows.n_rows:
        rare = rows.reduce_weighted(
            partial(_first_distinct, n_clusters), partial(_join, n_clusters)
        )
        values = np.r_[values, rare]
        order, merged = _distinct(values, np.r_[weights, np.full(len(rare), size / rows.n_rows)])
    if rows.missing != "error":
        _require_observed(values, rows)
    size = min(max(fewest_kept, rows.n_rows // THINNING), MOST_KEPT)
    return _thinned(values, order, merged / merged.sum(), size, n_clusters, rng)


def thinned(sample: Sample, size: int, n_clusters: int, rng: np.random.Generator) -> Sample:
    return _thinned(
        sample.values, np.arange(len(sample.values)), sample.weights, size, n_clusters, rng
    )


def _draw_rows(rows: Rows, size: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    if size == rows.n_rows:
        chosen, weights = np.arange(size), rows.weights.view() if rows.weights else np.ones(size)
    elif rows.weights:
        chosen, weights = np.unique(_draw_by_weight(rows.weights, size, rng), return_counts=True)
    else:
        chosen, weights = rows.spread_out(size, rng), np.ones(size)
    return rows_that_count(rows.take(chosen), weights.astype(float), rows.missing)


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


def _distinct(values: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The numbers of the distinct rows, and their summed weights.

    They come in an order of their own, so that a weight of 2 and a repeated row are the same.
    """
    first = values[:, 0].copy()
    if (np.diff(np.sort(first)) > 0).all():
        order = first.argsort()
        return order, weights[order]
    distinct = distinct_rows(values, np.ones(len(values), np.int32), copies=1)
    # One key sorts several times as fast as two.
    ranks, spare_bits = (
        np.unique(first[distinct.kept], return_inverse=True)[1],
        63 - len(first).bit_length(),
    )
    order = (ranks << spare_bits | distinct.hashes >> max(53 - spare_bits, 0)).argsort()
    return distinct.kept[order], np.bincount(distinct.of_row, weights)[order]


def _first_distinct(most: int, block: np.ndarray, _: np.ndarray | None = None) -> np.ndarray:
    return block[_distinct(block, np.ones(len(block)))[0][:most]]


def _join(most: int, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return _first_distinct(most, np.r_[a, b])


def _require_observed(values: np.ndarray, rows: Rows) -> None:
    if len(values) == 0:
        raise InputError("Every row has a missing value or a weight of zero. Use fewer columns.")
    if (empty := np.flatnonzero(np.isnan(values).all(axis=0))).size:
        label = rows.layout.labels[empty[0]]
        raise InputError(f"Column {label!r} has next to no values. Leave it out.")


def _thinned(
    values: np.ndarray,
    order: np.ndarray,
    weights: np.ndarray,
    size: int,
    n_clusters: int,
    rng: np.random.Generator,
) -> Sample:
    """Of the rows in `order`, keep the worst fits of a rough k-means, and its small clusters."""
    if len(order) <= (size := max(size, KEPT_PER_CLUSTER * n_clusters)):
        return _normalized(values.take(order, axis=0), weights)
    drawn = _draw(weights * size / 4, rng)
    pilot = _normalized(values.take(order[drawn], axis=0), np.maximum(weights[drawn], 4 / size))
    means, scales = pilot.means(), 1 / pilot.filled().deviations()

    def scaled(rows: np.ndarray) -> np.ndarray:
        return frozen(_filled(rows, means) * scales)

    centers = cluster_once(
        scaled(pilot.values), pilot.weights, rng, n_clusters, PILOT_STEPS, 0.0
    ).centers
    pieces = np.array_split(values, values.size // VALUES_AT_A_TIME + 1)
    found = zip(*(misfits(scaled(piece), centers) for piece in pieces), strict=True)
    labels, squares = (np.concatenate(each).take(order) for each in found)
    share_of_cluster = weights / np.bincount(labels, weights).take(labels) / n_clusters
    chances = np.minimum(size * (weights / 2 + share_of_cluster / 4), 1)
    chances[squares.argpartition(-size // 4)[-size // 4 :]] = 1
    kept = _draw(chances, rng)
    return _normalized(values.take(order[kept], axis=0), weights[kept] / chances[kept])


def _filled(values: np.ndarray, means: np.ndarray) -> np.ndarray:
    missing = np.isnan(values)
    return frozen(np.where(missing, means, values)) if missing.any() else values


def _draw(chances: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each row with its chance. Drawing at even steps along the sorted rows lowers the noise."""
    return np.flatnonzero(np.diff(np.floor(rng.random() + chances.cumsum()), prepend=0) > 0)
