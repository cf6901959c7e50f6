"""The first pass over labelled rows: moments, ranges, counts, and a sample of each cluster."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from daskclust.data.moments import ColumnMoments, merge_moments, moments_by_label
from daskclust.data.preprocessing import Preprocessing
from daskclust.results.labelled import LabelledBlock, LabelledRows
from daskclust.runtime.hashing import MULTIPLIER, mixed_in_kernel
from daskclust.runtime.jit import kernel, readonly

SAMPLE_ROWS, SAMPLE_VALUES = 12_000, 2**21
ROWS_PER_CLUSTER = 6, 20  # at least, for very wide rows and for others
TIME_BLOCKS = 20


class Drawn(NamedTuple):
    rows: np.ndarray  # their numbers
    labels: np.ndarray
    values: np.ndarray
    weights: np.ndarray


class Census(NamedTuple):
    """By cluster, where the last is for rows that count but have none."""

    moments: ColumnMoments  # on each column's curve
    ends: np.ndarray  # (2, columns) the least and the greatest value
    sample: Drawn
    counts: np.ndarray  # (files, clusters + 1)
    masses: np.ndarray  # the same for summed weights
    block_masses: np.ndarray  # (TIME_BLOCKS, clusters + 1) those in equal runs of rows


class _Tally(NamedTuple):
    moments: ColumnMoments
    ends: np.ndarray
    sample: Drawn
    first_run: int  # a run lies within one file and one block in time
    sums: np.ndarray  # (runs, clusters + 1, 2) rows and their weight


def take_census(labelled: LabelledRows, sizes: Sequence[int]) -> Census:
    """`sizes` ends with the number of rows that count, but have no cluster."""
    files = labelled.file_borders
    blocks = np.arange(TIME_BLOCKS + 1) * files[-1] // TIME_BLOCKS
    borders, chances = np.union1d(files, blocks), _chances(sizes, len(labelled.names))
    measure = partial(_tally_block, labelled.curves, chances, borders)
    tally = labelled.map(partial(_tally, measure))[0].named("census").reduce(_merge)
    by_file, by_block = (_summed(tally.sums, borders, each) for each in (files, blocks))
    sample = tally.sample._replace(rows=labelled.input_rows(tally.sample.rows))
    counts, masses = by_file[..., 0].astype(np.int64), by_file[..., 1]
    return Census(tally.moments, tally.ends, sample, counts, masses, by_block[..., 1])


def _chances(sizes: Sequence[int], n_columns: int) -> np.ndarray:
    """Half of the sample follows the sizes, and half is shared equally, for the rare clusters."""
    if sum(sizes) <= (wanted := min(SAMPLE_ROWS, SAMPLE_VALUES // n_columns)):
        return np.ones(len(sizes))
    shares = (np.divide(sizes, sum(sizes)) + 1 / len(sizes)) / 2
    affordable = 2 * SAMPLE_VALUES // (n_columns * len(sizes))
    quotas = np.maximum(wanted * shares, np.clip(affordable, *ROWS_PER_CLUSTER))
    return quotas / np.maximum(sizes, 1)


def _summed(sums: np.ndarray, borders: np.ndarray, coarser: np.ndarray) -> np.ndarray:
    total = np.zeros((len(coarser) - 1, *sums.shape[1:]))
    np.add.at(total, coarser.searchsorted(borders[:-1], side="right") - 1, sums)
    return total


def _tally(measure: Callable[[LabelledBlock], _Tally], blocks: Iterator[LabelledBlock]) -> _Tally:
    return reduce(_merge, map(measure, blocks))


def _tally_block(
    curves: Preprocessing, chances: np.ndarray, borders: np.ndarray, block: LabelledBlock
) -> _Tally:
    values, start, weights, labels = block
    moments = moments_by_label(readonly(curves.apply(values)), labels, weights, len(chances))
    _extend(ends := np.repeat([[np.inf], [-np.inf]], values.shape[1], axis=1), values)
    first, last = borders.searchsorted([start, start + len(values) - 1], side="right") - 1
    sums, is_drawn = np.zeros((last + 1 - first, len(chances), 2)), np.empty(len(values), bool)
    own = readonly(borders[first:])
    _count_and_draw(labels, weights, int(start), own, readonly(chances), sums, is_drawn)
    drawn = np.flatnonzero(is_drawn)
    drawn_weights = weights[drawn] if len(weights) else np.ones(len(drawn))
    sample = Drawn(start + drawn, labels[drawn], values[drawn], drawn_weights)
    return _Tally(moments, ends, sample, int(first), sums)


def _merge(a: _Tally, b: _Tally) -> _Tally:
    """The rows of `b` follow those of `a`."""
    ends = np.array([np.minimum(a.ends[0], b.ends[0]), np.maximum(a.ends[1], b.ends[1])])
    sample = Drawn(*map(np.concatenate, zip(a.sample, b.sample, strict=True)))
    sums = np.zeros((b.first_run + len(b.sums) - a.first_run, *a.sums.shape[1:]))
    sums[: len(a.sums)] = a.sums
    sums[-len(b.sums) :] += b.sums
    return _Tally(merge_moments(a.moments, b.moments), ends, sample, a.first_run, sums)


@kernel
def _extend(ends: np.ndarray, values: np.ndarray) -> None:
    lows, highs = ends[0], ends[1]
    for row in range(len(values)):
        for column in range(values.shape[1]):
            value = values[row, column]
            lows[column] = value if value < lows[column] else lows[column]
            highs[column] = value if value > highs[column] else highs[column]


@kernel
def _count_and_draw(
    labels: np.ndarray,
    weights: np.ndarray,
    first_row: int,
    borders: np.ndarray,
    chances: np.ndarray,
    sums: np.ndarray,
    is_drawn: np.ndarray,
) -> None:
    """Whether a row is drawn follows from its number, and so not from the blocks."""
    run = 0
    for row in range(len(labels)):
        while borders[run + 1] <= first_row + row:
            run += 1
        sums[run, labels[row], 0] += 1.0
        sums[run, labels[row], 1] += weights[row] if len(weights) else 1.0
        state = mixed_in_kernel(np.uint64(first_row + row + 1) * MULTIPLIER)
        is_drawn[row] = np.int64(state >> np.uint64(11)) < chances[labels[row]] * 2.0**53
