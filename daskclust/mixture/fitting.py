"""A whole fit: the candidate models, their starts on the sample, and EM on all rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from daskclust.data.checkpoints import checkpointed
from daskclust.data.rows import Rows
from daskclust.errors import BudgetError, InputError
from daskclust.estimator import Footprint, require_rows
from daskclust.inputs.weights import WeightType, independent_rows
from daskclust.kmeans.sampling import (
    MOST_CORESET_ROWS,
    sample_bytes,
    sample_for_scales,
    sample_for_search,
)
from daskclust.mixture.counts import FIRST_COUNTS, MOST_COMPONENTS
from daskclust.mixture.covariance import COVARIANCE_TYPES
from daskclust.mixture.em import AcceleratedEM, em_bytes
from daskclust.mixture.merging import ValleyData
from daskclust.mixture.model import Mixture
from daskclust.mixture.moves import OUTLYING_ROWS
from daskclust.mixture.parameters import choices, given_start
from daskclust.mixture.regularization import measure_columns
from daskclust.mixture.search import best_start, best_start_of_kind
from daskclust.mixture.selection import Candidate, Criterion, select
from daskclust.mixture.shortlist import Shortlist
from daskclust.mixture.start import InitParams, start_from_means, start_of_kind
from daskclust.mixture.trials import SampleProblem, Trial
from daskclust.runtime import progress
from daskclust.runtime.budget import current_budget

# Arrays the size of all covariances that a task holds, or leaves awaiting reduction.
TASK_COPIES = 5


class WarmStart(NamedTuple):
    mixture: Mixture
    covariance_type: str


class Fit(NamedTuple):
    best: Candidate
    candidates: list[dict[str, Any]]  # the scores of each
    valley_data: ValleyData


@dataclass(frozen=True)
class Fitter:
    """Its fields are `GaussianMixture`'s parameters, and the model that it goes on from."""

    n_components: Any
    n_clusters: int | str | None
    covariance_type: Any
    criterion: Criterion
    tol: float
    reg_covar: float | None
    max_iter: int
    n_init: int
    init_params: InitParams | None
    weights_init: Any
    means_init: Any
    precisions_init: Any
    weight_type: WeightType
    warm: WarmStart | None

    def footprint(self, rows: Rows) -> Footprint:
        """The memory that the fit needs. Raises if it does not suit the rows or the budget."""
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
        splitting = 3 * 8 * OUTLYING_ROWS * min(rows.n_rows, MOST_CORESET_ROWS)
        return Footprint(driver + max(sample_bytes(rows, most), splitting), n_clusters=n_clusters)

    def fit(self, rows: Rows, rng: np.random.Generator) -> Fit:
        with progress.stage("start"):
            rows = rows.resident()
            n_rows = independent_rows(rows, self.weight_type)
            shortlist = self._shortlist(rows, n_rows, rng)
            candidates = [self._candidate(shortlist, *entry) for entry in shortlist]
        with progress.stage("EM"):
            best, table = select(rows, candidates, self.criterion, n_rows)
        return Fit(
            best, table, ValleyData(shortlist.sample, n_rows, shortlist.regularization.steps)
        )

    def warnings(self, em: AcceleratedEM, n_clusters: int, rows: Rows) -> Iterator[Warning]:
        """What the user should know about the chosen run."""
        k = len(weights := em.mixture.weights)
        if not em.converged and self.tol > 0 and self.max_iter > 0:
            yield ConvergenceWarning(
                f"EM had not converged after {self.max_iter} passes. Raise max_iter or tol."
            )
        if (empty := np.flatnonzero(weights < 1e-12)).size:
            yield ConvergenceWarning(
                f"Components {empty.tolist()} hold no rows. Start them nearer to the data."
            )
        if em.kind.has_matrices and rows.n_rows <= rows.n_columns:
            yield UserWarning(_too_few_rows(rows.n_rows, rows.n_columns))
        if n_clusters < k:
            return  # then the clusters do not lack components
        if self._is_automatic and k == MOST_COMPONENTS != self.n_clusters:
            yield UserWarning(
                f"The automatic range ends at {k} components. For more, name a range."
            )
        if not self._is_automatic and self._is_at_edge(k, self._counts(rows.n_rows)):
            yield UserWarning(
                f"The choice of {k} components is at the edge of those tried. Widen the range."
            )

    def _is_at_edge(self, k: int, counts: list[int]) -> bool:
        could_be_fewer = k == counts[0] and k not in (1, self.n_clusters)
        return len(counts) > 1 and not self.warm and (k == counts[-1] or could_be_fewer)

    @property
    def _is_automatic(self) -> bool:
        return self._named_counts == ["auto"] and not self.warm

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
        if not self.warm:
            return models
        if (fitted := (len(self.warm.mixture.weights), self.warm.covariance_type)) not in models:
            raise InputError(
                f"A warm start goes on with the model's {fitted[0]} {fitted[1]} components. "
                "Ask for those, or fit afresh."
            )
        return [fitted]

    def _counts(self, most: int) -> list[int]:
        counts, fewest = self._named_counts, self._fewest_components
        if counts == ["auto"]:
            counts = (
                [len(self.warm.mixture.weights)] if self.warm else [*FIRST_COUNTS[:most], fewest]
            )
        if max(counts) < fewest:
            raise InputError(
                f"{fewest} clusters need at least as many components, but n_components (-k) "
                f"allows {max(counts)}. Raise it, or make it 'auto'."
            )
        return sorted({k for k in counts if k >= fewest})

    def _shortlist(self, rows: Rows, n_rows: float, rng: np.random.Generator) -> Shortlist:
        most = max(k for k, _ in self._models(rows.n_rows))
        draw = sample_for_search if self.means_init is None and not self.warm else sample_for_scales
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

    def _start(
        self, problem: SampleProblem, k: int, name: str, is_thorough: bool, rng: np.random.Generator
    ) -> Trial:
        given = self._given_start(k, name, problem.sample.values.shape[1])
        if self.warm:
            return Trial(self.warm.mixture)
        if "means" in given:
            return Trial(start_from_means(given["means"], problem.kind)._replace(**given))
        init_params = self.init_params or "kmeans"
        if given:
            return Trial(start_of_kind(problem, k, init_params, rng)._replace(**given))
        if self.init_params or self.max_iter == 0:
            return best_start_of_kind(problem, k, init_params, self.n_init, self.max_iter, rng)
        if not is_thorough:
            return problem.run_em(start_of_kind(problem, k, "kmeans", rng))
        return best_start(problem, k, self.n_init, rng)

    def _given_start(self, k: int, name: str, d: int) -> dict[str, np.ndarray]:
        values = (self.weights_init, self.means_init, self.precisions_init)
        return given_start(*values, COVARIANCE_TYPES[name], k, d)


def _too_few_rows(n_rows: int, n_columns: int) -> str:
    return (
        f"{n_rows:,} rows cannot determine a covariance matrix over {n_columns:,} columns. Keep a "
        "few principal components with --pca, as in --pca 5, or use --covariance-type diag."
    )
