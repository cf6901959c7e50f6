"""How the rows of a sample are divided among a mixture's components."""

from collections.abc import Iterable

import numpy as np
from scipy import sparse

from daskclust.kmeans.sample import Sample
from daskclust.mixture import model
from daskclust.mixture.model import Mixture
from daskclust.runtime.jit import readonly

NEGLIGIBLE = 1e-4
VALUES_AT_A_TIME = 2**19


class Responsibilities:
    """Each row's most probable component, its log density, and a sparse table of probabilities."""

    def __init__(self, sample: Sample, mixture: Mixture) -> None:
        values, components = readonly(sample.values), mixture.components()
        n_pieces = len(values) * len(mixture.weights) // VALUES_AT_A_TIME + 1
        labels, tables, densities = [], [], []
        for piece in np.array_split(values, n_pieces):
            found = model.evaluation(components, piece)
            labels.append(found.labels)
            tables.append(_without_negligible(found.probabilities))
            densities.append(found.log_densities)
        self.labels, self.log_densities = np.concatenate(labels), np.concatenate(densities)
        self.table = sparse.vstack(tables).tocsc()

    def of(self, components: Iterable[int]) -> tuple[np.ndarray, np.ndarray]:
        """The rows for which these components are responsible, and their summed responsibility."""
        # SciPy's indexing is far slower.
        starts, summed = self.table.indptr, np.zeros(self.table.shape[0])
        for component in components:
            entries = slice(starts[component], starts[component + 1])
            summed[self.table.indices[entries]] += self.table.data[entries]
        return (rows := np.flatnonzero(summed > 0)), summed[rows]


def _without_negligible(probabilities: np.ndarray) -> sparse.coo_array:
    return sparse.coo_array(probabilities * (probabilities > NEGLIGIBLE))
