"""Search in Voronoi cells: first a query's own cell, then those whose border is near.

Every point of another cell lies beyond the plane that bisects the two centres. A query visits
that cell if the plane is within `reach` times the distance to its last neighbour at home.
A reach of 1 is therefore exact. In many dimensions a far smaller one misses little.
"""

import math
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np

from daskclust.data.source import Span
from daskclust.neighbors.found import Neighbors, nothing_found
from daskclust.neighbors.metrics import square_for
from daskclust.neighbors.scan import Searched, Workspace, batches, scan_for
from daskclust.runtime import pages
from daskclust.runtime.jit import all_readonly, kernel, readonly

EXACT = 1.0
ROUNDING = 1e-12


class VoronoiCells(NamedTuple):
    centers: np.ndarray
    spans: np.ndarray  # (cells, 2) their points
    extents: np.ndarray  # how far those lie from the centre in any column


def search_cells(
    cells: VoronoiCells,
    reach: float,
    points: Searched,
    keys: np.ndarray,
    queries: Searched,
    homes: np.ndarray,
    count: int,
) -> tuple[Neighbors, int]:
    """Also returns the number of pairs compared. Queries should be sorted by their home cell."""
    cells, points, keys = all_readonly(cells), all_readonly(points), readonly(keys)
    found, n_pairs = nothing_found(len(homes), count), 0
    parts, space = batches(*queries.values.shape)
    windows = _windows(cells.spans, pages.window_rows(points.values))
    for part in parts:
        batch, own, out = queries.part(part), readonly(homes[part]), found.part(part)
        runs, notes = np.flatnonzero(np.diff(own, prepend=-1, append=-1)), np.zeros((3, len(own)))
        for step in product((True, False), windows):
            n_pairs += _search(
                step, cells, reach, points, keys, batch, own, runs, notes, space, out
            )
            if len(windows) > 1:
                pages.release(*points, keys)
    return found, n_pairs


def _windows(spans: np.ndarray, n_points: int) -> list[Span]:
    """Ranges of cells that hold about this many points each."""
    firsts = np.flatnonzero(np.diff(spans[:, 0] // n_points, prepend=-1))
    return list(pairwise([*firsts.tolist(), len(spans)]))


@kernel
def _search(
    step: tuple[bool, Span],
    cells: VoronoiCells,
    reach: float,
    points: Searched,
    keys: np.ndarray,
    queries: Searched,
    homes: np.ndarray,
    runs: np.ndarray,
    notes: np.ndarray,
    space: Workspace,
    found: Neighbors,
) -> int:
    """Visit a range of cells, either with the queries that are at home there or with the others.

    All homes must come first. `runs` holds the borders between queries of different homes.
    """
    at_home, (first_cell, stop_cell) = step
    centers, spans, extents = cells
    to_home, reaches, run_reaches = notes[0], notes[1], notes[2]
    scan, square_between = scan_for(centers), square_for(centers)
    last, n_pairs = found.squares.shape[1] - 1, 0

    def visit(cell: int, n_chosen: int) -> int:
        span, center = (spans[cell, 0], spans[cell, 1]), centers[cell : cell + 1]
        scan(points, keys, span, center, extents[cell], queries, n_chosen, space, found)
        return n_chosen * (span[1] - span[0])

    for run in range(len(runs) - 1 if at_home else 0):
        start, stop, home = runs[run], runs[run + 1], homes[runs[run]]
        if not first_cell <= home < stop_cell:
            continue
        for query in range(start, stop):
            space.chosen[query - start] = query
        n_pairs += visit(home, stop - start)
        for query in range(start, stop):
            to_home[query] = square_between(queries.values, query, centers, home)
            reaches[query] = reach * math.sqrt(found.squares[query, last])
            run_reaches[run] = max(run_reaches[run], math.sqrt(to_home[query]) + reaches[query])
    if at_home:
        return n_pairs

    for cell in range(first_cell, stop_cell):
        n_chosen = 0
        for run in range(len(runs) - 1):
            home = homes[runs[run]]
            apart = math.sqrt(square_between(centers, cell, centers, home))
            if cell == home or apart / 2 > run_reaches[run] * (1 + ROUNDING):
                continue
            for query in range(runs[run], runs[run + 1]):
                square = square_between(queries.values, query, centers, cell)
                to_plane = (square * (1 - ROUNDING) - to_home[query]) / (2 * apart)
                space.chosen[n_chosen] = query
                n_chosen += to_plane <= min(reaches[query], math.sqrt(found.squares[query, last]))
        if n_chosen:
            n_pairs += visit(cell, n_chosen)
    return n_pairs
