"""The region that a model has seen, by which new rows are known to lie outside it.

A few landmarks follow each cluster's shape in the sample of the fit. A row is inside if it is about
as near to one of its own cluster's as the sampled rows are. benchmarks/study.py scores other values
of the constants.
"""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri

from daskclust.centers.blocks import nearest_centers
from daskclust.data.preprocessing import Preprocessing
from daskclust.data.rows import RowValues, stacked
from daskclust.data.scratch import collect_held
from daskclust.kmeans.seeding import kmeans_in_memory
from daskclust.results.labelled import LabelledBlock, LabelledRows
from daskclust.results.profile import Profile
from daskclust.runtime.jit import all_readonly, kernel, readonly

ROWS_PER_LANDMARK, MOST_LANDMARKS = 50, 16
# The limit is this multiple of the distance within which that share of the sample lies,
MARGIN, COVERED = 1.3, 0.99
RAREST = 1e-4  # and at least the distance that so few rows of a Gaussian exceed
PSEUDOCOUNT = 3  # rows with the variances of all clusters together


class Envelope(NamedTuple):
    landmarks: np.ndarray
    starts: np.ndarray  # each cluster's first landmark, and then their number
    scales: np.ndarray  # (clusters, columns) in these units, the limit is 1

    @staticmethod
    def of(profile: Profile) -> Envelope:
        weights, means, variances = (each[:-1] for each in profile[:3])
        pooled = (weights * variances).sum(axis=0) / np.maximum(weights.sum(axis=0), 1e-300)
        pooled += 1e-6 * profile.overall.variance + (1e-9 * profile.overall.mean) ** 2 + 1e-200
        parts = []
        for label, mean in enumerate(means):
            own = profile.sample_values[profile.sample_labels == label]
            parts.append(_around(np.where(np.isnan(own), mean, own), mean, pooled))
        landmarks, scales = zip(*parts, strict=True)
        starts = np.cumsum([0, *map(len, landmarks)])
        return Envelope(np.concatenate(landmarks), starts, np.array(scales))

    def outside(self, values: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """1 for a row that lies outside, and 0 for the others. A dropped row gets -1."""
        flags = np.empty(len(values), np.int8)
        _judge(all_readonly(self), readonly(values), readonly(labels), flags)
        return flags


def rows_outside(labelled: LabelledRows, envelope: Envelope) -> RowValues:
    """`Envelope.outside` for each row of the input, and -1 for those that do not count."""
    steps = labelled.steps and labelled.steps._replace(axes=None)
    flags, spans = labelled.map(partial(_outside, envelope, steps), slice(labelled.n_features))
    kept = collect_held("Finding outliers", flags, spans, np.int8)
    lengths = [stop - start for start, stop in spans]
    return labelled.rows.but(lazy=True).like_input(kept.read(spans).to_array(lengths, np.int8, ()))


def _around(
    rows: np.ndarray, mean: np.ndarray, pooled: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The landmarks and the scales of one cluster."""
    landmarks, offsets = mean[None], rows - mean
    if (count := min(len(rows) // ROWS_PER_LANDMARK, MOST_LANDMARKS)) > 1:
        unit = np.sqrt(_variances(offsets, pooled))
        points, rng = readonly(offsets / unit), np.random.default_rng(0)
        centers = kmeans_in_memory(
            points, readonly(np.ones(len(rows))), rng, count, 10, 1e-3
        ).centers
        landmarks = mean + centers * unit
        offsets = rows - landmarks[nearest_centers(points, centers)]
    variances = _variances(offsets, pooled)
    squares = np.append((offsets**2 / variances).sum(axis=1), 0)
    limit = max(MARGIN**2 * np.quantile(squares, COVERED), chdtri(len(mean), RAREST))
    return landmarks, 1 / np.sqrt(variances * limit)


def _variances(offsets: np.ndarray, pooled: np.ndarray) -> np.ndarray:
    return ((offsets**2).sum(axis=0) + PSEUDOCOUNT * pooled) / (len(offsets) + PSEUDOCOUNT)


def _outside(
    envelope: Envelope, steps: Preprocessing | None, blocks: Iterator[LabelledBlock]
) -> np.ndarray:
    return stacked(
        [envelope.outside(steps.apply(b.values) if steps else b.values, b.labels) for b in blocks]
    )


@kernel
def _judge(envelope: Envelope, values: np.ndarray, labels: np.ndarray, flags: np.ndarray) -> None:
    landmarks, starts, scales = envelope
    for row in range(len(values)):
        label, flags[row] = labels[row], 1
        if label < 0:  # the model has taken it for noise, or it lacks a value
            for value in values[row]:
                flags[row] = -1 if value != value else flags[row]
            continue
        for landmark in range(starts[label], starts[label + 1]):
            square = 0.0
            for column in range(values.shape[1]):
                offset = (values[row, column] - landmarks[landmark, column]) * scales[label, column]
                square += offset * offset if offset == offset else 0.0
            if square <= 1:
                flags[row] = 0
                break
