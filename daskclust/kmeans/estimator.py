"""The scikit-learn interface to k-means."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic.json_schema import SkipJsonSchema
from sklearn.base import ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning

from daskclust.centers.blocks import assignment, distances, nearest_centers
from daskclust.data.checkpoints import checkpointed
from daskclust.data.detached import detached
from daskclust.data.reduction import Reduction
from daskclust.data.rows import Rows, RowValues
from daskclust.estimator import (
    Estimator,
    Footprint,
    Interface,
    Numbers,
    RandomState,
    Verbosity,
    generator,
    require_rows,
    require_shape,
)
from daskclust.inputs.weights import weighted
from daskclust.kmeans.lloyd import lloyd
from daskclust.kmeans.sampling import sample_bytes
from daskclust.kmeans.seeding import Seeding
from daskclust.kmeans.start import Start
from daskclust.kmeans.swaps import CENTERS_AT_A_TIME
from daskclust.runtime import progress
from daskclust.runtime.budget import current_budget, require_spare
from daskclust.runtime.tasks import add_fields
from daskclust.validation import Count, NonNegative, expecting

Init = Annotated[
    Seeding | SkipJsonSchema[Callable[..., Any]] | Numbers,
    expecting("'k-means++', 'random' or an array of centres"),
]
Starts = Annotated[Count | Literal["auto"], expecting("a count or 'auto'")]
AUTOMATIC_RANDOM_STARTS = 10
# A cluster is pointed out if it has this few rows, and is this many times smaller than the mean.
FEW_ROWS, TINY = 5, 30
# Copies of the centres in one task and in the whole process, and rows that any fit works on.
TASK_COPIES, ALL_COPIES, WORKING_ROWS = 3, 20, 200


class KMeans(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, Estimator):
    """k-means for data of any size.

    A start is found on a sample that is drawn across the data, and Lloyd's iteration then refines
    it on all the rows, in one pass for each step.

    Parameters
    ----------
    n_clusters : int, default=8
        The number of clusters.
    init : {"k-means++", "random"}, array or callable, default="k-means++"
        How to choose the first centres. An array of shape (n_clusters, n_features) gives them.
        A function is called as `init(X, n_clusters, random_state=...)` and returns them. Its X
        holds the preprocessed rows, or a draw from them if the data is large.
    n_init : int or "auto", default=1
        Starts to try on the sample. The best goes on to all rows, and is first improved by swaps
        if `init` is a name. "auto" is 10 for "random" or a function, and otherwise 1.
    max_iter : int, default=300
        The most passes over the data.
    tol : float, default=1e-5
        Stop when the centres' squared moves sum to this times the variance within clusters.
        With 0, stop when no row changes its cluster.
    missing : {"error", "drop"}, default="error"
        What to do with rows that lack a value. "drop" leaves them out, and labels them -1.
    random_state : int, RandomState or None, default=None
        Seeds the sample and the starts.
    verbose : bool or int, default=0
        Show the progress of a fit. All levels above 0 show the same.
    copy_x : bool, default=True
        Has no effect: X is never changed.
    algorithm : {"lloyd", "elkan"}, default="lloyd"
        Has no effect: the two give the same result, and one kernel computes it.

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
        In the units after preprocessing. If the data has fewer distinct rows, they are repeated.
    labels_ : array of shape (n_samples,)
        The cluster of each fitted row. A Dask array unless X was in memory.
    cluster_of_center_ : ndarray of shape (n_clusters,) or None
        Each centre's label, once `with_names` has merged some.
    inertia_ : float
        The weighted sum of the squared distances from each row to its centre.
    n_iter_ : int
        The steps of Lloyd's iteration on all rows.
    converged_ : bool
        Whether `tol` was reached within `max_iter` steps.
    preprocessing_ : Preprocessing or None
        What is done to rows before the model sees them. Its `invert` gives the input's units.
    n_features_in_ : int
        The number of columns that were used, before preprocessing.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if they have any.
    cluster_names_ : list of str or None
        By label, after `with_names`.

    See Also
    --------
    GaussianMixture : For clusters that overlap or differ in spread.
    LEGClust : For clusters of any shape.

    Examples
    --------
    >>> from daskclust import KMeans
    >>> X = [[0, 0], [0, 2], [10, 0], [10, 2]]
    >>> model = KMeans(2, random_state=0).fit(X)
    >>> model.cluster_centers_.tolist()
    [[0.0, 1.0], [10.0, 1.0]]
    >>> model.predict([[1, 1], [8, 0]]).tolist()
    [0, 1]
    """

    _interface = Interface(
        python_only=("copy_x", "algorithm"),
        defaults={"n_clusters": ...},
        flags={"n_clusters": "-k"},
    )
    _stored_attributes = (
        "cluster_centers_",
        "inertia_",
        "n_iter_",
        "converged_",
        "cluster_of_center_",
    )

    cluster_of_center_: np.ndarray | None = None

    def __init__(
        self,
        n_clusters: Count = 8,
        *,
        init: Init = "k-means++",
        n_init: Starts = 1,
        max_iter: Count = 300,
        tol: NonNegative = 1e-5,
        missing: Literal["error", "drop"] = "error",
        random_state: RandomState = None,
        verbose: Verbosity = 0,
        copy_x: bool = True,
        algorithm: Literal["lloyd", "elkan"] = "lloyd",
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.missing = missing
        self.random_state = random_state
        self.verbose = verbose
        self.copy_x = copy_x
        self.algorithm = algorithm

    @property
    def _has_given_centers(self) -> bool:
        return not (isinstance(self.init, str) or callable(self.init))

    @property
    def _n_init(self) -> int:
        if self.n_init != "auto":
            return self.n_init
        is_random = not self._has_given_centers and self.init != "k-means++"
        return AUTOMATIC_RANDOM_STARTS if is_random else 1

    def _footprint(self, rows: Rows) -> Footprint:
        require_rows(rows, self.n_clusters)
        if self._has_given_centers:
            require_shape("init", self.init, (self.n_clusters, rows.n_columns))
        (k, d), remedy = (self.n_clusters, rows.n_columns), "use --pca, or a lower -k"
        purpose = f"Fitting {k:,} centres over {d:,} columns"
        copies = TASK_COPIES * (2 if rows.sparse_if_possible().keeps_sparse else 1)
        current_budget().require(purpose, task=copies * 8 * k * d, remedy=remedy)
        require_spare(purpose, 8 * d * (ALL_COPIES * k + WORKING_ROWS), remedy)
        between_centers = 3 * 8 * min(k, CENTERS_AT_A_TIME) * k
        return Footprint(driver=sample_bytes(rows, k) + between_centers, n_clusters=k)

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Find the centres.

        Parameters
        ----------
        X : array or dataframe of shape (n_samples, n_features), paths, or opened data
        y : ignored
        sample_weight : array of shape (n_samples,), optional

        Returns
        -------
        self

        Examples
        --------
        >>> from daskclust import KMeans
        >>> X = [[0], [2], [10], [12]]
        >>> KMeans(2).fit(X, sample_weight=[3, 1, 1, 1]).cluster_centers_.round(2).tolist()
        [[0.5], [11.0]]
        """
        with self._fitting(X, sample_weight):
            self._fit_rows(weighted(self._open_rows(X), sample_weight))
            if not isinstance(X, Rows):  # a workflow has its workers write them at once
                self.labels_ = detached(self._row_labels)
        return self

    def _fit(self, rows: Rows) -> None:
        start = Start(self.n_clusters, self.init, self._n_init, self.max_iter, self.tol)
        with progress.stage("start"):
            rows = rows if rows.sparse_if_possible().keeps_sparse else rows.resident()
            find = partial(start.centers, rows, generator(self.random_state))
            centers = checkpointed("start", find)
        with progress.stage("k-means"):
            solution = lloyd(rows, centers, self.max_iter, self.tol, isinstance(self.init, str))
        centers, sizes, self.inertia_, self.n_iter_, self.converged_ = solution
        self.cluster_centers_ = np.resize(centers, (self.n_clusters, rows.n_columns))
        self.cluster_of_center_ = None
        self.labels_ = self._labels(rows)
        self._warn(len(centers))
        if rows.weights is None:
            _warn_of_outliers(sizes)

    def _warn(self, n_distinct: int) -> None:
        warn = partial(warnings.warn, stacklevel=5)
        if self._has_given_centers and self._n_init > 1:
            warn(f"Given centres are one start, not n_init={self.n_init}.", RuntimeWarning)
        if n_distinct < self.n_clusters:
            # scikit-learn's contract asks for a result here, so this is no error.
            message = f"The data has only {n_distinct} distinct rows. Each is a cluster of its own."
            warn(message, ConvergenceWarning)
        if not self.converged_ and self.tol > 0:
            message = f"k-means had not converged after {self.max_iter} passes. Raise max_iter."
            warn(message, ConvergenceWarning)

    @property
    def _n_labels(self) -> int:
        """Centres at the end that repeat earlier ones are nearest to no row."""
        if self.cluster_of_center_ is not None:
            return int(self.cluster_of_center_.max()) + 1
        centers, count = self.cluster_centers_, len(self.cluster_centers_)
        while (centers[: count - 1] == centers[count - 1]).all(axis=1).any():
            count -= 1
        return count

    def _merge_labels(self, new_of_old: np.ndarray) -> None:
        old = self.cluster_of_center_
        self.cluster_of_center_ = new_of_old if old is None else new_of_old[old]

    def _fit_summary(self, rows: Rows) -> dict[str, Any]:
        return {"inertia": self.inertia_, "n_iter": self.n_iter_, "converged": self.converged_}

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> RowValues:
        """Find the centres, and return the cluster of each row.

        Parameters
        ----------
        X : array or dataframe of shape (n_samples, n_features), paths, or opened data
        y : ignored
        sample_weight : array of shape (n_samples,), optional

        Returns
        -------
        array of shape (n_samples,)
            `labels_`. A Dask array unless X is in memory.

        Examples
        --------
        >>> from daskclust import KMeans
        >>> X = [[0], [2], [10], [12]]
        >>> KMeans(2).fit_predict(X).tolist()
        [0, 0, 1, 1]
        """
        return self.fit(X, sample_weight=sample_weight).labels_

    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None) -> RowValues:
        """Find the centres, and return the distance from each row to each of them.

        Parameters
        ----------
        X : array or dataframe of shape (n_samples, n_features), paths, or opened data
        y : ignored
        sample_weight : array of shape (n_samples,), optional

        Returns
        -------
        array of shape (n_samples, n_clusters)
            A lazy Dask array unless X is in memory.

        Examples
        --------
        >>> from daskclust import KMeans
        >>> X = [[0], [2], [10], [12]]
        >>> KMeans(2).fit_transform(X).shape
        (4, 2)
        """
        return self.fit(X, sample_weight=sample_weight).transform(X)

    def predict(self, X: Any) -> RowValues:
        """The nearest centre of each row.

        Parameters
        ----------
        X : array or dataframe of shape (n_samples, n_features), paths, or opened data

        Returns
        -------
        array of shape (n_samples,)
            A dropped row gets -1. A lazy Dask array unless X is in memory.

        Examples
        --------
        >>> from daskclust import KMeans
        >>> X = [[0], [2], [10], [12]]
        >>> model = KMeans(2, random_state=0).fit(X)
        >>> model.predict([[3], [9]]).tolist()
        [0, 1]
        """
        return self._labels(self._model_rows(X))

    def transform(self, X: Any) -> RowValues:
        """The Euclidean distance from each row to each centre.

        Parameters
        ----------
        X : array or dataframe of shape (n_samples, n_features), paths, or opened data

        Returns
        -------
        array of shape (n_samples, n_clusters)
            A dropped row gets NaN. A lazy Dask array unless X is in memory.

        Examples
        --------
        >>> from daskclust import KMeans
        >>> X = [[0], [2], [10], [12]]
        >>> model = KMeans(2, random_state=0).fit(X)
        >>> model.transform([[3]]).round(2).tolist()
        [[2.0, 8.0]]
        """
        rows = self._model_rows(X)
        measure = partial(distances, centers=self.cluster_centers_)
        return rows.map_rows(measure, np.float64, (self._n_features_out,))

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the weighted sum of the squared distances to the nearest centre.

        Parameters
        ----------
        X : array or dataframe of shape (n_samples, n_features), paths, or opened data
        y : ignored
        sample_weight : array of shape (n_samples,), optional

        Returns
        -------
        float
            Higher is better.

        Examples
        --------
        >>> from daskclust import KMeans
        >>> X = [[0], [2], [10], [12]]
        >>> model = KMeans(2, random_state=0).fit(X)
        >>> round(model.score(X), 2)
        -4.0
        """
        rows = weighted(self._model_rows(X), sample_weight)
        assign = Reduction("score", partial(assignment, self.cluster_centers_), add_fields)
        return -rows.sparse_if_possible().reduce(assign).inertia

    @property
    def _n_features_out(self) -> int:
        return len(self.cluster_centers_)

    def _labels(self, rows: Rows) -> RowValues:
        label = partial(_nearest_clusters, self.cluster_centers_, self.cluster_of_center_)
        return rows.sparse_if_possible().map_rows(label, np.int32)


def _nearest_clusters(
    centers: np.ndarray, merges: np.ndarray | None, block: np.ndarray
) -> np.ndarray:
    nearest = nearest_centers(block, centers)
    return nearest if merges is None else merges.take(nearest)


def _warn_of_outliers(sizes: np.ndarray) -> None:
    if (tiny := np.flatnonzero((sizes <= FEW_ROWS) & (TINY * sizes <= sizes.mean()))).size:
        warnings.warn(
            f"{len(tiny)} of the {len(sizes)} clusters hold at most {sizes[tiny].max():.0f} of the "
            f"rows each (the first is cluster {tiny[0]}). They are probably outliers. Check those "
            "rows, or ask for more clusters.",
            stacklevel=5,
        )
