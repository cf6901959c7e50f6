"""The scikit-learn interface to Gaussian mixtures."""

import warnings
from functools import partial
from itertools import product
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from sklearn.base import DensityMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from daskclust.data.checkpoints import checkpointed
from daskclust.data.missing import Missing
from daskclust.data.reduction import weighted_sum
from daskclust.data.rows import Rows, RowValues
from daskclust.errors import BudgetError, InputError
from daskclust.estimator import (
    Estimator,
    Footprint,
    Numbers,
    RandomState,
    generator,
    require_rows,
)
from daskclust.inputs.weights import WeightType, independent_rows, weighted
from daskclust.kmeans.sampling import drawn_rows, sample_for_scales, sample_for_search
from daskclust.mixture import model
from daskclust.mixture.counts import FIRST_COUNTS, MOST_COMPONENTS
from daskclust.mixture.covariance import COVARIANCE_TYPES, CovarianceType, inverses, whitening
from daskclust.mixture.em import AcceleratedEM, em_bytes
from daskclust.mixture.history import pack_history
from daskclust.mixture.merging import MergeTree, ValleyData, merge_tree
from daskclust.mixture.model import Mixture
from daskclust.mixture.parameters import (
    ClusterCount,
    Counts,
    CovarianceNames,
    choices,
    given_start,
)
from daskclust.mixture.regularization import measure_columns
from daskclust.mixture.search import best_start
from daskclust.mixture.selection import Candidate, Criterion, criteria, select
from daskclust.mixture.shortlist import Shortlist
from daskclust.mixture.start import start_from_kmeans, start_from_means
from daskclust.mixture.trials import SampleProblem, Trial
from daskclust.runtime import progress
from daskclust.runtime.blas import one_blas_thread
from daskclust.runtime.budget import current_budget
from daskclust.validation import Count, NonNegative, expecting

# Arrays the size of all covariances that a task holds, or leaves awaiting reduction.
TASK_COPIES = 5


