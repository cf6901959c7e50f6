"""Moments and scatter of sparse rows, at the cost of their stored values alone."""

from collections.abc import Callable, Iterable
from functools import partial
from operator import add
from typing import Any

import numpy as np

from daskclust.data.normalizing import Parts, parts_of, with_values
from daskclust.data.partitions import Block, in_groups
from daskclust.data.rows import Rows
from daskclust.data.scratch import ScratchArray
from daskclust.runtime.budget import current_budget
from daskclust.runtime.jit import kernel, readonly

GROUPS_PER_WORKER = 2
DENSEST = 0.2  # beyond this share of stored values, a dense product is quicker

type AddBlock = Callable[[np.ndarray, Block], None]


def sums_by_label(rows: Rows, labels: ScratchArray | None, n_lines: int) -> np.ndarray:
    """(3, lines, columns): the weight of each label's rows, and its sums of values and squares."""
    shape = (n_lines, rows.n_columns + 1, 2)
    sums = _accumulated("moments", rows, partial(_add_sums, labels), shape)
    weights = np.broadcast_to(sums[:, -1:, 0], sums[:, :-1, 0].shape)
    return np.array([weights, sums[:, :-1, 0], sums[:, :-1, 1]])


def scatter_times(rows: Rows, basis: np.ndarray | None) -> np.ndarray:
    """The scatter matrix of the preprocessed rows, or its product with `basis`.

    Centring would fill in the zeros, so it is done to the result.
    """
    steps = rows.preprocessing
    assert steps
    assert steps.center is not None
    d = rows.n_columns
    scale = np.ones(d) if steps.scale is None else steps.scale
    plain = rows.but(preprocessing=steps._replace(center=None, scale=None))
    if basis is None:
        upper = _accumulated("scatter", plain, _add_scatter, (d, d))
        scatter = np.triu(upper) + np.triu(upper, 1).T
        scatter -= rows.n_rows * np.outer(steps.center, steps.center)
        return scatter / np.outer(scale, scale)
    scaled = basis / scale[:, None]
    product = _accumulated("scatter", plain, partial(_add_product, scaled), basis.shape)
    return (product - rows.n_rows * np.outer(steps.center, steps.center @ scaled)) / scale[:, None]


def _accumulated(name: str, rows: Rows, step: AddBlock, shape: tuple[int, ...]) -> np.ndarray:
    """A few long tasks, because each has a result that is far larger than a block."""
    sparse = rows.but(keeps_sparse=True)
    groups = in_groups(
        sparse.partitions(sparse.plan()), GROUPS_PER_WORKER * current_budget().workers
    )
    return groups.map(partial(_accumulate, step, shape)).named(name).reduce(add)


def _accumulate(step: AddBlock, shape: tuple[int, ...], blocks: Iterable[Block]) -> np.ndarray:
    total = np.zeros(shape)
    for block in blocks:
        step(total, block)
    return total


def _add_sums(labels: ScratchArray | None, sums: np.ndarray, block: Block) -> None:
    own = (
        labels.rows(block.start, block.stop)
        if labels
        else np.zeros(block.stop - block.start, np.int32)
    )
    _add_to_sums(sums, *parts_of(block.values), readonly(own), readonly(block.weights))


def _add_product(basis: np.ndarray, product: np.ndarray, block: Block) -> None:
    product += block.values.T @ (block.values @ basis)


def _add_scatter(scatter: np.ndarray, block: Block) -> None:
    values: Any = block.values
    if values.nnz > DENSEST * values.shape[0] * values.shape[1]:
        dense = values.toarray()
        scatter += dense.T @ dense
    else:
        values.sort_indices()
        # The place of each stored value, column by column.
        by_column = with_values(values, np.arange(values.nnz, dtype=np.int64)).tocsc()
        _add_to_scatter(scatter, parts_of(values), parts_of(by_column))


@kernel
def _add_to_sums(
    sums: np.ndarray,
    starts: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
) -> None:
    for row in range(len(labels)):
        own, weight = sums[labels[row]], weights[row] if len(weights) else 1.0
        own[-1, 0] += weight
        for at in range(starts[row], starts[row + 1]):
            column = np.uint32(columns[at])
            own[column, 0] += weight * values[at]
            own[column, 1] += weight * values[at] * values[at]


@kernel
def _add_to_scatter(scatter: np.ndarray, by_row: Parts, by_column: Parts) -> None:
    """Only above the diagonal and on it. One line at a time is filled, and stays in the cache."""
    (starts, columns, values), (column_starts, rows, places) = by_row, by_column
    for column in range(len(scatter)):
        line = scatter[column]
        for entry in range(column_starts[column], column_starts[column + 1]):
            value = values[places[entry]]
            for at in range(np.uint64(places[entry]), np.uint64(starts[rows[entry] + 1])):
                line[np.uint32(columns[at])] += value * values[at]
