"""Rows with missing values: each component's density of the rest, and its guess at the gaps."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from daskclust.data.missing import incomplete_rows
from daskclust.mixture.kernels import Components

VALUES_AT_A_TIME = 2**18


class Batch(NamedTuple):
    """Rows that lack equally many values, with m of d columns missing, under k components."""

    rows: np.ndarray  # (r,) their places in the block
    gaps: np.ndarray  # (r, m) the missing columns
    log_densities: np.ndarray  # (r,)
    shares: np.ndarray  # (k, r)
    differences: np.ndarray  # (k, r, d) from the mean, with the expected ones in the gaps
    doubts: np.ndarray  # (k, r, m, m) covariances of those, or (k, r, m) variances


def batches(components: Components, block: np.ndarray, rows: np.ndarray) -> Iterator[Batch]:
    n_missing = np.isnan(block[rows]).sum(axis=1)
    for m in np.unique(n_missing):
        alike = rows[n_missing == m]
        step = max(VALUES_AT_A_TIME // (len(components.means) * (block.shape[1] + m * m)), 1)
        for start in range(0, len(alike), step):
            yield _condition(components, block, alike[start : start + step])


def batch_moments(batch: Batch, weights: np.ndarray) -> tuple[np.ndarray, ...]:
    """The expected counts, sums and second moments about each mean."""
    shares, gaps, (k, _, d) = batch.shares * weights, batch.gaps, batch.differences.shape
    weighted = batch.differences * shares[:, :, None]
    if batch.doubts.ndim == 4:
        second = weighted.transpose(0, 2, 1) @ batch.differences
        cells = gaps[:, :, None] * d + gaps[:, None, :]
    else:
        second, cells = np.einsum("krd,krd->kd", weighted, batch.differences), gaps
    for component in range(k):
        doubts = (batch.doubts[component].T * shares[component]).T
        second[component].flat += np.bincount(cells.ravel(), doubts.ravel(), second[0].size)
    return shares.sum(axis=1), weighted.sum(axis=1), second


def imputed(components: Components, block: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A copy with each gap drawn from the mixture, given the rest of its row.

    Expected values would pile up, and make peaks that the data does not have.
    """
    filled, d = block.copy(), components.n_columns
    for batch in batches(components, block, incomplete_rows(block)):
        chosen, each = rng.multinomial(1, batch.shares.T).argmax(axis=1), np.arange(len(batch.rows))
        doubts, noise = batch.doubts[chosen, each], rng.standard_normal(batch.gaps.shape)
        if doubts.ndim == 3:
            noise = np.einsum("rab,rb->ra", np.linalg.cholesky(doubts), noise)
        else:
            noise *= np.sqrt(doubts)
        filled[batch.rows] = components.means[chosen, :d] + batch.differences[chosen, each]
        filled[batch.rows[:, None], batch.gaps] += noise
    return filled


def _condition(components: Components, block: np.ndarray, rows: np.ndarray) -> Batch:
    d, means, factors, offsets = components
    values = block.take(rows, axis=0)
    gaps = (np.flatnonzero(np.isnan(values)) % d).reshape(len(rows), -1)
    in_gaps = np.s_[:, np.arange(len(rows))[:, None], gaps]
    differences = values - means[:, None, :d]
    differences[in_gaps] = 0
    if factors.ndim == 3:
        whitening = np.ascontiguousarray(factors[:, :d, :d].mT)
        precisions = whitening @ factors[:, :d, :d]
        patterns, of_row = _patterns(gaps, d)
        within_gaps = precisions[:, patterns[:, :, None], patterns[:, None, :]]
        doubts = np.linalg.inv(within_gaps)[:, of_row]
        log_determinants = np.linalg.slogdet(within_gaps)[1][:, of_row]
        pulls = (differences @ precisions)[in_gaps]
        differences[in_gaps] = -np.einsum("krab,krb->kra", doubts, pulls)
        white = differences @ whitening
        distances = np.einsum("krd,krd->kr", white, white)
    else:
        precisions = factors[:, :d] if factors.ndim == 2 else np.outer(factors, np.ones(d))
        doubts, log_determinants = 1 / precisions[:, gaps], np.log(precisions)[:, gaps].sum(axis=2)
        distances = np.einsum("krd,kd->kr", differences**2, precisions)
    log_joints = (
        offsets[:, None]
        + (gaps.shape[1] * math.log(2 * math.pi) - log_determinants - distances) / 2
    )
    peaks = log_joints.max(axis=0)
    shares = np.exp(log_joints - peaks)
    totals = shares.sum(axis=0)
    return Batch(rows, gaps, peaks + np.log(totals), shares / totals, differences, doubts)


def _patterns(gaps: np.ndarray, n_columns: int) -> tuple[np.ndarray, np.ndarray]:
    """The distinct lines, and which each line is. `np.unique` is slow along an axis."""
    of_row = np.zeros(len(gaps), np.intp)
    for columns in gaps.T:
        _, first_rows, of_row = np.unique(
            of_row * n_columns + columns, return_index=True, return_inverse=True
        )
    return gaps[first_rows], of_row
