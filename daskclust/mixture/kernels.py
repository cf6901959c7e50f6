"""The E-step and the sufficient statistics for one block of rows.

Every difference is taken from a component's own mean. Expanding the squares about one common
origin would allow a plain matrix product, but it cancels for tight clusters that lie far apart.

Shapes use k for components, d for columns, and p for d padded to a multiple of `COLUMN_STEP`.
"""

import itertools
import math
from typing import NamedTuple

import numpy as np

from daskclust.runtime.jit import inline, kernel
from daskclust.runtime.simd import (
    LANES,
    REGISTERS,
    WIDE,
    Vector,
    add_sums,
    any_lane,
    exp,
    fma,
    item,
    item_stack,
    larger,
    load,
    load_stack,
    load_wide,
    narrow,
    prefetch,
    store,
    where,
    wide,
)
from daskclust.runtime.tiles import COLUMN_STEP, fill_tile, new_tile, squared_distance, tile_rows

# A responsibility below e**-50 of the row's largest cannot change a float64 sum. It is set to
# zero, so that components can skip the rows that are far from them.
NEGLIGIBLE = -50.0
# The lines of `Workspace.summary`.
PEAK, SCALED_DENSITY, BEST = range(3)


class Components(NamedTuple):
    n_columns: int
    means: np.ndarray  # (k, p)
    factors: np.ndarray  # (k,) or (k, p) inverse variances, or (k, p, p) triangular whitening
    offsets: np.ndarray  # (k,) log of weight times normaliser


class Moments(NamedTuple):
    """Sums weighted by responsibility, about each component's mean."""

    counts: np.ndarray  # (k,)
    first: np.ndarray  # (k, p)
    second: np.ndarray  # shaped as `factors`; of matrices, only the lower triangle is meaningful


class Workspace(NamedTuple):
    tile: np.ndarray
    responsibilities: np.ndarray  # one line per component
    squares: np.ndarray  # the squared distances to spherical components
    summary: np.ndarray  # the largest log joint density, density over it, and whose it is
    differences: np.ndarray
    weighted: np.ndarray
    near: np.ndarray  # for each component, the narrow vectors of rows for which it is responsible
    n_near: np.ndarray


