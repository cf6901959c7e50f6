"""Compares many queries with many points.

For numbers, that is a matrix product. It is taken in float32 and only rules pairs out, with a
margin that covers its rounding. The few pairs that remain are measured in float64 by differences,
so the result is exact. For bits, short folds rule pairs out, and the rest are counted in full.
"""

import math
from typing import NamedTuple

import numpy as np

from daskclust.neighbors.found import Neighbors, insert, insert_by_vectors, nothing_found
from daskclust.neighbors.tanimoto import are_bits, distance_from_counts, may_be_within
from daskclust.runtime.jit import all_readonly, inline, kernel, readonly
from daskclust.runtime.popcount import FOLD_LINES, by_dtype, differing_bits, fold, shared_bits
from daskclust.runtime.simd import (
    LANES,
    Vector,
    aligned,
    fma,
    item,
    lane_bits,
    load,
    load_first,
    load_lanes,
    load_pair,
    lowest_bit,
    narrow,
    pair_float32,
    prefetch_row,
    square_between,
    store,
    total,
)

PANEL = 4 * LANES  # queries in two registers of float32
CHUNK = 128  # points that stay in the nearest cache while all the panels pass
FLOAT32_ROUNDING = 2.0**-24
UNDERFLOW = 1e-30
AHEAD = 8  # rows that are fetched before their turn
# Queries whose float32 copies stay in the second cache together.
BATCH_VALUES = 2**16


class Searched(NamedTuple):
    """The points, or the queries. A query never finds a point of its own group."""

    values: np.ndarray
    groups: np.ndarray

    @staticmethod
    def ungrouped(values: np.ndarray) -> Searched:
        return Searched(values, np.full(len(values), np.nan))

    @staticmethod
    def numbered(centers: np.ndarray) -> Searched:
        """Centres as points to search among. Their groups also serve as keys."""
        return Searched(centers, np.arange(len(centers), dtype=float))

    def part(self, rows: slice | np.ndarray) -> Searched:
        return all_readonly(Searched(self.values[rows], self.groups[rows]))


class Workspace(NamedTuple):
    """Coordinates are taken from a centre and scaled to at most 1."""

    chosen: np.ndarray  # the queries to compare
    panels: np.ndarray  # (panels, d, PANEL) their coordinates times -2
    groups: np.ndarray
    query_norms: np.ndarray
    limits: np.ndarray  # the largest norm plus product that can still be a neighbour
    chunk: np.ndarray  # (CHUNK, d), padded to whole vectors
    chunk_norms: np.ndarray  # or the counts of bits
    folds: np.ndarray  # of a chunk of bits, and then of one query


