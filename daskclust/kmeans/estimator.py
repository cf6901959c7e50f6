"""The scikit-learn interface to k-means."""

import warnings
from functools import partial
from typing import Annotated, Any, Literal, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning

from daskclust.data.checkpoints import remembered
from daskclust.data.rows import Rows, RowValues
from daskclust.estimator import (
    Estimator,
    Footprint,
    Numbers,
    RandomState,
    generator,
    require_rows,
    require_shape,
)
from daskclust.inputs.weights import weighted
from daskclust.kmeans.lloyd import (
    Solution,
    assign_rows,
    lloyd_on_rows,
    nearest_centers,
    squared_distances,
)
from daskclust.kmeans.sample import Sample, draw_sample, drawn_rows
from daskclust.kmeans.seeding import Seeding, cluster_once, settle
from daskclust.kmeans.swaps import improve_by_swaps
from daskclust.runtime import progress
from daskclust.runtime.jit import all_frozen
from daskclust.runtime.tasks import upload
from daskclust.validation import Count, NonNegative, expecting

Init = Annotated[Seeding | Numbers, expecting("'k-means++', 'random' or an array of centres")]


class KMeans(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, Estimator):
    """k-means for data of any size.

    Parameters
    ----------
    n_clusters : int
    init : "k-means++", "random" or array of shape (n_clusters, n_features)
    n_init : int
        Starts to try on a sample drawn across the data. The best is improved by swaps, and
        then refined on all the rows. Given centres are one start.
    max_iter : int
    tol : float
        Stop when the centres' squared moves sum to `tol` times the variance within clusters.
    missing : "error" or "drop"
        "drop" leaves rows with a missing value out of the fit, and labels them -1.
    random_state : int, RandomState or None

    Attributes
    ----------
    cluster_centers_, labels_, inertia_, n_iter_, converged_
    """

    method = "kmeans"
    stored_attributes = ("cluster_centers_", "inertia_", "n_iter_", "converged_")

    def __init__(
        self,
        n_clusters: Count = 8,
        *,
        init: Init = "k-means++",
        n_init: Count = 4,
        max_iter: Count = 300,
        tol: NonNegative = 1e-5,
        missing: Literal["error", "drop"] = "error",
        random_state: RandomState = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.missing = missing
        self.random_state = random_state

    def footprint(self, rows: Rows) -> Footprint:
        require_rows(rows, self.n_clusters)
        if not isinstance(self.init, str):
            require_shape("init", self.init, (self.n_clusters, rows.n_columns))
        return Footprint(driver=3 * 8 * drawn_rows(rows, self.n_clusters) * rows.n_columns)

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit to an array of any kind, a dataframe, paths, or what `open_data` returns."""
        self._check_parameters()
        self._fit_rows(weighted(self._open_rows(X), sample_weight))
        return self

    def _fit(self, rows: Rows) -> None:
        with progress.stage("start"):
            rows = rows.resident()
            centers = remembered("start", partial(self._starting_centers, rows))
        if len(centers) < self.n_clusters:
            # scikit-learn's contract asks for a result here, so this is no error.
            message = (
                f"The data has only {len(centers)} distinct rows. Each is a cluster of its own."
            )
            warnings.warn(message, ConvergenceWarning, stacklevel=4)
        with progress.stage("k-means"):
            solution = lloyd_on_rows(rows, centers, self.max_iter, self.tol)
        self.cluster_centers_, self.inertia_, self.n_iter_, self.converged_ = solution
        self.labels_ = self._labels(rows)
        if not self.converged_ and self.tol > 0:
            message = f"k-means had not converged after {self.max_iter} passes. Raise max_iter."
            warnings.warn(message, ConvergenceWarning, stacklevel=3)

    def _starting_centers(self, rows: Rows) -> np.ndarray:
        rng = generator(self.random_state)
        sample = draw_sample(rows, self.n_clusters, rng, for_search=isinstance(self.init, str))
        if len(sample.values) < self.n_clusters:
            return sample.values.copy()
        if not isinstance(self.init, str):
            return np.array(self.init, dtype=float)
        options = (self.n_clusters, self.init, self.max_iter, self.tol)
        runs = (
            upload([sample])
            .repeated(self.n_init)
            .map(partial(_run, options), rng.spawn(self.n_init))
        )
        best, sample = min(runs.compute(), key=lambda run: run.inertia), all_frozen(sample)
        return improve_by_swaps(
            sample, best, partial(settle, *sample, self.max_iter, self.tol), rng
        ).centers

    @property
    def n_labels(self) -> int:
        return len(self.cluster_centers_)

    def fit_summary(self, rows: Rows) -> dict[str, Any]:
        return {"inertia": self.inertia_, "n_iter": self.n_iter_, "converged": self.converged_}

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> RowValues:
        return self.fit(X, sample_weight=sample_weight).labels_

    def predict(self, X: Any) -> RowValues:
        """The nearest centre of each row."""
        return self._labels(self.model_rows(X))

    def transform(self, X: Any) -> RowValues:
        """The distance from each row to each centre."""
        rows = self.model_rows(X)
        measure = partial(_distances, centers=self.cluster_centers_)
        return rows.map_rows(measure, np.float64, (self._n_features_out,))

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the sum of squared distances to the nearest centre."""
        rows = weighted(self.model_rows(X), sample_weight)
        return -assign_rows(rows.reduce_weighted, self.cluster_centers_).inertia

    @property
    def _n_features_out(self) -> int:
        return self.n_labels

    def _labels(self, rows: Rows) -> RowValues:
        return rows.map_rows(partial(nearest_centers, centers=self.cluster_centers_), np.int32)


def _run(options: tuple[Any, ...], sample: Sample, rng: np.random.Generator) -> Solution:
    return cluster_once(sample.values, sample.weights, rng, *options)


def _distances(block: np.ndarray, centers: np.ndarray) -> np.ndarray:
    return np.sqrt(squared_distances(block, centers).T, order="C")
