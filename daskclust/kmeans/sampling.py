"""Draws the weighted sample on which starts are found.

It depends on the data and the seed alone, never on the blocks or the memory budget.
"""

from functools import partial

import numpy as np

from daskclust.data.missing import rows_that_count
from daskclust.data.reduction import Reduction
from daskclust.data.rows import Rows
from daskclust.data.scratch import ScratchArray
from daskclust.errors import InputError
from daskclust.kmeans.coreset import CORESET_ROWS_PER_CLUSTER, coreset_of_rows
from daskclust.kmeans.sample import Sample
from daskclust.neighbors.distinct import HASH_RANGE, distinct_rows

# Many rows are drawn, so that a rare cluster is among them. They are then reduced to a coreset.
DRAWN_ROWS, DRAWN_VALUES = 2**18, 2**21
ROWS_PER_CORESET_ROW, MOST_CORESET_ROWS = 8, 2**14
SCALE_ROWS = 2**12
WEIGHTS_AT_A_TIME = 2**18


def drawn_rows(rows: Rows, n_clusters: int) -> int:
    """The number of rows to draw, before they are reduced to a coreset."""
    wanted = min(
        max(DRAWN_ROWS, CORESET_ROWS_PER_CLUSTER * n_clusters), DRAWN_VALUES // rows.n_columns
    )
    return min(max(wanted, 4 * n_clusters), rows.n_rows)


def sample_bytes(rows: Rows, n_clusters: int) -> int:
    """Three copies of the drawn rows, and their numbers, weights and order."""
    return 8 * drawn_rows(rows, n_clusters) * (3 * rows.n_columns + 8)


def sample_for_search(
    rows: Rows, n_clusters: int, rng: np.random.Generator, fewest: int = MOST_CORESET_ROWS
) -> Sample:
    """The sample on which starts are tried and compared."""
    kept = min(max(fewest, rows.n_rows // ROWS_PER_CORESET_ROW), MOST_CORESET_ROWS)
    return _sample(rows, n_clusters, rng, drawn_rows(rows, n_clusters), kept)


def sample_for_scales(rows: Rows, n_clusters: int, rng: np.random.Generator) -> Sample:
    """A small sample for a fit from a given start. It is larger if rows may lack values."""
    drawn, kept = drawn_rows(rows, n_clusters), max(SCALE_ROWS, 4 * n_clusters)
    return _sample(
        rows, n_clusters, rng, min(drawn, kept) if rows.missing == "error" else drawn, kept
    )


def rows_in_order(rows: Rows, n_clusters: int, rng: np.random.Generator) -> np.ndarray:
    """The rows that count, in the input's order: all of them, or a draw from large data."""
    return np.array(_draw_rows(rows, drawn_rows(rows, n_clusters), rng)[0])


def _sample(rows: Rows, n_clusters: int, rng: np.random.Generator, size: int, kept: int) -> Sample:
    """A coreset of `size` drawn rows, with `n_clusters` distinct ones if the data has so many."""
    values, weights = _draw_rows(rows, size, rng)
    order, merged = _distinct(values, weights)
    if len(order) < n_clusters and size < rows.n_rows:
        rare = rows.reduce(
            Reduction("sample", partial(_first_distinct, n_clusters), partial(_join, n_clusters))
        )
        values = np.r_[values, rare]
        order, merged = _distinct(values, np.r_[weights, np.full(len(rare), size / rows.n_rows)])
    if rows.missing != "error":
        _require_observed(values, rows)
    return coreset_of_rows(values, order, merged / merged.sum(), kept, n_clusters, rng)


def _draw_rows(rows: Rows, size: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    if size == rows.n_rows:
        chosen, weights = np.arange(size), rows.weights.view() if rows.weights else np.ones(size)
    elif rows.weights:
        chosen, weights = np.unique(_draw_by_weight(rows.weights, size, rng), return_counts=True)
    else:
        chosen, weights = rows.spread_out(size, rng), np.ones(size)
    return rows_that_count(rows.take(chosen), weights.astype(float), rows.missing)


def _draw_by_weight(weights: ScratchArray, size: int, rng: np.random.Generator) -> np.ndarray:
    starts = range(0, len(weights.view()), WEIGHTS_AT_A_TIME)
    pieces = [weights.rows(start, start + WEIGHTS_AT_A_TIME) for start in starts]
    ends = np.cumsum([piece.sum() for piece in pieces])
    marks = (np.arange(size) + rng.random(size)) * (ends[-1] / size)
    by_piece = np.split(marks, np.searchsorted(marks, ends[:-1]))
    return np.concatenate(
        [
            start + np.searchsorted(before + piece[:-1].cumsum(), own, side="right")
            for start, piece, before, own in zip(starts, pieces, [0, *ends], by_piece, strict=False)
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
    ranks = np.unique(first[distinct.kept], return_inverse=True)[1]
    # By the first column and then the hash, in one key, which sorts several times as fast as two.
    order = (ranks + distinct.hashes / (2 * HASH_RANGE)).argsort()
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
