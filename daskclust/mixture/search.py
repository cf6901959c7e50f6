"""Finds the best mixture for the sample, from several kinds of start and by moves."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeVar

import numpy as np

from daskclust.kmeans.seeding import order_of_appearance
from daskclust.mixture import model
from daskclust.mixture.moves import Landscape
from daskclust.mixture.start import VIEWS, best_partition, partitions, start_from_labels
from daskclust.mixture.trials import Bench, Trial
from daskclust.runtime.jit import readonly
from daskclust.runtime.tasks import Tasks, upload

T = TypeVar("T")

# Up to this many rows times components times columns, EM starts from every k-means run.
CHEAP = 2**17
CONCLUSIVE_ROWS = 2000  # from this many on, a first start that describes them well is the only one
NEGLIGIBLE = 2e-4  # a gain in the score per row
POLISH_STEPS, POLISH_TOL = 200, 1e-3


def best_start(bench: Bench, k: int, n_init: int, rng: np.random.Generator) -> Trial:
    n_rows, d = bench.sample.values.shape
    rows_needed = k * (d + 1) if bench.kind.has_own_matrices else k + d * bench.kind.has_matrices
    first = best_partition(bench, k, rng)
    if k == 1 or n_rows <= rows_needed:  # then the likelihood cannot tell good from bad
        return Trial(start_from_labels(bench, first, k))
    best = _try(bench, first, k)
    is_cheap = n_rows * k * d <= CHEAP
    if n_init == 1 and (n_rows >= CONCLUSIVE_ROWS or not is_cheap) and best.score > -np.inf:
        landscape = Landscape(bench, best.mixture)
        # Overlapping components may be slices across clusters that another view would show.
        if landscape.is_separate and landscape.is_flat:
            return _in_order(best._replace(is_final=True), landscape.labels)
    # Short trials are mostly Python, which threads would only take turns at.
    each = partial(_in_turn, bench) if is_cheap else partial(_side_by_side, upload([bench]))
    views = list(VIEWS)[: 1 if d == 1 else None] * n_init
    found = each(partial(partitions, k=k), views, rng.spawn(len(views)))
    per_view = None if is_cheap else 1
    others = {labels.tobytes(): labels for runs in found for labels in runs[:per_view]}
    others.pop(first.tobytes(), None)
    best = _best([best, *each(partial(_try, k=k), list(others.values()))])
    if best.score > -np.inf:
        best = _after_moves(bench, best, each)
    mixture = bench.climb(best.mixture, POLISH_STEPS, POLISH_TOL).mixture
    labels = model.labels(mixture.components(), readonly(bench.sample.values))
    return _in_order(best._replace(mixture=mixture), labels)


def _after_moves(bench: Bench, best: Trial, each: Callable[..., list[Trial]]) -> Trial:
    for _ in range(2 * len(best.mixture.weights)):
        if (landscape := Landscape(bench, best.mixture)).is_flat:
            return best._replace(is_final=True)
        if (moved := _best([best, *each(Bench.climb, landscape.best_moves())])) is best:
            break
        best = moved._replace(history=[*best.history, *moved.history])
    return best


def _in_turn(bench: Bench, function: Callable[..., T], *arguments: Sequence[Any]) -> list[T]:
    return list(map(partial(function, bench), *arguments))


def _side_by_side(
    bench: Tasks[Bench], function: Callable[..., T], *arguments: Sequence[Any]
) -> list[T]:
    return bench.repeated(len(arguments[0])).map(function, *arguments).compute()


def _in_order(trial: Trial, labels: np.ndarray) -> Trial:
    order = order_of_appearance(labels[labels >= 0], len(trial.mixture.weights))
    return trial._replace(mixture=trial.mixture.part(order))


def _best(trials: list[Trial]) -> Trial:
    """The first of those that are as good as any, so that rounding does not choose."""
    highest = max(trial.score for trial in trials)
    return next(trial for trial in trials if trial.score >= highest - NEGLIGIBLE)


def _try(bench: Bench, labels: np.ndarray, k: int) -> Trial:
    return bench.climb(start_from_labels(bench, labels, k))