def new_workspace(components: Components) -> Workspace:
    k, p = components.means.shape
    for_products = p if components.factors.ndim == 3 else 0
    borders = list(itertools.accumulate((p, k, k, 3, for_products, for_products), initial=0))
    # Products gain more from long lines than from the cache.
    lines = new_tile(borders[-1], cached_lines=0 if for_products else p)
    near, n_near = np.zeros((k, lines.shape[1] // LANES), np.intp), np.zeros(k, np.intp)
    return Workspace._make([*(lines[a:b] for a, b in itertools.pairwise(borders)), near, n_near])


@kernel
def accumulate(
    block: np.ndarray,
    weights: np.ndarray,
    components: Components,
    space: Workspace,
    moments: Moments,
) -> float:
    """Add the block to `moments` and return its log-likelihood. Empty `weights` are all 1."""
    factors = components.factors
    log_likelihood, step = 0.0, tile_rows(space.tile)
    for start in range(0, len(block), step):
        count = fill_tile(block[start : start + step], space.tile)
        _e_step(count, components, factors, space, block[start + step : start + 2 * step])
        if len(weights):
            log_likelihood += _apply_weights(weights[start : start + count], space)
        else:
            log_likelihood += _log_likelihood(count, space.summary)
        _add_tile(count, components, factors, space, moments)
    return log_likelihood


@kernel
def evaluate(
    block: np.ndarray,
    components: Components,
    space: Workspace,
    labels: np.ndarray,
    probabilities: np.ndarray,
    log_densities: np.ndarray,
) -> bool:
    """Fill those of the last three arrays that are not empty.

    Returns whether any row has no density, as one with a missing value has not.
    """
    summary, responsibilities = space.summary, space.responsibilities
    step, n_lost = tile_rows(space.tile), 0
    for start in range(0, len(block), step):
        count = fill_tile(block[start : start + step], space.tile)
        _e_step(
            count, components, components.factors, space, block[start + step : start + 2 * step]
        )
        for row in range(count):
            n_lost += item(summary, (PEAK, row)) == -np.inf
        for row in range(count if len(labels) else 0):
            labels[start + row] = summary[BEST, row]
        for row in range(count if len(probabilities) else 0):
            for component in range(len(responsibilities)):
                probabilities[start + row, component] = responsibilities[component, row]
        for row in range(count if len(log_densities) else 0):
            log_densities[start + row] = summary[PEAK, row] + math.log(summary[SCALED_DENSITY, row])
    return n_lost > 0


# `factors` is passed on its own because numba drops the dead side of a test on `ndim`
# only for a direct argument.
@kernel
def _e_step(
    count: int, components: Components, factors: np.ndarray, space: Workspace, upcoming: np.ndarray
) -> None:
    """Fill `responsibilities` and `summary`, and meanwhile prefetch the `upcoming` rows."""
    fetched, per_step = 0, -(-WIDE * components.n_columns // len(factors))
    responsibilities, means, n_components = space.responsibilities, components.means, len(factors)
    for row in range(0, count, WIDE):
        peak, best = wide(-np.inf), wide(0.0)
        for component in range(n_components):
            fetched = prefetch(upcoming, fetched, per_step)
            if factors.ndim == 1:
                square = squared_distance(space.tile, row, means, component, components.n_columns)
                store(space.squares, (component, row), square)
                distance = square * item(factors, (component,))
            elif factors.ndim == 2:
                distance = _diagonal_distance(row, component, components, space)
            else:
                distance = _full_distance(row, component, components, space)
            log_joint = fma(distance, -0.5, item(components.offsets, (component,)))
            store(responsibilities, (component, row), log_joint)
            best = where(peak < log_joint, component, best)
            peak = larger(log_joint, peak)
        density = wide(0.0)
        for component in range(n_components):
            relative = load_wide(responsibilities, (component, row)) - peak
            responsibility = where(relative < NEGLIGIBLE, 0.0, exp(larger(relative, NEGLIGIBLE)))
            store(responsibilities, (component, row), responsibility)
            density = density + responsibility
        scale = 1.0 / density
        for component in range(n_components):
            store(
                responsibilities,
                (component, row),
                load_wide(responsibilities, (component, row)) * scale,
            )
        store(space.summary, (PEAK, row), peak)
        store(space.summary, (SCALED_DENSITY, row), density)
        store(space.summary, (BEST, row), best)
    for unused_lane in range(count, -(-count // LANES) * LANES):
        for component in range(n_components):
            responsibilities[component, unused_lane] = 0.0


@inline
def _diagonal_distance(
    row: int, component: int, components: Components, space: Workspace
) -> Vector:
    n_columns, means, factors, _ = components
    even = odd = wide(0.0)
    for column in range(0, n_columns, 2):
        a = load_wide(space.tile, (column, row)) - item(means, (component, column))
        b = load_wide(space.tile, (column + 1, row)) - item(means, (component, column + 1))
        even = fma(a * item(factors, (component, column)), a, even)
        odd = fma(b * item(factors, (component, column + 1)), b, odd)
    return even + odd


@inline
def _full_distance(row: int, component: int, components: Components, space: Workspace) -> Vector:
    n_columns, means, factors, _ = components
    for column in range(n_columns):
        difference = load_wide(space.tile, (column, row)) - item(means, (component, column))
        store(space.differences, (column, 0), difference)
    distance = wide(0.0)
    for line in range(0, n_columns, COLUMN_STEP):
        y0 = y1 = y2 = y3 = wide(0.0)
        for column in range(min(line + COLUMN_STEP, n_columns)):
            difference = load_wide(space.differences, (column, 0))
            y0 = fma(difference, item(factors, (component, line, column)), y0)
            y1 = fma(difference, item(factors, (component, line + 1, column)), y1)
            y2 = fma(difference, item(factors, (component, line + 2, column)), y2)
            y3 = fma(difference, item(factors, (component, line + 3, column)), y3)
        distance = distance + (fma(y0, y0, y1 * y1) + fma(y2, y2, y3 * y3))
    return distance


@inline
def _log_likelihood(count: int, summary: np.ndarray) -> float:
    log_likelihood = 0.0
    # Scaled densities lie between 1 and k, so 32 of them need only one logarithm.
    for start in range(0, count, 32):
        product = 1.0
        for row in range(start, min(start + 32, count)):
            log_likelihood += item(summary, (PEAK, row))
            product *= item(summary, (SCALED_DENSITY, row))
        log_likelihood += math.log(product)
    return log_likelihood


@inline
def _apply_weights(weights: np.ndarray, space: Workspace) -> float:
    """Scale the responsibilities, and return the weighted log-likelihood."""
    for component in range(len(space.responsibilities)):
        for row in range(len(weights)):
            space.responsibilities[component, row] *= weights[row]
    log_likelihood, summary = 0.0, space.summary
    for row in range(len(weights)):
        log_likelihood += weights[row] * (
            summary[PEAK, row] + math.log(summary[SCALED_DENSITY, row])
        )
    return log_likelihood


@inline
def _add_tile(
    count: int, components: Components, factors: np.ndarray, space: Workspace, moments: Moments
) -> None:
    for component in range(len(factors)):
        n_near, count_lanes, squares = 0, narrow(0.0), narrow(0.0)
        for row in range(0, count, LANES):
            responsibility = load(space.responsibilities, (component, row))
            count_lanes = count_lanes + responsibility
            if factors.ndim == 1:
                squares = fma(responsibility, load(space.squares, (component, row)), squares)
            space.near[component, n_near] = row
            n_near += any_lane(narrow(0.0) < responsibility)
        space.n_near[component] = n_near
        # The spare lanes hold zeros, and complete a pair.
        space.near[component, n_near] = tile_rows(space.tile)
        add_sums(moments.counts, (component,), count_lanes)
        if factors.ndim == 1:
            add_sums(moments.second, (component,), squares)
        if factors.ndim == 3 and n_near:
            _add_products(n_near, component, components, space, moments)
    if factors.ndim < 3:
        # Columns are the outer loop, so that their lines of the tile stay in the nearest cache.
        for column in range(0, components.n_columns, REGISTERS):
            for component in range(len(factors)):
                mean = item_stack(components.means, (component, column))
                if factors.ndim == 1:
                    _add_sums(column, component, mean, space, moments)
                else:
                    _add_sums_and_squares(column, component, mean, space, moments)


@inline
def _add_sums(
    column: int, component: int, mean: Vector, space: Workspace, moments: Moments
) -> None:
    even = odd = wide(0.0)
    for i in range(0, item(space.n_near, (component,)), 2):
        a, b = item(space.near, (component, i)), item(space.near, (component, i + 1))
        even = fma(
            load_stack(space.tile, (column, a)) - mean,
            load(space.responsibilities, (component, a)),
            even,
        )
        odd = fma(
            load_stack(space.tile, (column, b)) - mean,
            load(space.responsibilities, (component, b)),
            odd,
        )
    add_sums(moments.first, (component, column), even + odd)


@inline
def _add_sums_and_squares(
    column: int, component: int, mean: Vector, space: Workspace, moments: Moments
) -> None:
    sums = squares = wide(0.0)
    for i in range(item(space.n_near, (component,))):
        row = item(space.near, (component, i))
        difference = load_stack(space.tile, (column, row)) - mean
        weighted = difference * load(space.responsibilities, (component, row))
        sums = sums + weighted
        squares = fma(weighted, difference, squares)
    add_sums(moments.first, (component, column), sums)
    add_sums(moments.second, (component, column), squares)


@inline
def _add_products(
    n_near: int, component: int, components: Components, space: Workspace, moments: Moments
) -> None:
    n_columns, weighted = components.n_columns, space.weighted
    for column in range(n_columns):
        mean, sums = item(components.means, (component, column)), narrow(0.0)
        for i in range(n_near):
            row = item(space.near, (component, i))
            difference = load(space.tile, (column, row)) - mean
            product = difference * load(space.responsibilities, (component, row))
            store(space.differences, (column, i * LANES), difference)
            store(weighted, (column, i * LANES), product)
            sums = sums + product
        add_sums(moments.first, (component, column), sums)
    for line in range(0, n_columns, COLUMN_STEP):
        for column in range(0, min(line + COLUMN_STEP, n_columns), REGISTERS):
            s0 = s1 = s2 = s3 = wide(0.0)
            for i in range(n_near):
                differences = load_stack(space.differences, (column, i * LANES))
                s0 = fma(load(weighted, (line, i * LANES)), differences, s0)
                s1 = fma(load(weighted, (line + 1, i * LANES)), differences, s1)
                s2 = fma(load(weighted, (line + 2, i * LANES)), differences, s2)
                s3 = fma(load(weighted, (line + 3, i * LANES)), differences, s3)
            add_sums(moments.second, (component, line, column), s0)
            add_sums(moments.second, (component, line + 1, column), s1)
            add_sums(moments.second, (component, line + 2, column), s2)
            add_sums(moments.second, (component, line + 3, column), s3)
