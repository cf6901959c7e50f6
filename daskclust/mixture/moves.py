"""Ways out of a local optimum: merge two components, and spend the freed one on a split.

After Ueda, Nakano, Ghahramani and Hinton (2000). A component with too few rows costs next to
nothing to merge, so this also restarts it.
"""

from collections.abc import Iterator
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from daskclust.kmeans.sample import Sample
from daskclust.mixture import model
from daskclust.mixture.covariance import diagonals
from daskclust.mixture.model import Mixture, pooled
from daskclust.mixture.normality import bimodal_axis, normality_statistic
from daskclust.mixture.responsibilities import Responsibilities
from daskclust.mixture.start import start_from_labels, whitened
from daskclust.mixture.trials import SampleProblem
from daskclust.runtime.jit import readonly

MERGES_TRIED, SPLITS_TRIED, MOVES_TRIED = 3, 16, 4
COMPONENTS_PER_TRY = 10  # a large mixture gets more merges and splits
SPLIT_STEPS = 8
LEAST_RESPONSIBILITY = 0.02
OUTLYING_ROWS = 64
TESTABLE_ROWS = 500
SEPARATE_LOSS = 0.1  # the loss per row from merging two equal Gaussians about 3.5 deviations apart
LEAST_GAIN = -0.1  # a gain in the score per row that EM steps will not make up for


class Change(NamedTuple):
    replaced: tuple[int, ...]
    by: Mixture  # its weights sum to those of the replaced components
    gain: float  # in the score, before any EM step


class SplitMergeSearch:
    """Proposes split-and-merge moves for a mixture, and estimates their gains on the sample."""

    def __init__(self, problem: SampleProblem, mixture: Mixture) -> None:
        self.problem, self.mixture, self._imputed = problem, mixture, problem.sample.mean_imputed()
        self._responsibilities = Responsibilities(problem.sample, mixture)
        self.labels = self._responsibilities.labels

    @property
    def passes_normality_test(self) -> bool:
        """Whether every component's rows look Gaussian, so that no move can gain."""
        statistics, sizes = self._normality
        # Among few rows, only clusters that lie apart are sure to be noticed.
        return bool(statistics.max() < 1 and (sizes.min() >= TESTABLE_ROWS or self.is_separate))

    @property
    def is_separate(self) -> bool:
        """Whether every merge costs clearly more than a component gains by chance."""
        weights, kind, d = self.mixture.weights, self.problem.kind, self.mixture.means.shape[1]
        per_component = d + kind.n_parameters(2, d) - kind.n_parameters(1, d)
        chance = per_component / (2 * self.problem.sample.effective_size)
        return all(
            -merge.gain > SEPARATE_LOSS * weights[[*merge.replaced]].sum() + chance
            for merge in self._merges
        )

    def best_moves(self) -> list[Mixture]:
        tries = len(self.mixture.weights) // COMPONENTS_PER_TRY
        worst = np.argsort(-self._normality[0], kind="stable")[: max(SPLITS_TRIED, tries)]
        merges = self._merges[: max(MERGES_TRIED, tries)]
        places = [*((each,) for each in sorted(worst)), *(merge.replaced for merge in merges)]
        splits = sorted(filter(None, map(self._best_split, places)), key=lambda split: -split.gain)
        singles = [split for split in splits if len(split.replaced) == 1]
        afresh = [split for split in splits if len(split.replaced) == 2]
        moves = [
            move for move in _single_moves(merges, singles, afresh) if _gain(move) > LEAST_GAIN
        ]
        if len(together := _joint_move(merges, singles)) > 2:
            moves.insert(0, together)
        return [self._changed(*move) for move in moves[:MOVES_TRIED]]

    @cached_property
    def _normality(self) -> tuple[np.ndarray, np.ndarray]:
        """Each component's normality statistic, and the effective number of its rows."""
        covariances, is_free = self.mixture.covariances, self.problem.kind.has_own_matrices
        statistics, sizes = np.ones(len(covariances)), np.zeros(len(covariances))
        for component, covariance in enumerate(covariances):
            if own := self._rows_of((component,), 0):
                statistics[component] = normality_statistic(
                    own, covariance, is_free, len(covariances)
                )
                sizes[component] = own.effective_size
        return statistics, sizes

    @cached_property
    def _merges(self) -> list[Change]:
        """The merge of each component with its nearest neighbour, the cheapest first."""
        roots = self._responsibilities.table.sqrt()
        overlaps = (roots.T @ (roots * self.problem.sample.weights[:, None])).toarray()
        # Components that do not overlap pair with the nearest mean instead.
        means = self.mixture.means / self.problem.regularization.widths
        closeness = overlaps / np.sqrt(self.mixture.weights) + 1e-12 / (1 + cdist(means, means))
        np.fill_diagonal(closeness, -1)
        pairs = sorted({(min(pair), max(pair)) for pair in enumerate(closeness.argmax(axis=1))})
        merges = (self._change(pair, self._merged(pair)) for pair in pairs)
        return sorted(merges, key=lambda change: -change.gain)

    def _best_split(self, replaced: tuple[int, ...]) -> Change | None:
        """Two components in the place of one, or of two afresh."""
        if (own := self._rows_of(replaced, LEAST_RESPONSIBILITY)) is None:
            return None
        local, weight = self.problem._replace(sample=own), self.mixture.weights[[*replaced]].sum()
        starts = (start_from_labels(local, side.astype(int), 2) for side in _halves(own))
        trials = [local.run_em(start, SPLIT_STEPS) for start in starts]
        best = max(trials, key=lambda trial: trial.score)
        if best.score == -np.inf:
            return None
        return self._change(replaced, best.mixture._replace(weights=weight * best.mixture.weights))

    def _changed(self, *changes: Change) -> Mixture:
        gone = [component for change in changes for component in change.replaced]
        parts = zip(self.mixture, *(change.by for change in changes), strict=True)
        weights, means, covariances = (
            np.concatenate([np.delete(old, gone, axis=0), *new]) for old, *new in parts
        )
        return Mixture(weights, means, self.problem.kind.constrain(covariances, weights))

    def _rows_of(self, components: tuple[int, ...], threshold: float) -> Sample | None:
        rows, responsibilities = self._responsibilities.of(components)
        near = responsibilities > threshold
        return self._imputed.subset(rows[near], responsibilities[near]) if near.sum() >= 4 else None

    def _merged(self, pair: tuple[int, int]) -> Mixture:
        weight, mean, covariance = pooled(self.mixture.part(pair))
        regular = self.problem.regularization.apply(
            self.problem.kind, covariance, np.ones(1), diagonals(covariance)
        )
        return Mixture(weight, mean, regular)

    def _change(self, replaced: tuple[int, ...], by: Mixture) -> Change:
        rows, responsibilities = self._responsibilities.of(replaced)
        values, weights = (each.take(rows, axis=0) for each in self.problem.sample)
        before = self._responsibilities.log_densities[rows]
        new = model.log_densities(by.components(), readonly(values)) - before
        gain = weights @ np.logaddexp(np.log(np.maximum(1 - responsibilities, 1e-300)), new)
        spikes = partial(self.problem.regularization.spike_gain, rows=values)
        return Change(replaced, by, float(gain) - spikes(by) + spikes(self.mixture.part(replaced)))


