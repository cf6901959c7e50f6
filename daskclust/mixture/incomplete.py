"""Rows with missing values: each component's density of the rest, and its guess at the gaps."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp, softmax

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


def _condition(components: Components, block: np.ndarray, rows: np.ndarray) -> Batch:
    d, means, factors, offsets = components
    gaps = np.nonzero(np.isnan(block[rows]))[1].reshape(len(rows), -1)
    differences = np.nan_to_num(block[rows] - means[:, None, :d], copy=False)
    if factors.ndim == 3:
        whitening = factors[:, :d, :d].transpose(0, 2, 1)
        precisions = whitening @ factors[:, :d, :d]
        patterns, of_row = np.unique(gaps, axis=0, return_inverse=True)
        within_gaps = precisions[:, patterns[:, :, None], patterns[:, None, :]]
        doubts = np.linalg.inv(within_gaps)[:, of_row]
        log_determinants = np.linalg.slogdet(within_gaps)[1][:, of_row]
        pulls = np.take_along_axis(differences @ precisions, gaps[None], axis=2)
        np.put_along_axis(
            differences, gaps[None], -np.einsum("krab,krb->kra", doubts, pulls), axis=2
        )
        distances = ((differences @ whitening) ** 2).sum(axis=2)
    else:
        precisions = factors[:, :d] if factors.ndim == 2 else np.outer(factors, np.ones(d))
        doubts, log_determinants = 1 / precisions[:, gaps], np.log(precisions)[:, gaps].sum(axis=2)
        distances = np.einsum("krd,kd->kr", differences**2, precisions)
    log_joints = (
        offsets[:, None]
        + (gaps.shape[1] * math.log(2 * math.pi) - log_determinants - distances) / 2
    )
    return Batch(
        rows, gaps, logsumexp(log_joints, axis=0), softmax(log_joints, axis=0), differences, doubts
    )
