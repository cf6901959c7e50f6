"""Each cluster's medians, overall and by file, from histograms that are filled in one pass.

A value's bin rises evenly over its column's range, which bounds the error, and also steeply around
the cluster's median in the sample, which makes the error small. A bin's values are taken to lie
evenly, with their own mean and variance, so the median is exact if they are all the same.
"""

import math
from collections.abc import Iterator
from functools import partial, reduce
from itertools import groupby, product
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from daskclust.data.preprocessing import Preprocessing
from daskclust.results.census import Census
from daskclust.results.labelled import LabelledBlock, LabelledRows, by_file
from daskclust.runtime.budget import MIB, current_budget
from daskclust.runtime.jit import all_readonly, inline, kernel, readonly

EVEN_BINS, STEEP_BINS = 200, 90  # the latter on either side
LARGEST_ERROR = 1 / EVEN_BINS  # of a column's range
# The sample's median has a bin of its own, and the last is for missing values.
BINS = EVEN_BINS + 2 * STEEP_BINS + 4
# Tasks and their results hold about so many histograms for each worker.
COPIES, LARGEST_HISTOGRAM_BYTES = 16, 64 * MIB
DIGITS = 12


class Medians(NamedTuple):
    overall: np.ndarray  # (clusters, columns)
    by_file: np.ndarray | None  # (files, clusters, columns), if that is wanted


class _Binning(NamedTuple):
    first_label: int
    centers: np.ndarray  # (clusters, columns)
    widths: np.ndarray
    lowest: np.ndarray  # the least offset from the centre
    slopes: np.ndarray  # (columns,) even bins for each unit
    periods: np.ndarray  # 0 unless it is an angle


class _Tally(NamedTuple):
    """A histogram is (clusters, columns, BINS, 3): weighted sums of 1, offsets and squares."""

    finished: np.ndarray | float  # the sum of those of whole files
    unfinished: dict[int, tuple[np.ndarray, int]]  # by file, with the number of its rows
    offsets: dict[int, np.ndarray]  # the medians of whole files, from the centres


