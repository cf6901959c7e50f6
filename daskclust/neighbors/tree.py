"""k-d trees over points that are stored leaf by leaf."""

from typing import Any, NamedTuple

import numpy as np

from daskclust.runtime.jit import inline, kernel, readonly
from daskclust.runtime.simd import item

LEAF = 16
# More than the depth of any tree, which bounds the stacks that walk one.
DEEPEST = 128


class Tree(NamedTuple):
    """The last node is the root. `points` is padded to whole leaves."""

    points: np.ndarray  # (points, d)
    keys: np.ndarray  # (points,) distinct numbers; of two equally near points, the lower key wins
    boxes: np.ndarray  # (nodes, 2, d) the lowest and highest coordinates
    links: np.ndarray  # (nodes, 2) the children, or for a leaf ~start and stop


def whole_leaves(n_points: int) -> int:
    return -(-n_points // LEAF) * LEAF


def tree_order(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The order that puts near points together, and the links of the tree over that order."""
    order = np.arange(len(points), dtype=np.int32)
    links = np.empty((2 * whole_leaves(len(points)) // LEAF - 1, 2), np.int32)
    _split(readonly(points), order, links, np.empty(len(points)), np.empty((DEEPEST, 3), np.intp))
    return order, links


def inverse(order: np.ndarray) -> np.ndarray:
    """The place of each number in the order."""
    places = np.empty(len(order), np.int32)
    places[order] = np.arange(len(order), dtype=np.int32)
    return places


def bounding_boxes(points: np.ndarray, links: np.ndarray) -> np.ndarray:
    boxes = np.empty((len(links), 2, points.shape[1]))
    _bound(readonly(points), links, boxes)
    return boxes


def build_tree(points: np.ndarray, keys: np.ndarray) -> tuple[Tree, np.ndarray]:
    """A tree in memory, and the order in which it holds the points."""
    order, links = tree_order(points)
    ordered = np.zeros((whole_leaves(len(points)), points.shape[1]))
    points.take(order, axis=0, out=ordered[: len(order)], mode="clip")
    return Tree(ordered, keys.take(order), bounding_boxes(ordered, links), links), order


@kernel
def _split(
    points: np.ndarray, order: np.ndarray, links: np.ndarray, values: np.ndarray, stack: np.ndarray
) -> None:
    """Children come before their parent, so a subtree is one run of nodes."""
    stack[0, 0], stack[0, 1], stack[0, 2] = len(links) - 1, 0, len(points)
    depth = 1
    while depth:
        depth -= 1
        node, start, stop = stack[depth, 0], stack[depth, 1], stack[depth, 2]
        while stop - start > LEAF:
            leaves = -(-(stop - start) // LEAF)
            middle = start + leaves // 2 * LEAF
            column = _widest_column(points, order, start, stop)
            for i in range(np.uint64(start), np.uint64(stop)):
                values[i] = points[np.uint32(order[i]), column]
            _select(values, order, start, stop, middle)
            left, right = node - 2 * (leaves - leaves // 2), node - 1
            links[node, 0], links[node, 1] = left, right
            stack[depth, 0], stack[depth, 1], stack[depth, 2] = right, middle, stop
            depth += 1
            node, stop = left, middle
        links[node, 0], links[node, 1] = ~start, stop


@inline
def _widest_column(points: np.ndarray, order: np.ndarray, start: int, stop: int) -> np.uint64:
    """Judged from the variance of a few of the points."""
    step = max((stop - start) // 64, 2)
    widest, largest = 0, -1.0
    for column in range(points.shape[1]):
        origin, count, total, squares = points[order[start], column], 1, 0.0, 0.0
        for i in range(start + 1, stop, step):
            offset = item(points, (item(order, (i,)), column)) - origin
            count, total, squares = count + 1, total + offset, squares + offset * offset
        if count * squares - total * total > largest:
            widest, largest = column, count * squares - total * total
    return np.uint64(widest)


@inline
def _select(values: np.ndarray, order: np.ndarray, start: int, stop: int, middle: int) -> None:
    """Quickselect: move the smaller values, and their entries of `order`, before `middle`."""
    state = start + stop
    while start < middle < stop:
        # Scattered pivots, so that sorted or periodic rows are no slow case.
        state = (state * 1103515245 + 12345) & 0x7FFFFFFF
        size = stop - start
        a, b, c = values[start], values[start + (state * size >> 31)], values[start + size // 2]
        pivot = max(min(a, b), min(max(a, b), c))
        border = _partition(values, order, start, stop, pivot)
        if border == start:
            border = _partition(values, order, start, stop, np.nextafter(pivot, np.inf))
            if border >= middle:
                return
        if border > middle:
            stop = border
        else:
            start = border


@inline
def _partition(values: np.ndarray, order: np.ndarray, start: int, stop: int, pivot: float) -> Any:
    """Lomuto's scheme without a branch, which would be mispredicted half of the time."""
    border = np.uint64(start)
    for i in range(np.uint64(start), np.uint64(stop)):
        value, point = values[i], order[i]
        values[i], order[i] = values[border], order[border]
        values[border], order[border] = value, point
        border += np.uint64(value < pivot)
    return np.intp(border)


@kernel
def _bound(points: np.ndarray, links: np.ndarray, boxes: np.ndarray) -> None:
    for node in range(len(links)):
        first, second = links[node, 0], links[node, 1]
        for column in range(points.shape[1]):
            if first < 0:
                low, high = np.inf, -np.inf
                for point in range(~first, second):
                    value = item(points, (point, column))
                    low, high = min(low, value), max(high, value)
            else:
                low = min(boxes[first, 0, column], boxes[second, 0, column])
                high = max(boxes[first, 1, column], boxes[second, 1, column])
            boxes[node, 0, column], boxes[node, 1, column] = low, high
