"""The scikit-learn interface to Gaussian mixtures."""

import math
import warnings
from collections.abc import Callable, Collection
from dataclasses import fields
from functools import partial
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import Field
from sklearn.base import DensityMixin
from sklearn.utils.validation import check_is_fitted

from daskclust.data.loading import Layout
from daskclust.data.missing import Missing
from daskclust.data.reduction import weighted_sum
from daskclust.data.rows import Rows, RowValues
from daskclust.errors import InputError
from daskclust.estimator import (
    Estimator,
    Footprint,
    Interface,
    Numbers,
    RandomState,
    Verbosity,
    generator,
)
from daskclust.inputs.weights import WeightType, independent_rows, weighted
from daskclust.mixture import model
from daskclust.mixture.covariance import COVARIANCE_TYPES, CovarianceType, inverses, whitening
from daskclust.mixture.fitting import Fitter, WarmStart
from daskclust.mixture.history import pack_history
from daskclust.mixture.merging import MergeTree, ValleyData, merge_tree
from daskclust.mixture.model import Mixture
from daskclust.mixture.parameters import (
    ClusterCount,
    Counts,
    CovarianceNames,
    checked_mixture,
    covariances_from_factors,
    covariances_from_precisions,
)
from daskclust.mixture.selection import Criterion, criteria
from daskclust.mixture.start import InitParams
from daskclust.runtime.blas import one_blas_thread
from daskclust.validation import Count, NonNegative, expecting


class _Derived:
    """A fitted attribute that follows from the others until it is assigned.

    With these, `weights_`, `means_` and `covariances_` are a whole model, also if set by hand.
    """

    def __init__(self, derive: Callable[[Any], Any]) -> None:
        self._derive = derive

    def __set_name__(self, _: type, name: str) -> None:
        self._name = name

    def __get__(self, mixture: Any, _: type | None = None) -> Any:
        if mixture is None:
            return self
        if not mixture.__sklearn_is_fitted__():
            raise AttributeError(f"{self._name} exists after fit.")
        return self._derive(mixture)


