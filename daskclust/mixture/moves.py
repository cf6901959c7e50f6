"""Ways out of a local optimum: merge two components, and spend the freed one on a split.

After Ueda, Nakano, Ghahramani and Hinton (2000). A component with too few rows costs next to
nothing to merge, so this also restarts it.
"""

from collections.abc import Iterator
from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from daskclust.kmeans.sample import Sample
from daskclust.mixture import model
from daskclust.mixture.model import Mixture
from daskclust.mixture.normality import looks_gaussian
from daskclust.mixture.start import start_from_labels, whitened
from daskclust.mixture.trials import Bench
from daskclust.runtime.jit import frozen

MERGES_TRIED, MOVES_TRIED = 3, 4
SPLIT_STEPS = 8
LEAST_SHARE, LEAST_TESTED_SHARE = 0.02, 1e-4
OUTLYING_ROWS = 64
TELLING_ROWS = 500
HOPELESS = -0.1  # a gain in the score per row that EM steps will not make up for


class Change(NamedTuple):
    replaced: tuple[int, ...]
    by: Mixture  # its weights sum to those of the replaced components
    gain: float  # in the score, before any EM step


class Landscape:
    """How a mixture explains the sample, from which the gain of a local change follows."""

    def __init__(self, bench: Bench, mixture: Mixture) -> None:
        self.bench, self.mixture = bench, mixture
        self._values, self._filled = frozen(bench.sample.values), bench.sample.filled()
        self.labels, self._shares, self._log_densities = model.evaluation(
            mixture.components(), self._values
        )

    @property
    def is_flat(self) -> bool:
        """Whether each component describes its rows so well that no other mixture can do better."""
        covariances, is_free = self.mixture.covariances, self.bench.kind.has_own_matrices
        fewest = np.inf
        for component, covariance in enumerate(covariances):
            own = self._rows_of((component,), LEAST_TESTED_SHARE)
            if not (own and looks_gaussian(own, covariance, is_free, len(covariances))):
                return False
            fewest = min(own.effective_size, fewest)
        # Among few rows, only clusters that lie far apart are sure to be noticed.
        return bool(fewest >= TELLING_ROWS or self._cheapest_merges[0].gain < HOPELESS)

    def best_moves(self) -> list[Mixture]:
        merges = self._cheapest_merges
        places = [*np.ndindex(self.mixture.weights.shape), *(merge.replaced for merge in merges)]
        moves = _moves(merges, list(filter(None, map(self._best_split, places))))
        return [self._changed(*move) for move in moves[:MOVES_TRIED] if _gain(move) > HOPELESS]

    @cached_property
    def _cheapest_merges(self) -> list[Change]:
        overlaps = (np.sqrt(self._shares.T) * self.bench.sample.weights) @ np.sqrt(self._shares)
        # Components that share no rows pair with the nearest mean instead.
        means = self.mixture.means / self.bench.regularization.widths
        closeness = overlaps / np.sqrt(self.mixture.weights) + 1e-12 / (1 + cdist(means, means))
        np.fill_diagonal(closeness, -1)
        pairs = sorted({(min(pair), max(pair)) for pair in enumerate(closeness.argmax(axis=1))})
        merges = (self._change(pair, self._merged(pair)) for pair in pairs)
        return sorted(merges, key=lambda change: -change.gain)[:MERGES_TRIED]

    def _best_split(self, replaced: tuple[int, ...]) -> Change | None:
        """Two components in the place of one, or of two afresh."""
        if (own := self._rows_of(replaced, LEAST_SHARE)) is None:
            return None
        local, weight = self.bench._replace(sample=own), self.mixture.weights[[*replaced]].sum()
        starts = (start_from_labels(local, side.astype(int), 2) for side in _halves(own))
        trials = [local.climb(start, SPLIT_STEPS) for start in starts]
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
        return Mixture(weights, means, self.bench.kind.constrain(covariances, weights))

    def _rows_of(self, components: tuple[int, ...], least_share: float) -> Sample | None:
        shares = reduce(np.add, (self._shares[:, component] for component in components))
        if len(near := np.flatnonzero(shares > least_share)) < 4:
            return None
        return Sample(self._filled.values, self._filled.weights * shares).subset(near)

    def _merged(self, pair: tuple[int, int]) -> Mixture:
        weights, means, covariances = (each[[*pair]] for each in self.mixture)
        shares, gap = weights / weights.sum(), means[1] - means[0]
        between = np.outer(gap, gap) if self.bench.kind.has_matrices else gap**2
        covariance = np.tensordot(shares, covariances, 1) + shares.prod() * between
        constrained = self.bench.kind.constrain(covariance[None], np.ones(1))
        return Mixture(weights.sum(keepdims=True), (shares @ means)[None], constrained)

    def _change(self, replaced: tuple[int, ...], by: Mixture) -> Change:
        others = np.maximum(1 - self._shares[:, replaced].sum(axis=1), 1e-300)
        new = model.log_densities(by.components(), self._values) - self._log_densities
        gain = self.bench.sample.weights @ np.logaddexp(np.log(others), new)
        spikes = self.bench.regularization.spike_gain
        old = Mixture(*(each[[*replaced]] for each in self.mixture))
        return Change(replaced, by, float(gain) - spikes(by) + spikes(old))


def _moves(merges: list[Change], splits: list[Change]) -> list[tuple[Change, ...]]:
    """The most promising first. Each keeps the number of components."""
    singles = sorted((s for s in splits if len(s.replaced) == 1), key=lambda split: -split.gain)
    options: list[tuple[Change, ...]] = [(split,) for split in splits if len(split.replaced) == 2]
    for merge in merges:
        elsewhere = [split for split in singles if split.replaced[0] not in merge.replaced]
        options += [(merge, split) for split in elsewhere[:2]]
    # A fresh split that gains nothing has only found the same two components again.
    options = [move for move in options if len(move) == 2 or abs(move[0].gain) > 1e-3]
    return sorted(options, key=_gain, reverse=True)


def _gain(move: tuple[Change, ...]) -> float:
    return sum(change.gain for change in move)


def _halves(sample: Sample) -> Iterator[np.ndarray]:
    """Along the widest axis, along the most two-peaked one, and around a clump of outliers."""
    white, weights = whitened(sample), sample.weights
    for axis in sorted({white.shape[1] - 1, int((weights @ (white * white) ** 2).argmin())}):
        # The sign of an axis is arbitrary.
        yield (white[:, axis] > 0) == (white[0, axis] > 0)
    norms = (white * white).sum(axis=1)
    outlying = white[np.argsort(norms)[-OUTLYING_ROWS:]]
    # The log ratio of a unit Gaussian there to the whole, less the cost of a small weight.
    ratios = outlying @ white.T - (outlying * outlying).sum(axis=1)[:, None] / 2
    gains = np.maximum(ratios + np.log(0.01), 0) @ weights
    yield ratios[gains.argmax()] > -np.log(0.01) * (gains.max() > 0)