def _new_workspace(n_queries: int, n_columns: int) -> Workspace:
    n_panels = -(-n_queries // PANEL)
    return Workspace(
        chosen=np.arange(n_queries),
        panels=aligned(n_panels, n_columns, PANEL, dtype=np.float32),
        groups=aligned(n_panels * PANEL),
        query_norms=np.zeros(n_queries),
        limits=aligned(n_panels * PANEL, dtype=np.float32),
        chunk=aligned(CHUNK, -(-n_columns // LANES) * LANES, dtype=np.float32),
        chunk_norms=aligned(CHUNK, dtype=np.float32),
        folds=aligned(FOLD_LINES, CHUNK + LANES, dtype=np.uint64),
    )


def batches(n_queries: int, n_columns: int) -> tuple[list[slice], Workspace]:
    """Equal runs of queries that are scanned together, and room for any of them."""
    n_batches = math.ceil(n_queries / max(BATCH_VALUES // n_columns, 4 * PANEL))
    step = math.ceil(n_queries / n_batches) if n_queries else 1
    runs = [slice(start, start + step) for start in range(0, n_queries, step)]
    return runs, _new_workspace(step, n_columns)


def scan_nearest(
    points: Searched, keys: np.ndarray, queries: Searched, count: int = 1
) -> Neighbors:
    """The nearest of all the points to each query."""
    points, keys = all_readonly(points), readonly(keys)
    span, center = (0, len(keys)), readonly(points.values.mean(axis=0, keepdims=True))
    extent = largest_offset(points.values, center)
    found = nothing_found(len(queries.values), count)
    runs, space = batches(*queries.values.shape)
    scan = _scan_bits if are_bits(points.values) else _scan_numbers
    for run in runs:
        batch = queries.part(run)
        scan(points, keys, span, center, extent, batch, len(batch.values), space, found.part(run))
    return found


def largest_offset(values: np.ndarray, center: np.ndarray) -> float:
    """How far the rows lie from the centre in any column. The scan of bits needs no such bound."""
    if are_bits(values):
        return 0.0
    return float(max((values.max(axis=0) - center).max(), (center - values.min(axis=0)).max()))


@kernel
def _scan_numbers(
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
    """Add the span's points to `found`. In every column, they lie within `extent` of `center`,
    which is a matrix of one row."""
    n_columns, farthest = queries.values.shape[1], 0.0
    for i in range(n_chosen):
        prefetch_row(queries.values, space.chosen[min(i + AHEAD, n_chosen - 1)])
        farthest = max(farthest, square_between(queries.values, space.chosen[i], center, 0))
    scale = 1 / max(extent, math.sqrt(farthest), 1e-150)
    # Shrinking the norms by this much outweighs all rounding in the sum of norms and products.
    shrink = 1 - 4 * (n_columns + 4) * FLOAT32_ROUNDING
    space.limits[n_chosen : -(-n_chosen // PANEL) * PANEL] = -np.inf
    for i in range(n_chosen):
        query, upcoming = space.chosen[i], space.chosen[min(i + AHEAD, n_chosen - 1)]
        prefetch_row(found.squares, upcoming)
        prefetch_row(found.points, upcoming)
        norm = _convert(queries.values, query, center, -2 * scale, space.chunk, 0)
        panel, lane = np.uint64(i // PANEL), np.uint64(i % PANEL)
        for column in range(n_columns):
            space.panels[panel, np.uint64(column), lane] = item(space.chunk, (0, column))
        space.groups[i] = queries.groups[query]
        space.query_norms[i] = shrink * norm / 4 - UNDERFLOW
        _set_limit(i, query, scale, space, found)

    for start in range(span[0], span[1], CHUNK):
        size = min(CHUNK, span[1] - start)
        space.chunk_norms[size:] = np.nan
        for row in range(size):
            prefetch_row(points.values, min(start + row + 2 * AHEAD, span[1] - 1))
            norm = _convert(points.values, start + row, center, scale, space.chunk, row)
            space.chunk_norms[row] = shrink * norm
        for first in range(0, n_chosen, PANEL):
            for row in range(0, size, 4):
                hits = _compare(first // PANEL, row, space)
                for half in range(2 if hits[0] | hits[1] else 0):
                    bits = hits[1] if half else hits[0]
                    while bits:
                        bit = lowest_bit(bits)
                        bits &= bits - 1
                        lane = bit & (PANEL - 1)
                        i, point = first + lane, start + row + 2 * half + (bit >= PANEL)
                        query, group = item(space.chosen, (i,)), item(points.groups, (point,))
                        if item(space.groups, (i,)) == group:
                            bits &= ~(_in_group(first, group, space) << (bit - lane))
                            continue
                        square = square_between(queries.values, query, points.values, point)
                        if not insert_by_vectors(found, query, point, square):
                            insert(found, query, point, square, keys)
                        _set_limit(i, query, scale, space, found)


@kernel
def _scan_bits(
    points: Searched,
    keys: np.ndarray,
    span: tuple[int, int],
    _center: np.ndarray,
    _extent: float,
    queries: Searched,
    n_chosen: int,
    space: Workspace,
    found: Neighbors,
) -> None:
    """The same under the Tanimoto distance."""
    rows, asking, last = points.values, queries.values, found.squares.shape[1] - 1
    for start in range(span[0], span[1], CHUNK):
        size = min(CHUNK, span[1] - start)
        space.chunk_norms[size:] = np.nan
        for row in range(size):
            space.chunk_norms[row] = shared_bits(rows, start + row, rows, start + row)
            fold(rows, start + row, space.folds, row)
        for i in range(n_chosen):
            prefetch_row(asking, space.chosen[min(i + 1, n_chosen - 1)])
            query = space.chosen[i]
            own, worst = shared_bits(asking, query, asking, query), found.squares[query, last]
            fold(asking, query, space.folds, CHUNK)
            for first in range(0, size, LANES):
                both = load_lanes(space.chunk_norms, (first,)) + own
                hits = lane_bits(
                    may_be_within(differing_bits(space.folds, first, CHUNK), both, worst)
                )
                while hits:
                    place = first + lowest_bit(hits)
                    point, hits = start + place, hits & (hits - 1)
                    shared = shared_bits(asking, query, rows, point)
                    square = distance_from_counts(shared, own + item(space.chunk_norms, (place,)))
                    if square <= worst and queries.groups[query] != item(points.groups, (point,)):
                        if not insert_by_vectors(found, query, point, square):
                            insert(found, query, point, square, keys)
                        worst = found.squares[query, last]


scan_for = by_dtype(_scan_numbers, _scan_bits)


@inline
def _in_group(first: int, group: float, space: Workspace) -> int:
    """The queries of a panel that are in this group. In a large one, nearly all are hits."""
    bits = 0
    for lane in range(0, PANEL, LANES):
        bits |= lane_bits(load(space.groups, (first + lane,)) == group) << lane
    return bits


@inline
def _convert(
    rows: np.ndarray, row: int, center: np.ndarray, scale: float, out: np.ndarray, line: int
) -> float:
    """Returns the squared norm."""
    n_columns, norms = rows.shape[1], narrow(0.0)
    for column in range(0, n_columns, LANES):
        rest = n_columns - column
        if rest < LANES:
            offsets = load_first(rows, (row, column), rest) - load_first(center, (0, column), rest)
        else:
            offsets = load_lanes(rows, (row, column)) - load_lanes(center, (0, column))
        offsets = offsets * scale
        store(out, (line, column), offsets)
        norms = fma(offsets, offsets, norms)
    return total(norms)


@inline
def _set_limit(i: int, query: int, scale: float, space: Workspace, found: Neighbors) -> None:
    worst = item(found.squares, (query, found.squares.shape[1] - 1))
    limit = worst * scale * scale * (1 + 4 * FLOAT32_ROUNDING)
    space.limits[np.uint64(i)] = limit - item(space.query_norms, (i,))


@inline
def _compare(panel: int, row: int, space: Workspace) -> tuple[int, int]:
    """For two pairs of points, the queries of the panel that each may be a neighbour of."""
    chunk = space.chunk
    s0, s1 = _norm(row, space), _norm(row + 1, space)
    s2, s3 = _norm(row + 2, space), _norm(row + 3, space)
    for column in range(space.panels.shape[1]):
        queries = load_pair(space.panels, (panel, column, 0))
        s0 = fma(queries, item(chunk, (row, column)), s0)
        s1 = fma(queries, item(chunk, (row + 1, column)), s1)
        s2 = fma(queries, item(chunk, (row + 2, column)), s2)
        s3 = fma(queries, item(chunk, (row + 3, column)), s3)
    limits = load_pair(space.limits, (panel * PANEL,))
    return (
        lane_bits(s0 <= limits) | lane_bits(s1 <= limits) << PANEL,
        lane_bits(s2 <= limits) | lane_bits(s3 <= limits) << PANEL,
    )


@inline
def _norm(row: int, space: Workspace) -> Vector:
    return pair_float32(item(space.chunk_norms, (row,)))
