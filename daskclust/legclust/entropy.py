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
from daskclust.neighbors.tanimoto import distance_from_counts
from daskclust.runtime import pages
from daskclust.runtime.jit import inline, kernel, readonly
from daskclust.runtime.popcount import by_dtype, shared_bits
from daskclust.runtime.simd import (
    LANES,
    REGISTERS,
    Vector,
    aligned,
    exp,
    fma,
    item,
    load,
    load_first,
    load_wide,
    narrow,
    prefetch_row,
    smaller,
    store,
    transpose_square,
    where,
    wide,
)
from daskclust.runtime.tiles import COLUMN_STEP, padded

# Products of the factors stay within float64 while c n is below this for every neighbour.
LARGEST_FACTORED_EXPONENT = 60.0
# The neighbours' coordinates are copied this many at a time, so that they stay in the cache.
COLUMN_RUN = 16


class _Workspace(NamedTuple):
    """The last axis of each array runs over the points of one vector."""

    lines: np.ndarray  # (LANES, COLUMN_RUN) the coordinates of one neighbour of each
    neighbors: np.ndarray  # one run of their coordinates, by column
    squares: np.ndarray  # D below the diagonal, and n in a last line
    gaussians: np.ndarray  # exp(-c D) but 0 on the diagonal, and exp(-c n) in a last line
    ratios: np.ndarray  # exp(-c D_jk) / exp(-c n_k), at (k, j)
    scores: np.ndarray
    sharpness: np.ndarray  # c
    places: np.ndarray


def _shapes(m: int) -> tuple[tuple[int, ...], ...]:
    p = padded(m)
    # The spare line keeps the columns from competing for the same cache sets.
    neighbors = (COLUMN_RUN, p + 1)
    return neighbors, (m + 1, p), (m + 1, p), (p, p), (p,), (), ()


def ranking_bytes(n_layers: int) -> int:
    """What a task needs however few its points are."""
    return 8 * LANES * sum(map(math.prod, _shapes(n_layers)))


def rank_by_entropy(points: np.ndarray, found: Neighbors, bandwidths: np.ndarray) -> np.ndarray:
    """Each point's neighbours, lowest entropy first. Ties keep the nearer one first."""
    if pages.are_scattered(points, found.points):
        numbers, places = np.unique(found.points, return_inverse=True)
        found = Neighbors(places.astype(np.int32), found.squares)
        return numbers.take(rank_by_entropy(pages.take(points, numbers), found, bandwidths))
    shapes = _shapes(found.points.shape[1])
    space = _Workspace(aligned(LANES, COLUMN_RUN), *(aligned(*shape, LANES) for shape in shapes))
    space.ratios[:] = 1  # the padding is divided by
    sharpness = 0.25 / np.maximum(bandwidths, 1e-150) ** 2
    layers = np.empty_like(found.points)
    _rank(readonly(points), found, sharpness, space, layers)

    steep = np.flatnonzero(sharpness * found.squares[:, -1] > LARGEST_FACTORED_EXPONENT)
    if len(steep):
        found, scores = found.part(steep), np.empty((len(steep), layers.shape[1]))
        _log_scores(readonly(points), found, sharpness[steep], space, scores)
        order = np.argsort(-scores, axis=1, kind="stable")
        layers[steep] = np.take_along_axis(found.points, order, axis=1)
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
                space.squares[m, j, lane] = item(found.squares, (start + lane, j))
        _measure_pairs_for(points)(points, found.points, start, count, space)
        _gaussians(space)
        _factored_scores(space)
        for j in range(m):
            store(space.places, (0,), _place(space.scores, j, m))
            for lane in range(count):
                place = np.uint32(item(space.places, (lane,)))
                layers[start + lane, place] = item(found.points, (start + lane, j))


@inline
def _measure_numbers(
    points: np.ndarray, lists: np.ndarray, start: int, count: int, space: _Workspace
) -> None:
    """D, for `count` lists of neighbours from `start` on."""
    last, m, neighbors = len(lists) - 1, lists.shape[1], space.neighbors
    for first in range(0, points.shape[1], COLUMN_RUN):
        n_columns = min(COLUMN_RUN, points.shape[1] - first)
        for j in range(m):
            for lane in range(count):
                if first == 0:
                    prefetch_row(points, item(lists, (min(start + LANES + lane, last), j)))
                neighbor = item(lists, (start + lane, j))
                for column in range(0, n_columns, LANES):
                    values = load_first(points, (neighbor, first + column), n_columns - column)
                    store(space.lines, (lane, column), values)
            for column in range(0, n_columns, LANES):
                transpose_square(space.lines, (0, column), neighbors, (column, j, 0))
            for k in range(0, j, REGISTERS):
                square = load_wide(space.squares, (j, k, 0)) if first else wide(0.0)
                for column in range(n_columns):
                    gap = load_wide(neighbors, (column, k, 0)) - load(neighbors, (column, j, 0))
                    square = fma(gap, gap, square)
                store(space.squares, (j, k, 0), square)


