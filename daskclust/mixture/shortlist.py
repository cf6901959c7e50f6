"""Fits candidate models to the sample, and says which of them go on to all rows."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from daskclust.data.checkpoints import checkpointed
from daskclust.estimator import require_distinct
from daskclust.kmeans.sample import Sample
from daskclust.kmeans.sampling import MOST_CORESET_ROWS
from daskclust.mixture.counts import MOST_COMPONENTS, final_counts, next_count
from daskclust.mixture.covariance import COVARIANCE_TYPES
from daskclust.mixture.regularization import Regularization
from daskclust.mixture.selection import Criterion, criteria, label_entropies
from daskclust.mixture.trials import SampleProblem, Trial
from daskclust.runtime import progress
from daskclust.runtime.jit import all_readonly

FRUITLESS_COUNTS = 3

# Takes the count, the covariance type, and whether a thorough search is worth its time.
FindStart = Callable[[SampleProblem, int, str, bool, np.random.Generator], Trial]


class Shortlist:
    """The start of each candidate, by its covariance type and then its count of components."""

    def __init__(
        self, sample: Sample, regularization: Regularization, n_rows: float, find: FindStart
    ) -> None:
        self.sample, self.regularization, self.n_rows = sample, regularization, n_rows
        self._find = find
        self._starts: dict[str, dict[int, Trial]] = defaultdict(dict)

    def __iter__(self) -> Iterator[tuple[int, str, Trial]]:
        """The fewest components first."""
        entries = [(k, name, own[k]) for name, own in self._starts.items() for k in own]
        return iter(sorted(entries, key=lambda entry: entry[0]))

    def add(self, k: int, name: str, rng: np.random.Generator) -> None:
        """Find the start for `k` components. Counts must come in ascending order."""
        costs = [self._bic(each, name, self.n_rows) for each in self._starts[name]]
        # Once more components have stopped paying, a thorough search would be wasted.
        is_paying = not costs or min(costs) in costs[-FRUITLESS_COUNTS:]
        self._add(k, name, rng, is_thorough=is_paying and not self._has_passed(name))

    def grow(self, name: str, criterion: Criterion, rng: np.random.Generator) -> None:
        """Try further counts unless one has passed the normality test, and keep the best."""
        if self._has_passed(name):
            return
        starts, most = self._starts[name], min(MOST_COMPONENTS, len(self.sample.values))
        costs = {k: self._cost(k, name, criterion) for k in starts}
        while k := next_count(costs, most):
            self._add(k, name, rng, is_thorough=False)
            costs[k] = self._cost(k, name, criterion)
        self._starts[name] = {k: starts[k] for k in final_counts(costs)}

    def _add(self, k: int, name: str, rng: np.random.Generator, is_thorough: bool) -> None:
        require_distinct(len(self.sample.values), k)
        progress.describe(f"{k} {name} components")
        problem = SampleProblem(self.sample, COVARIANCE_TYPES[name], self.regularization)
        find = partial(self._find, problem, k, name, is_thorough, rng.spawn(1)[0])
        self._starts[name][k] = checkpointed(f"{k} {name}", find)

    def _has_passed(self, name: str) -> bool:
        return any(start.is_final for start in self._starts[name].values())

    def _bic(self, k: int, name: str, n_rows: float) -> float:
        d, score = self.sample.values.shape[1], self._starts[name][k].score
        return criteria(k, d, name, score, n_rows)["bic"]

    def _cost(self, k: int, name: str, criterion: Criterion) -> float:
        """The criterion, for at most the sample's size: with millions, every component pays."""
        n_rows = min(self.n_rows, MOST_CORESET_ROWS)
        if criterion == "bic":
            return self._bic(k, name, n_rows)
        components = self._starts[name][k].mixture.components()
        entropy = label_entropies([components], *all_readonly(self.sample))[0]
        return self._bic(k, name, n_rows) + 2 * n_rows * float(entropy)
