"""What stands for fingerprints in the description of clusters, where single bits would say little.

A *sketch* is a fixed random projection of a fingerprint of length 1. It roughly keeps distances
(Johnson and Lindenstrauss, 1984), and so serves for the map, the silhouette and the envelope.
"""

from functools import partial

import numpy as np

from daskclust.data.rows import Rows
from daskclust.neighbors.tanimoto import tanimoto_distances
from daskclust.neighbors.words import in_words
from daskclust.runtime.jit import kernel, readonly
from daskclust.runtime.popcount import WORD
from daskclust.runtime.simd import LANES, load, lowest_bit, store

SKETCH_COLUMNS = 64
MOST_CANDIDATES = 200  # for a cluster's medoid


def sketches(packed: Rows) -> Rows:
    """Of rows whose input is bytes."""
    rows, shape = packed.but(preprocessing=None), (packed.source.shape[1], 8, SKETCH_COLUMNS)
    # Unlike NumPy's newer generators, this one gives the same numbers in every version.
    directions = readonly(np.random.RandomState(0).standard_normal(shape) / SKETCH_COLUMNS**0.5)
    return rows.but(source=rows.as_source(partial(_sketch, directions), SKETCH_COLUMNS))


def medoids(packed: Rows, rows: np.ndarray, labels: np.ndarray, n_clusters: int) -> np.ndarray:
    """Among these rows of the input, the one of each cluster that is nearest to the rest, or -1."""
    assert packed.preprocessing
    words = in_words(packed.but(preprocessing=packed.preprocessing.unpacking))
    rows, labels = rows[labels >= 0], labels[labels >= 0]
    chosen, order = np.full(n_clusters, -1), labels.argsort(kind="stable")
    if len(rows) == 0:
        return chosen
    points = words.take(words.selection.before(rows) if words.selection else rows).astype(WORD)
    for members in np.split(order, np.flatnonzero(np.diff(labels[order])) + 1):
        own = members[:: -(-len(members) // MOST_CANDIDATES)]
        sums = tanimoto_distances(points[own], points[own]).sum(axis=1)
        chosen[labels[own[0]]] = rows[own[sums.astype(np.float32).argmin()]]
    return chosen


def _sketch(directions: np.ndarray, block: np.ndarray) -> np.ndarray:
    sums, counts = np.zeros((len(block), SKETCH_COLUMNS)), np.zeros((len(block), 1))
    _add_directions(block, directions, sums, counts)
    return sums / np.sqrt(np.maximum(counts, 1))


@kernel
def _add_directions(
    block: np.ndarray, directions: np.ndarray, sums: np.ndarray, counts: np.ndarray
) -> None:
    """The count of a row's bits is NaN if it lacks a value."""
    for row in range(len(block)):
        for column in range(block.shape[1]):
            value = block[row, column]
            if value != value:
                counts[row, 0] = np.nan
                break
            byte = np.int64(value) & 255
            while byte:
                bit, byte = lowest_bit(byte), byte & (byte - 1)
                counts[row, 0] += 1
                for at in range(0, SKETCH_COLUMNS, LANES):
                    total = load(sums, (row, at)) + load(directions, (column, bit, at))
                    store(sums, (row, at), total)
