"""Steps 1 and 2: every point's nearest neighbours, in entropy order."""

import operator
from functools import partial
from typing import NamedTuple

import numpy as np

from daskclust.data.preprocessing import column_moments
from daskclust.data.rows import Rows
from daskclust.data.scratch import Scratch, ScratchArray
from daskclust.data.source import Span
from daskclust.legclust.entropy import rank_by_entropy
from daskclust.neighbors.index import Index, StoredTree
from daskclust.neighbors.search import search
from daskclust.runtime.tasks import Tasks

# Points are searched and ranked this many at a time, while their neighbours are in the cache.
STEP = 8192


class Layers(NamedTuple):
    neighbors: ScratchArray  # (points, M); column l is layer l + 1
    radii: ScratchArray  # the root mean square distance to them
    typical_radius: float = 1.0  # a power of two near their geometric mean


def global_bandwidth(rows: Rows) -> float:
    """The rule in the authors' book, Minimum Error Entropy Classification, section 6.4."""
    n, d = rows.n_rows, rows.n_columns
    deviation = np.sqrt(column_moments(rows).variance * n / max(n - 1, 1)).mean()
    return float(2 * deviation * (4 / ((d + 2) * n)) ** (1 / (d + 4)))


def find_layers(index: Index, scratch: Scratch, count: int, bandwidth: float | None) -> Layers:
    """A bandwidth of None is local: half of each point's radius."""
    layers = Layers(
        scratch.array((index.capacity, count), np.int32),
        scratch.array((index.capacity,), np.float64),
    )
    if count == 0:  # all rows are equal
        return layers
    fill = partial(_fill, index.tree, layers, count, bandwidth)
    exponents = Tasks.over(fill, index.cells).reduce(operator.add)
    return layers._replace(typical_radius=2.0 ** (exponents // index.n_points))


def _fill(
    stored: StoredTree, layers: Layers, count: int, bandwidth: float | None, cell: Span
) -> int:
    """Returns the sum of the radii's binary exponents, which is exact in any order."""
    tree, exponents = stored.view(), 0
    step = max(STEP * 10 // max(count, 10), 1)
    for start in range(*cell, step):
        queries = slice(start, min(start + step, cell[1]))
        found = search(tree, tree.points[queries], count, tree.keys, tree.keys[queries])
        radii = np.sqrt(np.einsum("ij->i", found.squares) / count)
        bandwidths = radii / 2 if bandwidth is None else np.full(len(radii), bandwidth)
        layers.neighbors.write(start, rank_by_entropy(tree.points, found, bandwidths))
        layers.radii.write(start, radii)
        exponents += int(np.frexp(radii)[1].sum())
    return exponents
