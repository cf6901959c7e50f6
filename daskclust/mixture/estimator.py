"""The scikit-learn interface to Gaussian mixtures."""

import warnings
from collections import defaultdict
from functools import partial
from itertools import product
from operator import itemgetter
from typing import Annotated, Any, Self

import numpy as np
from sklearn.base import DensityMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from daskclust.data.checkpoints import remembered
from daskclust.data.gaps import Missing
from daskclust.data.rows import Rows, RowValues
from daskclust.errors import BudgetError, InputError
from daskclust.estimator import (
    Estimator,
    Footprint,
    Numbers,
    RandomState,
    generator,
    require_distinct,
    require_rows,
)
from daskclust.inputs.weights import WeightType, independent_rows, weighted
from daskclust.kmeans.drawing import drawn_rows, sample_for_scales, sample_for_search
from daskclust.mixture import model
from daskclust.mixture.covariance import COVARIANCE_TYPES, CovarianceType, inverses, whitening
from daskclust.mixture.em import Climb, climb_bytes
from daskclust.mixture.history import pack_history
from daskclust.mixture.model import Mixture
from daskclust.mixture.parameters import (
    AUTOMATIC_COUNTS,
    Counts,
    CovarianceNames,
    choices,
    given_start,
)
from daskclust.mixture.regularization import measure_columns
from daskclust.mixture.search import best_start
from daskclust.mixture.selection import Candidate, Criterion, criteria, select
from daskclust.mixture.start import start_from_kmeans, start_from_means
from daskclust.mixture.trials import Bench, Trial
from daskclust.runtime import progress
from daskclust.runtime.blas import one_blas_thread
from daskclust.runtime.budget import current_budget
from daskclust.validation import Count, NonNegative, expecting

# Arrays the size of all covariances that a task holds, or leaves awaiting reduction.
TASK_COPIES = 5
FRUITLESS_COUNTS = 3


