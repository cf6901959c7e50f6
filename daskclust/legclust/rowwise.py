"""Results by point, brought back to the rows of the input."""

from collections.abc import Callable
from functools import partial

import dask.array as da
import numpy as np

from daskclust.data.rows import RowValues, join_rows, relabelled
from daskclust.data.scratch import ScratchArray
from daskclust.legclust.noise import NOISE
from daskclust.neighbors.index import BlockMap, Index
from daskclust.neighbors.search import NeighborSearch
from daskclust.runtime.tasks import Tasks


def row_layers(index: Index, neighbors: ScratchArray) -> da.Array:
    look_up = partial(_neighbor_rows, neighbors, index.first_rows)
    return _join(look_up, index.blocks, neighbors.shape[1:], lazy=True)


def row_groups(blocks: list[BlockMap], group_of_point: ScratchArray, lazy: bool) -> RowValues:
    return _join(partial(_of_rows, group_of_point), blocks, (), lazy)


def nearest_labels(
    search: NeighborSearch,
    group_of_point: ScratchArray,
    label_of_group: np.ndarray,
    noise_radii: np.ndarray | None,
    block: np.ndarray,
) -> np.ndarray:
    if len(block) == 0:
        return np.empty(0, np.int32)
    nearest = search.nearest_to_rows(block)
    groups = group_of_point.take(nearest.points[:, 0])
    if noise_radii is not None:
        groups[np.sqrt(nearest.squares[:, 0]) > noise_radii.take(groups)] = NOISE
    return relabelled(groups, label_of_group)


def _join(
    look_up: Callable[[BlockMap], np.ndarray],
    blocks: list[BlockMap],
    row: tuple[int, ...],
    lazy: bool,
) -> RowValues:
    spans = [block.span for block in blocks]
    return join_rows(Tasks.over(look_up, blocks), spans, np.int32, row, lazy)


def _of_rows(by_point: ScratchArray, block: BlockMap) -> np.ndarray:
    return by_point.take(block.points())


def _neighbor_rows(
    neighbors: ScratchArray, first_rows: ScratchArray, block: BlockMap
) -> np.ndarray:
    return first_rows.take(_of_rows(neighbors, block))
