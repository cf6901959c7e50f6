"""What the clusters are like, from one pass: their moments, their files, and a sample of each."""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from daskclust.data.missing import with_skipped
from daskclust.data.moments import ColumnMoments, merge_moments, moments_by_label
from daskclust.data.partitions import Partition
from daskclust.data.preprocessing import Preprocessing
from daskclust.data.rows import Rows
from daskclust.data.source import Span
from daskclust.inputs.files import explained
from daskclust.results.arrays import read_spans
from daskclust.runtime.budget import require_spare
from daskclust.runtime.hashing import MULTIPLIER, mixed_in_kernel
from daskclust.runtime.jit import kernel, readonly

PROFILE = "profile.npz"
SAMPLE_ROWS, SAMPLE_VALUES = 12_000, 2**21
ROWS_PER_CLUSTER = 6, 20  # at least, for very wide rows and for others
# The columns' names and the copies of the sample and the moments take the memory of so many rows.
HELD_ROWS, HELD_ROWS_PER_CLUSTER = 420, 50


class Profile(NamedTuple):
    """Lines are clusters, and the last is for rows without one.

    Values are on the scale that the model sees, but before any PCA.
    """

    weights: np.ndarray  # the summed weights of each column's values
    means: np.ndarray
    variances: np.ndarray
    counts: np.ndarray  # (files, clusters + 1)
    sample_rows: np.ndarray
    sample_labels: np.ndarray
    sample_values: np.ndarray
    sample_weights: np.ndarray
    masses: np.ndarray  # as `counts`, but the summed weights of those rows that count

    @property
    def shares(self) -> np.ndarray:
        """Each cluster's part of the total weight, and last that of the rows without one."""
        return self.masses.sum(axis=0) / self.masses.sum()

    @property
    def file_shares(self) -> np.ndarray:
        """The same within each file."""
        totals = self.masses.sum(axis=1, keepdims=True)
        return self.masses / np.where(totals > 0, totals, 1)

    @property
    def overall(self) -> ColumnMoments:
        totals = np.maximum(self.weights.sum(axis=0), np.finfo(float).tiny)
        mean = (self.weights * self.means).sum(axis=0) / totals
        squares = self.weights * (self.variances + (self.means - mean) ** 2)
        return ColumnMoments(totals, mean, squares.sum(axis=0) / totals)

    def representatives(self) -> np.ndarray:
        """The sampled row nearest to each cluster's mean, or -1."""
        offsets = self.sample_values - self.means[self.sample_labels]
        squares = np.nan_to_num((offsets**2).sum(axis=1), nan=np.inf)
        # In float32, rounding does not choose between equally near rows.
        order = np.lexsort((self.sample_rows, squares.astype(np.float32)))[::-1]
        rows = np.full(len(self.means), -1)
        rows[self.sample_labels[order]] = self.sample_rows[order]
        return rows[:-1]


def require_room_for_profile(n_columns: int, n_clusters: int) -> None:
    """For the profile, and for the tables and the report that are made from it."""
    require_spare(
        f"Describing {n_clusters:,} clusters in {n_columns:,} columns",
        8 * n_columns * (HELD_ROWS + HELD_ROWS_PER_CLUSTER * n_clusters),
        remedy="use fewer columns or clusters",
    )


def write_profile(path: Path, profile: Profile, preprocessing: Preprocessing | None) -> None:
    fields = profile._asdict() | (preprocessing._asdict() if preprocessing else {})
    np.savez(path, allow_pickle=False, **{k: v for k, v in fields.items() if v is not None})


def read_profile(path: Path) -> tuple[Profile, Preprocessing | None]:
    with explained(str(path)), path.open("rb") as file, np.load(file) as stored:
        # A stored profile may lack the weights, which then are all 1.
        unweighted = {"masses": stored["counts"], "sample_weights": stored["sample_rows"] * 0 + 1.0}
        profile = Profile(*(stored.get(name, unweighted.get(name)) for name in Profile._fields))
        steps: Any = {name: stored[name] for name in Preprocessing._fields if name in stored}
    return profile, Preprocessing(**steps) if steps else None


def measure_profile(
    rows: Rows, labels: Path, sizes: Sequence[int], file_sizes: Sequence[int]
) -> Profile:
    """`sizes` ends with the number of rows without a cluster."""
    wanted = min(SAMPLE_ROWS, SAMPLE_VALUES // rows.n_columns)
    # Half of the sample follows the sizes, and half is shared equally, for the rare clusters.
    shares = (np.divide(sizes, sum(sizes)) + 1 / len(sizes)) / 2
    affordable = 2 * SAMPLE_VALUES // (rows.n_columns * len(sizes))
    quotas = np.maximum(wanted * shares, np.clip(affordable, *ROWS_PER_CLUSTER))
    chances = np.ones(len(sizes)) if sum(sizes) <= wanted else quotas / np.maximum(sizes, 1)
    starts, plan = np.array([0, *accumulate(file_sizes)]), rows.plan()
    measure = partial(_profile, partial(_block_profile, rows.skipped, readonly(chances), starts))
    firsts = [start for start, _ in plan.spans]
    return rows.partitions(plan).map(measure, read_spans(labels, plan.spans), firsts).reduce(_merge)


def _profile(
    measure: Callable[..., Profile], partition: Partition, labels: np.ndarray, top: int
) -> Profile:
    labels = readonly(labels)
    return reduce(_merge, (measure(*b, labels[b.start - top : b.stop - top]) for b in partition))


def _block_profile(
    skipped: Sequence[Span],
    chances: np.ndarray,
    file_starts: np.ndarray,
    block: np.ndarray,
    first_row: int,
    row_weights: np.ndarray,
    labels: np.ndarray,
) -> Profile:
    if skipped:
        counted = row_weights if len(row_weights) else np.ones(len(block))
        row_weights = with_skipped(counted, skipped, first_row, 0.0)
    moments = moments_by_label(block, labels, row_weights, len(chances))
    counts = np.zeros((len(file_starts) - 1, len(chances)), np.int64)
    masses, is_drawn = np.zeros(counts.shape), np.empty(len(block), bool)
    _count_and_draw(labels, row_weights, first_row, file_starts, chances, counts, masses, is_drawn)
    drawn = np.flatnonzero(is_drawn)
    drawn_weights = row_weights[drawn] if len(row_weights) else np.ones(len(drawn))
    sample = (first_row + drawn, labels[drawn], block[drawn], drawn_weights)
    return Profile(*moments, counts, *sample, masses)


def _merge(a: Profile, b: Profile) -> Profile:
    moments = merge_moments(ColumnMoments(*a[:3]), ColumnMoments(*b[:3]))
    sample = map(np.concatenate, zip(a[4:-1], b[4:-1], strict=True))
    return Profile._make([*moments, a.counts + b.counts, *sample, a.masses + b.masses])


@kernel
def _count_and_draw(
    labels: np.ndarray,
    weights: np.ndarray,
    first_row: int,
    file_starts: np.ndarray,
    chances: np.ndarray,
    counts: np.ndarray,
    masses: np.ndarray,
    is_drawn: np.ndarray,
) -> None:
    """Whether a row is drawn follows from its number, and so not from the blocks."""
    file = 0
    for row in range(len(labels)):
        while file_starts[file + 1] <= first_row + row:
            file += 1
        counts[file, labels[row]] += 1
        masses[file, labels[row]] += weights[row] if len(weights) else 1.0
        state = mixed_in_kernel(np.uint64(first_row + row + 1) * MULTIPLIER)
        is_drawn[row] = np.int64(state >> np.uint64(11)) < chances[labels[row]] * 2.0**53
