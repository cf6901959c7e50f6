"""Chooses the search, and the effort of an approximate one.

Only the data, the parameters and the seed count here, never the budget or a clock.
"""

import math
from functools import partial
from typing import Literal, NamedTuple

import numpy as np

from daskclust.data.rows import Rows
from daskclust.data.scratch import Scratch, ScratchArray
from daskclust.data.source import Span
from daskclust.neighbors.batches import over_cells
from daskclust.neighbors.cells import plan_axis_splits
from daskclust.neighbors.index import Index, SpacePartition, StoredTree, cell_bytes_per_row
from daskclust.neighbors.scan import largest_offset
from daskclust.neighbors.search import NeighborSearch, StoredCells
from daskclust.neighbors.voronoi import Voronoi, bucketed_cell_rows, plan_voronoi
from daskclust.neighbors.voronoi_search import EXACT
from daskclust.runtime.tasks import Tasks

Accuracy = Literal["auto", "exact", "approximate"]

# In more columns than this, a tree rules out too few points to beat a matrix product.
MOST_TREE_COLUMNS = 7
# Multiplications that an exact search may cost in any case: some seconds on a laptop.
AFFORDABLE = 3e11
# From this many wide rows on, "auto" bounds the work for each.
BOUNDED_ROWS = 2**16
LARGEST_OVER_MEAN = 4  # of the sizes of cells
WORTHWHILE_SAVING = 1.5
# The margin over 0.95 is three standard errors of a sample of this size.
WANTED_RECALL = 0.96
SAMPLE_POINTS = 1024
# The recall of a bounded search is only reported, so a smaller sample will do.
BOUNDED_SAMPLE_POINTS = 256
SAMPLE_TASKS = 4
LEAST_REACH = 1 / 256
BISECTIONS = 7


class _Trial(NamedTuple):
    neighbors: np.ndarray
    cost: float  # the multiplications that all the points would need


def is_bounded(rows: Rows, accuracy: Accuracy) -> bool:
    """Whether the index gets buckets, and the search a limit on its work for each row."""
    return accuracy == "auto" and rows.n_columns > MOST_TREE_COLUMNS and rows.n_rows >= BOUNDED_ROWS


def largest_task_bytes(rows: Rows, accuracy: Accuracy, task_bytes: int) -> int:
    """What cells that cannot follow the budget may need, or 0 if they are small."""
    per_row = cell_bytes_per_row(rows.n_columns, task_bytes)
    mean = per_row * bucketed_cell_rows(rows.n_rows, per_row)
    return LARGEST_OVER_MEAN * mean if is_bounded(rows, accuracy) else 0


def plan_space_partition(
    rows: Rows, are_words: bool, accuracy: Accuracy, task_bytes: int, rng: np.random.Generator
) -> SpacePartition:
    """Rows that `are_words` of bits are always too wide for a tree."""
    per_row = cell_bytes_per_row(rows.n_columns, task_bytes)
    if is_bounded(rows, accuracy):
        return plan_voronoi(rows, are_words, rng, bucketed_cell_rows(rows.n_rows, per_row))
    if accuracy == "approximate" or rows.n_columns > MOST_TREE_COLUMNS:
        return plan_voronoi(rows, are_words, rng, None)
    return plan_axis_splits(rows, per_row)


def first_search(index: Index, partition: SpacePartition, scratch: Scratch) -> NeighborSearch:
    """Bounded if the index has buckets, and otherwise exact."""
    if not isinstance(partition, Voronoi):
        return NeighborSearch(index.tree, None)
    centers = partition.centers[index.cell_numbers]
    measure = partial(_extent, index.tree.points)
    extents = np.concatenate(over_cells(index.cells, measure, centers, finalize=list).compute())
    arrays = (scratch.store(np.array(each)) for each in (centers, index.cells, extents))
    return NeighborSearch(index.tree, StoredCells._make((*arrays, EXACT)), index.buckets)


def choose_search(
    index: Index,
    first: NeighborSearch,
    accuracy: Accuracy,
    count: int,
    apart: ScratchArray,
    rng: np.random.Generator,
) -> tuple[NeighborSearch, float | None]:
    """For neighbours that differ in `apart`. Also returns the recall on a sample, unless exact."""
    if not (cells := first.cells) or accuracy == "exact" or count == 0:
        return first, None
    if first.buckets:
        points = _sample_points(index, BOUNDED_SAMPLE_POINTS, rng)
        truth = _attempt(index, cells, points, count, apart, EXACT)
        return first, _recall(first.around_points(points, count, apart.view()).points, truth)
    affordable = AFFORDABLE if accuracy == "auto" else 0
    if index.n_points**2 * cells.centers.shape[1] <= affordable:
        return first, None

    points = _sample_points(index, SAMPLE_POINTS, rng)
    attempt = partial(_attempt, index, cells, points, count, apart)
    truth = best = attempt(EXACT)
    if truth.cost <= affordable:
        return first, None
    too_little, enough = LEAST_REACH, EXACT
    for _ in range(BISECTIONS):
        reach = math.sqrt(too_little * enough)
        trial = attempt(reach)
        if _recall(trial.neighbors, truth) >= WANTED_RECALL:
            enough, best = reach, trial
        else:
            too_little = reach
    if accuracy == "auto" and truth.cost < WORTHWHILE_SAVING * best.cost:
        return first, None
    return first._replace(cells=cells._replace(reach=enough)), _recall(best.neighbors, truth)


def _extent(points: ScratchArray, cell: Span, center: np.ndarray) -> float:
    return largest_offset(points.rows(*cell), center)


def _sample_points(index: Index, size: int, rng: np.random.Generator) -> np.ndarray:
    starts, stops = np.transpose(index.cells)
    ends = np.cumsum(stops - starts)
    ranks = np.sort(rng.choice(ends[-1], min(size, ends[-1]), replace=False))
    cells = np.searchsorted(ends, ranks, side="right")
    return stops[cells] - (ends[cells] - ranks)


def _attempt(
    index: Index,
    cells: StoredCells,
    points: np.ndarray,
    count: int,
    apart: ScratchArray,
    reach: float,
) -> _Trial:
    search = partial(_search_sample, index.tree, cells._replace(reach=reach), count, apart)
    parts = Tasks.over(search, np.array_split(points, SAMPLE_TASKS)).compute()
    neighbors, n_pairs = zip(*parts, strict=True)
    n_columns = index.tree.points.shape[1]
    cost = sum(n_pairs) / len(points) * index.n_points * n_columns
    return _Trial(np.concatenate(neighbors), cost)


def _search_sample(
    tree: StoredTree, cells: StoredCells, count: int, apart: ScratchArray, points: np.ndarray
) -> tuple[np.ndarray, int]:
    found, n_pairs = cells.search(tree, points, count, apart.view())
    return found.points, n_pairs


def _recall(neighbors: np.ndarray, truth: _Trial) -> float:
    pairs = zip(truth.neighbors, neighbors, strict=True)
    return sum(len(set(a.tolist()) & set(b.tolist())) for a, b in pairs) / truth.neighbors.size
