"""Results by point, brought back to the rows of the input."""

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
        return _look_up(self.blocks, self.neighbors, self.first_rows, self.lazy)


def point_labels(
    blocks: list[BlockMap], groups: ScratchArray, label_of_group: np.ndarray, lazy: bool
) -> RowValues:
    return _look_up(blocks, groups, label_of_group, lazy)


def nearest_labels(
    tree: StoredTree, groups: ScratchArray, label_of_group: np.ndarray, block: np.ndarray
) -> np.ndarray:
    return label_of_group.take(groups.view().take(nearest_points(tree.view(), block)))


def _look_up(
    blocks: list[BlockMap], by_point: ScratchArray, table: ScratchArray | np.ndarray, lazy: bool
) -> RowValues:
    values = Tasks.over(partial(_look_up_block, by_point, table), blocks)
    row = by_point.view().shape[1:]
    return join_rows(values, [block.span for block in blocks], np.int32, row, lazy)


def _look_up_block(
    by_point: ScratchArray, table: ScratchArray | np.ndarray, block: BlockMap
) -> np.ndarray:
    values = table.view()[by_point.view().take(block.points(), axis=0)]
    return np.asarray(values)
