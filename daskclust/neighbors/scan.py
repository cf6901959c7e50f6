"""Compares many queries with many points, as a matrix product.

The product is taken in float32 and only rules pairs out, with a margin that covers its rounding.
The few pairs that remain are measured in float64 by differences, so the result is exact.
"""

import math
from typing import NamedTuple

import numpy as np

from daskclust.neighbors.found import Neighbors, insert, nothing_found
from daskclust.runtime.jit import all_readonly, inline, kernel, readonly
from daskclust.runtime.simd import (
    LANES,
    WIDE,
    Vector,
    aligned,
    fma,
    item,
    lane_bits,
    load,
    load_wide,
    lowest_bit,
    narrow,
    total,
    wide_float32,
)

PANEL = 2 * WIDE  # queries in one wide vector of float32
CHUNK = 128  # points that stay in the nearest cache while all the panels pass
FLOAT32_ROUNDING = 2.0**-24
UNDERFLOW = 1e-30
# Queries whose float32 copies stay in the second cache together.
BATCH_VALUES = 2**16


class Searched(NamedTuple):
    """The points, or the queries. A query never finds a point of its own group."""

    values: np.ndarray
    groups: np.ndarray

    @staticmethod
    def ungrouped(values: np.ndarray) -> Searched:
        return Searched(values, np.full(len(values), np.nan))

    def part(self, rows: slice | np.ndarray) -> Searched:
        return all_readonly(Searched(self.values[rows], self.groups[rows]))


class Workspace(NamedTuple):
    """Coordinates are taken from a centre and scaled to at most 1."""

    chosen: np.ndarray  # the queries to compare
    panels: np.ndarray  # (panels, d, PANEL) their coordinates times -2
    groups: np.ndarray
    query_norms: np.ndarray
    limits: np.ndarray  # the largest norm plus product that can still be a neighbour
    chunk: np.ndarray  # (CHUNK, d)
    chunk_norms: np.ndarray