class GaussianMixture(DensityMixin, Estimator):
    """A Gaussian mixture for data of any size.

    Parameters
    ----------
    n_components : int, list, range, a text such as "2..12", or "auto"
        Among several, the best by `criterion` is chosen. "auto" is 1 to 12.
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
    n_components_, covariance_type_, converged_, n_iter_, lower_bound_
    lower_bounds_ : list of float
        The best mean log-likelihood that each pass has seen.
    candidates_ : list of dict
        The scores of every model that was tried.
    """

    method = "gmm"
    stored_attributes = (
        "weights_",
        "means_",
        "covariances_",
        "covariance_type_",
        "converged_",
        "lower_bounds_",
        "candidates_",
        "sample_bounds_",
        "history_",
    )

    def __init__(
        self,
        n_components: Counts = 1,
        *,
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
        rows = weighted(self.model_rows(X) if self._is_warm else self._open_rows(X), sample_weight)
        self._fit_rows(rows, keeps_columns=self._is_warm)
        return rows

    @property
    def _is_warm(self) -> bool:
        return self.warm_start and self.__sklearn_is_fitted__()

    def _models(self, most: int) -> list[tuple[int, str]]:
        """The candidates' counts and covariance types, for data of `most` distinct rows."""
        counts = choices(self.n_components)
        if counts == ["auto"]:
            counts = list(AUTOMATIC_COUNTS[:most])
        models = list(product(counts, choices(self.covariance_type)))
        if not self._is_warm:
            return models
        if (fitted := (self.n_components_, self.covariance_type_)) not in models:
            raise InputError(
                f"A warm start goes on with the model's {fitted[0]} {fitted[1]} components. "
                "Ask for those, or fit afresh."
            )
        return [fitted]

    def footprint(self, rows: Rows) -> Footprint:
        models, d = self._models(rows.n_rows), rows.n_columns
        most = max(k for k, _ in models)
        require_rows(rows, most)
        sizes = [k * d * (d if COVARIANCE_TYPES[name].has_matrices else 1) for k, name in models]
        driver = sum(map(climb_bytes, sizes))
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
        for k, name in models:
            self._given_start(k, name, d)
        return Footprint(driver + 3 * 8 * drawn_rows(rows, most) * d, n_clusters=most)

    def _fit(self, rows: Rows) -> None:
        with progress.stage("start"):
            rows = rows.resident()
            n_rows = self._independent_rows = independent_rows(rows, self.weight_type)
            candidates = self._candidates(rows, n_rows)
        with progress.stage("EM"):
            best, self.candidates_ = select(rows, candidates, self.criterion, n_rows)
        self.weights_, self.means_, covariances = best.climb.mixture
        self.covariance_type_ = best.covariance_type
        self.covariances_ = covariances[self._kind.stored_part].copy()
        self.lower_bounds_, self.converged_ = best.climb.lower_bounds, best.climb.converged
        self.sample_bounds_ = [each.score for each in best.on_sample]
        self.history_ = pack_history([*best.on_sample, *best.climb.history])
        self._warn(sorted({each.n_components for each in candidates}), rows)

    def _candidates(self, rows: Rows, n_rows: float) -> list[Candidate]:
        rng = generator(self.random_state)
        most = max(k for k, _ in self._models(rows.n_rows))
        draw = (
            sample_for_search
            if self.means_init is None and not self._is_warm
            else sample_for_scales
        )
        sample = remembered("sample", partial(draw, rows, most, rng.spawn(1)[0]))
        regularization, candidates = measure_columns(sample.values, self.reg_covar), []
        costs: dict[str, list[float]] = defaultdict(list)
        settled = set()
        for k, name in sorted(self._models(len(sample.values)), key=itemgetter(0)):
            require_distinct(len(sample.values), k)
            progress.describe(f"{k} {name} components")
            bench = Bench(sample, COVARIANCE_TYPES[name], regularization)
            # Once more components have stopped paying, a thorough search would be wasted.
            is_paying = not costs[name] or min(costs[name]) in costs[name][-FRUITLESS_COUNTS:]
            is_hopeful = is_paying and name not in settled
            find = partial(self._start, bench, k, name, is_hopeful, rng.spawn(1)[0])
            start = remembered(f"{k} {name}", find)
            if start.is_final:
                settled.add(name)
            costs[name].append(criteria(k, rows.n_columns, name, start.score, n_rows)["bic"])
            climb = Climb(start.mixture, bench.kind, regularization, self.max_iter, self.tol)
            candidates.append(Candidate(k, name, climb, start.history))
        return candidates

    def _start(
        self, bench: Bench, k: int, name: str, is_hopeful: bool, rng: np.random.Generator
    ) -> Trial:
        given = self._given_start(k, name, bench.sample.values.shape[1])
        if self._is_warm:
            return Trial(self._mixture)
        if "means" in given:
            return Trial(start_from_means(given["means"], bench.kind)._replace(**given))
        if given:
            return Trial(start_from_kmeans(bench, k, rng)._replace(**given))
        if not is_hopeful:
            return bench.climb(start_from_kmeans(bench, k, rng))
        return best_start(bench, k, self.n_init, rng)

    def _given_start(self, k: int, name: str, d: int) -> dict[str, np.ndarray]:
        values = (self.weights_init, self.means_init, self.precisions_init)
        return given_start(*values, COVARIANCE_TYPES[name], k, d)

    def _warn(self, counts: list[int], rows: Rows) -> None:
        warn, k = partial(warnings.warn, stacklevel=6), self.n_components_
        if not self.converged_ and self.tol > 0:
            message = f"EM had not converged after {self.max_iter} passes. Raise max_iter or tol."
            warn(message, ConvergenceWarning)
        if (empty := np.flatnonzero(self.weights_ < 1e-12)).size:
            message = f"Components {empty.tolist()} hold no rows. Start them nearer to the data."
            warn(message, ConvergenceWarning)
        if self._kind.has_matrices and rows.n_rows <= rows.n_columns:
            warn(_too_few_rows(rows.n_rows, rows.n_columns))
        if len(counts) > 1 and k > 1 and k in (counts[0], counts[-1]):
            warn(f"The choice of {k} components is at the edge of those tried. Widen the range.")

    @property
    def n_components_(self) -> int:
        return len(self.weights_)

    n_labels = n_components_

    @property
    def uses_distances(self) -> bool:
        return self.covariance_type_ == "spherical"

    def fit_summary(self, rows: Rows) -> dict[str, Any]:
        score = self.lower_bound_ if self.converged_ else self.score(rows)
        k, d = self.means_.shape
        scores = criteria(k, d, self.covariance_type_, score, self._independent_rows)
        return scores | {
            "covariance_type": self.covariance_type_,
            "n_iter": self.n_iter_,
            "converged": self.converged_,
            "candidates": self.candidates_,
        }

    def predict(self, X: Any) -> RowValues:
        """The most probable component of each row."""
        return self.model_rows(X).map_rows(self._bound(model.labels), np.int32)

    def predict_proba(self, X: Any) -> RowValues:
        """The probability of each component for each row."""
        rows = self.model_rows(X)
        return rows.map_rows(self._bound(model.probabilities), np.float64, self.weights_.shape)

    def score_samples(self, X: Any) -> RowValues:
        """The log density at each row."""
        return self.model_rows(X).map_rows(self._bound(model.log_densities), np.float64)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The mean log density of the rows."""
        rows = weighted(self.model_rows(X), sample_weight)
        total, weight = rows.sum_weighted(self._bound(model.log_likelihood))
        return float(total / weight)

    def bic(self, X: Any, sample_weight: Any = None) -> float:
        """The Bayesian information criterion. Lower is better."""
        return self._criteria(X, sample_weight)["bic"]

    def aic(self, X: Any, sample_weight: Any = None) -> float:
        """Akaike's information criterion. Lower is better."""
        return self._criteria(X, sample_weight)["aic"]

    def _criteria(self, X: Any, sample_weight: Any) -> dict[str, float]:
        rows = weighted(self.model_rows(X), sample_weight)
        (k, d), n_rows = self.means_.shape, independent_rows(rows, self.weight_type)
        return criteria(k, d, self.covariance_type_, self.score(rows), n_rows)

    def sample(self, n_samples: int = 1) -> tuple[np.ndarray, np.ndarray]:
        """Draw rows from the mixture. Returns them, in the input's units, and their components."""
        check_is_fitted(self)
        if n_samples < 1:
            raise InputError(f"n_samples must be at least 1, not {n_samples}.")
        rows, components = self._mixture.draw(n_samples, generator(self.random_state))
        return self.preprocessing_.invert(rows) if self.preprocessing_ else rows, components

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

    def _bound(self, function: Any) -> Any:
        with one_blas_thread():
            return partial(function, self._mixture.components())


def _too_few_rows(n_rows: int, n_columns: int) -> str:
    return (
        f"{n_rows:,} rows cannot determine a covariance matrix over {n_columns:,} columns. Keep a "
        "few principal components with --pca, as in --pca 5, or use --covariance-type diag."
    )
