"""Finds the best mixture for the sample, from several kinds of start and by moves."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from daskclust.kmeans.seeding import order_of_appearance
from daskclust.mixture import model
from daskclust.mixture.moves import SplitMergeSearch
from daskclust.mixture.start import (
    VIEWS,
    InitParams,
    best_partition,
    partitions,
    start_from_labels,
    start_of_kind,
)
from daskclust.mixture.trials import TRIAL_STEPS, SampleProblem, Trial
from daskclust.runtime.jit import readonly
from daskclust.runtime.tasks import Tasks, upload

# Up to this many rows times components times columns, EM starts from every k-means run.
CHEAP = 2**17
CONCLUSIVE_ROWS = (
    2000  # from this many on, a first start that passes the normality test is the only one
)
NEGLIGIBLE = 2e-4  # a gain in the score per row
POLISH_STEPS, POLISH_TOL = 200, 1e-3


def best_start(problem: SampleProblem, k: int, n_init: int, rng: np.random.Generator) -> Trial:
    n_rows, d = problem.sample.values.shape
    rows_needed = (
        k * (d + 1) if problem.kind.has_own_matrices else k + d * problem.kind.has_matrices
    )
    first = best_partition(problem, k, rng)
    if k == 1 or n_rows <= rows_needed:  # then the likelihood cannot tell good from bad
        return Trial(start_from_labels(problem, first, k))
    best = _try(problem, first, k)
    is_cheap = n_rows * k * d <= CHEAP
    if n_init == 1 and (n_rows >= CONCLUSIVE_ROWS or not is_cheap) and best.score > -np.inf:
        search = SplitMergeSearch(problem, best.mixture)
        # Overlapping components may be slices across clusters that another view would show.
        if search.is_separate and search.passes_normality_test:
            return _in_order(best._replace(is_final=True), search.labels)
    # Short trials are mostly Python, which threads would only take turns at.
    each = partial(_in_turn, problem) if is_cheap else partial(_side_by_side, upload([problem]))
    views = list(VIEWS)[: 1 if d == 1 else None] * n_init
    found = each(partial(partitions, k=k), views, rng.spawn(len(views)))
    per_view = None if is_cheap else 1
    others = {labels.tobytes(): labels for runs in found for labels in runs[:per_view]}
    others.pop(first.tobytes(), None)
    best = _best([best, *each(partial(_try, k=k), list(others.values()))])
    if best.score > -np.inf:
        best = _after_moves(problem, best, each)
    mixture = problem.run_em(best.mixture, POLISH_STEPS, POLISH_TOL).mixture
    labels = model.labels(mixture.components(), readonly(problem.sample.values))
    return _in_order(best._replace(mixture=mixture), labels)


def best_start_of_kind(
    problem: SampleProblem,
    k: int,
    init_params: InitParams,
    n_init: int,
    max_iter: int,
    rng: np.random.Generator,
) -> Trial:
    """The best of `n_init` short runs from one kind of start, without moves."""
    starts = (start_of_kind(problem, k, init_params, each) for each in rng.spawn(n_init))
    return _best([problem.run_em(start, min(max_iter, TRIAL_STEPS)) for start in starts])


def _after_moves(problem: SampleProblem, best: Trial, each: Callable[..., list[Trial]]) -> Trial:
    for _ in range(2 * len(best.mixture.weights)):
        if (search := SplitMergeSearch(problem, best.mixture)).passes_normality_test:
            return best._replace(is_final=True)
        if (moved := _best([best, *each(SampleProblem.run_em, search.best_moves())])) is best:
            break
        best = moved._replace(history=[*best.history, *moved.history])
    return best


def _in_turn[T](
    problem: SampleProblem, function: Callable[..., T], *arguments: Sequence[Any]
) -> list[T]:
    return list(map(partial(function, problem), *arguments, strict=True))


def _side_by_side[T](
    problem: Tasks[SampleProblem], function: Callable[..., T], *arguments: Sequence[Any]
) -> list[T]:
    return problem.repeated(len(arguments[0])).map(function, *arguments).compute()


def _in_order(trial: Trial, labels: np.ndarray) -> Trial:
    order = order_of_appearance(labels[labels >= 0], len(trial.mixture.weights))
    return trial._replace(mixture=trial.mixture.part(order))


def _best(trials: list[Trial]) -> Trial:
    """The first of those that are as good as any, so that rounding does not choose."""
    highest = max(trial.score for trial in trials)
    return next(trial for trial in trials if trial.score >= highest - NEGLIGIBLE)


def _try(problem: SampleProblem, labels: np.ndarray, k: int) -> Trial:
    return problem.run_em(start_from_labels(problem, labels, k))
