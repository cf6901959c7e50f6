"""The rows that count, in the input's units and with all numeric columns, beside their labels."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from daskclust.data.loading import widened
from daskclust.data.missing import LARGEST_VALUE, Missing
from daskclust.data.partitions import Partition
from daskclust.data.preprocessing import Preprocessing
from daskclust.data.rows import Rows
from daskclust.data.scratch import ScratchArray, collect_held
from daskclust.errors import InputError
from daskclust.inputs.dataset import Dataset
from daskclust.inputs.joins import side_by_side
from daskclust.results.arrays import chunk_spans, read_spans
from daskclust.results.columns import (
    features_of,
    genes_of,
    is_sketched,
    other_columns_of,
    telling_genes,
)
from daskclust.results.genes import Ranking, rank_columns
from daskclust.runtime.jit import readonly
from daskclust.runtime.tasks import Tasks


class LabelledBlock(NamedTuple):
    values: np.ndarray  # float64. Only missing values are not finite
    start: int
    weights: np.ndarray
    labels: np.ndarray


@dataclass(frozen=True)
class LabelledRows:
    rows: Rows  # with the features first, and no preprocessing
    labels: ScratchArray
    n_features: int
    steps: Preprocessing | None  # from those features to what the model sees
    names: list[str]
    may_mark: list[bool]  # whether a column is a measurement, by which clusters may differ
    curves: Preprocessing  # that of each column, without a shift, a scaling or a projection
    file_starts: np.ndarray  # in the input, and then its end
    ranking: Ranking | None  # of genes, of which only the telling ones are among the columns
    n_unlisted: int  # the first columns, if they are a sketch, which no table lists

    @staticmethod
    def of(data: Dataset, missing: Missing, path: Path, n_clusters: int) -> LabelledRows:
        clustered = data.rows(missing)
        raw, labels = data.outline.but(missing=missing), _labels_of(clustered, path)
        features, steps = features_of(raw, clustered)
        groups, ranking = [features, *other_columns_of(data)], None
        try:
            if found := genes_of(data, clustered):
                genes, kept = found
                ranking = rank_columns(
                    genes.but(weights=clustered.weights), labels, n_clusters, kept
                )
                groups.insert(1, telling_genes(genes, ranking, features.names))
        except InputError as error:
            warnings.warn(f"The genes were not ranked. {error}", stacklevel=1)
        sources = [group.source for group in groups if group.names]
        return LabelledRows(
            rows=raw.but(
                source=reduce(side_by_side, sources), preprocessing=None, weights=clustered.weights
            ),
            labels=labels,
            n_features=len(features.names),
            steps=steps,
            names=[name for group in groups for name in group.names],
            may_mark=[each for group in groups for each in group.may_mark],
            curves=Preprocessing.of_curves([group.curves for group in groups]),
            file_starts=np.array(data.file_starts),
            ranking=ranking,
            n_unlisted=len(features.names) if is_sketched(clustered.preprocessing) else 0,
        )

    def with_labels(self, path: Path) -> LabelledRows:
        return replace(self, labels=_labels_of(self.rows, path))

    @property
    def file_borders(self) -> np.ndarray:
        """`file_starts` among the rows that count."""
        selection = self.rows.selection
        return selection.before(self.file_starts) if selection else self.file_starts

    def input_rows(self, rows: np.ndarray) -> np.ndarray:
        return self.rows.selection.numbers.take(rows) if self.rows.selection else rows

    def map[T](
        self, function: Callable[[Iterator[LabelledBlock]], T], columns: slice = slice(None)
    ) -> tuple[Tasks[T], list[tuple[int, int]]]:
        """A task for each partition, and its span. The features have been checked before."""
        plan = self.rows.plan()
        n_checked = max(self.n_features - (columns.start or 0), 0)
        labelled = partial(_labelled, function, columns, n_checked)
        partitions = self.rows.but(is_resident=True).partitions(plan)
        return partitions.map(labelled, self.labels.read(plan.spans)), plan.spans


def by_file(block: LabelledBlock, borders: np.ndarray) -> Iterator[tuple[int, LabelledBlock]]:
    """The block cut where files end."""
    values, start, weights, labels = block
    first = int(borders.searchsorted(start, side="right")) - 1
    cuts = borders[first : borders.searchsorted(start + len(values)) + 1] - start
    for file, (a, b) in enumerate(pairwise(cuts.clip(0, len(values))), first):
        if a < b:
            yield file, LabelledBlock(values[a:b], start + a, weights[a:b], labels[a:b])


def _labels_of(rows: Rows, path: Path) -> ScratchArray:
    spans = chunk_spans(path)
    parts = read_spans(path, spans)
    if rows.selection:
        parts, spans = rows.selection.picked(parts, spans)
    return collect_held("Keeping the labels", parts, spans, np.int32)


def _labelled[T](
    function: Callable[[Iterator[LabelledBlock]], T],
    columns: slice,
    n_checked: int,
    partition: Partition,
    labels: np.ndarray,
) -> T:
    def blocks() -> Iterator[LabelledBlock]:
        top = 0
        for raw, start, weights in partition:
            values, is_usable = widened(raw[:, columns])
            if not is_usable and (np.abs(values[:, n_checked:]) > LARGEST_VALUE).any():
                values = readonly(np.where(np.abs(values) > LARGEST_VALUE, np.nan, values))
            yield LabelledBlock(values, start, weights, readonly(labels[top : top + len(raw)]))
            top += len(raw)

    return function(blocks())