def measure_medians(labelled: LabelledRows, census: Census, are_by_file: bool) -> Medians:
    """They are weighted if the rows are. Histograms that exceed the budget take more passes."""
    borders = labelled.file_borders if are_by_file else labelled.file_borders[[0, -1]]
    k, d, sizes = len(census.moments.mean) - 1, len(labelled.names), np.diff(borders)
    overall, per_file = np.full((k, d), np.nan), np.full((len(sizes), k, d), np.nan)
    if labelled.n_unlisted == d:
        return Medians(overall, per_file if are_by_file else None)
    binning = _binning(census, labelled.curves)
    n_cells = max(min(current_budget().task // COPIES, LARGEST_HISTOGRAM_BYTES) // (24 * BINS), 1)
    listed = _slices(labelled.n_unlisted, d, max(n_cells // k, 1))
    for labels, columns in product(_slices(0, k, n_cells), listed):
        part = (labels, columns)
        own = _Binning(
            labels.start, *(each[part] for each in binning[1:4]), *(e[columns] for e in binning[4:])
        )
        tallies, _ = labelled.map(partial(_tally, own, borders), columns)
        tally = tallies.named("medians").reduce(partial(_merge, sizes))
        overall[part] = _median_offsets(np.asarray(tally.finished))
        for file, offsets in tally.offsets.items():
            per_file[file][part] = offsets
    finish = partial(_from_offsets, binning, labelled.curves)
    return Medians(finish(overall), finish(per_file) if are_by_file else None)


def sample_medians(
    values: np.ndarray, labels: np.ndarray, n_clusters: int
) -> tuple[np.ndarray, np.ndarray]:
    """The lower median of each cluster, and the median distance of other values from it."""
    centers, widths = np.zeros((2, n_clusters, values.shape[1]))
    order = labels.argsort(kind="stable")
    starts = labels[order].searchsorted(np.arange(n_clusters + 1))
    for label in np.flatnonzero(np.diff(starts)):
        own = values[order[starts[label] : starts[label + 1]]]
        centers[label] = _lower_median(own)
        widths[label] = _lower_median(
            np.where(own == centers[label], np.nan, abs(own - centers[label]))
        )
    return centers, widths


def _lower_median(values: np.ndarray) -> np.ndarray:
    """Of each column's values that are present, or 0."""
    middles = (np.count_nonzero(values == values, axis=0) - 1) // 2
    return np.nan_to_num(np.sort(values, axis=0)[middles, np.arange(values.shape[1])])


def _binning(census: Census, curves: Preprocessing) -> _Binning:
    k, angles = len(census.moments.mean) - 1, curves.where("angle")
    centers, widths = sample_medians(census.sample.values, census.sample.labels, k)
    lows, highs = np.where(np.isfinite(census.ends), census.ends, 0)
    periods, lowest, ranges = np.zeros(len(lows)), lows - centers, highs - lows
    if angles:  # they are cut open opposite to their circular mean
        periods[angles] = ranges[angles] = np.take(curves.units, angles)
        centers[:, angles] = curves.invert(census.moments.mean[:-1])[:, angles]
        lowest[:, angles] = -periods[angles] / 2
    ranges = np.where(ranges > 1e-300, ranges, 1)
    widths = np.where(widths > 0, widths, ranges / EVEN_BINS)
    return _Binning(0, centers, widths, lowest, EVEN_BINS / ranges, periods)


def _from_offsets(binning: _Binning, curves: Preprocessing, offsets: np.ndarray) -> np.ndarray:
    """Without the last digits, which hold only the rounding of sums."""
    medians, angles = binning.centers + offsets, curves.where("angle")
    starts, periods = np.take(curves.starts, angles), np.take(curves.units, angles)
    medians[..., angles] = (medians[..., angles] - starts) % periods + starts
    size = np.fmax(abs(medians), abs(binning.centers))
    scale = (EVEN_BINS / binning.slopes).clip(size / 1000, size)  # a float has few digits more
    with np.errstate(divide="ignore"):
        shift = 10.0 ** (DIGITS - np.ceil(np.log10(scale))).clip(0, 300)
    return np.round(medians * shift) / shift


def _slices(first: int, stop: int, step: int) -> list[slice]:
    return [slice(start, start + step) for start in range(first, stop, step)]


def _tally(binning: _Binning, borders: np.ndarray, blocks: Iterator[LabelledBlock]) -> _Tally:
    pieces = (piece for block in blocks for piece in by_file(block, borders))
    binning = all_readonly(binning)

    def of_file(file: int, own: Iterator[tuple[int, LabelledBlock]]) -> _Tally:
        histogram, n_rows = np.zeros((*binning.centers.shape, BINS, 3)), 0
        places, offsets = np.empty(len(binning.slopes), np.int32), np.empty(len(binning.slopes))
        for _, (values, _, weights, labels) in own:
            _fill(histogram, binning, values, weights, labels, places, offsets)
            n_rows += len(values)
        return _Tally(0.0, {file: (histogram, n_rows)}, {})

    tallies = (of_file(*each) for each in groupby(pieces, itemgetter(0)))
    return reduce(partial(_merge, np.diff(borders)), tallies, _Tally(0.0, {}, {}))


def _merge(sizes: np.ndarray, a: _Tally, b: _Tally) -> _Tally:
    finished, unfinished, offsets = _sum(a.finished, b.finished), dict(a.unfinished), {}
    for file, (histogram, n_rows) in b.unfinished.items():
        earlier, n_earlier = unfinished.pop(file, (0.0, 0))
        both = np.asarray(_sum(earlier, histogram))
        if n_earlier + n_rows < sizes[file]:
            unfinished[file] = both, n_earlier + n_rows
        else:
            finished, offsets[file] = _sum(finished, both), _median_offsets(both)
    return _Tally(finished, unfinished, a.offsets | b.offsets | offsets)


def _sum(a: np.ndarray | float, b: np.ndarray | float) -> np.ndarray | float:
    """A number stands for nothing, and saves a copy."""
    return b if isinstance(a, float) else a if isinstance(b, float) else a + b


def _median_offsets(histogram: np.ndarray) -> np.ndarray:
    offsets = np.empty(histogram.shape[:2])
    _find_medians(readonly(histogram).reshape(-1, BINS, 3), offsets.reshape(-1))
    return offsets


@kernel
def _fill(
    histogram: np.ndarray,
    binning: _Binning,
    values: np.ndarray,
    weights: np.ndarray,
    labels: np.ndarray,
    places: np.ndarray,
    offsets: np.ndarray,
) -> None:
    """The bins are found in a loop of their own, which the compiler turns into vectors."""
    first_label, centers, widths, lowest, slopes, periods = binning
    has_angles = False
    for period in periods:
        has_angles |= period > 0
    for row in range(len(values)):
        label = labels[row] - first_label
        if label < 0 or label >= len(centers):
            continue
        for column in range(len(slopes)):
            offsets[column] = values[row, column] - centers[label, column]
        for column in range(len(slopes) if has_angles else 0):
            if periods[column] > 0:
                offsets[column] -= periods[column] * np.rint(offsets[column] / periods[column])
        for column in range(len(slopes)):
            offset = offsets[column]
            place = (offset - lowest[label, column]) * slopes[column]
            place += STEEP_BINS * (1 + offset / (abs(offset) + widths[label, column]))
            place += (1.0 if offset > 0 else 0.0) + (1.0 if offset >= 0 else 0.0)
            # Were the file to change meanwhile, a bin could lie anywhere.
            places[column] = np.int32(place if (place > -1) & (place < BINS - 1) else BINS - 1.0)
        weight = weights[row] if len(weights) else 1.0
        for column in range(len(slopes)):
            at = np.uint32(places[column])
            histogram[label, column, at, 0] += weight
            histogram[label, column, at, 1] += weight * offsets[column]
            histogram[label, column, at, 2] += weight * offsets[column] ** 2


@kernel
def _find_medians(histograms: np.ndarray, out: np.ndarray) -> None:
    """Where exactly half of the weight lies below a gap, the median is its middle."""
    for cell in range(len(histograms)):
        bins, total, below, lower = histograms[cell], 0.0, 0.0, np.nan
        for at in range(BINS - 1):
            total += bins[at, 0]
        out[cell] = np.nan
        for at in range(BINS - 1 if total > 0 else 0):
            below += bins[at, 0]
            if lower != lower and below >= total * (0.5 - 1e-12):
                lower = _within_bin(bins[at], below - total / 2)
            if below > total * (0.5 + 1e-12):
                out[cell] = (lower + _within_bin(bins[at], below - total / 2)) / 2
                break


@inline
def _within_bin(sums: np.ndarray, weight_above: float) -> float:
    """A variance that is only rounding counts as none."""
    mean = sums[1] / sums[0]
    variance = sums[2] / sums[0] - mean * mean
    width = math.sqrt(12 * variance) if variance > 1e-10 * mean * mean else 0.0
    return mean + width * (0.5 - max(weight_above / sums[0], 0.0))
