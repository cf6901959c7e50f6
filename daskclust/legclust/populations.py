"""What the rows of each group and each cluster weigh, and their weighted sums."""

from functools import partial
from operator import add

import dask.array as da
import numpy as np

from daskclust.data.moments import moments_by_label
from daskclust.data.partitions import Partition
from daskclust.data.rechunking import rechunked
from daskclust.data.rows import Rows, RowValues
from daskclust.runtime.jit import readonly
from daskclust.runtime.tasks import Tasks


def group_sums(rows: Rows, groups: RowValues, n_groups: int) -> np.ndarray:
    """A line for each group, and one for noise: the weight, and then each column's sum."""
    plan = rows.plan()
    lengths = tuple(stop - start for start, stop in plan.spans)
    parts = Tasks.of_array(rechunked(da.asarray(groups), lengths), optimize=False)
    return rows.partitions(plan).map(partial(_sums, n_groups), parts).reduce(add)


def cluster_sums(sums: np.ndarray, label_of_group: np.ndarray) -> np.ndarray:
    """The same with a line for each cluster."""
    merged = np.zeros((label_of_group.max() + 2, sums.shape[1]))
    np.add.at(merged, np.append(label_of_group, -1), sums)
    return merged


def _sums(n_groups: int, partition: Partition, groups: np.ndarray) -> np.ndarray:
    total, top = np.zeros(1), 0
    for values, _, weights in partition:
        own, top = readonly(groups[top : top + len(values)]), top + len(values)
        masses, means, _ = moments_by_label(values, own, weights, n_groups + 1)
        total = total + np.c_[masses.min(axis=1), masses * means]
    return total
