"""Merges a mixture's components into clusters, two groups at a time.

Groups that no valley separates merge first, and what is left then are the automatic clusters.
The merges go on until one group is left, so that any count of clusters is a cut.
"""

import heapq
import math
from itertools import combinations
from typing import NamedTuple

import numpy as np

from daskclust.errors import InputError
from daskclust.kmeans.sample import Sample, normalized
from daskclust.kmeans.sampling import MOST_CORESET_ROWS
from daskclust.mixture.incomplete import imputed
from daskclust.mixture.model import Mixture, joined, pooled
from daskclust.mixture.normality import normality_statistic
from daskclust.mixture.responsibilities import Responsibilities
from daskclust.mixture.valleys import Line, fisher_line, valley_ratio

# benchmarks/mixture_clusters.py scores a grid of values for these two.
# Groups stay apart if the density between them falls below this fraction of both peaks.
VALLEY_RATIO = 0.65
# No line shows the valley around a ring, so this fraction of the smaller group must overlap.
LEAST_OVERLAP = 0.003

Group = tuple[int, ...]  # components, in ascending order


class MergeTree(NamedTuple):
    pairs: np.ndarray  # (k - 1, 2) the first component of each of the two groups, merge by merge
    n_automatic: int  # clusters

    def cut(self, n_clusters: int) -> np.ndarray:
        """The cluster of each component. Clusters are in the order of their first components."""
        firsts = np.arange(k := len(self.pairs) + 1)
        if n_clusters > k:
            raise InputError(
                f"The mixture has {k} component{'s' * (k > 1)}, so it gives at most as many "
                f"clusters, not {n_clusters}. Fit it again with more components."
            )
        for kept, gone in self.pairs[: k - n_clusters]:
            firsts[firsts == gone] = kept
        return np.unique(firsts, return_inverse=True)[1].astype(np.int32)


class ValleyData(NamedTuple):
    """The rows in which valleys are looked for."""

    sample: Sample
    n_rows: float  # that the sample is worth
    steps: np.ndarray  # to which each column's values are rounded

    @staticmethod
    def drawn_from(mixture: Mixture) -> ValleyData:
        """Rows from the mixture itself. The seed is fixed, so that a cut is repeatable."""
        rows = mixture.draw(MOST_CORESET_ROWS, np.random.default_rng(0))[0]
        return ValleyData(normalized(rows, np.ones(len(rows))), len(rows), np.zeros(rows.shape[1]))


class _Merge(NamedTuple):
    """A possible merge of two groups. Merges are made in the order in which these sort."""

    is_forced: bool  # whether a valley lies between the groups
    cost: float
    first: Group
    second: Group


def merge_tree(mixture: Mixture, data: ValleyData) -> MergeTree:
    values, weights = data.sample
    complete = imputed(mixture.components(), values, np.random.default_rng(0))
    groups = _Groups(mixture, data._replace(sample=Sample(complete, weights)))
    waiting = sorted(groups.judge(*pair) for pair in combinations(groups.gaussians, 2))
    made: list[_Merge] = []
    while waiting:
        merge = heapq.heappop(waiting)
        if merge.first in groups.gaussians and merge.second in groups.gaussians:
            made.append(merge)
            new = groups.merge(merge.first, merge.second)
            for other in groups.gaussians.keys() - {new}:
                heapq.heappush(waiting, groups.judge(*sorted([other, new])))
    n_free = next((at for at, merge in enumerate(made) if merge.is_forced), len(made))
    pairs = np.array([(merge.first[0], merge.second[0]) for merge in made], np.int32)
    return MergeTree(pairs.reshape(-1, 2), len(mixture.weights) - n_free)


class _Groups:
    """The groups that there are at present, each with the one Gaussian that has its moments."""

    def __init__(self, mixture: Mixture, data: ValleyData) -> None:
        if mixture.covariances.ndim == 2:  # a group of spherical components is not spherical
            variances = np.broadcast_to(mixture.covariances, mixture.means.shape)
            mixture = mixture._replace(covariances=variances)
        self.gaussians: dict[Group, Mixture] = {
            (each,): mixture.part([each]) for each in range(len(mixture.weights))
        }
        self._mixture, self._data = mixture, data
        self._responsibilities = Responsibilities(data.sample, mixture)
        table = self._responsibilities.table
        self._overlaps = (table.T @ (table * data.sample.weights[:, None])).toarray()

    def merge(self, first: Group, second: Group) -> Group:
        group = tuple(sorted(first + second))
        pair = joined(self.gaussians.pop(first), self.gaussians.pop(second))
        self.gaussians[group] = pooled(pair)
        return group

    def judge(self, first: Group, second: Group) -> _Merge:
        pair = joined(self.gaussians[first], self.gaussians[second])
        line = fisher_line(pair)
        overlap = self._overlaps[np.ix_(first, second)].sum() / pair.weights.min()
        if line and (overlap < LEAST_OVERLAP or self._has_valley(first + second, line)):
            return _Merge(True, _loss(pair.weights, line), first, second)
        # A tail could join several groups. It goes to the one that it overlaps most.
        return _Merge(False, -overlap, first, second)

    def _has_valley(self, components: Group, line: Line) -> bool:
        (values, weights), n_rows, steps = self._data
        rows, responsibilities = self._responsibilities.of(components)
        counts = min(n_rows, MOST_CORESET_ROWS) * weights[rows] * responsibilities
        ratio = valley_ratio(line, values.take(rows, axis=0), counts, steps)
        # Two true Gaussians are not pieces of some other shape, so any valley separates them.
        if VALLEY_RATIO <= ratio < 1 and len(components) == 2:
            return all(map(self._is_gaussian, components))
        return ratio < VALLEY_RATIO

    def _is_gaussian(self, component: int) -> bool:
        rows, responsibilities = self._responsibilities.of([component])
        if len(rows) == 0:
            return False
        own, covariances = (
            self._data.sample.subset(rows, responsibilities),
            self._mixture.covariances,
        )
        return (
            normality_statistic(
                own, covariances[component], covariances.ndim == 3, len(covariances)
            )
            < 1
        )


def _loss(weights: np.ndarray, line: Line) -> float:
    """The log-likelihood per row that one Gaussian along the line loses against the two.

    It is least for small groups, so that a few outliers do not use up a count of clusters.
    """
    fractions = weights / weights.sum()
    within = fractions @ line.deviations**2
    return float(weights.sum() * math.log1p(fractions.prod() / within) / 2)
