"""What the clusters are like: their moments, their files, their medians, and a sample of each."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from daskclust.data.moments import ColumnMoments
from daskclust.data.preprocessing import Preprocessing
from daskclust.inputs.files import explained
from daskclust.results.census import Census
from daskclust.results.labelled import LabelledRows
from daskclust.results.markers import effect_sizes
from daskclust.results.medians import sample_medians
from daskclust.runtime.budget import require_spare

PROFILE = "profile.npz"
# The columns' names and the copies of the sample and the moments take the memory of so many rows.
HELD_ROWS, HELD_ROWS_PER_CLUSTER = 630, 60


class Columns(NamedTuple):
    """Of all numeric columns in the input's units. The features are the first."""

    n_features: int
    names: np.ndarray
    curves: np.ndarray
    units: np.ndarray
    sample: np.ndarray
    medians: np.ndarray  # (clusters, columns)
    effects: np.ndarray  # the same shape. NaN where a column is no measurement

    def curved(self, values: np.ndarray) -> np.ndarray:
        """On the scale on which they are clustered and drawn. Angles stay angles."""
        curves = np.where(self.curves == "angle", "linear", self.curves).tolist()
        return Preprocessing(curves, self.units.tolist(), ()).apply(values)

    def straightened(self, value: float, column: int) -> float:
        """One value of `curved` in the input's units again."""
        curve, unit = self.curves[column], self.units[column]
        if curve == "arcsinh":
            return unit * math.sinh(value)
        return {"log": math.exp, "log1p": math.expm1}.get(curve, float)(value)


class Profile(NamedTuple):
    """Lines are clusters, and the last is for rows without one.

    Values are on the scale that the model sees, but before any PCA.
    """

    weights: np.ndarray  # the summed weights of each column's values
    means: np.ndarray
    variances: np.ndarray
    counts: np.ndarray  # (files, clusters + 1). The last also has the rows that do not count
    sample_rows: np.ndarray
    sample_labels: np.ndarray
    sample_values: np.ndarray
    sample_weights: np.ndarray
    masses: np.ndarray  # as `counts`, but the summed weights of those rows that count
    columns: Columns

    @staticmethod
    def of(labelled: LabelledRows, census: Census, medians: np.ndarray) -> Profile:
        d, width, curves = labelled.n_features, len(labelled.names), labelled.curves
        steps = labelled.steps._replace(axes=None) if labelled.steps else Preprocessing.none(d)
        clustered = [*range(d), *range(width, width + steps.width - d)]
        weights, means, variances = (each[:, clustered] for each in census.moments)
        center = 0 if steps.center is None else steps.center
        scale = 1 if steps.scale is None else steps.scale
        counts, (rows, labels, values, row_weights) = census.counts.copy(), census.sample
        counts[:, -1] += np.diff(labelled.file_starts) - counts.sum(axis=1)
        effects = np.where(labelled.may_mark, effect_sizes(census.moments, curves), np.nan)
        described = map(np.array, (labelled.names, curves.curves, curves.units))
        return Profile(
            *(weights, (means - center) / scale, variances / scale**2, counts),
            *(rows, labels, steps.apply(values[:, :d]), row_weights, census.masses),
            Columns._make([d, *described, values, medians, effects]),
        )

    @property
    def shares(self) -> np.ndarray:
        """Each cluster's part of the total weight, and last that of the rows without one."""
        return self.masses.sum(axis=0) / self.masses.sum()

    @property
    def file_shares(self) -> np.ndarray:
        """The same within each file."""
        totals = self.masses.sum(axis=1, keepdims=True)
        return self.masses / np.where(totals > 0, totals, 1)

    @property
    def overall(self) -> ColumnMoments:
        totals = np.maximum(self.weights.sum(axis=0), np.finfo(float).tiny)
        mean = (self.weights * self.means).sum(axis=0) / totals
        squares = self.weights * (self.variances + (self.means - mean) ** 2)
        return ColumnMoments(totals, mean, squares.sum(axis=0) / totals)

    def representatives(self) -> np.ndarray:
        """The sampled row nearest to each cluster's mean, or -1."""
        offsets = self.sample_values - self.means[self.sample_labels]
        squares = np.nan_to_num((offsets**2).sum(axis=1), nan=np.inf)
        # In float32, rounding does not choose between equally near rows.
        order = np.lexsort((self.sample_rows, squares.astype(np.float32)))[::-1]
        rows = np.full(len(self.means), -1)
        rows[self.sample_labels[order]] = self.sample_rows[order]
        return rows[:-1]


def require_room_for_profile(n_columns: int, n_clusters: int) -> None:
    """For the profile, and for the tables and the report that are made from it."""
    require_spare(
        f"Describing {n_clusters:,} clusters in {n_columns:,} columns",
        8 * n_columns * (HELD_ROWS + HELD_ROWS_PER_CLUSTER * n_clusters),
        remedy="use fewer columns or clusters",
    )


def write_profile(path: Path, profile: Profile, *more: Any) -> None:
    """With the fields of further records, such as the preprocessing."""
    fields = profile._asdict()
    fields |= {f"columns_{name}": each for name, each in fields.pop("columns")._asdict().items()}
    for record in filter(None, more):
        prefix = "" if isinstance(record, Preprocessing) else f"{type(record).__name__.lower()}_"
        fields |= {prefix + name: each for name, each in record._asdict().items()}
    np.savez(path, allow_pickle=False, **{k: v for k, v in fields.items() if v is not None})


def read_profile(path: Path, features: Sequence[str]) -> tuple[Profile, Preprocessing | None]:
    """What a profile of format 1 lacks is made of the rest."""
    with explained(str(path)), path.open("rb") as file, np.load(file) as stored:
        found = {name: stored[name] for name in stored}
        found = {
            "masses": found["counts"],
            "sample_weights": found["sample_rows"] * 0 + 1.0,
        } | found
        profile = Profile._make([*(found[name] for name in Profile._fields[:-1]), None])
    stored_steps = (name for name in Preprocessing._fields if name in found)
    fields: Any = {
        n: found[n].tolist() if n in ("curves", "lag", "unpacks") else found[n]
        for n in stored_steps
    }
    steps = Preprocessing(**fields) if fields else None
    columns = _record(found, Columns) or _columns_of(profile, features, steps)
    return profile._replace(columns=columns), steps


def read_further[Record: tuple[Any, ...]](path: Path, kind: type[Record]) -> Record | None:
    """One of the further records, if the profile has it."""
    with explained(str(path)), path.open("rb") as file, np.load(file) as stored:
        return _record(stored, kind)


def _record(stored: Any, kind: Any) -> Any:
    keys = [f"{kind.__name__.lower()}_{name}" for name in kind._fields]
    return kind(*(stored[key] for key in keys)) if keys[0] in stored else None


def _columns_of(profile: Profile, names: Sequence[str], steps: Preprocessing | None) -> Columns:
    steps = steps._replace(axes=None) if steps else Preprocessing.none(len(names))
    sample, k = steps.invert(profile.sample_values), len(profile.means) - 1
    medians = sample_medians(sample, profile.sample_labels, k)[0]
    effects = effect_sizes(ColumnMoments(*profile[:3]), steps)
    return Columns._make(
        [len(names), *map(np.array, (names, steps.curves, steps.units)), sample, medians, effects]
    )
