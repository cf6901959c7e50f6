"""Which columns the tables describe: the features, the other numeric ones, and telling genes."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from daskclust.data.preprocessing import Preprocessing
from daskclust.data.rows import Rows
from daskclust.data.scratch import collect_held
from daskclust.data.source import Source, StoredSource
from daskclust.inputs.columns import label_of
from daskclust.inputs.dataset import Dataset
from daskclust.inputs.features import special_columns
from daskclust.inputs.options import PreprocessOptions
from daskclust.inputs.transforms import outline_preprocessing
from daskclust.results.fingerprints import SKETCH_COLUMNS, sketches
from daskclust.results.genes import Ranking

WIDEST_DESCRIBED = 4096
_NO_MARKERS = ("time", "bias", "metadata", "partition", "instrument", "annotation")


class Group(NamedTuple):
    """Some columns of the rows that count."""

    source: Source
    names: list[str]
    curves: Preprocessing
    may_mark: list[bool]


def features_of(raw: Rows, clustered: Rows) -> tuple[Group, Preprocessing | None]:
    """Also what is left to do to them. Genes give way to their components, and bits to a sketch."""
    steps, names = clustered.preprocessing, raw.layout.labels
    if steps is None:
        source = raw.but(preprocessing=None).as_source() if raw.source.nonzeros else raw.source
        return Group(source, names, Preprocessing.none(len(names)), [True] * len(names)), None
    if is_sketched(steps):
        names = [f"sketch {number + 1}" for number in range(SKETCH_COLUMNS)]
        source = _copied(sketches(raw))
        return Group(source, names, Preprocessing.none(len(names)), [False] * len(names)), None
    if (steps.unpacks or _is_of_genes(steps)) and steps.axes is not None:
        names = [f"{'tIC' if steps.lag else 'PC'}{number + 1}" for number in range(steps.width)]
        source = clustered.source if clustered.is_resident else _copied(clustered)
        return Group(source, names, Preprocessing.none(len(names)), [False] * len(names)), None
    source, names = raw.source, names if steps.kept is None else [names[at] for at in steps.kept]
    if steps.norm or steps.kept is not None or source.nonzeros:
        source = raw.but(preprocessing=steps.front).as_source()
    return Group(source, names, steps.back, [True] * len(names)), steps.back


def is_sketched(steps: Preprocessing | None) -> bool:
    return steps is not None and steps.unpacks and steps.axes is None


def other_columns_of(data: Dataset) -> Iterator[Group]:
    """Each has the curve that its file calls for."""
    first, rows = data.tables[0], data.outline.but(preprocessing=None, missing="marginalize")
    special = special_columns(first, data.reading).values()
    for positions, source in data.other_columns():
        chosen = rows.but(source=source, selection=None).chosen(rows.selection)
        curves = outline_preprocessing(data.tables, positions, PreprocessOptions())
        yield Group(
            chosen.as_source() if source.nonzeros else chosen.source,
            [label_of(first, at) for at in positions],
            curves or Preprocessing.none(len(positions)),
            [first.columns[at].role not in _NO_MARKERS and at not in special for at in positions],
        )


def genes_of(data: Dataset, clustered: Rows) -> tuple[Rows, np.ndarray] | None:
    """All genes on their curves, and which were clustered, unless they are described anyway."""
    steps = clustered.preprocessing
    if steps and _is_of_genes(steps) and (steps.kept is not None or steps.axes is not None):
        curved = steps._replace(center=None, scale=None, axes=None, kept=None)
        kept = np.arange(len(steps.curves)) if steps.kept is None else steps.kept
        return data.outline.but(preprocessing=curved, missing=clustered.missing), kept
    return (beside, np.empty(0, int)) if (beside := data.genes()) else None


def telling_genes(genes: Rows, ranking: Ranking, described: Sequence[str]) -> Group:
    known, steps = set(described), genes.preprocessing or Preprocessing.none(genes.n_columns)
    kept = np.array([at for at in ranking.telling if ranking.names[at] not in known], int)
    names, steps = [ranking.names[at] for at in kept], steps._replace(kept=kept)
    source = _copied(genes.but(preprocessing=steps.front)) if names else genes.source
    return Group(source, names, steps.back, [True] * len(names))


def _is_of_genes(steps: Preprocessing) -> bool:
    is_wide = steps.kept is not None or bool(steps.norm and len(steps.curves) > WIDEST_DESCRIBED)
    return is_wide and not steps.unpacks


def _copied(rows: Rows) -> Source:
    """These are far narrower than their input, and are read several times."""
    plan, shape = rows.plan(rows.n_columns), (rows.n_rows, rows.n_columns)
    copy = collect_held("Describing the clusters", rows.blocks(plan), plan.spans, float, shape[1:])
    return StoredSource(shape=shape, read_rows=copy.rows_once)
