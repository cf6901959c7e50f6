"""A result's sample of rows, as the model sees them, and what is estimated from it."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from daskclust.data.preprocessing import Preprocessing
from daskclust.results.profile import PROFILE, Profile, read_profile
from daskclust.results.projection import Projection, project
from daskclust.results.shares import Shares

MOST_DETAILED = 100  # clusters
SILHOUETTE_ROWS, ROWS_AT_A_TIME = 2000, 200


@dataclass
class Sample:
    summary: dict[str, Any]
    profile: Profile
    preprocessing: Preprocessing | None

    @staticmethod
    def read(folder: Path, summary: dict[str, Any]) -> Sample | None:
        """None for a cut that was made without its input."""
        if not summary["input"]:
            return None
        return Sample(summary, *read_profile(folder / PROFILE, summary["input"]["columns"]))

    @cached_property
    def names(self) -> list[str]:
        """Of all described columns. The features are the first."""
        labels = self.profile.columns.names.tolist()
        has_names = self.summary["input"]["has_names"]
        return [f"column {each}" if each.isdecimal() and not has_names else each for each in labels]

    @property
    def features(self) -> list[str]:
        return self.names[: self.profile.columns.n_features]

    @cached_property
    def is_kept(self) -> np.ndarray:
        """Which of the profile's sampled rows: all but those that were dropped."""
        has_missing = np.isnan(self.profile.sample_values).any(axis=1)
        return ~(has_missing & (self.profile.sample_labels < 0))

    @cached_property
    def labels(self) -> np.ndarray:
        return self.profile.sample_labels[self.is_kept]

    @cached_property
    def values(self) -> np.ndarray:
        values = self.profile.sample_values[self.is_kept]
        axes = self.preprocessing.axes if self.preprocessing else None
        return values if axes is None else values @ axes

    @cached_property
    def filled(self) -> np.ndarray:
        """With each missing value at its cluster's mean."""
        if not (is_missing := np.isnan(self.values)).any():
            return self.values
        return np.where(is_missing, self.profile.means[self.labels], self.values)

    @cached_property
    def shares(self) -> np.ndarray:
        """The share of the total weight that each sampled row stands for."""
        weights, wholes = self.profile.sample_weights[self.is_kept], Shares.of(self.summary).shares
        sampled = np.bincount(self.labels % len(wholes), weights, minlength=len(wholes))
        return weights * (wholes / np.where(sampled > 0, sampled, 1))[self.labels]

    def projection(self, separates: bool = True) -> Projection:
        """On discriminant axes, or else on principal ones."""
        variance, labels = float(self.profile.overall.variance.sum()), self.labels
        steps, classes = self.preprocessing, labels if separates else None
        return project(self.filled, self.shares, classes, self.features, steps, variance)

    @cached_property
    def silhouettes(self) -> np.ndarray | None:
        """The mean of each cluster that the report details."""
        detailed = detailed_clusters(self.summary)
        rng, quota = np.random.default_rng(0), SILHOUETTE_ROWS // max(len(detailed), 1)
        parts = [rng.permutation(np.flatnonzero(self.labels == each))[:quota] for each in detailed]
        rows = np.concatenate([np.empty(0, int), *parts])
        labels, values = self.labels[rows], self.filled[rows]
        if not 1 < len(set(labels)) < len(rows):
            return None
        values = values - values.mean(axis=0)
        kind = self.summary["scores"].get("covariance_type", "spherical")
        if kind != "spherical":  # such a mixture is blind to units
            values /= np.where(values.any(axis=0), values.std(axis=0), 1)
        widths = silhouette_widths(values, labels)
        return np.array(
            [widths[labels == each].mean() if each in labels else 0 for each in detailed]
        )

    @property
    def silhouette(self) -> float | None:
        if (widths := self.silhouettes) is None:
            return None
        shares = np.take(Shares.of(self.summary).shares, detailed_clusters(self.summary))
        return float(np.average(widths, weights=shares + 1e-300))


def silhouette_widths(values: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Of each row (Rousseeuw, 1987). Importing scikit-learn's would slow every run by a fifth."""
    _, own, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    members, squares = np.equal.outer(own, range(len(sizes))), (values**2).sum(axis=1)
    sums = np.empty(members.shape)
    for rows in (slice(at, at + ROWS_AT_A_TIME) for at in range(0, len(own), ROWS_AT_A_TIME)):
        between = squares[rows, None] + squares - 2 * values[rows] @ values.T
        sums[rows] = np.sqrt(np.maximum(between, 0)) @ members
    inner = sums[members] / np.maximum(sizes[own] - 1, 1)
    outer = np.where(members, np.inf, sums / sizes).min(axis=1)
    return (outer - inner) / np.maximum(np.maximum(inner, outer), 1e-300) * (sizes[own] > 1)


def detailed_clusters(summary: dict[str, Any]) -> np.ndarray:
    """The largest, in the order of their numbers."""
    sizes, shares, _ = Shares.of(summary)
    largest = np.argsort(np.negative(shares[:-1]), kind="stable")[:MOST_DETAILED]
    return np.sort(largest[np.take(sizes, largest) > 0])
