"""Finds the best mixture for the sample, from several kinds of start and by moves."""

from functools import partial

import numpy as np

from daskclust.kmeans.seeding import order_of_appearance
from daskclust.mixture import model
from daskclust.mixture.model import Mixture
from daskclust.mixture.moves import Change, Landscape, moves
from daskclust.mixture.start import VIEWS, partitions, start_from_kmeans, start_from_labels
from daskclust.mixture.trials import Bench, Trial
from daskclust.runtime.tasks import Tasks, upload

# Up to this many rows times components times columns, EM starts from every k-means run.
CHEAP = 2**17
MOVES_TRIED = 4
# Gains in the score per row: too small to act on, and too far below zero to try.
NEGLIGIBLE, HOPELESS = 2e-4, -0.1
POLISH_STEPS, POLISH_TOL = 200, 1e-3


def best_start(bench: Bench, k: int, n_init: int, rng: np.random.Generator) -> Trial:
    n_rows, d = bench.sample.values.shape
    rows_needed = k * (d + 1) if bench.kind.has_own_matrices else k + d * bench.kind.has_matrices
    if k == 1 or n_rows <= rows_needed:  # then the likelihood cannot tell good from bad
        return Trial(start_from_kmeans(bench, k, rng))
    shared, views = upload([bench]), list(VIEWS)[: 1 if d == 1 else None] * n_init
    found = shared.repeated(len(views)).map(partial(partitions, k=k), views, rng.spawn(len(views)))
    per_view = None if n_rows * k * d <= CHEAP else 1
    distinct = {labels.tobytes(): labels for each in found.compute() for labels in each[:per_view]}
    best = _best(
        shared.repeated(len(distinct)).map(partial(_try, k=k), distinct.values()).compute()
    )
    for _ in range(2 * k):
        if best.score == -np.inf or (moved := _best_move(bench, shared, best)) is best:
            break
        best = moved._replace(history=[*best.history, *moved.history])
    mixture = bench.climb(best.mixture, POLISH_STEPS, POLISH_TOL).mixture
    labels = model.labels(mixture.components(), bench.sample.values)
    order = order_of_appearance(labels[labels >= 0], k)
    return best._replace(mixture=Mixture(*(each[order] for each in mixture)))


def _best(trials: list[Trial]) -> Trial:
    """The first of those that are as good as any, so that rounding does not choose."""
    highest = max(trial.score for trial in trials)
    return next(trial for trial in trials if trial.score >= highest - NEGLIGIBLE)


def _try(bench: Bench, labels: np.ndarray, k: int) -> Trial:
    return bench.climb(start_from_labels(bench, labels, k))


def _best_move(bench: Bench, shared: Tasks[Bench], current: Trial) -> Trial:
    landscape = Landscape(bench, current.mixture)
    merges = landscape.cheapest_merges()
    places = [*np.ndindex(current.mixture.weights.shape), *(merge.replaced for merge in merges)]
    splits: list[Change] = list(filter(None, map(landscape.best_split, places)))
    hopeful = [move for move in moves(merges, splits) if sum(c.gain for c in move) > HOPELESS]
    starts = [landscape.changed(*move) for move in hopeful[:MOVES_TRIED]]
    return _best([current, *shared.repeated(len(starts)).map(Bench.climb, starts).compute()])
