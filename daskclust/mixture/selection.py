"""Fits candidate models to all the rows, all in the same passes, and chooses among them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import numpy as np

from daskclust.data.passes import Passes
from daskclust.data.reduction import Reduction, weighted_sum
from daskclust.data.rows import Rows
from daskclust.mixture import model
from daskclust.mixture.covariance import COVARIANCE_TYPES
from daskclust.mixture.em import AcceleratedEM
from daskclust.mixture.history import EMSnapshot
from daskclust.mixture.kernels import Components
from daskclust.mixture.statistics import Statistics, expect
from daskclust.runtime.tasks import add_fields

Criterion = Literal["bic", "icl"]


@dataclass(frozen=True)
class Candidate:
    n_components: int
    covariance_type: str
    em: AcceleratedEM
    sample: np.ndarray
    on_sample: Sequence[EMSnapshot]  # the steps that led to its start


def criteria(k: int, d: int, covariance_type: str, score: float, n_rows: float) -> dict[str, float]:
    """Log-likelihood, BIC and AIC, from the mean log-likelihood and the effective sample size."""
    n_parameters = k - 1 + k * d + COVARIANCE_TYPES[covariance_type].n_parameters(k, d)
    return {
        "log_likelihood": score * n_rows,
        "bic": n_parameters * math.log(n_rows) - 2 * score * n_rows,
        "aic": 2 * n_parameters - 2 * score * n_rows,
    }


def select(
    rows: Rows, candidates: Sequence[Candidate], criterion: Criterion, n_rows: float
) -> tuple[Candidate, list[dict[str, Any]]]:
    """The best candidate, and a table of them all."""
    prune, passes = len(candidates) > 1 and criterion == "bic", Passes(rows)
    while runs := _unfinished(candidates, n_rows, prune):
        measure = partial(expect, [em.proposal for em in runs], rows.missing == "marginalize")
        sums = passes.reduce(Reduction("expectation", measure, _add_each))
        for em, statistics in zip(runs, sums, strict=True):
            em.advance(statistics)
    table = [_describe(candidate, n_rows) for candidate in candidates]
    if criterion == "icl":
        mixtures = [each.em.mixture.components() for each in candidates]
        *entropies, weight = rows.reduce(
            weighted_sum("entropy", partial(label_entropies, mixtures))
        )
        for entry, entropy in zip(table, entropies, strict=True):
            entry["icl"] = float(entry["bic"] + 2 * n_rows * entropy / weight)
    costs = [entry[criterion] + entry["spike_penalty"] for entry in table]
    return candidates[int(np.argmin(costs))], table


def _unfinished(candidates: Sequence[Candidate], n_rows: float, prune: bool) -> list[AcceleratedEM]:
    runs = [candidate.em for candidate in candidates]
    if prune and runs[0].lower_bounds:
        entries = (_describe(candidate, n_rows) for candidate in candidates)
        costs = np.array([entry["bic"] + entry["spike_penalty"] for entry in entries])
        behind = (costs - costs.min()) / (2 * n_rows)
        runs = [
            em for em, deficit in zip(runs, behind, strict=True) if deficit <= em.max_expected_gain
        ]
    return [em for em in runs if not em.is_done]


def _describe(candidate: Candidate, n_rows: float) -> dict[str, Any]:
    em, name = candidate.em, candidate.covariance_type
    k, d = em.mixture.means.shape
    return {
        "n_components": k,
        "covariance_type": name,
        **criteria(k, d, name, em.lower_bounds[-1], n_rows),
        "spike_penalty": 2 * n_rows * em.regularization.spike_gain(em.mixture, candidate.sample),
        "n_iter": em.n_iter,
        "converged": em.converged,
    }


def _add_each(a: list[Statistics], b: list[Statistics]) -> list[Statistics]:
    return list(map(add_fields, a, b, strict=True))


def label_entropies(
    mixtures: list[Components], block: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """ICL's classification entropy for each mixture, followed by the total weight."""
    return np.array(
        [*(-weights @ model.log_certainties(each, block) for each in mixtures), weights.sum()]
    )