def _new_workspace(n_queries: int, n_columns: int) -> Workspace:
    n_panels = -(-n_queries // PANEL)
    return Workspace(
        chosen=np.arange(n_queries),
        panels=aligned(n_panels, n_columns, PANEL, dtype=np.float32),
        groups=aligned(n_panels * PANEL),
        query_norms=np.zeros(n_queries),
        limits=aligned(n_panels * PANEL, dtype=np.float32),
        chunk=aligned(CHUNK, n_columns, dtype=np.float32),
        chunk_norms=aligned(CHUNK, dtype=np.float32),
    )


def batches(n_queries: int, n_columns: int) -> tuple[list[slice], Workspace]:
    """Equal runs of queries that are scanned together, and room for any of them."""
    n_batches = math.ceil(n_queries / max(BATCH_VALUES // n_columns, 4 * PANEL))
    step = math.ceil(n_queries / n_batches) if n_queries else 1
    runs = [slice(start, start + step) for start in range(0, n_queries, step)]
    return runs, _new_workspace(step, n_columns)


def scan_nearest(points: Searched, keys: np.ndarray, queries: Searched) -> Neighbors:
    """The nearest of all the points to each query."""
    points, keys = all_readonly(points), readonly(keys)
    span, center = (0, len(keys)), readonly(points.values.mean(axis=0))
    extent = largest_offset(points.values, center)
    found = nothing_found(len(queries.values), 1)
    runs, space = batches(*queries.values.shape)
    for run in runs:
        batch = queries.part(run)
        scan(points, keys, span, center, extent, batch, len(batch.values), space, found.part(run))
    return found


def largest_offset(values: np.ndarray, center: np.ndarray) -> float:
    """How far the rows lie from the centre in any column."""
    return float(max((values.max(axis=0) - center).max(), (center - values.min(axis=0)).max()))


@kernel
def scan(
    points: Searched,
    keys: np.ndarray,
    span: tuple[int, int],
    center: np.ndarray,
    extent: float,
    queries: Searched,
    n_chosen: int,
    space: Workspace,
    found: Neighbors,
) -> None:
    """Add the span's points, which lie within `extent` of `center` in every column, to `found`."""
    n_columns = len(center)
    for i in range(n_chosen):
        extent = max(extent, _row_offset(queries.values[space.chosen[i]], center))
    scale = 1 / max(extent, 1e-150)
    # Shrinking the norms by this much outweighs all rounding in the sum of norms and products.
    shrink = 1 - 4 * (n_columns + 4) * FLOAT32_ROUNDING
    space.limits[n_chosen : -(-n_chosen // PANEL) * PANEL] = -np.inf
    for i in range(n_chosen):
        line = space.panels[i // PANEL, :, i % PANEL]
        norm = _convert(queries.values[space.chosen[i]], center, -2 * scale, line)
        space.groups[i] = queries.groups[space.chosen[i]]
        space.query_norms[i] = shrink * norm / 4 - UNDERFLOW
        _set_limit(i, scale, space, found)

    for start in range(span[0], span[1], CHUNK):
        size = min(CHUNK, span[1] - start)
        space.chunk_norms[size:] = np.nan
        for row in range(size):
            norm = _convert(points.values[start + row], center, scale, space.chunk[row])
            space.chunk_norms[row] = shrink * norm
        for first in range(0, n_chosen, PANEL):
            for row in range(0, size, 4):
                hits = _compare(first // PANEL, row, space)
                if hits[0] | hits[1] | hits[2] | hits[3] == 0:
                    continue
                for offset in range(4):
                    bits, point = hits[offset], start + row + offset
                    while bits:
                        i = first + lowest_bit(bits)
                        bits &= bits - 1
                        query, group = space.chosen[i], item(points.groups, (point,))
                        if item(space.groups, (i,)) == group:
                            bits &= ~_in_group(first, group, space)
                            continue
                        square = square_between(queries.values, query, points.values, point)
                        insert(found, query, point, square, keys)
                        _set_limit(i, scale, space, found)


@inline
def square_between(a: np.ndarray, i: int, b: np.ndarray, j: int) -> float:
    whole, sums = a.shape[1] - a.shape[1] % LANES, narrow(0.0)
    for column in range(0, whole, LANES):
        differences = load(a, (i, column)) - load(b, (j, column))
        sums = fma(differences, differences, sums)
    square = total(sums)
    for column in range(whole, a.shape[1]):
        square += (item(a, (i, column)) - item(b, (j, column))) ** 2
    return square


@inline
def _in_group(first: int, group: float, space: Workspace) -> int:
    """The queries of a panel that are in this group. In a large one, nearly all are hits."""
    low, high = load_wide(space.groups, (first,)), load_wide(space.groups, (first + WIDE,))
    return lane_bits(low == group) | lane_bits(high == group) << WIDE


@inline
def _row_offset(row: np.ndarray, center: np.ndarray) -> float:
    largest = 0.0
    for column in range(len(center)):
        largest = max(largest, abs(row[column] - center[column]))
    return largest


@inline
def _convert(row: np.ndarray, center: np.ndarray, scale: float, out: np.ndarray) -> float:
    """Returns the squared norm."""
    norm = 0.0
    for column in range(len(center)):
        value = (row[column] - center[column]) * scale
        out[column] = value
        norm += value * value
    return norm


@inline
def _set_limit(i: int, scale: float, space: Workspace, found: Neighbors) -> None:
    worst = found.squares[space.chosen[i], found.squares.shape[1] - 1]
    space.limits[i] = worst * scale * scale * (1 + 4 * FLOAT32_ROUNDING) - space.query_norms[i]


@inline
def _compare(panel: int, row: int, space: Workspace) -> tuple[int, int, int, int]:
    """For each of four points, the queries of the panel that it may be a neighbour of."""
    chunk = space.chunk
    s0, s1 = _norm(row, space), _norm(row + 1, space)
    s2, s3 = _norm(row + 2, space), _norm(row + 3, space)
    for column in range(chunk.shape[1]):
        queries = load_wide(space.panels, (panel, column, 0))
        s0 = fma(queries, item(chunk, (row, column)), s0)
        s1 = fma(queries, item(chunk, (row + 1, column)), s1)
        s2 = fma(queries, item(chunk, (row + 2, column)), s2)
        s3 = fma(queries, item(chunk, (row + 3, column)), s3)
    limits = load_wide(space.limits, (panel * PANEL,))
    return (
        lane_bits(s0 <= limits),
        lane_bits(s1 <= limits),
        lane_bits(s2 <= limits),
        lane_bits(s3 <= limits),
    )


@inline
def _norm(row: int, space: Workspace) -> Vector:
    return wide_float32(item(space.chunk_norms, (row,)))
