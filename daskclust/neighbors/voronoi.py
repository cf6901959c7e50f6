"""A partition of wide data into the Voronoi cells of k-means centres."""

import math
from typing import NamedTuple

import numpy as np

from daskclust.centers.blocks import lloyd_in_memory
from daskclust.data.rows import Rows
from daskclust.neighbors.scan import Searched, scan_nearest
from daskclust.neighbors.tree import tree_order
from daskclust.runtime.jit import readonly

SMALLEST_CELL_ROWS = 1024
SAMPLE_ROWS_PER_CELL = 32
SAMPLE_VALUES = 2**22
# Enough to round the cells off. More would move centres out to the sparse tails.
LLOYD_STEPS = 4


class Voronoi(NamedTuple):
    centers: np.ndarray

    @property
    def n_cells(self) -> int:
        return len(self.centers)

    def of_rows(self, block: np.ndarray) -> np.ndarray:
        """The nearest centre, exactly: the search relies on it."""
        if self.n_cells == 1:
            return np.zeros(len(block), np.int32)
        numbers = np.arange(self.n_cells, dtype=float)
        found = scan_nearest(Searched(self.centers, numbers), numbers, Searched.ungrouped(block))
        return found.points[:, 0]


def plan_voronoi(rows: Rows, rng: np.random.Generator) -> Voronoi:
    """It follows from the data and `rng` alone, because an approximate result depends on it."""
    wanted = max(min(math.isqrt(rows.n_rows), rows.n_rows // SMALLEST_CELL_ROWS), 1)
    size = min(SAMPLE_ROWS_PER_CELL * wanted, max(4 * wanted, SAMPLE_VALUES // rows.n_columns))
    sample = rows.sample(size, rng)
    if wanted == 1:
        return Voronoi(sample.mean(axis=0, keepdims=True))
    seeds = sample[rng.choice(len(sample), wanted, replace=False)]
    unweighted = readonly(np.empty(0))
    found = lloyd_in_memory(readonly(sample), unweighted, seeds, LLOYD_STEPS, tol=0.0)
    centers = found.centers[found.counts > 0]
    # Near numbers are near in space, so that successive tasks read the same cells.
    return Voronoi(centers[tree_order(centers)[0]])
