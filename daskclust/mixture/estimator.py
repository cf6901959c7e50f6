"""The scikit-learn interface to Gaussian mixtures."""

import math
import operator
import warnings
from collections.abc import Iterator
from functools import partial
from typing import Annotated, Any

import numpy as np
from sklearn.base import DensityMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from daskclust.data.inputs import open_rows
from daskclust.data.rows import Rows, RowValues
from daskclust.errors import InputError
from daskclust.estimator import (
    Count,
    Estimator,
    Footprint,
    NonNegative,
    Numbers,
    RandomState,
    expecting,
    generator,
    require_rows,
    require_shape,
)
from daskclust.kmeans.seeding import cluster_sample, draw_sample, sample_size
from daskclust.mixture import model
from daskclust.mixture.covariance import (
    COVARIANCE_TYPES,
    CovarianceName,
    CovarianceType,
    inverses,
    whitening,
)
from daskclust.mixture.em import run_em
from daskclust.mixture.model import Mixture
from daskclust.mixture.regularization import Regularization, default_regularization
from daskclust.mixture.start import require_distinct_means, start_from_clusters, start_from_means
from daskclust.runtime import progress
from daskclust.runtime.budget import current_budget

# Arrays the size of all covariances that exist at once: in the M-step, and awaiting reduction.
DRIVER_COPIES = 12
TASK_COPIES = 4
KMEANS_RUNS = 10


