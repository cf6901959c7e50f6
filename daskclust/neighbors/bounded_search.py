"""A search whose work for each query does not grow with the data.

A query goes to its nearest few cells, and among their buckets to the nearest few. In many
dimensions it misses more of the true neighbours as the data grows, but those that it finds in
their place are about as near, and of the same cluster.
"""

from itertools import pairwise

import numpy as np

from daskclust.neighbors.buckets import StoredBuckets
from daskclust.neighbors.found import Neighbors, nothing_found
from daskclust.neighbors.metrics import all_squares
from daskclust.neighbors.scan import Searched, Workspace, batches, scan_for, scan_nearest
from daskclust.neighbors.voronoi_search import VoronoiCells
from daskclust.runtime import pages
from daskclust.runtime.jit import all_readonly, kernel, readonly

CELLS_VISITED, BUCKETS_VISITED = 3, 8
NEIGHBORS_PER_BUCKET = 4  # many neighbours get more buckets


def search_buckets(
    cells: VoronoiCells,
    stored: StoredBuckets,
    points: Searched,
    keys: np.ndarray,
    queries: Searched,
    count: int,
) -> Neighbors:
    """A query may get too few neighbours, if its buckets hold few points outside its group."""
    anywhere = Searched.ungrouped(readonly(queries.values))
    near_cells = _nearest_cells(cells.centers, anywhere)
    buckets = VoronoiCells(stored.centers.view(), stored.spans.view(), stored.extents.view())
    # A bucket's centre is a mean of points, so it lies within the extent of its cell.
    by_cell, centers = (
        cells._replace(spans=stored.of_cells.view()),
        Searched.numbered(buckets.centers),
    )
    near = nothing_found(len(near_cells), max(BUCKETS_VISITED, count // NEIGHBORS_PER_BUCKET))
    _visit(by_cell, near_cells[:, :1], centers, centers.groups, anywhere, near)
    home = near.points[:, :1].copy()
    _visit(by_cell, near_cells[:, 1:], centers, centers.groups, anywhere, near)
    # The bucket that would hold the query comes first: its points rule out most of the others.
    found = nothing_found(len(home), count)
    for wanted in (home, np.where(near.points == home, -1, near.points)):
        _visit(buckets, wanted, points, keys, queries, found)
    return found


def _nearest_cells(centers: np.ndarray, queries: Searched) -> np.ndarray:
    """The likeliest cells are tried first, so that they rule out the rest."""
    likely = np.argsort(all_squares(queries.values[:1], centers)[0])
    tried = Searched.numbered(centers).part(likely)
    found = scan_nearest(tried, tried.groups, queries, min(CELLS_VISITED, len(centers)))
    return likely[found.points]


def _visit(
    regions: VoronoiCells,
    wanted: np.ndarray,
    points: Searched,
    keys: np.ndarray,
    queries: Searched,
    found: Neighbors,
) -> None:
    """Add the points of the regions that `wanted` lists for each query. It may hold -1."""
    searched = (all_readonly(regions), all_readonly(points), readonly(keys), all_readonly(queries))
    space, height = batches(*queries.values.shape)[1], pages.window_rows(points.values)
    visits = np.sort((wanted.astype(np.int64) << 32 | np.arange(len(wanted))[:, None])[wanted >= 0])
    windows = regions.spans[visits >> 32, 0] // height
    for start, stop in pairwise(np.flatnonzero(np.diff(windows, prepend=-1, append=-1))):
        _scan_regions(visits[start:stop], *searched, space, found)
        if height < len(points.values):
            pages.release(*points, keys)


@kernel
def _scan_regions(
    visits: np.ndarray,
    regions: VoronoiCells,
    points: Searched,
    keys: np.ndarray,
    queries: Searched,
    space: Workspace,
    found: Neighbors,
) -> None:
    """A visit holds a region in its high half, and a query in its low one."""
    centers, spans, extents = regions
    scan, n_chosen = scan_for(centers), 0
    for i in range(len(visits)):
        region, space.chosen[n_chosen] = visits[i] >> 32, visits[i] & 0xFFFFFFFF
        n_chosen += 1
        if n_chosen == len(space.chosen) or i + 1 == len(visits) or visits[i + 1] >> 32 != region:
            span, center = (spans[region, 0], spans[region, 1]), centers[region : region + 1]
            scan(points, keys, span, center, extents[region], queries, n_chosen, space, found)
            n_chosen = 0
