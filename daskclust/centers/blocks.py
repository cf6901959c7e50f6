"""Distances, labels and Lloyd's iteration for one block of rows in memory."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import issparse

from daskclust.centers import kernels, sparse
from daskclust.centers.bundles import bundle_centers
from daskclust.centers.nearest import Workspace, new_workspace
from daskclust.runtime.jit import readonly
from daskclust.runtime.simd import aligned
from daskclust.runtime.tiles import new_tile


class Assignment(NamedTuple):
    """The sufficient statistics of one k-means step."""

    counts: np.ndarray  # the summed weights of each centre's rows
    offsets: np.ndarray  # sums of row minus centre, which do not cancel as sums of rows would
    inertia: float


class Clustering(NamedTuple):
    centers: np.ndarray
    counts: np.ndarray
    inertia: float


def nearest_centers(block: np.ndarray, centers: np.ndarray) -> np.ndarray:
    return _nearest(block, centers, np.empty(0))


def nearest_with_squares(block: np.ndarray, centers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The nearest centre of each row, and the squared distance to it."""
    return _nearest(block, centers, squares := np.empty(block.shape[0])), squares


def _nearest(block: np.ndarray, centers: np.ndarray, squares: np.ndarray) -> np.ndarray:
    if issparse(block):
        return sparse.nearest(block, centers, squares)
    (space, order), labels = _arranged(block, centers), np.empty(len(block), np.int32)
    kernels.assign(block, order, space, labels, squares)
    if len(order):
        for values in filter(len, (labels, squares)):
            values[order] = values.copy()
    return labels


def _arranged(block: np.ndarray, centers: np.ndarray) -> tuple[Workspace, np.ndarray]:
    """Also an order that puts together the rows near each bundle. It is empty if there is one."""
    bundles, order = bundle_centers(centers, len(block)), np.empty(0, np.intp)
    if len(bundles.leaders) > 1:
        leaders = nearest_centers(block, centers[bundles.leaders])
        order = np.argsort(leaders.astype(np.uint16), kind="stable")
    return new_workspace(centers, bundles), order


def squared_distances(block: np.ndarray, centers: np.ndarray) -> np.ndarray:
    """Squared Euclidean distances, of shape (centres, rows)."""
    squares, d = np.empty((len(centers), len(block))), block.shape[1]
    kernels.distances(block, readonly(centers), new_tile(d + 1, cached_lines=d), squares)
    return squares


def distances(block: np.ndarray, centers: np.ndarray) -> np.ndarray:
    """Euclidean distances, of shape (rows, centres)."""
    return np.sqrt(squared_distances(block, centers).T, order="C")


def assignment(centers: np.ndarray, block: np.ndarray, weights: np.ndarray) -> Assignment:
    if issparse(block):
        return Assignment(*sparse.assignment(centers, block, weights))
    return _iterate(block, weights, centers, 0, 0.0)[1]


def moved_centers(centers: np.ndarray, found: Assignment) -> tuple[np.ndarray, float]:
    """The means of the assigned rows, and their squared moves over the variance within clusters."""
    moved, offsets = np.array(centers, order="C"), np.ascontiguousarray(found.offsets)
    return moved, kernels.move_centers(moved, moved.shape[1], found.counts, offsets, found.inertia)


def lloyd_in_memory(
    block: np.ndarray, weights: np.ndarray, centers: np.ndarray, max_iter: int, tol: float
) -> Clustering:
    """Lloyd's iteration on this block alone. A centre without rows stays where it is."""
    moved, found = _iterate(block, weights, centers, max_iter, tol)
    return Clustering(moved, found.counts, found.inertia)


def _iterate(
    block: np.ndarray, weights: np.ndarray, centers: np.ndarray, most_moves: int, tol: float
) -> tuple[np.ndarray, Assignment]:
    (space, order), (k, d) = _arranged(block, centers), centers.shape
    counts, offsets = np.empty(k), aligned(*space.centers.shape)
    inertia = kernels.iterate(block, order, weights, space, counts, offsets, most_moves, tol)
    return space.centers[:, :d], Assignment(counts, offsets[:, :d], inertia)
