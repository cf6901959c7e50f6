"""How far each column sets each cluster apart from the others."""

import numpy as np

from daskclust.data.moments import ColumnMoments
from daskclust.data.preprocessing import Preprocessing

# A column that is constant on both sides is taken to vary by this part of its whole variance.
LEAST_VARIANCE = 1e-4


def effect_sizes(moments: ColumnMoments, curves: Preprocessing) -> np.ndarray:
    """Cohen's d of each cluster against all others, on each column's curve.

    Both sides count equally in the variance. An angle's is the chord between the two sides' mean
    points on the circle, with the sign of the shorter way round.
    """
    weights, means, variances = (each[:-1] for each in moments)
    with np.errstate(invalid="ignore", divide="ignore"):
        total = weights.sum(axis=0)
        offsets = means - (weights * means).sum(axis=0) / total
        squares, rest = weights * (variances + offsets**2), _without_each(weights)
        rest_offsets = _without_each(weights * offsets) / rest
        rest_variances = _without_each(squares) / rest - rest_offsets**2
        least = LEAST_VARIANCE * squares.sum(axis=0) / total
        gaps = np.where(weights > 0, offsets - rest_offsets, np.nan)
        spreads = np.maximum((variances + rest_variances) / 2, least)
        d, angles = len(curves.curves), curves.where("angle")
        turns = means[:, angles] * gaps[:, d:] - means[:, d:] * gaps[:, angles]
        gaps[:, angles] = np.copysign(np.hypot(gaps[:, angles], gaps[:, d:]), turns)
        spreads[:, angles] += spreads[:, d:]
        return (gaps / np.sqrt(np.where(spreads > 0, spreads, np.nan)))[:, :d]


def telling_columns(contrasts: np.ndarray, most: int) -> np.ndarray:
    """Each cluster's strongest first, then its second strongest, and so on."""
    ranked = np.argsort(-np.abs(contrasts), axis=1, kind="stable")[:, :most]
    return np.sort(list(dict.fromkeys(ranked.T.flat))[:most])


def _without_each(values: np.ndarray) -> np.ndarray:
    """The sum of all other lines. Subtracting from the total would lose a very light rest."""
    padded = np.pad(values, ((1, 1), (0, 0)))
    return padded.cumsum(axis=0)[:-2] + padded[::-1].cumsum(axis=0)[::-1][2:]
