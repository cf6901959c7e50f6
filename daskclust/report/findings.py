"""All that is stored about one step and is small enough to draw."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from daskclust.data.preprocessing import Preprocessing
from daskclust.mixture.covariance import COVARIANCE_TYPES
from daskclust.mixture.model import Mixture
from daskclust.report.colors import cluster_colors
from daskclust.report.style import plain
from daskclust.results.embedding import read_embedding
from daskclust.results.energies import Surface
from daskclust.results.folder import EMBEDDING
from daskclust.results.models import MODEL, read_attributes
from daskclust.results.profile import PROFILE, Profile, read_further
from daskclust.results.projection import Projection
from daskclust.results.sample import Sample, detailed_clusters
from daskclust.results.shares import Shares
from daskclust.results.tables import centers

_DRAWN_ATTRIBUTES = (
    "weights_", "means_", "covariances_", "covariance_type_", "lower_bounds_", "sample_bounds_",
    "history_", "cluster_of_component_", "merge_tree_", "dendrogram_", "label_of_group_",
    "group_sums_", "clusters_by_layer_",
)  # fmt: skip


@dataclass
class Findings:
    home: Path  # of the whole result
    folder: Path  # of this step
    summary: dict[str, Any]

    @cached_property
    def model(self) -> dict[str, Any]:
        """Fitted attributes, if the step stored a model."""
        store = self.folder / MODEL
        return read_attributes(store, _DRAWN_ATTRIBUTES) if store.exists() else {}

    @cached_property
    def sample(self) -> Sample | None:
        return Sample.read(self.folder, self.summary)

    @property
    def described(self) -> Sample:
        """The sample, for the figures that need one."""
        assert self.sample
        return self.sample

    @property
    def profile(self) -> Profile:
        return self.described.profile

    @property
    def preprocessing(self) -> Preprocessing | None:
        return self.sample.preprocessing if self.sample else None

    @property
    def names(self) -> list[str]:
        """Of the features."""
        return self.described.features

    @property
    def labels(self) -> np.ndarray:
        return self.described.labels

    @property
    def values(self) -> np.ndarray:
        return self.described.values

    @property
    def shares(self) -> np.ndarray:
        return self.described.shares

    @property
    def is_sketched(self) -> bool:
        """Whether the features only stand for fingerprints, and mean nothing one by one."""
        columns = self.profile.columns
        return bool(np.isnan(columns.medians[:, : columns.n_features]).all())

    @cached_property
    def curved(self) -> np.ndarray:
        """The sample's values in all numeric columns, each on its curve."""
        return self.profile.columns.curved(self.profile.columns.sample[self.described.is_kept])

    @cached_property
    def surface(self) -> Surface | None:
        return read_further(self.folder / PROFILE, Surface)

    @cached_property
    def titles(self) -> list[str]:
        """The clusters' names or numbers, with -1 last."""
        return [*(self.summary.get("cluster_names") or map(str, range(len(self.sizes)))), "none"]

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
        return detailed_clusters(self.summary)

    def largest(self, count: int) -> np.ndarray:
        """So many of the drawn clusters, in the order of their numbers."""
        by_share = np.argsort(-self.cluster_shares[self.drawn], kind="stable")
        return self.drawn[np.sort(by_share[:count])]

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
    def projection(self) -> Projection:
        """That of the overview."""
        embedding = self.summary["workflow"].get("output", {}).get("embedding")
        if embedding == "umap" and (self.home / EMBEDDING).exists():
            points = read_embedding(self.home, self.summary["name"])
            return Projection(points, ["UMAP 1", "UMAP 2"], None, np.zeros(2))
        return self.described.projection(separates=embedding != "pca")

    @cached_property
    def mixture(self) -> Mixture | None:
        if "means_" not in self.model:
            return None
        kind, means = COVARIANCE_TYPES[self.model["covariance_type_"]], self.model["means_"]
        covariances = kind.expand(self.model["covariances_"], *means.shape)
        return Mixture(self.model["weights_"], means, covariances)

    @cached_property
    def colors(self) -> np.ndarray:
        """By label, with -1 last."""
        return cluster_colors(len(self.sizes))

    def places_in(self, projection: Projection) -> np.ndarray:
        """Where each drawn cluster has its title: on one of its own rows."""
        places = np.zeros((len(self.sizes), projection.points.shape[1]))
        for label in np.intersect1d(self.drawn, self.labels):
            own = projection.points[self.labels == label]
            places[label] = own[np.abs(own - np.median(own, axis=0)).sum(axis=1).argmin()]
        return places

    def mark_clusters(self, axes: Axes, side: str, labels: Sequence[int]) -> None:
        """Each cluster's title along an axis, with a tick in its colour."""
        axis, titles = getattr(axes, f"{side}axis"), [plain(self.titles[at]) for at in labels]
        axis.set_ticks(range(len(labels)), titles)
        axis.set_label_text("cluster")
        is_crowded = len(labels) > 30
        is_turned = side == "x" and (is_crowded or max(map(len, titles)) > 4)
        axis.set_tick_params(length=7, width=4 if is_crowded else 6, labelrotation=90 * is_turned)
        axis.set_tick_params(labelsize=6 if is_crowded else 9)
        for tick, label in zip(axis.get_major_ticks(), labels, strict=True):
            tick.tick1line.set_markeredgecolor(self.colors[label])
