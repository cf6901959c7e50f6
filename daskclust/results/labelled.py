"""The rows that count, in the input's units and with all numeric columns, beside their labels."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate, pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from daskclust.data.loading import widened
from daskclust.data.missing import LARGEST_VALUE, Missing
from daskclust.data.partitions import Partition
from daskclust.data.preprocessing import Preprocessing
from daskclust.data.rows import Rows
from daskclust.data.scratch import ScratchArray, collect_held
from daskclust.inputs.columns import label_of
from daskclust.inputs.dataset import Dataset
from daskclust.inputs.features import special_columns
from daskclust.inputs.options import PreprocessOptions
from daskclust.inputs.transforms import outline_preprocessing
from daskclust.results.arrays import chunk_spans, read_spans
from daskclust.runtime.jit import readonly
from daskclust.runtime.tasks import Tasks

_NO_MARKERS = ("time", "bias", "metadata", "partition", "instrument", "annotation")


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
    names: list[str]
    may_mark: list[bool]  # whether a column is a measurement, by which clusters may differ
    curves: Preprocessing  # that of each column, without a shift, a scaling or a projection
    file_starts: np.ndarray  # in the input, and then its end

    @staticmethod
    def of(data: Dataset, missing: Missing, labels: Path) -> LabelledRows:
        clustered, first, d = data.rows(missing), data.tables[0], len(data.features)
        positions, source = data.all_columns()
        rows = data.outline.but(preprocessing=None)
        if len(positions) > d:
            rows = rows.but(source=source, selection=None).chosen(rows.selection)
        special = special_columns(first, data.reading).values()
        may_mark = [first.columns[at].role not in _NO_MARKERS for at in positions]
        return LabelledRows(
            rows=rows.but(weights=clustered.weights),
            labels=_labels_of(rows, labels),
            n_features=d,
            names=[*data.layout.labels, *(label_of(first, at) for at in positions[d:])],
            may_mark=[
                place < d or (may_mark[place] and at not in special)
                for place, at in enumerate(positions)
            ],
            curves=_curves(data, clustered.preprocessing, positions[d:]),
            file_starts=np.array([0, *accumulate(data.file_sizes)]),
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


def _curves(data: Dataset, fitted: Preprocessing | None, others: list[int]) -> Preprocessing:
    """A column that is not clustered gets the curve that its file calls for."""
    usual = outline_preprocessing(data.tables, others, PreprocessOptions()) if others else None
    a, b = (
        fitted or Preprocessing.none(len(data.features)),
        usual or Preprocessing.none(len(others)),
    )
    return Preprocessing([*a.curves, *b.curves], [*a.units, *b.units], [*a.starts, *b.starts])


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