def _joint_move(merges: list[Change], splits: list[Change]) -> tuple[Change, ...]:
    """The best splits, each paid for by a merge, as long as that gains."""
    move: list[Change] = []
    used: set[int] = set()
    for split in splits:
        taken = used | set(split.replaced)
        merge = next((each for each in merges if taken.isdisjoint(each.replaced)), None)
        if used.isdisjoint(split.replaced) and merge and merge.gain + split.gain > 0:
            move += [merge, split]
            used = taken | set(merge.replaced)
    return tuple(move)


def _single_moves(
    merges: list[Change], singles: list[Change], afresh: list[Change]
) -> list[tuple[Change, ...]]:
    """Moves that keep the number of components, the most promising first."""
    # A fresh split that gains nothing has only found the same two components again.
    options: list[tuple[Change, ...]] = [(split,) for split in afresh if abs(split.gain) > 1e-3]
    for merge in merges:
        elsewhere = [split for split in singles if split.replaced[0] not in merge.replaced]
        options += [(merge, split) for split in elsewhere[:2]]
    return sorted(options, key=_gain, reverse=True)


def _gain(move: tuple[Change, ...]) -> float:
    return sum(change.gain for change in move)


def _halves(sample: Sample) -> Iterator[np.ndarray]:
    """Bisections: along the widest axis, along the most bimodal one, and around outliers."""
    white, weights = whitened(sample), sample.weights
    candidates = np.column_stack([white, white @ bimodal_axis(white, weights)])
    for axis in sorted(
        {white.shape[1] - 1, int((weights @ (candidates * candidates) ** 2).argmin())}
    ):
        # The sign of an axis is arbitrary.
        yield (candidates[:, axis] > 0) == (candidates[0, axis] > 0)
    norms = (white * white).sum(axis=1)
    outlying = white[np.argsort(norms)[-OUTLYING_ROWS:]]
    # The log ratio of a unit Gaussian there to the whole, less the cost of a small weight.
    ratios = outlying @ white.T - (outlying * outlying).sum(axis=1)[:, None] / 2
    gains = np.maximum(ratios + np.log(0.01), 0) @ weights
    yield ratios[gains.argmax()] > -np.log(0.01) * (gains.max() > 0)
