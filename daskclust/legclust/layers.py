"""Steps 1 and 2: every point's nearest neighbours, in entropy order."""

from functools import partial
from typing import NamedTuple

import numpy as np

from daskclust.data.checkpoints import checkpointed
from daskclust.data.moments import column_moments
from daskclust.data.rows import Rows
from daskclust.data.scratch import ScratchArray
from daskclust.data.source import Span
from daskclust.legclust.entropy import rank_by_entropy
from daskclust.legclust.neighborhoods import Neighborhoods
from daskclust.legclust.probe import WIDE, SearchPlan, dimension_from
from daskclust.legclust.weighting import density_spread
from daskclust.neighbors.graph import NeighborGraph
from daskclust.neighbors.search import NeighborSearch

# This many neighbours are found and ranked at a time, while they are in the cache.
STEP = 2**17
# Distinct points can be so near that their squared distance underflows.
SMALLEST_RADIUS = 1e-150
_FIXED_POINT = 2**20


class Layers(NamedTuple):
    neighbors: ScratchArray  # (points, M); column l is layer l + 1
    radii: ScratchArray  # the root mean square distance to them
    counts: ScratchArray  # the rows that each point stands for
    spread: float
    redundancy: int  # how many points are worth one, because they are close in time or replicates
    typical_radius: float = 1.0  # the geometric mean of the radii
    dimension: float = 1.0  # in how many directions the neighbourhoods extend

    @property
    def n_layers(self) -> int:
        return self.neighbors.shape[1]

    def view(self) -> Neighborhoods:
        arrays = (self.neighbors.view(), self.radii.view(), self.counts.view())
        return Neighborhoods(*arrays, self.typical_radius, self.spread)

    def of_cell(self, cell: Span) -> Neighborhoods:
        """With points numbered from the cell's first."""
        near, radii = self.neighbors.rows(*cell) - np.int32(cell[0]), self.radii.rows(*cell)
        return Neighborhoods(near, radii, self.counts.rows(*cell), self.typical_radius, self.spread)


def global_bandwidth(rows: Rows) -> float:
    """The rule in the authors' book, Minimum Error Entropy Classification, section 6.4."""
    n, d = rows.n_rows, rows.n_columns
    deviation = np.sqrt(column_moments(rows).variance * n / max(n - 1, 1)).mean()
    return float(2 * deviation * (4 / ((d + 2) * n)) ** (1 / (d + 4)))


def find_layers(graph: NeighborGraph, plan: SearchPlan, bandwidth: float | None) -> Layers:
    """A bandwidth of None is local: half of each point's radius."""
    layers = checkpointed("room", partial(_new_layers, graph, plan))
    count, apart = plan.n_layers, plan.apart(graph)
    if count == 0:  # all rows are equal
        layers.radii.write(0, np.ones(1))
        return layers
    fill = partial(_fill, graph.search, apart, layers, bandwidth)
    sums = graph.reduce(fill, checkpoint="cells")
    log_radius, fullness = sums / (_FIXED_POINT * graph.n_points)
    dimension = dimension_from(fullness, count)
    if dimension < WIDE <= plan.coarse_dimension:  # a neighbourhood holds mostly one clump
        dimension, layers = plan.coarse_dimension, layers._replace(redundancy=count)
    return layers._replace(
        typical_radius=float(np.exp(log_radius)),
        dimension=float(min(dimension, graph.n_columns)),
    )


def _new_layers(graph: NeighborGraph, plan: SearchPlan) -> Layers:
    return Layers(
        neighbors=graph.new_values(np.int32, (plan.n_layers,)),
        radii=graph.new_values(np.float64),
        counts=graph.index.counts,
        spread=density_spread(graph.n_rows, plan.n_layers),
        redundancy=plan.redundancy,
    )


def _fill(
    search: NeighborSearch, apart: ScratchArray, layers: Layers, bandwidth: float | None, cell: Span
) -> np.ndarray:
    """Neighbours differ in `apart`. Returns sums in fixed point, which no order changes."""
    tree, count, sums = search.tree.view(), layers.n_layers, np.zeros(2, np.int64)
    # A bounded search is cheaper when more queries share each bucket.
    step = cell[1] - cell[0] if search.buckets else STEP // count
    for start in range(*cell, step):
        points = np.arange(start, min(start + step, cell[1]))
        found = search.around_points(points, count, apart.view())
        radii = np.maximum(np.sqrt(np.einsum("ij->i", found.squares) / count), SMALLEST_RADIUS)
        bandwidths = radii / 2 if bandwidth is None else np.full(len(radii), bandwidth)
        layers.neighbors.write(start, rank_by_entropy(tree.points, found, bandwidths))
        layers.radii.write(start, radii)
        fullness = radii**2 / np.maximum(found.squares[:, -1], radii**2)
        sums += (_FIXED_POINT * np.array([np.log(radii), fullness])).astype(np.int64).sum(axis=1)
    return sums
