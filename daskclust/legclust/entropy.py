"""Ranks each point's neighbours by Rényi's quadratic entropy.

With p_j the vector to neighbour j, the entropy of {p_k - p_l} plus p_j falls as

    S_j = sum over k != l of exp(-c |p_j - p_k + p_l|²),    c = 1 / (4 h²)

rises. The exponent is D_jk + D_kl - D_jl + n_j + n_l - n_k, where D holds the squared distances
between neighbours and n those to the point. So S needs one exponential per pair, not per triple.
"""

import math
from typing import NamedTuple

import numpy as np

from daskclust.neighbors.found import Neighbors
from daskclust.runtime.jit import frozen, inline, kernel
from daskclust.runtime.simd import (
    LANES,
    REGISTERS,
    Vector,
    aligned,
    exp,
    fma,
    item,
    load,
    load_wide,
    narrow,
    smaller,
    store,
    where,
    wide,
)
from daskclust.runtime.tiles import COLUMN_STEP, padded

# Products of the factors stay within float64 while c n is below this for every neighbour.
LARGEST_FACTORED_EXPONENT = 60.0
# The neighbours' coordinates are copied this many at a time, so that they stay in the cache.
COLUMN_RUN = 32


class _Workspace(NamedTuple):
    """The last axis of each array runs over the points of one vector."""

    neighbors: np.ndarray  # one run of their coordinates, by column
    to_point: np.ndarray  # n
    between: np.ndarray  # D, at first only below the diagonal
    point_kernel: np.ndarray  # exp(-c n)
    pair_kernel: np.ndarray  # exp(-c D), but 0 on the diagonal
    ratios: np.ndarray  # exp(-c D_jk) / exp(-c n_k), at (k, j)
    scores: np.ndarray
    sharpness: np.ndarray  # c
    places: np.ndarray


def rank_by_entropy(points: np.ndarray, found: Neighbors, bandwidths: np.ndarray) -> np.ndarray:
    """Each point's neighbours, lowest entropy first. Ties keep the nearer one first."""
    m, d = found.points.shape[1], points.shape[1]
    p = padded(m)
    shapes = ((min(d, COLUMN_RUN), p), (p,), (m, p), (p,), (m, p), (p, p), (p,), (), ())
    space = _Workspace(*(aligned(*shape, LANES) for shape in shapes))
    space.ratios[:] = 1  # the padding is divided by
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
                space.to_point[j, lane] = item(found.squares, (start + lane, j))
        for column in range(0, points.shape[1], COLUMN_RUN):
            _measure_pairs(points, found.points[start : start + count], column, space)
        _gaussians(space)
        _factored_scores(space)
        for lane in range(count):
            if space.sharpness[lane] * space.to_point[m - 1, lane] > LARGEST_FACTORED_EXPONENT:
                _log_scores(space, lane)
        for j in range(m):
            store(space.places, (0,), _place(space.scores, j, m))
            for lane in range(count):
                place = np.uint32(item(space.places, (lane,)))
                layers[start + lane, place] = item(found.points, (start + lane, j))


@inline
def _measure_pairs(points: np.ndarray, lists: np.ndarray, first: int, space: _Workspace) -> None:
    """Add the run of columns from `first` on to the squares between the listed neighbours."""
    m, n_columns = lists.shape[1], min(COLUMN_RUN, points.shape[1] - first)
    neighbors = space.neighbors
    for j in range(m):
        for lane in range(len(lists)):
            neighbor = item(lists, (lane, j))
            for column in range(n_columns):
                neighbors[column, j, lane] = item(points, (neighbor, first + column))
    for j in range(m):
        for k in range(0, j, REGISTERS):
            square = load_wide(space.between, (j, k, 0)) if first else wide(0.0)
            for column in range(n_columns):
                gap = load_wide(neighbors, (column, k, 0)) - load(neighbors, (column, j, 0))
                square = fma(gap, gap, square)
            store(space.between, (j, k, 0), square)


@inline
def _gaussians(space: _Workspace) -> None:
    sharpness, pairs = load(space.sharpness, (0,)), space.pair_kernel
    m, p, _ = pairs.shape
    for j in range(0, m, REGISTERS):
        store(space.point_kernel, (j, 0), _gaussian(sharpness, load_wide(space.to_point, (j, 0))))
    for j in range(m):
        for k in range(0, j, REGISTERS):
            store(pairs, (j, k, 0), _gaussian(sharpness, load_wide(space.between, (j, k, 0))))
        for k in range(j):
            store(pairs, (k, j, 0), load(pairs, (j, k, 0)))
        for k in range(j, min(j + REGISTERS, p)):  # where the last wide vector overshot
            store(pairs, (j, k, 0), narrow(0.0))


@inline
def _gaussian(sharpness: Vector, square: Vector) -> Vector:
    return exp(0.0 - smaller(sharpness * square, 4 * LARGEST_FACTORED_EXPONENT))


@inline
def _factored_scores(space: _Workspace) -> None:
    """S_j is the sum over l of (ratios E)_jl / ratios_jl, times e_j."""
    m, ratios, pairs = len(space.between), space.ratios, space.pair_kernel
    for k in range(m):
        scale = 1.0 / load(space.point_kernel, (k, 0))
        for j in range(m):
            store(ratios, (k, j, 0), scale if j == k else load(pairs, (k, j, 0)) * scale)
    for j in range(0, m, REGISTERS):
        score = wide(0.0)
        for line in range(0, m, COLUMN_STEP):
            s0 = s1 = s2 = s3 = wide(0.0)
            for k in range(m):
                ratio = load_wide(ratios, (k, j, 0))
                s0 = fma(ratio, load(pairs, (k, line, 0)), s0)
                s1 = fma(ratio, load(pairs, (k, line + 1, 0)), s1)
                s2 = fma(ratio, load(pairs, (k, line + 2, 0)), s2)
                s3 = fma(ratio, load(pairs, (k, line + 3, 0)), s3)
            r0, r1 = load_wide(ratios, (line, j, 0)), load_wide(ratios, (line + 1, j, 0))
            r2, r3 = load_wide(ratios, (line + 2, j, 0)), load_wide(ratios, (line + 3, j, 0))
            score = score + (fma(s0, r1, s1 * r0) / (r0 * r1) + fma(s2, r3, s3 * r2) / (r2 * r3))
        store(space.scores, (j, 0), score * load_wide(space.point_kernel, (j, 0)))


@inline
def _log_scores(space: _Workspace, lane: int) -> None:
    """log S, term by term, for a bandwidth that is tiny beside the neighbourhood."""
    m, c = len(space.between), space.sharpness[lane]
    n, between = space.to_point[:, lane], space.between[:, :, lane]
    for j in range(m):
        for k in range(j):
            between[k, j] = between[j, k]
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
def _place(scores: np.ndarray, j: int, m: int) -> Vector:
    score, place = load(scores, (j, 0)), narrow(0.0)
    for k in range(j):
        place = where(score <= load(scores, (k, 0)), place + 1.0, place)
    for k in range(j + 1, m):
        place = where(score < load(scores, (k, 0)), place + 1.0, place)
    return place