class GaussianMixture(DensityMixin, Estimator):
    """A Gaussian mixture for data of any size.

    Parameters
    ----------
    n_components : int
    covariance_type : "full", "tied", "diag" or "spherical"
    tol : float
        Stop when the mean log-likelihood is estimated to be within `tol` of its limit.
        With 0, run exactly `max_iter` EM steps.
    reg_covar : float or None
        Added to every variance. None adds a millionth of each column's typical variance.
    max_iter : int
    n_init : int
        Fits from different k-means starts, of which the best is kept. Given means are one start.
    weights_init, means_init, precisions_init : array or None
        Starting values, shaped as the fitted attributes. With only `means_init`, the weights
        are equal and each variance is the squared distance to the nearest other mean.
    random_state : int, RandomState or None

    Attributes
    ----------
    weights_, means_, covariances_, precisions_, precisions_cholesky_
        Shaped as in scikit-learn.
    converged_, n_iter_, lower_bound_
    lower_bounds_ : list of float
        The mean log-likelihood at the start of each pass.
    """

    method = "gmm"
    stored_attributes = ("weights_", "means_", "covariances_", "converged_", "lower_bounds_")

    def __init__(
        self,
        n_components: Count = 1,
        *,
        covariance_type: CovarianceName = "full",
        tol: NonNegative = 1e-5,
        reg_covar: Annotated[NonNegative | None, expecting("a number of at least 0")] = None,
        max_iter: Count = 1000,
        n_init: Count = 1,
        weights_init: Numbers | None = None,
        means_init: Numbers | None = None,
        precisions_init: Numbers | None = None,
        random_state: RandomState = None,
    ) -> None:
        self.n_components = n_components
        self.covariance_type = covariance_type
        self.tol = tol
        self.reg_covar = reg_covar
        self.max_iter = max_iter
        self.n_init = n_init
        self.weights_init = weights_init
        self.means_init = means_init
        self.precisions_init = precisions_init
        self.random_state = random_state

    def footprint(self, rows: Rows) -> Footprint:
        k, d = self.n_components, rows.n_columns
        require_rows(rows, k)
        size = 8 * k * d * (d if self._kind.has_matrices else 1)
        current_budget().require(
            f"Fitting {k} {self.covariance_type} covariances over {d:,} columns",
            task=TASK_COPIES * size,
            driver=DRIVER_COPIES * size,
            remedy="use covariance_type 'diag' or fewer columns",
        )
        self._given_parameters(d)
        return Footprint(driver=DRIVER_COPIES * size + 8 * sample_size(rows, k) * d)

    def _fit(self, rows: Rows) -> None:
        rng = generator(self.random_state)
        with progress.stage("start"):
            rows = rows.resident()
            sample = draw_sample(rows, self.n_components, rng)
        if self.reg_covar is None:
            regularization = default_regularization(sample)
        else:
            regularization = Regularization(self.reg_covar)
        with progress.stage("EM"):
            fits = (
                run_em(rows, start, self._kind, regularization, self.max_iter, self.tol)
                for start in self._starts(sample, regularization, rng)
            )
            best = max(fits, key=lambda fit: fit.lower_bounds[-1])
        best.mixture.components()  # the last M-step may have collapsed a component
        self.weights_, self.means_, covariances = best.mixture
        self.covariances_ = covariances[self._kind.stored_part].copy()
        self.lower_bounds_, self.converged_ = best.lower_bounds, best.converged
        if not self.converged_ and self.tol > 0:
            message = f"EM had not converged after {self.max_iter} passes. Raise max_iter or tol."
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
        if (empty := np.flatnonzero(self.weights_ * rows.n_rows < 1e-3)).size:
            message = f"Components {empty.tolist()} hold no rows. Start them nearer to the data."
            warnings.warn(message, ConvergenceWarning, stacklevel=3)

    def _starts(
        self, sample: np.ndarray, regularization: Regularization, rng: np.random.Generator
    ) -> Iterator[Mixture]:
        given = self._given_parameters(sample.shape[1])
        if "means" in given:
            yield start_from_means(given["means"], self._kind)._replace(**given)
            return
        # The first start is the safest one. The best of many runs would be the same every time.
        for n_runs in [KMEANS_RUNS] + [1] * (self.n_init - 1):
            centers = cluster_sample(sample, self.n_components, rng, n_init=n_runs).centers
            yield start_from_clusters(sample, centers, self._kind, regularization)._replace(**given)

    def _given_parameters(self, d: int) -> dict[str, np.ndarray]:
        k, given = self.n_components, {}
        if self.weights_init is not None:
            weights = given["weights"] = require_shape("weights_init", self.weights_init, (k,))
            if weights.min() < 0 or not math.isclose(weights.sum(), 1, abs_tol=1e-6):
                raise InputError("weights_init must not be negative and must sum to 1.")
        if self.means_init is not None:
            given["means"] = require_shape("means_init", self.means_init, (k, d))
        if self.precisions_init is not None:
            stored = require_shape("precisions_init", self.precisions_init, self._kind.shape(k, d))
            given["covariances"] = _covariances_from(self._kind.expand(stored, k, d))
        elif "means" in given:
            require_distinct_means(given["means"])
        return given

    @property
    def n_labels(self) -> int:
        return len(self.weights_)

    def fit_summary(self, rows: Rows) -> dict[str, Any]:
        score = self.lower_bound_ if self.converged_ else self.score(rows)
        passes = {"n_iter": self.n_iter_, "converged": self.converged_}
        return self._criteria(score, rows.n_rows) | passes

    def fit_predict(self, X: Any, y: Any = None) -> RowValues:
        rows = open_rows(X)
        return self.fit(rows).predict(rows)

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

    def score(self, X: Any, y: Any = None) -> float:
        """The mean log density of the rows."""
        rows = self.model_rows(X)
        total: float = rows.reduce(self._bound(model.log_likelihood), operator.add)
        return total / rows.n_rows

    def bic(self, X: Any) -> float:
        """The Bayesian information criterion. Lower is better."""
        rows = self.model_rows(X)
        return self._criteria(self.score(rows), rows.n_rows)["bic"]

    def aic(self, X: Any) -> float:
        """Akaike's information criterion. Lower is better."""
        rows = self.model_rows(X)
        return self._criteria(self.score(rows), rows.n_rows)["aic"]

    def _criteria(self, mean_log_likelihood: float, n_rows: int) -> dict[str, float]:
        k, d = self.means_.shape
        n_parameters = k - 1 + k * d + self._kind.n_parameters(k, d)
        log_likelihood = mean_log_likelihood * n_rows
        return {
            "log_likelihood": log_likelihood,
            "bic": n_parameters * math.log(n_rows) - 2 * log_likelihood,
            "aic": 2 * n_parameters - 2 * log_likelihood,
        }

    def sample(self, n_samples: int = 1) -> tuple[np.ndarray, np.ndarray]:
        """Draw rows from the mixture. Returns them, in the input's units, and their components."""
        check_is_fitted(self)
        if n_samples < 1:
            raise InputError(f"n_samples must be at least 1, not {n_samples}.")
        rows, components = self._mixture.draw(n_samples, generator(self.random_state))
        return self.standardization_.invert(rows) if self.standardization_ else rows, components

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
        return COVARIANCE_TYPES[self.covariance_type]

    @property
    def _mixture(self) -> Mixture:
        covariances = self._kind.expand(self.covariances_, *self.means_.shape)
        return Mixture(self.weights_, self.means_, covariances)

    def _bound(self, function: Any) -> Any:
        return partial(function, self._mixture.components())


def _covariances_from(precisions: np.ndarray) -> np.ndarray:
    message = "precisions_init must be symmetric and positive definite."
    if precisions.ndim == 3:
        asymmetry = np.abs(precisions - precisions.transpose(0, 2, 1)).max()
        if asymmetry > 1e-6 * np.abs(precisions).max():
            raise InputError(message)
    try:
        return inverses(precisions)
    except np.linalg.LinAlgError:
        raise InputError(message) from None
