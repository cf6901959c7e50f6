"""The slowest directions of time series (Molgedey and Schuster, 1994; Pérez-Hernández, 2013)."""

from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from operator import add

import numpy as np

from daskclust.data.missing import is_complete
from daskclust.data.planning import Plan
from daskclust.data.rows import Rows
from daskclust.errors import InputError
from daskclust.runtime.budget import current_budget

SMALLEST_VARIANCE = 1e-10  # of the largest. Below it, a direction is rounding


def slow_axes(
    rows: Rows, file_starts: Sequence[int], count: int, lag: int
) -> tuple[np.ndarray, np.ndarray]:
    """The mean of centred rows that are paired, and the axes as columns, the slowest first.

    Each axis is scaled by its autocorrelation, so that distances tell how slowly frames
    interconvert (Noé and Clementi, 2015).
    """
    d = rows.n_columns
    current_budget().require(f"tICA over {d:,} columns", task=6 * 8 * d * d, remedy="use fewer")
    sums = _lagged_sums(rows, file_starts, lag)
    if (n_pairs := sums[0, -1, -1]) < 2:
        raise InputError(f"No file has frames that lie {lag:,} rows apart. Lower the lag.")
    mean = sums[0, -1, :-1] / n_pairs
    instant, lagged = sums[:, :-1, :-1] / n_pairs - np.outer(mean, mean)
    variances, turn = np.linalg.eigh(instant)
    varies = variances > SMALLEST_VARIANCE * variances[-1]
    if varies.sum() < count:
        raise InputError(f"tica is {count}, but the frames vary in only {varies.sum()} directions.")
    whitening = turn[:, varies] / np.sqrt(variances[varies])
    correlations, axes = np.linalg.eigh(whitening.T @ lagged @ whitening)
    slowest = np.argsort(-np.abs(correlations), kind="stable")[:count]
    return mean, whitening @ axes[:, slowest] * correlations[slowest]


def _lagged_sums(rows: Rows, file_starts: Sequence[int], lag: int) -> np.ndarray:
    selection, plan = rows.selection, rows.plan(None, rows.n_columns)
    borders = selection.before(file_starts).tolist() if selection else file_starts
    ends = sorted({stop for _, stop in plan.spans})
    spans = [
        span
        for start, stop in pairwise(borders)
        if start < stop - lag
        for span in pairwise(
            [start, *(end for end in ends if start < end < stop - lag), stop - lag]
        )
    ]
    if not spans:
        return np.zeros((2, 1, 1))
    sides = [spans, [(start + lag, stop + lag) for start, stop in spans]]
    now, later = (rows.blocks(Plan(each, plan.height)) for each in sides)
    numbers = [selection.numbers.read(each) for each in sides] if selection else []
    return now.map(partial(_products, lag), later, *numbers).named("tica").reduce(add)


def _products(lag: int, now: np.ndarray, later: np.ndarray, *numbers: np.ndarray) -> np.ndarray:
    """At no lag and at this one, with a column of ones. Rows that were left out break a series."""
    is_pair = is_complete(now) & is_complete(later)
    is_pair &= numbers[1] - numbers[0] == lag if numbers else True
    x, y = (np.c_[each[is_pair], np.ones(is_pair.sum())] for each in (now, later))
    cross = x.T @ y
    return np.array([x.T @ x + y.T @ y, cross + cross.T]) / 2