@inline
def _measure_bits(
    points: np.ndarray, lists: np.ndarray, start: int, count: int, space: _Workspace
) -> None:
    """The same under the Tanimoto distance. The scores hold each neighbour's bits meanwhile."""
    bits = space.scores
    for lane in range(count):
        for j in range(lists.shape[1]):
            prefetch_row(points, item(lists, (min(start + lane + 1, len(lists) - 1), j)))
            neighbor = item(lists, (start + lane, j))
            bits[j, lane] = own = shared_bits(points, neighbor, points, neighbor)
            for k in range(j):
                shared = shared_bits(points, neighbor, points, item(lists, (start + lane, k)))
                space.squares[j, k, lane] = distance_from_counts(shared, own + bits[k, lane])


_measure_pairs_for = by_dtype(_measure_numbers, _measure_bits)


@inline
def _gaussians(space: _Workspace) -> None:
    sharpness, gaussians = load(space.sharpness, (0,)), space.gaussians
    m, p = len(gaussians) - 1, gaussians.shape[1]
    for j in range(m + 1):
        for k in range(0, j, REGISTERS):
            exponent = sharpness * load_wide(space.squares, (j, k, 0))
            store(gaussians, (j, k, 0), exp(0.0 - smaller(exponent, 4 * LARGEST_FACTORED_EXPONENT)))
    for j in range(m):
        for k in range(j):
            store(gaussians, (k, j, 0), load(gaussians, (j, k, 0)))
        for k in range(j, min(j + REGISTERS, p)):  # where the last wide vector overshot
            store(gaussians, (j, k, 0), narrow(0.0))


@inline
def _factored_scores(space: _Workspace) -> None:
    """S_j is the sum over l of (ratios E)_jl / ratios_jl, times e_j."""
    m, ratios, pairs = len(space.gaussians) - 1, space.ratios, space.gaussians
    for k in range(m):
        scale = 1.0 / load(pairs, (m, k, 0))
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
        store(space.scores, (j, 0), score * load_wide(pairs, (m, j, 0)))


@inline
def _place(scores: np.ndarray, j: int, m: int) -> Vector:
    score, place = load(scores, (j, 0)), narrow(0.0)
    for k in range(j):
        place = where(score <= load(scores, (k, 0)), place + 1.0, place)
    for k in range(j + 1, m):
        place = where(score < load(scores, (k, 0)), place + 1.0, place)
    return place


@kernel
def _log_scores(
    points: np.ndarray,
    found: Neighbors,
    sharpness: np.ndarray,
    space: _Workspace,
    scores: np.ndarray,
) -> None:
    """Scores that rise with S, for a bandwidth that is tiny beside the neighbourhood."""
    n_points, m = scores.shape
    for start in range(0, n_points, LANES):
        count = min(LANES, n_points - start)
        _measure_pairs_for(points)(points, found.points, start, count, space)
        for j in range(m):
            store(space.squares, (j, j, 0), narrow(0.0))
            for k in range(j):
                store(space.squares, (k, j, 0), load(space.squares, (j, k, 0)))
        for point in range(start, start + count):
            between = space.squares[:, :, point - start]
            for j in range(m):
                scores[point, j] = _log_score(j, between, found.squares[point], sharpness[point])


@inline
def _log_score(j: int, between: np.ndarray, n: np.ndarray, c: float) -> float:
    """log(S_j) / c, term by term."""
    least, total = np.inf, 0.0
    for k in range(len(n)):
        for other in range(len(n)):
            if other == k:
                continue
            square = between[j, k] + between[k, other] - between[j, other]
            square += n[j] + n[other] - n[k]
            if square < least:
                least, total = square, total * math.exp(c * (square - least))
            total += math.exp(c * (least - square))
    return math.log(total) / c - least
