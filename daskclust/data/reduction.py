"""Reductions: how an algorithm asks for a summary of all the rows."""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

type Chunk[T] = Callable[[np.ndarray, np.ndarray], T]


@dataclass(frozen=True)
class Reduction[T]:
    """A summary that is computed for each block, and then combined pairwise in a tree."""

    name: str  # of its tasks in Dask's tools
    chunk: Chunk[T]  # takes a block and its weights, which are empty if all are 1
    combine: Callable[[T, T], T] = operator.add


def weighted_sum(name: str, chunk: Chunk[np.ndarray]) -> Reduction[np.ndarray]:
    """A plain sum over the blocks. Its `chunk` always gets a weight for each row."""
    return Reduction(name, partial(_with_ones, chunk))


def _with_ones[T](chunk: Chunk[T], block: np.ndarray, weights: np.ndarray) -> T:
    return chunk(block, weights if len(weights) else np.ones(len(block)))
