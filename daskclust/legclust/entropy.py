"""Ranks each point's neighbours by Rényi's quadratic entropy.

With p_j the vector to neighbour j, the entropy of {p_k - p_l} plus p_j falls as

    S_j = sum over k != l of exp(-c |p_j - p_k + p_l|²),    c = 1 / (4 h²)

rises. The exponent is D_jk + D_kl - D_jl + n_j + n_l - n_k, where D holds the squared distances
between neighbours and n those to the point. So S needs one exponential per pair, not per triple.
"""

import math
from typing import NamedTuple

import numpy as np

from daskclust.neighbors.tree_search import Neighbors
from daskclust.runtime.jit import frozen, inline, kernel
from daskclust.runtime.simd import (
    LANES,
    Vector,
    aligned,
    exp,
    fma,
    item,
    load,
    narrow,
    smaller,
    store,
    where,
)

# Products of the factors stay within float64 while c n is below this for every neighbour.
LARGEST_FACTORED_EXPONENT = 60.0


class _Workspace(NamedTuple):
    """The last axis of each array runs over the points of one vector."""

    neighbors: np.ndarray  # their coordinates
    to_point: np.ndarray  # n
    between: np.ndarray  # D
    point_kernel: np.ndarray  # exp(-c n)
    pair_kernel: np.ndarray  # exp(-c D), but 0 on the diagonal
    ratios: np.ndarray
    scores: np.ndarray
    sharpness: np.ndarray  # c


def rank_by_entropy(points: np.ndarray, found: Neighbors, bandwidths: np.ndarray) -> np.ndarray:
    """Each point's neighbours, lowest entropy first. Ties keep the nearer one first."""
    m, d = found.points.shape[1], points.shape[1]
    shapes = ((m, d), (m,), (m, m), (m,), (m, m), (m,), (m,), ())
    space = _Workspace(*(aligned(*shape, LANES) for shape in shapes))
    sharpness = 0.25 / np.maximum(bandwidths, 1e-150) ** 2
    layers = np.empty_like(found.points)
    _rank(frozen(points), found, sharpness, space, layers)
    return layers


@kernel
def _rank(
    points: np.ndarray,
    found: Neighbors,
    sharpness: np.ndarray,
    space: _Workspace,
    layers: np.ndarray,
) -> None:
    n_points, m = layers.shape
    for start in range(0, n_points, LANES):
        count = min(LANES, n_points - start)
        for lane in range(count):
            space.sharpness[lane] = sharpness[start + lane]
            for j in range(m):
                neighbor = item(found.points, (start + lane, j))
                space.to_point[j, lane] = item(found.squares, (start + lane, j))
                for column in range(points.shape[1]):
                    space.neighbors[j, column, lane] = item(points, (neighbor, column))
        _measure_pairs(space)
        _factored_scores(space)
        for lane in range(count):
            if space.sharpness[lane] * space.to_point[m - 1, lane] > LARGEST_FACTORED_EXPONENT:
                _log_scores(space, lane)
        for j in range(m):
            store(space.ratios, (0, 0), _place(space.scores, j))
            for lane in range(count):
                place = np.uint32(item(space.ratios, (0, lane)))
                layers[start + lane, place] = item(found.points, (start + lane, j))


@inline
def _measure_pairs(space: _Workspace) -> None:
    m, n_columns, _ = space.neighbors.shape
    sharpness = load(space.sharpness, (0,))
    for j in range(m):
        store(space.point_kernel, (j, 0), _gaussian(sharpness, load(space.to_point, (j, 0))))
        for k in range(j):
            square = narrow(0.0)
            for column in range(n_columns):
                gap = load(space.neighbors, (j, column, 0)) - load(space.neighbors, (k, column, 0))
                square = fma(gap, gap, square)
            gaussian = _gaussian(sharpness, square)
            for a, b in ((j, k), (k, j)):
                store(space.between, (a, b, 0), square)
                store(space.pair_kernel, (a, b, 0), gaussian)


@inline
def _gaussian(sharpness: Vector, square: Vector) -> Vector:
    return exp(0.0 - smaller(sharpness * square, 4 * LARGEST_FACTORED_EXPONENT))


@inline
def _factored_scores(space: _Workspace) -> None:
    m = len(space.scores)
    for j in range(m):
        for k in range(m):
            pair = narrow(1.0) if k == j else load(space.pair_kernel, (j, k, 0))
            store(space.ratios, (k, 0), pair / load(space.point_kernel, (k, 0)))
        score = narrow(0.0)
        for line in range(m):
            inner = narrow(0.0)
            for k in range(m):
                inner = fma(
                    load(space.ratios, (k, 0)), load(space.pair_kernel, (line, k, 0)), inner
                )
            score = score + inner / load(space.ratios, (line, 0))
        store(space.scores, (j, 0), score * load(space.point_kernel, (j, 0)))


@inline
def _log_scores(space: _Workspace, lane: int) -> None:
    """log S, term by term, for a bandwidth that is tiny beside the neighbourhood."""
    m, c = len(space.scores), space.sharpness[lane]
    n, between = space.to_point[:, lane], space.between[:, :, lane]
    for j in range(m):
        least, total = np.inf, 0.0
        for k in range(m):
            for other in range(m):
                if other == k:
                    continue
                square = between[j, k] + between[k, other] - between[j, other]
                square += n[j] + n[other] - n[k]
                if square < least:
                    least, total = square, total * math.exp(c * (square - least))
                total += math.exp(c * (least - square))
        space.scores[j, lane] = math.log(total) / c - least


@inline
def _place(scores: np.ndarray, j: int) -> Vector:
    score, place = load(scores, (j, 0)), narrow(0.0)
    for k in range(j):
        place = where(score <= load(scores, (k, 0)), place + 1.0, place)
    for k in range(j + 1, len(scores)):
        place = where(score < load(scores, (k, 0)), place + 1.0, place)
    return place
