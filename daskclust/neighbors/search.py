"""One way to ask for neighbours, whichever search answers."""

from typing import NamedTuple

import numpy as np

from daskclust.data.scratch import ScratchArray
from daskclust.neighbors.bounded_search import search_buckets
from daskclust.neighbors.buckets import StoredBuckets
from daskclust.neighbors.found import Neighbors
from daskclust.neighbors.index import StoredTree
from daskclust.neighbors.metrics import as_queries
from daskclust.neighbors.scan import Searched
from daskclust.neighbors.tree import Tree, inverse, tree_order
from daskclust.neighbors.tree_search import search_tree
from daskclust.neighbors.voronoi import Voronoi
from daskclust.neighbors.voronoi_search import VoronoiCells, search_cells
from daskclust.runtime import pages


class StoredCells(NamedTuple):
    centers: ScratchArray
    spans: ScratchArray
    extents: ScratchArray
    reach: float

    def search(
        self, tree: StoredTree, points: np.ndarray, count: int, groups: np.ndarray
    ) -> tuple[Neighbors, int]:
        cells = self.view()
        homes = np.searchsorted(cells.spans[:, 1], points, side="right").astype(np.int32)
        everything = Searched(tree.points.view(), groups)
        queries = _queries(everything, points)
        return search_cells(cells, self.reach, everything, tree.keys.view(), queries, homes, count)

    def view(self) -> VoronoiCells:
        return VoronoiCells(self.centers.view(), self.spans.view(), self.extents.view())


class NeighborSearch(NamedTuple):
    tree: StoredTree
    cells: StoredCells | None  # None searches the tree
    buckets: StoredBuckets | None = None  # with these, the search is bounded

    def around_points(self, points: np.ndarray, count: int, groups: np.ndarray) -> Neighbors:
        """The nearest points outside each point's own group. `points` must be in order."""
        if not self.cells:
            tree = self.tree.view()
            return search_tree(
                tree, tree.points.take(points, axis=0), count, groups, groups[points]
            )
        if not self.buckets:
            return self.cells.search(self.tree, points, count, groups)[0]
        everything = Searched(self.tree.points.view(), groups)
        index = (self.cells.view(), self.buckets, everything, self.tree.keys.view())
        found = search_buckets(*index, _queries(everything, points), count)
        if len(short := np.flatnonzero(found.points[:, -1] < 0)):
            wider, _ = self.cells.search(self.tree, points[short], count, groups)
            found.points[short], found.squares[short] = wider
        return found

    def nearest_to_rows(self, block: np.ndarray) -> Neighbors:
        """The nearest point to each new row."""
        tree = self.tree.view()
        if not self.cells:
            order, _ = tree_order(block)
            return _nearest_in_tree(tree, block.take(order, axis=0)).part(inverse(order))
        block = as_queries(block, tree.points.dtype)
        cells, searched = self.cells.view(), (Searched(tree.points, tree.keys), tree.keys)
        if self.buckets:
            return search_buckets(cells, self.buckets, *searched, Searched.ungrouped(block), 1)
        homes = Voronoi(cells.centers).of_rows(block)
        order = np.argsort(homes, kind="stable")
        queries = Searched.ungrouped(block[order])
        found, _ = search_cells(cells, self.cells.reach, *searched, queries, homes[order], 1)
        return found.part(inverse(order))


def _queries(everything: Searched, points: np.ndarray) -> Searched:
    values, groups = (pages.take(array, points) for array in everything)
    return Searched(as_queries(values, values.dtype), groups.astype(float, copy=False))


def _nearest_in_tree(tree: Tree, rows: np.ndarray) -> Neighbors:
    """The rows are in tree order, so that a run of them reaches only a part of the tree."""
    parts = []
    for run in np.array_split(rows, min(pages.count_windows(*tree), len(rows))):
        parts.append(search_tree(tree, run, 1, tree.keys, Searched.ungrouped(run).groups))
        pages.release(*tree)
    return Neighbors(*map(np.concatenate, zip(*parts, strict=True)))