class GaussianMixture(DensityMixin, Estimator):
    """A Gaussian mixture for data of any size.

    A start is searched for on a sample that is drawn across the data, and accelerated EM then
    refines it on all the rows, in one pass for each step.

    Parameters
    ----------
    n_components : int, list, range or str, default=1
        Components: 3, or several to choose from, such as 2..12. "auto" is 1 to 12, and goes on
        up to 40 while the `criterion` improves.
    n_clusters : int, "auto" or None, default=None
        Merge the components into so many clusters, or with "auto" where no valley separates them.
        With None, each component is a cluster. With several clusters, the default of one component
        means "auto".
    covariance_type : {"full", "tied", "diag", "spherical"} or list, default="full"
        The form of the covariances, or several to choose from.
    criterion : {"bic", "icl"}, default="bic"
        What to choose among several models by. ICL also counts how uncertain the labels are, and
        so prefers separate clusters.
    tol : float, default=1e-6
        Stop when the mean log-likelihood is estimated to be this near its optimum. With 0, run
        exactly `max_iter` plain EM steps.
    reg_covar : float or None, default=None
        Added to every variance, in place of a floor that follows the data.
    max_iter : int, default=1000
        The most passes over the data. With 0, the model is its start.
    n_init : int, default=1
        How often each kind of start is tried on the sample. Given values are one start. With 1,
        a first start whose components pass a normality test is the only one.
    init_params : {"kmeans", "k-means++", "random", "random_from_data"} or None, default=None
        The one kind of start to use: k-means, its seeds as means, a random partition, or random
        rows as means. None tries several kinds, and then splits and merges components.
    weights_init : array of shape (n_components,), optional
        Starting weights, which sum to 1.
    means_init : array of shape (n_components, n_features), optional
        Starting means. Unless they are given too, the weights are then equal and each variance is
        the squared distance to the nearest other mean.
    precisions_init : array, optional
        Starting inverse covariances, shaped as `covariances_`.
    warm_start : bool, default=False
        Go on from the fitted or loaded model, with its columns and preprocessing.
    weight_type : {"importance", "counts"}, default="importance"
        What the rows' weights are. It decides how many rows the data is worth in a criterion.
    missing : {"error", "drop", "marginalize"}, default="error"
        What to do with rows that lack a value. "drop" leaves them out, and labels them -1.
        "marginalize" uses the values that they have.
    random_state : int, RandomState or None, default=None
        Seeds the sample, the starts and `sample`.
    verbose : bool or int, default=0
        Show the progress of a fit. All levels above 0 show the same.
    verbose_interval : int, default=10
        Has no effect: progress is shown by time, not by iterations.

    Attributes
    ----------
    weights_ : ndarray of shape (n_components_,)
        The mixing proportions.
    means_ : ndarray of shape (n_components_, n_features)
        In the units after preprocessing, as are the covariances.
    covariances_ : ndarray
        With k components and d features, of shape (k, d, d) if "full", (d, d) if "tied", (k, d) if
        "diag" and (k,) if "spherical". These three may also be set by hand, in place of a fit.
    covariance_type_ : str
        The type that was chosen.
    cluster_of_component_ : ndarray of shape (n_components_,)
        Labels and probabilities are those of these clusters. Densities do not depend on them.
    converged_ : bool
        Whether `tol` was reached within `max_iter` passes.
    n_iter_ : int
        The passes of EM over all rows.
    lower_bounds_ : list of float
        The best mean log-likelihood after each of them.
    lower_bound_ : float
        The last of those, or minus infinity if there is none.
    candidates_ : list of dict
        The scores of every model that was fitted to all rows.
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
    KMeans : For many clusters of equal spread.
    LEGClust : For clusters of any shape.

    Examples
    --------
    >>> import numpy as np
    >>> from daskclust import GaussianMixture
    >>> X = np.random.default_rng(0).normal([[0, 5]] * 300 + [[8, 1]] * 100)
    >>> model = GaussianMixture("1..3", random_state=0).fit(X)
    >>> model.weights_.round(2).tolist()
    [0.75, 0.25]
    >>> model.predict([[0, 4], [9, 0]]).tolist()
    [0, 1]
    """

    _interface = Interface(
        python_only=("init_params", "verbose_interval"),
        defaults={"n_components": "auto"},
        flags={"n_components": "-k", "n_clusters": "--clusters"},
        descriptions={
            "n_clusters": "Merge the components into so many clusters. Unless n_components (-k) "
            "is given, the default is auto, which merges those that no valley separates."
        },
        neutral={"n_clusters": None},
    )
    _takes_sparse = False
    _stored_attributes = (
        "weights_",
        "means_",
        "covariances_",
        "covariance_type_",
        "converged_",
        "lower_bounds_",
        "candidates_",
        "sample_bounds_",
        "history_",
        "merge_tree_",
        "cluster_of_component_",
    )
    _stored_records: ClassVar = {"merge_tree_": MergeTree}

    n_features_in_: Any = _Derived(lambda self: np.shape(self.means_)[-1])
    input_layout_: Any = _Derived(
        lambda self: Layout(None, range(self.n_features_in_), self.n_features_in_)
    )
    preprocessing_: Any = _Derived(lambda _: None)
    covariance_type_ = _Derived(lambda self: self.covariance_type)
    cluster_of_component_ = _Derived(lambda self: np.arange(self.n_components_, dtype=np.int32))
    merge_tree_ = _Derived(lambda _: None)
    history_ = _Derived(lambda _: None)
    converged_ = _Derived(lambda _: False)
    candidates_ = _Derived(lambda _: [])
    sample_bounds_ = _Derived(lambda _: [])
    lower_bounds_ = _Derived(lambda _: [])
    lower_bound_ = _Derived(
        lambda self: self.lower_bounds_[-1] if self.lower_bounds_ else -math.inf
    )
    n_iter_ = _Derived(lambda self: len(self.lower_bounds_))

    def __init__(
        self,
        n_components: Counts = 1,
        *,
        n_clusters: ClusterCount = None,
        covariance_type: CovarianceNames = "full",
        criterion: Criterion = "bic",
        tol: NonNegative = 1e-6,
        reg_covar: Annotated[NonNegative | None, expecting("a number of at least 0")] = None,
        max_iter: Annotated[int, Field(ge=0)] = 1000,
        n_init: Count = 1,
        init_params: InitParams | None = None,
        weights_init: Numbers | None = None,
        means_init: Numbers | None = None,
        precisions_init: Numbers | None = None,
        warm_start: bool = False,
        weight_type: WeightType = "importance",
        missing: Missing = "error",
        random_state: RandomState = None,
        verbose: Verbosity = 0,
        verbose_interval: Count = 10,
    ) -> None:
        self.n_components = n_components
        self.n_clusters = n_clusters
        self.covariance_type = covariance_type
        self.criterion = criterion
        self.tol = tol
        self.reg_covar = reg_covar
        self.max_iter = max_iter
        self.n_init = n_init
        self.init_params = init_params
        self.weights_init = weights_init
        self.means_init = means_init
        self.precisions_init = precisions_init
        self.warm_start = warm_start
        self.weight_type = weight_type
        self.missing = missing
        self.random_state = random_state
        self.verbose = verbose
        self.verbose_interval = verbose_interval

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Estimate the mixture's parameters by EM.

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
        >>> from daskclust import GaussianMixture
        >>> X = [[0], [1], [2], [10], [11], [12]]
        >>> GaussianMixture(2, random_state=0).fit(X).means_.round(2).tolist()
        [[1.0], [11.0]]
        """
        self._fit_input(X, sample_weight)
        return self

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> RowValues:
        """Fit the mixture, and return the most probable cluster of each row.

        Parameters
        ----------
        X : array or dataframe of shape (n_samples, n_features), paths, or opened data
        y : ignored
        sample_weight : array of shape (n_samples,), optional

        Returns
        -------
        array of shape (n_samples,)
            A lazy Dask array unless X is in memory.

        Examples
        --------
        >>> from daskclust import GaussianMixture
        >>> X = [[0], [1], [2], [10], [11], [12]]
        >>> GaussianMixture(2, random_state=0).fit_predict(X).tolist()
        [0, 0, 0, 1, 1, 1]
        """
        return self.predict(self._fit_input(X, sample_weight))

    def _fit_input(self, X: Any, sample_weight: Any) -> Rows:
        with self._fitting(X, sample_weight):
            rows = self._model_rows(X) if self._is_warm else self._open_rows(X)
            self._fit_rows(rows := weighted(rows, sample_weight), keeps_columns=self._is_warm)
        return rows

    def __sklearn_is_fitted__(self) -> bool:
        return vars(self).keys() >= {"weights_", "means_", "covariances_"}

    @property
    def _is_warm(self) -> bool:
        return self.warm_start and self.__sklearn_is_fitted__()

    @classmethod
    def _implied_parameters(cls, given: Collection[str], stored: Self | None) -> dict[str, Any]:
        if stored is None:
            return {} if "n_components" in given else {"n_clusters": "auto"}
        kept = {name: getattr(stored, name) for name in ("n_clusters", "reg_covar", "missing")}
        fitted = {"n_components": stored.n_components_, "covariance_type": stored.covariance_type_}
        return kept | fitted

    def _fitter(self) -> Fitter:
        warm = WarmStart(self._mixture, self.covariance_type_) if self._is_warm else None
        names = [field.name for field in fields(Fitter) if field.name != "warm"]
        return Fitter(**{name: getattr(self, name) for name in names}, warm=warm)

    def _footprint(self, rows: Rows) -> Footprint:
        return self._fitter().footprint(rows)

    def _fit(self, rows: Rows) -> None:
        fitter = self._fitter()
        best, self.candidates_, valley_data = fitter.fit(rows, generator(self.random_state))
        self._independent_rows = valley_data.n_rows
        self.weights_, self.means_, covariances = best.em.mixture
        self.covariance_type_ = best.covariance_type
        self.covariances_ = covariances[best.em.kind.stored_part].copy()
        self.lower_bounds_ = best.em.lower_bounds[: best.em.n_iter]
        self.converged_ = best.em.converged
        self.sample_bounds_ = [each.score for each in best.on_sample]
        self.history_ = pack_history([*best.on_sample, *best.em.history])
        self._forget("n_iter_", "lower_bound_")
        if not fitter.warm:  # which keeps its columns and merges, so that labels keep their meaning
            self._take_input(rows.layout, rows.preprocessing)
            self.merge_tree_ = None
        self._merge(valley_data)
        for warning in fitter.warnings(best.em, self.n_clusters_, rows):
            warnings.warn(warning, stacklevel=5)

    def _forget(self, *names: str) -> None:
        """Let these attributes follow from the others again."""
        for name in names:
            self.__dict__.pop(name, None)

    def _merge(self, data: ValleyData | None = None) -> None:
        """Cut the tree of merges at `n_clusters`. It is built when it is first needed."""
        if self.n_clusters is None:
            self._forget("cluster_of_component_")
            return
        if self.merge_tree_ is None:
            data = data or ValleyData.drawn_from(self._mixture)
            self.merge_tree_ = merge_tree(self._mixture, data)
        count = self.merge_tree_.n_automatic if self.n_clusters == "auto" else self.n_clusters
        self.cluster_of_component_ = self.merge_tree_.cut(count)

    def with_clusters(self, n_clusters: ClusterCount) -> Self:
        """A copy of this fitted model whose components are merged into `n_clusters`.

        If it was fitted without `n_clusters`, rows drawn from the mixture decide the merges.

        Parameters
        ----------
        n_clusters : int, "auto" or None
            As the parameter of that name. It cannot exceed the number of components.

        Returns
        -------
        GaussianMixture
            With the same components and densities.

        Examples
        --------
        >>> from daskclust import GaussianMixture
        >>> X = [[0], [1], [2], [10], [11], [12]]
        >>> model = GaussianMixture(2, random_state=0).fit(X)
        >>> model.with_clusters(1).cluster_of_component_.tolist()
        [0, 0]
        """
        check_is_fitted(self)
        other = type(self)()
        other.__dict__.update(self.__dict__, n_clusters=n_clusters)
        other.cluster_names_ = None
        other._check_parameters()
        with one_blas_thread():
            other._merge()
        return other

    def cut(self, n_clusters: ClusterCount, X: Any) -> RowValues:
        """The labels of X with another number of clusters. A mixture keeps no rows of its own.

        Parameters
        ----------
        n_clusters : int, "auto" or None
            As the parameter of that name. It cannot exceed the number of components.
        X : array or dataframe of shape (n_samples, n_features), paths, or opened data

        Returns
        -------
        array of shape (n_samples,)
            A lazy Dask array unless X is in memory.

        Examples
        --------
        >>> from daskclust import GaussianMixture
        >>> X = [[0], [1], [2], [10], [11], [12]]
        >>> model = GaussianMixture(2, random_state=0).fit(X)
        >>> model.cut(1, X).tolist()
        [0, 0, 0, 0, 0, 0]
        """
        return self.with_clusters(n_clusters).predict(X)

    @property
    def n_components_(self) -> int:
        """The number of components of the fitted mixture.

        Returns
        -------
        int

        Examples
        --------
        >>> from daskclust import GaussianMixture
        >>> X = [[0], [1], [2], [10], [11], [12]]
        >>> model = GaussianMixture(2, random_state=0).fit(X)
        >>> model.n_components_
        2
        """
        return len(self.weights_)

    @property
    def n_clusters_(self) -> int:
        """The number of clusters into which the components are merged.

        Returns
        -------
        int

        Examples
        --------
        >>> from daskclust import GaussianMixture
        >>> X = [[0], [1], [2], [10], [11], [12]]
        >>> model = GaussianMixture(2, random_state=0).fit(X)
        >>> model.n_clusters_, model.with_clusters(1).n_clusters_
        (2, 1)
        """
        return int(self.cluster_of_component_.max()) + 1

    _n_labels = n_clusters_

    def _merge_labels(self, new_of_old: np.ndarray) -> None:
        self.cluster_of_component_ = new_of_old[self.cluster_of_component_]

    @property
    def _uses_distances(self) -> bool:
        return self.covariance_type_ == "spherical"

    def _fit_summary(self, rows: Rows) -> dict[str, Any]:
        score = self.lower_bound_ if self.converged_ else self.score(rows)
        k, d = self.means_.shape
        scores = criteria(k, d, self.covariance_type_, score, self._independent_rows)
        return scores | {
            "covariance_type": self.covariance_type_,
            "cluster_of_component": self.cluster_of_component_.tolist(),
            "n_iter": self.n_iter_,
            "converged": self.converged_,
            "candidates": self.candidates_,
        }

    def predict(self, X: Any) -> RowValues:
        """The most probable cluster of each row.

        Parameters
        ----------
        X : array or dataframe of shape (n_samples, n_features), paths, or opened data

        Returns
        -------
        array of shape (n_samples,)
            A dropped row gets -1. A lazy Dask array unless X is in memory.

        Examples
        --------
        >>> from daskclust import GaussianMixture
        >>> X = [[0], [1], [2], [10], [11], [12]]
        >>> model = GaussianMixture(2, random_state=0).fit(X)
        >>> model.predict([[3], [9]]).tolist()
        [0, 1]
        """
        rows = self._model_rows(X)
        return rows.map_rows(
            self._bound(model.cluster_labels, self.cluster_of_component_), np.int32
        )

    def predict_proba(self, X: Any) -> RowValues:
        """The probability of each cluster for each row: its components' summed responsibilities.

        Parameters
        ----------
        X : array or dataframe of shape (n_samples, n_features), paths, or opened data

        Returns
        -------
        array of shape (n_samples, n_clusters_)
            A dropped row gets NaN. A lazy Dask array unless X is in memory.

        Examples
        --------
        >>> from daskclust import GaussianMixture
        >>> X = [[0], [1], [2], [10], [11], [12]]
        >>> model = GaussianMixture(2, random_state=0).fit(X)
        >>> model.predict_proba([[0], [6]]).round(2).tolist()
        [[1.0, 0.0], [0.5, 0.5]]
        """
        rows = self._model_rows(X)
        probabilities = self._bound(model.cluster_probabilities, self.cluster_of_component_)
        return rows.map_rows(probabilities, np.float64, (self.n_clusters_,))

    def score_samples(self, X: Any) -> RowValues:
        """The log density of the mixture at each row, in the units after preprocessing.

        Parameters
        ----------
        X : array or dataframe of shape (n_samples, n_features), paths, or opened data

        Returns
        -------
        array of shape (n_samples,)
            A dropped row gets NaN. A lazy Dask array unless X is in memory.

        Examples
        --------
        >>> from daskclust import GaussianMixture
        >>> X = [[0], [1], [2], [10], [11], [12]]
        >>> model = GaussianMixture(2, random_state=0).fit(X)
        >>> model.score_samples([[1], [2]]).round(2).tolist()
        [-1.41, -2.16]
        """
        return self._model_rows(X).map_rows(self._bound(model.log_densities), np.float64)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The weighted mean log density of the rows.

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
        >>> from daskclust import GaussianMixture
        >>> X = [[0], [1], [2], [10], [11], [12]]
        >>> model = GaussianMixture(2, random_state=0).fit(X)
        >>> round(model.score(X), 2)
        -1.91
        """
        rows = weighted(self._model_rows(X), sample_weight)
        total, weight = rows.reduce(weighted_sum("score", self._bound(model.log_likelihood)))
        return float(total / weight)

    def bic(self, X: Any, sample_weight: Any = None) -> float:
        """The Bayesian information criterion of the mixture on X.

        Parameters
        ----------
        X : array or dataframe of shape (n_samples, n_features), paths, or opened data
        sample_weight : array of shape (n_samples,), optional
            `weight_type` says how many rows they are worth.

        Returns
        -------
        float
            Lower is better.

        Examples
        --------
        >>> from daskclust import GaussianMixture
        >>> X = [[0], [1], [2], [10], [11], [12]]
        >>> model = GaussianMixture(2, random_state=0).fit(X)
        >>> round(model.bic(X), 1)
        31.9
        """
        return self._criteria(X, sample_weight)["bic"]

    def aic(self, X: Any, sample_weight: Any = None) -> float:
        """Akaike's information criterion of the mixture on X.

        Parameters
        ----------
        X : array or dataframe of shape (n_samples, n_features), paths, or opened data
        sample_weight : array of shape (n_samples,), optional
            `weight_type` says how many rows they are worth.

        Returns
        -------
        float
            Lower is better.

        Examples
        --------
        >>> from daskclust import GaussianMixture
        >>> X = [[0], [1], [2], [10], [11], [12]]
        >>> model = GaussianMixture(2, random_state=0).fit(X)
        >>> round(model.aic(X), 1)
        32.9
        """
        return self._criteria(X, sample_weight)["aic"]

    def _criteria(self, X: Any, sample_weight: Any) -> dict[str, float]:
        rows = weighted(self._model_rows(X), sample_weight)
        (k, d), n_rows = np.shape(self.means_), independent_rows(rows, self.weight_type)
        return criteria(k, d, self.covariance_type_, self.score(rows), n_rows)

    def sample(self, n_samples: int = 1) -> tuple[np.ndarray, np.ndarray]:
        """Draw random rows from the mixture.

        Parameters
        ----------
        n_samples : int, default=1

        Returns
        -------
        X : ndarray of shape (n_samples, n_features_in_)
            In the input's units, grouped by component.
        y : ndarray of shape (n_samples,)
            Their clusters.

        Examples
        --------
        >>> from daskclust import GaussianMixture
        >>> X = [[0], [1], [2], [10], [11], [12]]
        >>> model = GaussianMixture(2, random_state=0).fit(X)
        >>> rows, clusters = model.sample(5)
        >>> rows.shape, clusters.shape
        ((5, 1), (5,))
        """
        check_is_fitted(self)
        if n_samples < 1:
            raise InputError(f"n_samples must be at least 1, not {n_samples}.")
        rows, components = self._mixture.draw(n_samples, generator(self.random_state))
        clusters = self.cluster_of_component_[components]
        return self.preprocessing_.invert(rows) if self.preprocessing_ else rows, clusters

    @property
    def precisions_(self) -> np.ndarray:
        """The inverses of the covariances. To set them sets `covariances_`.

        Returns
        -------
        ndarray
            Shaped as `covariances_`.

        Examples
        --------
        >>> from daskclust import GaussianMixture
        >>> X = [[0], [1], [2], [10], [11], [12]]
        >>> model = GaussianMixture(2, random_state=0).fit(X)
        >>> model.precisions_.round(2).tolist()
        [[[1.5]], [[1.5]]]
        """
        return inverses(self._mixture.covariances)[self._kind.stored_part]

    @precisions_.setter
    def precisions_(self, precisions: Any) -> None:
        self.covariances_ = covariances_from_precisions("precisions_", precisions, self._kind)

    @property
    def precisions_cholesky_(self) -> np.ndarray:
        """Upper triangular factors U of the precisions, `U @ U.T`. To set them sets `covariances_`.

        Returns
        -------
        ndarray
            Shaped as `covariances_`. For "diag" and "spherical", inverse standard deviations.

        Examples
        --------
        >>> from daskclust import GaussianMixture
        >>> X = [[0], [1], [2], [10], [11], [12]]
        >>> model = GaussianMixture(2, random_state=0).fit(X)
        >>> model.precisions_cholesky_.round(2).tolist()
        [[[1.22]], [[1.22]]]
        """
        factors: np.ndarray = whitening(self._mixture.covariances)[self._kind.stored_part]
        return factors.swapaxes(-1, -2) if self._kind.has_matrices else factors

    @precisions_cholesky_.setter
    def precisions_cholesky_(self, factors: Any) -> None:
        self.covariances_ = covariances_from_factors(factors, self._kind)

    @property
    def _kind(self) -> CovarianceType:
        name = getattr(self, "covariance_type_", self.covariance_type)
        if not (isinstance(name, str) and name in COVARIANCE_TYPES):
            raise InputError(
                f"A mixture that is set by hand has one covariance_type, not {name!r}."
            )
        return COVARIANCE_TYPES[name]

    @property
    def _mixture(self) -> Mixture:
        """Checked on each use, because the attributes may have been set by hand."""
        values = (self.weights_, self.means_, self.covariances_)
        width = self.preprocessing_.width if self.preprocessing_ else self.n_features_in_
        return checked_mixture(*values, self._kind, len(self.cluster_of_component_), width)

    def _bound(self, function: Any, *arguments: Any) -> Any:
        with one_blas_thread():
            return partial(function, self._mixture.components(), *arguments)
