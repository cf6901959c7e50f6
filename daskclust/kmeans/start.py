"""The centres from which Lloyd's iteration over all rows starts."""

from collections.abc import Callable
from functools import partial
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from daskclust.centers.blocks import Clustering, lloyd_in_memory, nearest_centers
from daskclust.centers.bundles import MANY_CENTERS
from daskclust.data.rows import Rows
from daskclust.errors import InputError
from daskclust.estimator import require_shape
from daskclust.kmeans.sample import Sample
from daskclust.kmeans.sampling import rows_in_order, sample_for_scales, sample_for_search
from daskclust.kmeans.seeding import Seeding, kmeans_in_memory, order_of_appearance
from daskclust.kmeans.swaps import FEW_STEPS, SEARCH_TOL, SEARCHED_ROWS, improve_by_swaps
from daskclust.runtime.jit import all_readonly
from daskclust.runtime.tasks import upload


class Start(NamedTuple):
    """How to find the starting centres. The fields are `KMeans`'s parameters."""

    n_clusters: int
    init: Any
    n_init: int
    max_iter: int
    tol: float

    def centers(self, rows: Rows, rng: np.random.Generator) -> np.ndarray:
        """Shape (n_clusters, n_columns), or the distinct rows if there are fewer of those."""
        if isinstance(self.init, str) or callable(self.init):
            sample = sample_for_search(rows, self.n_clusters, rng, fewest=SEARCHED_ROWS)
        else:
            sample = sample_for_scales(rows, self.n_clusters, rng)
        if len(sample.values) < self.n_clusters:
            return sample.values.copy()
        if callable(self.init):
            return self._from_function(self.init, rows, sample, rng)
        if isinstance(self.init, str):
            return self._from_seeds(sample, rng)
        return np.array(self.init, dtype=float)

    @property
    def _limits(self) -> dict[str, Any]:
        steps = min(self.max_iter, FEW_STEPS) if self.n_clusters > MANY_CENTERS else self.max_iter
        return {"max_iter": steps, "tol": max(self.tol, SEARCH_TOL)}

    def _from_seeds(self, sample: Sample, rng: np.random.Generator) -> np.ndarray:
        run = partial(_run, self.n_clusters, self.init, self._limits)
        runs = upload([sample]).repeated(self.n_init).map(run, rng.spawn(self.n_init))
        best = min(runs.compute(), key=attrgetter("inertia"))
        centers = improve_by_swaps(all_readonly(sample), best, rng, **self._limits).centers
        return centers[order_of_appearance(nearest_centers(sample.values, centers), len(centers))]

    def _from_function(
        self, init: Callable[..., Any], rows: Rows, sample: Sample, rng: np.random.Generator
    ) -> np.ndarray:
        """The one of its results that leads to the least inertia on the sample."""
        values = rows_in_order(rows, self.n_clusters, rng)
        state, shape = np.random.RandomState(rng.integers(2**32)), (self.n_clusters, rows.n_columns)
        starts = [
            require_shape("init's result", init(values, shape[0], random_state=state), shape)
            for _ in range(self.n_init)
        ]
        if not np.isfinite(starts).all():
            raise InputError("init returned centres that are not finite.")
        values, weights = all_readonly(sample)
        runs = [lloyd_in_memory(values, weights, each, **self._limits) for each in starts]
        return starts[np.argmin([run.inertia for run in runs])]


def _run(
    k: int, seeding: Seeding, limits: dict[str, Any], sample: Sample, rng: np.random.Generator
) -> Clustering:
    return kmeans_in_memory(*sample, rng, k, seeding=seeding, **limits)
