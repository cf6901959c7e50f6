"""Missing and unusable values: refused, or worked around."""

from collections.abc import Callable
from typing import Literal

import numpy as np
from scipy.sparse import issparse

from daskclust.errors import InputError
from daskclust.runtime.jit import kernel, readonly

Missing = Literal["error", "drop", "marginalize"]

# Squares of larger values, times a precision, would overflow.
LARGEST_VALUE = 1e100


def require_usable(
    block: np.ndarray, missing: Missing, place_of: Callable[[int, int], str]
) -> None:
    allows_gaps = missing != "error"
    if not _count_unusable(block.reshape(-1), allows_gaps):
        return
    row, column = np.argwhere(
        (np.abs(block) > LARGEST_VALUE) | (np.isnan(block) & (not allows_gaps))
    )[0]
    place = place_of(row, column)
    if np.isnan(block[row, column]):
        raise InputError(
            f"{place} has a missing value (NaN). Add --missing drop to leave such rows out, "
            "or, for a mixture, --missing marginalize to use their other values."
        )
    raise InputError(
        f"{place} has the value {block[row, column]}. Values must be finite and within "
        f"±{LARGEST_VALUE:g}: correct it, or leave out that row or column."
    )


def incomplete_rows(block: np.ndarray) -> np.ndarray:
    if not _count_unusable(block.reshape(-1), False):
        return np.empty(0, np.intp)
    return np.flatnonzero(~is_complete(block))


def is_complete(block: np.ndarray) -> np.ndarray:
    return ~np.isnan(np.einsum("ij->i", block))


def rows_that_count(
    block: np.ndarray, weights: np.ndarray, missing: Missing
) -> tuple[np.ndarray, np.ndarray]:
    """Without those that are dropped, hold no value at all, or weigh nothing."""
    left_out = np.flatnonzero(weights == 0)
    if missing != "error":
        incomplete = incomplete_rows(block)
        if missing == "marginalize":
            incomplete = incomplete[np.isnan(block.take(incomplete, axis=0)).all(axis=1)]
        left_out = np.concatenate([left_out, incomplete])
    if len(left_out) == 0:
        return block, weights
    kept_weights = without_rows(weights, left_out) if len(weights) else weights
    return without_rows(block, left_out), kept_weights


def without_rows(block: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """`np.delete` takes several times as long on short rows."""
    kept = np.delete(np.arange(block.shape[0]), rows)
    return block[kept] if issparse(block) else readonly(block.take(kept, axis=0))


def on_complete_rows(function: Callable[[np.ndarray], np.ndarray], block: np.ndarray) -> np.ndarray:
    """Apply `function` to the complete rows. The others get -1, or NaN among floats."""
    incomplete = incomplete_rows(block)
    results = function(without_rows(block, incomplete) if len(incomplete) else block)
    return np.insert(results, incomplete - np.arange(len(incomplete)), no_result(results), axis=0)


def no_result(results: np.ndarray) -> float:
    """What stands among these for a row that is left out."""
    return np.nan if results.dtype.kind == "f" else -1


@kernel
def _count_unusable(values: np.ndarray, allows_gaps: bool) -> int:
    count = 0
    for i in range(len(values)):
        count += (abs(values[i]) > LARGEST_VALUE) | ((values[i] != values[i]) & (not allows_gaps))
    return count
