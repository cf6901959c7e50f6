"""Results by point, brought back to the rows of the input."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from daskclust.data.rows import RowValues, join_rows
from daskclust.data.scratch import ScratchArray
from daskclust.neighbors.index import BlockMap, StoredTree
from daskclust.neighbors.search import nearest_points
from daskclust.runtime.tasks import Tasks


class RowLayers(NamedTuple):
    blocks: list[BlockMap]
    neighbors: ScratchArray
    first_rows: ScratchArray
    lazy: bool

    def join(self) -> RowValues:
        look_up = partial(_neighbor_rows, self.neighbors, self.first_rows)
        return _join(look_up, self.blocks, self.neighbors.view().shape[1:], self.lazy)


def row_groups(blocks: list[BlockMap], group_of_point: ScratchArray, lazy: bool) -> RowValues:
    return _join(partial(_of_rows, group_of_point), blocks, (), lazy)


def row_labels(groups: RowValues, label_of_group: np.ndarray) -> RowValues:
    if isinstance(groups, np.ndarray):
        return label_of_group.take(groups)
    return groups.map_blocks(partial(np.take, label_of_group), dtype=label_of_group.dtype)


def nearest_labels(
    tree: StoredTree, groups: ScratchArray, label_of_group: np.ndarray, block: np.ndarray
) -> np.ndarray:
    return label_of_group.take(groups.view().take(nearest_points(tree.view(), block)))


def _join(
    look_up: Callable[[BlockMap], np.ndarray],
    blocks: list[BlockMap],
    row: tuple[int, ...],
    lazy: bool,
) -> RowValues:
    spans = [block.span for block in blocks]
    return join_rows(Tasks.over(look_up, blocks), spans, np.int32, row, lazy)


def _of_rows(by_point: ScratchArray, block: BlockMap) -> np.ndarray:
    return by_point.view().take(block.points(), axis=0)


def _neighbor_rows(
    neighbors: ScratchArray, first_rows: ScratchArray, block: BlockMap
) -> np.ndarray:
    return first_rows.view().take(_of_rows(neighbors, block))
