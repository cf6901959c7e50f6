"""Looks at the neighbourhoods of a few points, to settle how those of all are to be searched."""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from daskclust.data.scratch import Scratch, ScratchArray
from daskclust.data.source import Span
from daskclust.neighbors.finder import Finder
from daskclust.neighbors.found import Neighbors
from daskclust.neighbors.index import Index
from daskclust.neighbors.sampling import least_key, sample_points
from daskclust.runtime.tasks import Tasks

PROBED_POINTS = 256
# Replicates make tight clumps, which hide the dimension. So large data is also probed at a coarser
# scale, among so many points that few of them share a clump.
COARSE_POINTS, LEAST_THINNING = 1024, 32
FEW_LAYERS, USUAL_LAYERS, MANY_LAYERS = 6, 15, 24
# Neighbourhoods of fewer dimensions than the first are curves. From the second on, they are wide.
CURVED, WIDE = 1.5, 4
# A window in time is one of these numbers of rows, and the data is worth at least so many windows.
WINDOWS, FEWEST_WINDOWS = [2**power for power in range(3, 20)], 40


class Search(NamedTuple):
    n_layers: int
    coarse_dimension: float = 1.0
    window: int = 1  # rows that follow each other, of which none is a neighbour of another
    windows: ScratchArray | None = None  # that of each point

    def apart(self, index: Index) -> ScratchArray:
        """For each point, a value that none of its neighbours may share."""
        return self.windows or index.tree.keys


def most_default_layers(n_columns: int) -> int:
    return MANY_LAYERS if n_columns > WIDE else USUAL_LAYERS


def dimension_from(fullness: float, count: int) -> float:
    """Of neighbourhoods whose mean square distance is this share of their largest.

    In a ball of d dimensions, that share is d / (d + 2) for all but the farthest point.
    """
    inner = (fullness * count - 1) / max(count - 1, 1)
    return max(2 * inner / max(1 - inner, 1e-9), 1)


def plan_search(
    index: Index, finder: Finder, most: int, is_fixed: bool, scratch: Scratch
) -> Search:
    """With `most` layers, or unless that `is_fixed`, as many as the neighbourhoods call for."""
    if most <= FEW_LAYERS:
        return Search(most)
    probed = sample_points(index, least_key([PROBED_POINTS / index.n_points])).numbers
    found = _search(finder, min(most, USUAL_LAYERS), index.tree.keys, probed)
    near, far = _dimension(found.squares[:, :FEW_LAYERS]), _dimension(found.squares)
    may_be_series = near >= CURVED and 2 * most <= index.n_points
    if may_be_series and (in_time := _search_across_time(index, finder, probed, found, scratch)):
        return Search(most, 1.0, *in_time)
    coarse = _coarse_dimension(index)
    if is_fixed or max(near, coarse) >= WIDE:  # in noisy columns, one neighbour says little
        return Search(most, coarse)
    # Curves that look wider from afar lie side by side, and more layers would join them.
    return Search(FEW_LAYERS if near < CURVED <= far else min(most, USUAL_LAYERS))


def _coarse_dimension(index: Index) -> float:
    """That among a thin sample of the points, or 1 if there are few points or columns."""
    if index.n_points < LEAST_THINNING * COARSE_POINTS or index.tree.points.shape[1] <= WIDE:
        return 1.0
    sample = sample_points(index, least_key([COARSE_POINTS / index.n_points])).values
    squares = np.sort(cdist(sample, sample, "sqeuclidean"), axis=1)[:, 1 : FEW_LAYERS + 1]
    return _dimension(squares)


def _search_across_time(
    index: Index, finder: Finder, probed: np.ndarray, found: Neighbors, scratch: Scratch
) -> tuple[int, ScratchArray] | None:
    """The shortest window beyond which neighbours are returns to a place, not the same visit.

    None unless a row's nearest neighbour is mostly the next row or the last, and the others are
    close behind (Theiler, 1986). Rows that are merely sorted by their clusters are not like that.
    """

    def lags(neighbors: Neighbors) -> np.ndarray:
        rows = index.first_rows.take(neighbors.points[:, :FEW_LAYERS].ravel())
        return np.abs(rows.reshape(len(probed), -1) - index.first_rows.take(probed)[:, None])

    nearest = lags(found)
    if np.median(nearest[:, 0]) > 1 or np.median(nearest) > FEW_LAYERS / 2:
        return None
    for window in (each for each in WINDOWS if each * FEWEST_WINDOWS <= index.n_points):
        windows = scratch.sibling().array((index.capacity,), np.float64)
        Tasks.over(partial(_fill_windows, index.first_rows, window, windows), index.cells).compute()
        if np.mean(lags(_search(finder, FEW_LAYERS, windows, probed)) > window) > 0.5:
            return window, windows
    return None


def _search(finder: Finder, count: int, apart: ScratchArray, points: np.ndarray) -> Neighbors:
    return finder.around_points(points, count, apart.view())


def _dimension(squares: np.ndarray) -> float:
    fullness = squares.mean(axis=1) / np.maximum(squares[:, -1], np.finfo(float).tiny)
    return dimension_from(float(np.sort(fullness).mean()), squares.shape[1])


def _fill_windows(first_rows: ScratchArray, window: int, out: ScratchArray, cell: Span) -> None:
    out.write(cell[0], first_rows.rows(*cell) // window)
