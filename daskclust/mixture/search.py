"""Finds the best mixture for the sample, from several kinds of start and by moves."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeVar

import numpy as np

from daskclust.kmeans.seeding import order_of_appearance
from daskclust.mixture import model
from daskclust.mixture.model import Mixture
from daskclust.mixture.moves import HOPELESS, Change, Landscape, moves
from daskclust.mixture.start import VIEWS, partitions, start_from_kmeans, start_from_labels
from daskclust.mixture.trials import Bench, Trial
from daskclust.runtime.jit import frozen
from daskclust.runtime.tasks import Tasks, upload

T = TypeVar("T")

# Up to this many rows times components times columns, EM starts from every k-means run.
CHEAP = 2**17
MOVES_TRIED = 4
CONCLUSIVE_ROWS = 2000  # from this many on, a first start that describes them well is the only one
NEGLIGIBLE = 2e-4  # a gain in the score per row
POLISH_STEPS, POLISH_TOL = 200, 1e-3


def best_start(bench: Bench, k: int, n_init: int, rng: np.random.Generator) -> Trial:
    n_rows, d = bench.sample.values.shape
    rows_needed = k * (d + 1) if bench.kind.has_own_matrices else k + d * bench.kind.has_matrices
    first = start_from_kmeans(bench, k, rng)
    if k == 1 or n_rows <= rows_needed:  # then the likelihood cannot tell good from bad
        return _in_order(bench, Trial(first))
    best = bench.climb(first)
    if n_init == 1 and n_rows >= CONCLUSIVE_ROWS and best.score > -np.inf:
        landscape = Landscape(bench, best.mixture)
        if landscape.is_flat():
            return _in_order(bench, best, landscape.labels)
    is_cheap = n_rows * k * d <= CHEAP
    # Short trials are mostly Python, which threads would only take turns at.
    each = partial(_in_turn, bench) if is_cheap else partial(_side_by_side, upload([bench]))
    views = list(VIEWS)[: 1 if d == 1 else None] * n_init
    found = each(partial(partitions, k=k), views, rng.spawn(len(views)))
    distinct = {
        labels.tobytes(): labels for runs in found for labels in runs[: None if is_cheap else 1]
    }
    best = _best([best, *each(partial(_try, k=k), list(distinct.values()))])
    for _ in range(2 * k if best.score > -np.inf else 0):
        moved = _best([best, *each(Bench.climb, _moved(Landscape(bench, best.mixture)))])
        if moved is best:
            break
        best = moved._replace(history=[*best.history, *moved.history])
    polished = bench.climb(best.mixture, POLISH_STEPS, POLISH_TOL).mixture
    return _in_order(bench, best._replace(mixture=polished))


def _in_turn(bench: Bench, function: Callable[..., T], *arguments: Sequence[Any]) -> list[T]:
    return list(map(partial(function, bench), *arguments))


def _side_by_side(
    bench: Tasks[Bench], function: Callable[..., T], *arguments: Sequence[Any]
) -> list[T]:
    return bench.repeated(len(arguments[0])).map(function, *arguments).compute()


def _in_order(bench: Bench, trial: Trial, labels: np.ndarray | None = None) -> Trial:
    if labels is None:
        labels = model.labels(trial.mixture.components(), frozen(bench.sample.values))
    order = order_of_appearance(labels[labels >= 0], len(trial.mixture.weights))
    return trial._replace(mixture=Mixture(*(each[order] for each in trial.mixture)))


def _best(trials: list[Trial]) -> Trial:
    """The first of those that are as good as any, so that rounding does not choose."""
    highest = max(trial.score for trial in trials)
    return next(trial for trial in trials if trial.score >= highest - NEGLIGIBLE)


def _try(bench: Bench, labels: np.ndarray, k: int) -> Trial:
    return bench.climb(start_from_labels(bench, labels, k))


def _moved(landscape: Landscape) -> list[Mixture]:
    if landscape.is_flat():
        return []
    merges = landscape.cheapest_merges
    places = [*np.ndindex(landscape.mixture.weights.shape), *(merge.replaced for merge in merges)]
    splits: list[Change] = list(filter(None, map(landscape.best_split, places)))
    hopeful = [move for move in moves(merges, splits) if sum(c.gain for c in move) > HOPELESS]
    return [landscape.changed(*move) for move in hopeful[:MOVES_TRIED]]
