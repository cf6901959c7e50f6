"""Looks at the neighbourhoods of a few points, to settle how those of all are to be searched."""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from daskclust.data.scratch import ScratchArray
from daskclust.data.source import Span
from daskclust.neighbors.found import Neighbors
from daskclust.neighbors.graph import NeighborGraph, least_key
from daskclust.neighbors.search import NeighborSearch

PROBED_POINTS = 256
# Replicates make tight clumps, which hide the dimension. So large data is also probed at a coarser
# scale, among so many points that few of them share a clump.
COARSE_POINTS, LEAST_THINNING = 1024, 32
REPLICATE_JUMP = 4  # chance gives one to a third of the points on a line, and fewer elsewhere
FEW_LAYERS, USUAL_LAYERS, MANY_LAYERS = 6, 15, 24
# Neighbourhoods of fewer dimensions than the first are curves. From the second on, they are wide.
CURVED, WIDE = 1.5, 4
# A window in time is one of these numbers of rows, and the data is worth at least so many windows.
WINDOWS, FEWEST_WINDOWS = [2**power for power in range(3, 20)], 40


class SearchPlan(NamedTuple):
    n_layers: int
    coarse_dimension: float = 1.0
    redundancy: int = 1  # the points in a clump of replicates, or the rows in a window
    windows: ScratchArray | None = None  # that of each point. Neighbours come from other ones

    def apart(self, graph: NeighborGraph) -> ScratchArray:
        """For each point, a value that none of its neighbours may share."""
        return self.windows or graph.keys


def most_default_layers(n_columns: int) -> int:
    return MANY_LAYERS if n_columns > WIDE else USUAL_LAYERS


def dimension_from(fullness: float, count: int) -> float:
    """Of neighbourhoods whose mean square distance is this share of their largest.

    In a ball of d dimensions, that share is d / (d + 2) for all but the farthest point.
    """
    inner = (fullness * count - 1) / max(count - 1, 1)
    return max(2 * inner / max(1 - inner, 1e-9), 1)


def plan_search(graph: NeighborGraph, most: int, is_fixed: bool) -> SearchPlan:
    """With `most` layers, or unless that `is_fixed`, as many as the neighbourhoods call for."""
    if most <= FEW_LAYERS:
        return SearchPlan(most)
    probed = graph.sample(least_key([PROBED_POINTS / graph.n_points])).numbers
    found = _search(graph.search, min(most, USUAL_LAYERS), graph.keys, probed)
    near, far = _dimension(found.squares[:, :FEW_LAYERS]), _dimension(found.squares)
    may_be_series = near >= CURVED and 2 * most <= graph.n_points
    if may_be_series and (in_time := _search_across_time(graph, probed, found)):
        return SearchPlan(most, 1.0, *in_time)
    coarse = _coarse_dimension(graph)
    if graph.n_columns > WIDE and (copies := _replicates(found.squares)) > 1:
        return SearchPlan(most, max(coarse, _dimension(found.squares[:, copies - 1 :])), copies)
    if is_fixed or max(near, coarse) >= WIDE:  # in noisy columns, one neighbour says little
        return SearchPlan(most, coarse)
    # Curves that look wider from afar lie side by side, and more layers would join them.
    return SearchPlan(FEW_LAYERS if near < CURVED <= far else min(most, USUAL_LAYERS))


def _replicates(squares: np.ndarray) -> int:
    """How many points most clumps hold, as told by a jump in the distances to the neighbours."""
    is_jump = squares[:, 1:] > REPLICATE_JUMP**2 * squares[:, :-1]
    sizes = np.where(is_jump.any(axis=1), squares.shape[1] - is_jump[:, ::-1].argmax(axis=1), 1)
    return int(np.median(sizes))


def _coarse_dimension(graph: NeighborGraph) -> float:
    """That among a thin sample of the points, or 1 if there are few points or columns."""
    if graph.n_points < LEAST_THINNING * COARSE_POINTS or graph.n_columns <= WIDE:
        return 1.0
    sample = graph.sample(least_key([COARSE_POINTS / graph.n_points])).values
    squares = np.sort(cdist(sample, sample, "sqeuclidean"), axis=1)[:, 1 : FEW_LAYERS + 1]
    return _dimension(squares)


def _search_across_time(
    graph: NeighborGraph, probed: np.ndarray, found: Neighbors
) -> tuple[int, ScratchArray] | None:
    """The shortest window beyond which neighbours are returns to a place, not the same visit.

    None unless a row's nearest neighbour is mostly the next row or the last, and the others are
    close behind (Theiler, 1986). Rows that are merely sorted by their clusters are not like that.
    """

    def lags(neighbors: Neighbors) -> np.ndarray:
        rows = graph.index.first_rows.take(neighbors.points[:, :FEW_LAYERS].ravel())
        return np.abs(rows.reshape(len(probed), -1) - graph.index.first_rows.take(probed)[:, None])

    nearest = lags(found)
    if np.median(nearest[:, 0]) > 1 or np.median(nearest) > FEW_LAYERS / 2:
        return None
    for window in (each for each in WINDOWS if each * FEWEST_WINDOWS <= graph.n_points):
        windows = graph.map(partial(_windows, graph.index.first_rows, window), np.float64)
        if np.mean(lags(_search(graph.search, FEW_LAYERS, windows, probed)) > window) > 0.5:
            return window, windows
    return None


def _search(
    search: NeighborSearch, count: int, apart: ScratchArray, points: np.ndarray
) -> Neighbors:
    return search.around_points(points, count, apart.view())


def _dimension(squares: np.ndarray) -> float:
    fullness = squares.mean(axis=1) / np.maximum(squares[:, -1], np.finfo(float).tiny)
    return dimension_from(float(np.sort(fullness).mean()), squares.shape[1])


def _windows(first_rows: ScratchArray, window: int, cell: Span) -> np.ndarray:
    return first_rows.rows(*cell) // window
