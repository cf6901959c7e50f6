"""All that is stored about one step and is small enough to draw."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

from daskclust.data.preprocessing import Preprocessing
from daskclust.mixture.covariance import COVARIANCE_TYPES
from daskclust.mixture.model import Mixture
from daskclust.report.projection import Projection, project
from daskclust.report.style import NO_CLUSTER, PALETTE
from daskclust.results.models import MODEL, read_attributes
from daskclust.results.profile import PROFILE, Profile, read_profile
from daskclust.results.shares import Shares
from daskclust.results.tables import centers

MOST_DRAWN = 100  # clusters
_DRAWN_ATTRIBUTES = (
    "weights_", "means_", "covariances_", "covariance_type_", "lower_bounds_", "sample_bounds_",
    "history_", "cluster_of_component_", "dendrogram_", "label_of_group_", "clusters_by_layer_",
)  # fmt: skip


@dataclass
class Findings:
    summary: dict[str, Any]
    model: dict[str, Any]  # fitted attributes, if the step stored a model
    sample: tuple[Profile, Preprocessing | None] | None  # None for a cut without its input

    @staticmethod
    def read(folder: Path, summary: dict[str, Any]) -> Findings:
        has_model = (folder / MODEL).exists()
        model = read_attributes(folder / MODEL, _DRAWN_ATTRIBUTES) if has_model else {}
        sample = read_profile(folder / PROFILE) if summary["input"] else None
        return Findings(summary, model, sample)

    @property
    def profile(self) -> Profile:
        assert self.sample
        return self.sample[0]

    @property
    def preprocessing(self) -> Preprocessing | None:
        return self.sample and self.sample[1]

    @cached_property
    def names(self) -> list[str]:
        labels = self.summary["input"]["columns"]
        return labels if self.summary["input"]["has_names"] else [f"column {n}" for n in labels]

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.array(self.summary["cluster_sizes"])

    @cached_property
    def cluster_shares(self) -> np.ndarray:
        """Of the total weight, by label, with -1 last."""
        return np.array(Shares.of(self.summary).shares)

    @property
    def is_weighted(self) -> bool:
        return Shares.of(self.summary).is_weighted

    @property
    def measure(self) -> str:
        """What shares are shares of."""
        return "weight" if self.is_weighted else "rows"

    @cached_property
    def drawn(self) -> np.ndarray:
        """The largest clusters, in the order of their numbers."""
        largest = np.argsort(-self.cluster_shares[:-1], kind="stable")[:MOST_DRAWN]
        return np.sort(largest[self.sizes[largest] > 0])

    @cached_property
    def centers(self) -> np.ndarray:
        return centers(self.profile, self.preprocessing)

    @cached_property
    def contrasts(self) -> np.ndarray:
        """How far each centre lies from the overall mean, in standard deviations of the column."""
        _, mean, variance = self.profile.overall
        offsets, d = self.profile.means[:-1] - mean, len(self.names)
        if self.preprocessing and (angles := self.preprocessing.where("angle")):
            curved = self.preprocessing.unscaled(np.vstack([self.profile.means[:-1], mean]))
            directions = curved[:, angles] + 1j * curved[:, d:]
            offsets[:, angles] = np.angle(directions[:-1] * directions[-1].conj())
            variance[angles] = -2 * np.log(np.clip(np.abs(directions[-1]), 0.2, 1))
        contrasts = offsets / np.sqrt(np.where(variance > 0, variance, np.inf))
        return np.where(self.profile.weights[:-1] > 0, contrasts, 0)[:, :d]

    @cached_property
    def _whole(self) -> np.ndarray:
        """The sampled rows, except those that were dropped."""
        has_missing = np.isnan(self.profile.sample_values).any(axis=1)
        return ~(has_missing & (self.profile.sample_labels < 0))

    @cached_property
    def labels(self) -> np.ndarray:
        return self.profile.sample_labels[self._whole]

    @cached_property
    def values(self) -> np.ndarray:
        """The sample as the model sees it."""
        values = self.profile.sample_values[self._whole]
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
        weights, n_lines = self.profile.sample_weights[self._whole], len(self.cluster_shares)
        sampled = np.bincount(self.labels % n_lines, weights, minlength=n_lines)
        return weights * (self.cluster_shares / np.where(sampled > 0, sampled, 1))[self.labels]

    @cached_property
    def projection(self) -> Projection:
        variance = float(self.profile.overall.variance.sum())
        return project(self.filled, self.shares, self.names, self.preprocessing, variance)

    @cached_property
    def mixture(self) -> Mixture | None:
        if "means_" not in self.model:
            return None
        kind, means = COVARIANCE_TYPES[self.model["covariance_type_"]], self.model["means_"]
        covariances = kind.expand(self.model["covariances_"], *means.shape)
        return Mixture(self.model["weights_"], means, covariances)

    @cached_property
    def places(self) -> np.ndarray:
        """Where each drawn cluster has its number in the scatter plot: on one of its own rows."""
        places = np.zeros((len(self.sizes), self.projection.points.shape[1]))
        for label in np.intersect1d(self.drawn, self.labels):
            own = self.projection.points[self.labels == label]
            places[label] = own[np.abs(own - np.median(own, axis=0)).sum(axis=1).argmin()]
        return places

    @cached_property
    def colors(self) -> np.ndarray:
        """By label, with -1 last. Where colours must repeat, neighbours get different ones."""
        choices = np.arange(len(self.sizes)) % len(PALETTE)
        if self.sample and len(self.sizes) > len(PALETTE):
            places = self.places[self.drawn] / (np.ptp(self.projection.points, axis=0) + 1e-300)
            room = np.full((len(PALETTE), len(places)), np.inf)
            distances = cdist(places, places)
            for place, label in enumerate(self.drawn):
                choices[label] = choice = room[:, place].argmax()
                room[choice] = np.minimum(room[choice], distances[place])
        return np.array([*np.take(PALETTE, choices), NO_CLUSTER])
