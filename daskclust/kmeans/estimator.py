"""The scikit-learn interface to k-means."""

import warnings
from functools import partial
from operator import attrgetter
from typing import Annotated, Any, Literal, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning

from daskclust.data.checkpoints import checkpointed
from daskclust.data.detached import detached
from daskclust.data.reduction import Reduction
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
from daskclust.kmeans.blocks import Clustering, assignment, nearest_centers, squared_distances
from daskclust.kmeans.lloyd import lloyd
from daskclust.kmeans.sample import Sample
from daskclust.kmeans.sampling import drawn_rows, sample_for_scales, sample_for_search
from daskclust.kmeans.seeding import Seeding, kmeans_in_memory, order_of_appearance
from daskclust.kmeans.swaps import SEARCH_TOL, SEARCHED_ROWS, improve_by_swaps
from daskclust.runtime import progress
from daskclust.runtime.budget import current_budget, require_spare
from daskclust.runtime.jit import all_readonly
from daskclust.runtime.tasks import add_fields, upload
from daskclust.validation import Count, NonNegative, expecting

Init = Annotated[Seeding | Numbers, expecting("'k-means++', 'random' or an array of centres")]
# A cluster is pointed out if it has this few rows, and is this many times smaller than the mean.
FEW_ROWS, TINY = 5, 30
# Copies of the centres in one task and in the whole process, and rows that any fit works on.
TASK_COPIES, ALL_COPIES, WORKING_ROWS = 3, 20, 200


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
    _stored_attributes = ("cluster_centers_", "inertia_", "n_iter_", "converged_")

    def __init__(
        self,
        n_clusters: Count = 8,
        *,
        init: Init = "k-means++",
        n_init: Count = 1,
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

    def _footprint(self, rows: Rows) -> Footprint:
        require_rows(rows, self.n_clusters)
        if not isinstance(self.init, str):
            require_shape("init", self.init, (self.n_clusters, rows.n_columns))
        (k, d), remedy = (self.n_clusters, rows.n_columns), "use --pca, or a lower -k"
        purpose = f"Fitting {k:,} centres over {d:,} columns"
        current_budget().require(purpose, task=TASK_COPIES * 8 * k * d, remedy=remedy)
        require_spare(purpose, 8 * d * (ALL_COPIES * k + WORKING_ROWS), remedy)
        return Footprint(driver=3 * 8 * drawn_rows(rows, k) * d, n_clusters=k)

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit to an array of any kind, a dataframe, paths, or what `open_data` returns."""
        self._check_parameters()
        self._fit_rows(weighted(self._open_rows(X), sample_weight))
        if not isinstance(X, Rows):  # a workflow has its workers write them at once
            self.labels_: RowValues = detached(self.labels_)
        return self

    def _fit(self, rows: Rows) -> None:
        with progress.stage("start"):
            rows = rows.resident()
            centers = checkpointed("start", partial(self._starting_centers, rows))
        if len(centers) < self.n_clusters:
            # scikit-learn's contract asks for a result here, so this is no error.
            message = (
                f"The data has only {len(centers)} distinct rows. Each is a cluster of its own."
            )
            warnings.warn(message, ConvergenceWarning, stacklevel=4)
        with progress.stage("k-means"):
            solution = lloyd(rows, centers, self.max_iter, self.tol)
        self.cluster_centers_, sizes, self.inertia_, self.n_iter_, self.converged_ = solution
        self.labels_ = self._labels(rows)
        if rows.weights is None:
            _warn_of_outliers(sizes)
        if not self.converged_ and self.tol > 0:
            message = f"k-means had not converged after {self.max_iter} passes. Raise max_iter."
            warnings.warn(message, ConvergenceWarning, stacklevel=3)

    def _starting_centers(self, rows: Rows) -> np.ndarray:
        rng = generator(self.random_state)
        if isinstance(self.init, str):
            sample = sample_for_search(rows, self.n_clusters, rng, fewest=SEARCHED_ROWS)
        else:
            sample = sample_for_scales(rows, self.n_clusters, rng)
        if len(sample.values) < self.n_clusters:
            return sample.values.copy()
        if not isinstance(self.init, str):
            return np.array(self.init, dtype=float)
        limits: Any = {"max_iter": self.max_iter, "tol": max(self.tol, SEARCH_TOL)}
        run = partial(_run, n_clusters=self.n_clusters, seeding=self.init, **limits)
        runs = upload([sample]).repeated(self.n_init).map(run, rng.spawn(self.n_init))
        best = min(runs.compute(), key=attrgetter("inertia"))
        centers = improve_by_swaps(all_readonly(sample), best, rng, **limits).centers
        return centers[order_of_appearance(nearest_centers(sample.values, centers), len(centers))]

    @property
    def _n_labels(self) -> int:
        return len(self.cluster_centers_)

    def _fit_summary(self, rows: Rows) -> dict[str, Any]:
        return {"inertia": self.inertia_, "n_iter": self.n_iter_, "converged": self.converged_}

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> RowValues:
        return self.fit(X, sample_weight=sample_weight).labels_

    def predict(self, X: Any) -> RowValues:
        """The nearest centre of each row."""
        return self._labels(self._model_rows(X))

    def transform(self, X: Any) -> RowValues:
        """The distance from each row to each centre."""
        rows = self._model_rows(X)
        measure = partial(_distances, centers=self.cluster_centers_)
        return rows.map_rows(measure, np.float64, (self._n_features_out,))

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the sum of squared distances to the nearest centre."""
        rows = weighted(self._model_rows(X), sample_weight)
        assign = Reduction("score", partial(assignment, self.cluster_centers_), add_fields)
        return -rows.reduce(assign).inertia

    @property
    def _n_features_out(self) -> int:
        return self._n_labels

    def _labels(self, rows: Rows) -> RowValues:
        return rows.map_rows(partial(nearest_centers, centers=self.cluster_centers_), np.int32)


def _warn_of_outliers(sizes: np.ndarray) -> None:
    if (tiny := np.flatnonzero((sizes <= FEW_ROWS) & (TINY * sizes <= sizes.mean()))).size:
        warnings.warn(
            f"{len(tiny)} of the {len(sizes)} clusters hold at most {sizes[tiny].max():.0f} of the "
            f"rows each (the first is cluster {tiny[0]}). They are probably outliers. Check those "
            "rows, or ask for more clusters.",
            stacklevel=5,
        )


def _run(sample: Sample, rng: np.random.Generator, **options: Any) -> Clustering:
    return kmeans_in_memory(*sample, rng, **options)


def _distances(block: np.ndarray, centers: np.ndarray) -> np.ndarray:
    return np.sqrt(squared_distances(block, centers).T, order="C")
