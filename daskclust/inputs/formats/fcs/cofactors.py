"""Cofactors of arcsinh for flow cytometry, from the width of each channel's negative population.

Under arcsinh(x / cofactor), noise around zero gets two peaks once its standard deviation exceeds
the cofactor. A far larger cofactor would press dim cells against the negative ones.
benchmarks/cytometry.py tries multiples of the width on several kinds of panel.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from daskclust.runtime.blas import one_blas_thread

SAMPLED_EVENTS = 2**15
WIDTHS = 3.0  # a cofactor is so many standard deviations of the negative population
# The far end of the negative values: cells that carry a bright dye spread more than the rest.
TAIL, TAIL_DEVIATIONS = 0.05, 1.96
STRAYS, FEWEST_STRAYS = 0.002, 10  # so many events may be artefacts, and never set a width
FEWEST_CLIPPED, CLIPPED_DEVIATIONS = 0.05, 0.674


def choose_cofactors(tables: Sequence[Any], positions: Sequence[Sequence[int]]) -> list[float]:
    """For the columns that each FCS table has at its `positions`, over all their events.

    A column that shows no negative population gets its instrument's usual cofactor.
    """
    files = list(zip(tables, positions, strict=True))
    usual = np.max([[table.columns[at].cofactor for at in own] for table, own in files], axis=0)
    total = sum(table.events.count for table in tables)
    if not total or any(table.counts_ions for table in tables):
        return usual.tolist()
    share = SAMPLED_EVENTS / total
    with one_blas_thread():
        samples = [table.sample(own, math.ceil(share * table.events.count)) for table, own in files]
    return [
        float(f"{WIDTHS * width:.2g}") if (width := negative_width(values)) else cofactor
        for values, cofactor in zip(np.concatenate(samples).T, usual.tolist(), strict=True)
    ]


def negative_width(values: np.ndarray) -> float | None:
    """The standard deviation of the population around zero, if there is one.

    It is taken from the values below zero, where no stained cells lie.
    """
    values = np.sort(values[np.isfinite(values)])
    n_negative, n_strays = np.searchsorted(values, 0), max(STRAYS * len(values), FEWEST_STRAYS)
    if n_negative < 2 * n_strays:
        return _clipped_width(values[n_negative:])
    return -values[int(max(TAIL * n_negative, n_strays))] / TAIL_DEVIATIONS


def _clipped_width(ascending: np.ndarray) -> float | None:
    """Where negative values are stored as 0, as many again lie just above it."""
    n_zeros = np.searchsorted(ascending, 0, side="right")
    if (
        not max(FEWEST_CLIPPED * len(ascending), 2 * FEWEST_STRAYS)
        <= n_zeros
        < 0.6 * len(ascending)
    ):
        return None
    quartile, median = ascending[[n_zeros + n_zeros // 4, n_zeros + n_zeros // 2]]
    adjoins_zero = quartile < 0.6 * median  # in half a bell curve, the ratio is 0.47
    return median / CLIPPED_DEVIATIONS if adjoins_zero else None
