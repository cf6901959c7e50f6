"""The tables about clusters, as CSV files."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from daskclust.data.loading import Layout
from daskclust.data.preprocessing import Preprocessing
from daskclust.data.rows import Rows
from daskclust.inputs.dataset import Dataset
from daskclust.inputs.sheets import FILE
from daskclust.inputs.table import spans_of
from daskclust.results.arrow import as_arrow
from daskclust.results.census import Census
from daskclust.results.genes import Ranking
from daskclust.results.labelled import LabelledRows
from daskclust.results.profile import Profile
from daskclust.results.spreadsheets import write_csv

CLUSTERS, COUNTS, ABUNDANCE = "clusters.csv", "counts.csv", "abundance.csv"
MEDIANS, MEDIANS_BY_FILE, MARKERS = "medians.csv", "medians_by_file.csv", "markers.csv"
NAMES, OUTSIDE = "names.csv", "outside.csv"
ALL = (CLUSTERS, COUNTS, ABUNDANCE, MEDIANS, MEDIANS_BY_FILE, MARKERS, NAMES, OUTSIDE)
MOST_MARKERS, MARKERS_IN_TEMPLATE = 100, 3  # for each cluster


def centers(profile: Profile, preprocessing: Preprocessing | None) -> np.ndarray:
    """Each cluster's mean, turned back into the input's units."""
    means = np.where(profile.weights > 0, profile.means, np.nan)[:-1]
    return preprocessing._replace(axes=None).invert(means) if preprocessing else means


def write_sizes(folder: Path, sizes: list[int], names: Sequence[str] | None) -> None:
    """All that is known without the input."""
    labels = np.arange(len(sizes))
    _write(folder / CLUSTERS, _cluster_columns(labels, names) | {"size": sizes})
    _write(folder / NAMES, {"cluster": labels, "name": names or [""] * len(sizes), "size": sizes})


@dataclass(frozen=True)
class Tables:
    folder: Path
    data: Dataset
    labelled: LabelledRows
    census: Census
    profile: Profile
    names: Sequence[str] | None  # of the clusters
    energies: tuple[np.ndarray, np.ndarray] | None  # their free energies, and the errors
    representatives: np.ndarray  # their rows
    smiles: list[str] | None  # of those

    def write(self, medians_by_file: np.ndarray | None) -> None:
        self._write_clusters()
        self._write_abundance()
        self._write_markers_and_template()
        columns, listed = self.profile.columns, slice(self.labelled.n_unlisted, None)
        leading = _cluster_columns(np.arange(len(columns.medians)), self.names)
        names, medians = columns.names[listed].tolist(), columns.medians[:, listed]
        write_csv(self.folder / MEDIANS, [*leading, *names], [[*leading.values(), medians]])
        if len(self._files) > 1:
            self._write_counts()
        if medians_by_file is not None:
            self._write_by_file(MEDIANS_BY_FILE, names, medians_by_file[..., listed])

    def write_outside(self, counts: np.ndarray) -> None:
        """`counts` has each file's rows that lie outside what the model has seen."""
        sizes = self.census.counts.sum(axis=1)
        columns = {FILE: self._files, "rows": sizes, "outside": counts}
        columns["share"] = counts / np.where(sizes > 0, sizes, np.nan)
        _write(self.folder / OUTSIDE, columns, self._sheet)

    @property
    def _files(self) -> list[str]:
        return self.data.file_names

    @property
    def _sheet(self) -> dict[str, list[str]]:
        return {name: cells for name, cells in self.data.contents.sheet.items() if name != FILE}

    def _write_clusters(self) -> None:
        profile, data = self.profile, self.data
        sizes, chosen = profile.counts.sum(axis=0)[:-1], self.representatives
        starts = self.labelled.file_starts
        files, is_empty = np.searchsorted(starts, chosen, side="right") - 1, chosen < 0
        columns = _cluster_columns(np.arange(len(chosen)), self.names)
        columns |= {"size": sizes, "share": sizes / self.labelled.rows.n_rows}
        if self.labelled.rows.weights:
            columns["weighted_share"] = profile.shares[:-1]
        if self.energies:
            columns["free_energy"], columns["free_energy_error"] = self.energies
        columns["representative_file"] = np.where(is_empty, "", np.take(self._files, files))
        columns["representative_row"] = np.ma.masked_array(chosen - starts[files], is_empty)
        if times := data.times:
            wanted, places = np.unique(np.maximum(chosen, 0), return_inverse=True)
            values = Rows(times, False, Layout(["time"], [0], 1), missing="drop").take(wanted)
            columns["representative_time"] = np.where(is_empty, np.nan, values[places, 0])
        if self.smiles:
            columns["representative_smiles"] = self.smiles
        listed = slice(self.labelled.n_unlisted, self.labelled.n_features)
        means = centers(profile, self.labelled.steps)[:, listed]
        header = [*columns, *self.labelled.names[listed]]
        write_csv(self.folder / CLUSTERS, header, [[*columns.values(), means]])

    def _write_counts(self) -> None:
        counts, shares = self.profile.counts, self.profile.file_shares
        labels = [*range(counts.shape[1] - 1), *([-1] if counts[:, -1].any() else [])]
        columns = {FILE: self._files, **{str(label): counts[:, label] for label in labels}}
        if self.labelled.rows.weights:
            columns |= {f"weighted_share_{label}": shares[:, label] for label in labels}
        _write(self.folder / COUNTS, columns)

    def _write_abundance(self) -> None:
        counts, masses = self.census.counts, self.census.masses
        columns = {"count": counts[:, :-1], "share": _shares_by_file(counts)}
        if self.labelled.rows.weights:
            columns["weighted_share"] = _shares_by_file(masses)
        self._write_by_file(ABUNDANCE, list(columns), *columns.values())

    def _write_by_file(self, name: str, header: list[str], *values: np.ndarray) -> None:
        """A line for each file and cluster. Each of `values` is by file, and then by cluster."""
        (n_files, k), sheet = values[0].shape[:2], self._sheet
        origins, *cells = map(as_arrow, (self._files, *sheet.values()))

        def batch(start: int, stop: int) -> list[Any]:
            files, labels = divmod(np.arange(start * k, stop * k), k)
            own = [each[start:stop].reshape(len(files), *each.shape[2:]) for each in values]
            file, *described = (each.take(as_arrow(files)) for each in (origins, *cells))
            return [file, *_cluster_columns(labels, self.names).values(), *own, *described]

        header = [FILE, *_cluster_columns(np.arange(k), self.names), *header, *sheet]
        spans = spans_of(n_files, 4 * k * len(header))
        write_csv(self.folder / name, header, (batch(*span) for span in spans))

    def _ranking(self) -> tuple[Ranking, np.ndarray]:
        """Of every column, and the place of each among the described ones, or -1."""
        columns, genes = self.profile.columns, self.labelled.ranking
        names, places = columns.names.tolist(), np.arange(len(columns.names))
        own = Ranking(names, columns.effects, places < columns.n_features)
        if genes is None:
            return own, places
        is_other = ~np.isin(names, genes.names) & ~own.is_clustered
        described = dict(zip(names, places, strict=True))
        names = [*genes.names, *columns.names[is_other].tolist()]
        effects = np.c_[genes.effects, columns.effects[:, is_other]]
        both = Ranking(names, effects, np.r_[genes.is_clustered, own.is_clustered[is_other]])
        return both, np.array([described.get(name, -1) for name in names])

    def _write_markers_and_template(self) -> None:
        (names, every, is_clustered), described = self._ranking()
        ranked = np.argsort(-np.abs(every), axis=1, kind="stable")[:, :MOST_MARKERS]
        labels, ranks = np.nonzero(np.isfinite(np.take_along_axis(every, ranked, 1)))
        places = ranked[labels, ranks]
        effects, medians = (
            every[labels, places],
            self.profile.columns.medians[labels, described[places]],
        )
        markers = _cluster_columns(labels, self.names) | {
            "rank": ranks + 1,
            "column": [names[at] for at in places],
            "effect_size": effects,
            "median": np.where(described[places] < 0, np.nan, medians),
            "clustered": is_clustered[places].astype(int),
        }
        _write(self.folder / MARKERS, markers)
        hints: list[list[str]] = [[] for _ in ranked]
        for at in np.flatnonzero(ranks < MARKERS_IN_TEMPLATE):
            side = "high" if effects[at] > 0 else "low"
            hints[labels[at]].append(f"{side} {names[places[at]]}")
        template = {"cluster": np.arange(len(hints)), "name": self.names or [""] * len(hints)}
        template |= {"size": self.census.counts.sum(axis=0)[:-1]}
        _write(self.folder / NAMES, template | {"markers": list(map(", ".join, hints))})


def _shares_by_file(amounts: np.ndarray) -> np.ndarray:
    totals = amounts.sum(axis=1, keepdims=True)
    return amounts[:, :-1] / np.where(totals > 0, totals, np.nan)


def _cluster_columns(labels: np.ndarray, names: Sequence[str] | None) -> dict[str, Any]:
    named = {"name": as_arrow(names).take(as_arrow(labels))} if names else {}
    return {"cluster": labels, **named}


def _write(path: Path, *parts: dict[str, Any]) -> None:
    """Their columns side by side."""
    header = [name for part in parts for name in part]
    write_csv(path, header, [[cells for part in parts for cells in part.values()]])