class GaussianMixture(DensityMixin, Estimator):
    """A Gaussian mixture for data of any size.

    Parameters
    ----------
    n_components : int, list, range, a text such as "2..12", or "auto"
        Among several, the best by `criterion` is chosen. "auto" is 1 to 12, and goes on up to 40
        while the criterion improves.
    n_clusters : int, "auto" or None
        Merge components into so many clusters. "auto" merges those that no valley of the density
        separates. With None, each component is a cluster. With several clusters, the default of
        one component means "auto".
    covariance_type : "full", "tied", "diag" or "spherical", or a list to choose from
    criterion : "bic" or "icl"
        ICL also counts how uncertain the labels are, and so prefers separate clusters.
    tol : float
        Stop when the mean log-likelihood is estimated to be within `tol` of its optimum.
        With 0, run exactly `max_iter` plain EM steps.
    reg_covar : float or None
        Added to every variance. None keeps variances above a floor that follows the data.
    max_iter : int
        The most passes over the data.
    n_init : int
        How often each kind of start is tried on the sample. Given values are one start.
        With 1, a first start that already describes the data is the only one.
    weights_init, means_init, precisions_init : array or None
        Starting values, shaped as the fitted attributes. With only `means_init`, the weights
        are equal and each variance is the squared distance to the nearest other mean.
    warm_start : bool
        Go on from the fitted or loaded model, with its columns and preprocessing.
    weight_type : "importance" or "counts"
        What `sample_weight` holds. It decides how many rows the data is worth in a criterion.
    missing : "error", "drop" or "marginalize"
        "drop" labels rows with a missing value -1. "marginalize" uses the values that they have.
    random_state : int, RandomState or None

    Attributes
    ----------
    weights_, means_, covariances_, precisions_, precisions_cholesky_
        Shaped as in scikit-learn.
    cluster_of_component_ : array of shape (n_components_,)
        Labels and probabilities are those of these clusters. Densities do not depend on them.
    n_components_, n_clusters_, covariance_type_, converged_, n_iter_, lower_bound_
    lower_bounds_ : list of float
        The best mean log-likelihood that each pass has seen.
    candidates_ : list of dict
        The scores of every model that was fitted to all rows.
    """

    method = "gmm"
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

    def __init__(
        self,
        n_components: Counts = 1,
        *,
        n_clusters: ClusterCount = None,
        covariance_type: CovarianceNames = "full",
        criterion: Criterion = "bic",
        tol: NonNegative = 1e-6,
        reg_covar: Annotated[NonNegative | None, expecting("a number of at least 0")] = None,
        max_iter: Count = 1000,
        n_init: Count = 1,
        weights_init: Numbers | None = None,
        means_init: Numbers | None = None,
        precisions_init: Numbers | None = None,
        warm_start: bool = False,
        weight_type: WeightType = "importance",
        missing: Missing = "error",
        random_state: RandomState = None,
    ) -> None:
        self.n_components = n_components
        self.n_clusters = n_clusters
        self.covariance_type = covariance_type
        self.criterion = criterion
        self.tol = tol
        self.reg_covar = reg_covar
        self.max_iter = max_iter
        self.n_init = n_init
        self.weights_init = weights_init
        self.means_init = means_init
        self.precisions_init = precisions_init
        self.warm_start = warm_start
        self.weight_type = weight_type
        self.missing = missing
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit to an array of any kind, a dataframe, paths, or what `open_data` returns."""
        self._fit_input(X, sample_weight)
        return self

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> RowValues:
        return self.predict(self._fit_input(X, sample_weight))

    def _fit_input(self, X: Any, sample_weight: Any) -> Rows:
        self._check_parameters()
        rows = weighted(self._model_rows(X) if self._is_warm else self._open_rows(X), sample_weight)
        self._fit_rows(rows, keeps_columns=self._is_warm)
        return rows

    @property
    def _is_warm(self) -> bool:
        return self.warm_start and self.__sklearn_is_fitted__()

    @property
    def _is_automatic(self) -> bool:
        return self._named_counts == ["auto"] and not self._is_warm

    @property
    def _fewest_components(self) -> int:
        return 1 if self.n_clusters in (None, "auto") else int(self.n_clusters)

    @property
    def _named_counts(self) -> list[Any]:
        """The default of one component gives way to a count of clusters."""
        counts = choices(self.n_components)
        return ["auto"] if counts == [1] and self._fewest_components > 1 else counts

    def _models(self, most: int) -> list[tuple[int, str]]:
        """The first candidates' counts and covariance types, for data of `most` distinct rows."""
        models = list(product(self._counts(most), choices(self.covariance_type)))
        if not self._is_warm:
            return models
        if (fitted := (self.n_components_, self.covariance_type_)) not in models:
            raise InputError(
                f"A warm start goes on with the model's {fitted[0]} {fitted[1]} components. "
                "Ask for those, or fit afresh."
            )
        return [fitted]

    def _counts(self, most: int) -> list[int]:
        counts, fewest = self._named_counts, self._fewest_components
        if counts == ["auto"]:
            counts = [self.n_components_] if self._is_warm else [*FIRST_COUNTS[:most], fewest]
        if max(counts) < fewest:
            raise InputError(
                f"{fewest} clusters need at least as many components, but n_components (-k) "
                f"allows {max(counts)}. Raise it, or make it 'auto'."
            )
        return sorted({k for k in counts if k >= fewest})

    def _footprint(self, rows: Rows) -> Footprint:
        models, d = self._models(rows.n_rows), rows.n_columns
        most = max(k for k, _ in models)
        require_rows(rows, most)
        if self._is_automatic and most in FIRST_COUNTS:  # the range may grow to fill their room
            models = list(product(FIRST_COUNTS[: rows.n_rows], choices(self.covariance_type)))
        sizes = [k * d * (d if COVARIANCE_TYPES[name].has_matrices else 1) for k, name in models]
        driver = sum(map(em_bytes, sizes))
        task, budget = TASK_COPIES * 8 * sum(sizes), current_budget()
        has_matrices = any(COVARIANCE_TYPES[name].has_matrices for _, name in models)
        if has_matrices and rows.n_rows <= d and (task > budget.task or driver > budget.driver):
            raise BudgetError(_too_few_rows(rows.n_rows, d))  # more memory would not help
        budget.require(
            f"Fitting {sum(k for k, _ in models)} covariances over {d:,} columns",
            task=task,
            driver=driver,
            remedy=f"use --pca, {'--covariance-type diag, ' if has_matrices else ''}or a lower -k",
        )
        for k, name in self._models(rows.n_rows):
            self._given_start(k, name, d)
        n_clusters = max(most, min(MOST_COMPONENTS, rows.n_rows)) if self._is_automatic else most
        return Footprint(driver + 3 * 8 * drawn_rows(rows, most) * d, n_clusters=n_clusters)

    def _fit(self, rows: Rows) -> None:
        with progress.stage("start"):
            rows = rows.resident()
            n_rows = self._independent_rows = independent_rows(rows, self.weight_type)
            shortlist = self._shortlist(rows, n_rows)
            candidates = [self._candidate(shortlist, *entry) for entry in shortlist]
        with progress.stage("EM"):
            best, self.candidates_ = select(rows, candidates, self.criterion, n_rows)
        self.weights_, self.means_, covariances = best.em.mixture
        self.covariance_type_ = best.covariance_type
        self.covariances_ = covariances[self._kind.stored_part].copy()
        self.lower_bounds_, self.converged_ = best.em.lower_bounds, best.em.converged
        self.sample_bounds_ = [each.score for each in best.on_sample]
        self.history_ = pack_history([*best.on_sample, *best.em.history])
        if not self._is_warm:  # which keeps its merges, so that labels keep their meaning
            self.merge_tree_: MergeTree | None = None
        self._merge(ValleyData(shortlist.sample, n_rows, shortlist.regularization.steps))
        self._warn(rows)

    def _shortlist(self, rows: Rows, n_rows: float) -> Shortlist:
        rng = generator(self.random_state)
        most = max(k for k, _ in self._models(rows.n_rows))
        draw = (
            sample_for_search
            if self.means_init is None and not self._is_warm
            else sample_for_scales
        )
        sample = checkpointed("sample", partial(draw, rows, most, rng.spawn(1)[0]))
        regularization = measure_columns(sample.values, self.reg_covar)
        shortlist = Shortlist(sample, regularization, n_rows, self._start)
        for k, name in self._models(len(sample.values)):
            shortlist.add(k, name, rng)
        for name in choices(self.covariance_type) if self._is_automatic else ():
            shortlist.grow(name, self.criterion, rng)
        return shortlist

    def _candidate(self, shortlist: Shortlist, k: int, name: str, start: Trial) -> Candidate:
        kind, regularization = COVARIANCE_TYPES[name], shortlist.regularization
        em = AcceleratedEM(start.mixture, kind, regularization, self.max_iter, self.tol)
        return Candidate(k, name, em, shortlist.sample.values, start.history)

    def _merge(self, data: ValleyData | None = None) -> None:
        """Cut the tree of merges at `n_clusters`. It is built when it is first needed."""
        if self.n_clusters is None:
            self.cluster_of_component_ = np.arange(self.n_components_, dtype=np.int32)
            return
        if self.merge_tree_ is None:
            data = data or ValleyData.drawn_from(self._mixture)
            self.merge_tree_ = merge_tree(self._mixture, data)
        count = self.merge_tree_.n_automatic if self.n_clusters == "auto" else self.n_clusters
        self.cluster_of_component_ = self.merge_tree_.cut(count)

    def _start(
        self, problem: SampleProblem, k: int, name: str, is_thorough: bool, rng: np.random.Generator
    ) -> Trial:
        given = self._given_start(k, name, problem.sample.values.shape[1])
        if self._is_warm:
            return Trial(self._mixture)
        if "means" in given:
            return Trial(start_from_means(given["means"], problem.kind)._replace(**given))
        if given:
            return Trial(start_from_kmeans(problem, k, rng)._replace(**given))
        if not is_thorough:
            return problem.run_em(start_from_kmeans(problem, k, rng))
        return best_start(problem, k, self.n_init, rng)

    def _given_start(self, k: int, name: str, d: int) -> dict[str, np.ndarray]:
        values = (self.weights_init, self.means_init, self.precisions_init)
        return given_start(*values, COVARIANCE_TYPES[name], k, d)

    def _warn(self, rows: Rows) -> None:
        warn, k = partial(warnings.warn, stacklevel=6), self.n_components_
        if not self.converged_ and self.tol > 0:
            message = f"EM had not converged after {self.max_iter} passes. Raise max_iter or tol."
            warn(message, ConvergenceWarning)
        if (empty := np.flatnonzero(self.weights_ < 1e-12)).size:
            message = f"Components {empty.tolist()} hold no rows. Start them nearer to the data."
            warn(message, ConvergenceWarning)
        if self._kind.has_matrices and rows.n_rows <= rows.n_columns:
            warn(_too_few_rows(rows.n_rows, rows.n_columns))
        if self.n_clusters_ < k:
            return  # then the clusters do not lack components
        if self._is_automatic:
            if k == MOST_COMPONENTS != self.n_clusters:
                warn(f"The automatic range ends at {k} components. For more, name a range.")
        elif self._is_at_edge(self._counts(rows.n_rows)):
            warn(f"The choice of {k} components is at the edge of those tried. Widen the range.")

    def _is_at_edge(self, counts: list[int]) -> bool:
        k = self.n_components_
        could_be_fewer = k == counts[0] and k not in (1, self.n_clusters)
        return len(counts) > 1 and not self._is_warm and (k == counts[-1] or could_be_fewer)

    def with_clusters(self, n_clusters: ClusterCount) -> Self:
        """A copy of this fitted model whose components are merged into `n_clusters`.

        If it was fitted without `n_clusters`, rows drawn from the mixture decide the merges.
        """
        check_is_fitted(self)
        other = type(self)()
        other.__dict__.update(self.__dict__, n_clusters=n_clusters)
        other._check_parameters()
        with one_blas_thread():
            other._merge()
        return other

    def cut(self, n_clusters: ClusterCount, X: Any) -> RowValues:
        """The labels of X with another number of clusters. A mixture keeps no rows of its own."""
        return self.with_clusters(n_clusters).predict(X)

    @property
    def n_components_(self) -> int:
        return len(self.weights_)

    @property
    def n_clusters_(self) -> int:
        return int(self.cluster_of_component_.max()) + 1

    _n_labels = n_clusters_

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
        """The most probable cluster of each row."""
        rows = self._model_rows(X)
        return rows.map_rows(
            self._bound(model.cluster_labels, self.cluster_of_component_), np.int32
        )

    def predict_proba(self, X: Any) -> RowValues:
        """The probability of each cluster for each row: the sum over its components."""
        rows = self._model_rows(X)
        probabilities = self._bound(model.cluster_probabilities, self.cluster_of_component_)
        return rows.map_rows(probabilities, np.float64, (self.n_clusters_,))

    def score_samples(self, X: Any) -> RowValues:
        """The log density at each row."""
        return self._model_rows(X).map_rows(self._bound(model.log_densities), np.float64)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The mean log density of the rows."""
        rows = weighted(self._model_rows(X), sample_weight)
        total, weight = rows.reduce(weighted_sum("score", self._bound(model.log_likelihood)))
        return float(total / weight)

    def bic(self, X: Any, sample_weight: Any = None) -> float:
        """The Bayesian information criterion. Lower is better."""
        return self._criteria(X, sample_weight)["bic"]

    def aic(self, X: Any, sample_weight: Any = None) -> float:
        """Akaike's information criterion. Lower is better."""
        return self._criteria(X, sample_weight)["aic"]

    def _criteria(self, X: Any, sample_weight: Any) -> dict[str, float]:
        rows = weighted(self._model_rows(X), sample_weight)
        (k, d), n_rows = self.means_.shape, independent_rows(rows, self.weight_type)
        return criteria(k, d, self.covariance_type_, self.score(rows), n_rows)

    def sample(self, n_samples: int = 1) -> tuple[np.ndarray, np.ndarray]:
        """Draw rows from the mixture. Returns them, in the input's units, and their clusters."""
        check_is_fitted(self)
        if n_samples < 1:
            raise InputError(f"n_samples must be at least 1, not {n_samples}.")
        rows, components = self._mixture.draw(n_samples, generator(self.random_state))
        clusters = self.cluster_of_component_[components]
        return self.preprocessing_.invert(rows) if self.preprocessing_ else rows, clusters

    @property
    def n_iter_(self) -> int:
        return len(self.lower_bounds_)

    @property
    def lower_bound_(self) -> float:
        return self.lower_bounds_[-1]

    @property
    def precisions_(self) -> np.ndarray:
        precisions: np.ndarray = inverses(self._mixture.covariances)[self._kind.stored_part]
        return precisions

    @property
    def precisions_cholesky_(self) -> np.ndarray:
        factors: np.ndarray = whitening(self._mixture.covariances)[self._kind.stored_part]
        return factors.swapaxes(-1, -2) if self._kind.has_matrices else factors

    @property
    def _kind(self) -> CovarianceType:
        return COVARIANCE_TYPES[self.covariance_type_]

    @property
    def _mixture(self) -> Mixture:
        covariances = self._kind.expand(self.covariances_, *self.means_.shape)
        return Mixture(self.weights_, self.means_, covariances)

    def _bound(self, function: Any, *arguments: Any) -> Any:
        with one_blas_thread():
            return partial(function, self._mixture.components(), *arguments)


def _too_few_rows(n_rows: int, n_columns: int) -> str:
    return (
        f"{n_rows:,} rows cannot determine a covariance matrix over {n_columns:,} columns. Keep a "
        "few principal components with --pca, as in --pca 5, or use --covariance-type diag."
    )
