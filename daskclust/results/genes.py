"""Ranks all of very many columns as markers, so that only the telling ones need be described."""

from collections.abc import Iterator, Sequence
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from daskclust.data.moments import ColumnMoments, merge_moments, moments_by_label, moments_of_sums
from daskclust.data.partitions import Partition
from daskclust.data.preprocessing import Preprocessing
from daskclust.data.rows import Rows
from daskclust.data.scratch import ScratchArray
from daskclust.data.sparse import sums_by_label
from daskclust.results.markers import effect_sizes, telling_columns
from daskclust.runtime.jit import readonly

MOST_DESCRIBED = 120


class Ranking(NamedTuple):
    names: Sequence[str]
    effects: np.ndarray  # (clusters, columns)
    is_clustered: np.ndarray

    @property
    def telling(self) -> np.ndarray:
        """Each cluster's most raised columns, since a gene that is absent says little."""
        return telling_columns(np.nan_to_num(self.effects).clip(0), MOST_DESCRIBED)


def rank_columns(
    rows: Rows, labels: ScratchArray, n_clusters: int, clustered: np.ndarray
) -> Ranking:
    """`rows` are normalised and on their curves, and no more."""
    if rows.can_keep_sparse:
        moments = moments_of_sums(sums_by_label(rows, labels, n_clusters + 1))
    else:
        plan = rows.plan()
        measure = partial(_moments, n_clusters + 1)
        moments = rows.partitions(plan).map(measure, labels.read(plan.spans)).reduce(merge_moments)
    effects = effect_sizes(moments, Preprocessing.none(rows.n_columns))
    return Ranking(rows.layout.labels, effects, np.isin(range(rows.n_columns), clustered))


def _moments(n_lines: int, partition: Partition, labels: np.ndarray) -> ColumnMoments:
    def by_block() -> Iterator[ColumnMoments]:
        top = 0
        for values, _, weights in partition:
            yield moments_by_label(
                values, readonly(labels[top : top + len(values)]), weights, n_lines
            )
            top += len(values)

    return reduce(merge_moments, by_block())
