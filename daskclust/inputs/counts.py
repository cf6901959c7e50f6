"""Sequencing counts: how to tell that they are raw, and which genes vary."""

import numpy as np

from daskclust.data.moments import ColumnMoments
from daskclust.data.source import Source
from daskclust.inputs.table import first_rows

FEWEST_GENES = 500
TREND_BINS, FEWEST_IN_A_BIN = 50, 25
ADVICE = (
    "These look like raw counts, whose distances mostly reflect the depth of sequencing. Add "
    "--normalize sum --log1p --top-variance 2000 --pca 50."
)


def are_raw_counts(source: Source) -> bool:
    """Whether its first rows are whole numbers, mostly zeros, and not only bits."""
    head = first_rows(source)
    are_whole = ((head >= 0) & (head == np.floor(head))).all()
    return bool(are_whole and head.max() > 1 and 2 * np.count_nonzero(head) < head.size)


def most_variable(moments: ColumnMoments, count: int) -> np.ndarray:
    """The columns whose variance most exceeds that of others with their mean, in their order.

    This is the excess that Lun, McCarthy and Marioni (2016) call biological.
    """
    _, means, variances = moments
    varying = np.flatnonzero(variances > 0)
    by_mean = varying[means[varying].argsort(kind="stable")]
    n_bins = np.clip(len(varying) // FEWEST_IN_A_BIN, 1, TREND_BINS)
    bins = np.array_split(by_mean, n_bins) if len(varying) else [[0]]
    x, y = ([np.median(each[own]) for own in bins] for each in (means, variances))
    excess = np.where(variances > 0, variances - np.interp(means, x, y), -np.inf)
    return np.sort(np.argsort(-excess, kind="stable")[:count])
