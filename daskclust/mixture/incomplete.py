"""The E-step for rows with missing values: marginal densities and conditional moments."""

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
    missing: np.ndarray  # (r, m) the missing columns
    log_densities: np.ndarray  # (r,)
    responsibilities: np.ndarray  # (k, r)
    differences: np.ndarray  # (k, r, d) from the mean, conditional means where values are missing
    covariances: np.ndarray  # (k, r, m, m) of the missing values, or (k, r, m) variances


def batches(components: Components, block: np.ndarray, rows: np.ndarray) -> Iterator[Batch]:
    n_missing = np.isnan(block[rows]).sum(axis=1)
    for m in np.unique(n_missing):
        alike = rows[n_missing == m]
        step = max(VALUES_AT_A_TIME // (len(components.means) * (block.shape[1] + m * m)), 1)
        for start in range(0, len(alike), step):
            yield _condition(components, block, alike[start : start + step])


def batch_moments(batch: Batch, weights: np.ndarray) -> tuple[np.ndarray, ...]:
    """The expected counts, sums and second moments about each mean."""
    responsibilities, missing, (k, _, d) = (
        batch.responsibilities * weights,
        batch.missing,
        batch.differences.shape,
    )
    weighted = batch.differences * responsibilities[:, :, None]
    if batch.covariances.ndim == 4:
        second = weighted.transpose(0, 2, 1) @ batch.differences
        entries = missing[:, :, None] * d + missing[:, None, :]
    else:
        second, entries = np.einsum("krd,krd->kd", weighted, batch.differences), missing
    for component in range(k):
        covariances = (batch.covariances[component].T * responsibilities[component]).T
        second[component].flat += np.bincount(entries.ravel(), covariances.ravel(), second[0].size)
    return responsibilities.sum(axis=1), weighted.sum(axis=1), second


def imputed(components: Components, block: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A copy with each missing value drawn from the mixture, given the rest of its row.

    Expected values would pile up, and make peaks that the data does not have.
    """
    filled, d = block.copy(), components.n_columns
    for batch in batches(components, block, incomplete_rows(block)):
        chosen, each = (
            rng.multinomial(1, batch.responsibilities.T).argmax(axis=1),
            np.arange(len(batch.rows)),
        )
        covariances, noise = (
            batch.covariances[chosen, each],
            rng.standard_normal(batch.missing.shape),
        )
        if covariances.ndim == 3:
            noise = np.einsum("rab,rb->ra", np.linalg.cholesky(covariances), noise)
        else:
            noise *= np.sqrt(covariances)
        filled[batch.rows] = components.means[chosen, :d] + batch.differences[chosen, each]
        filled[batch.rows[:, None], batch.missing] += noise
    return filled


def _condition(components: Components, block: np.ndarray, rows: np.ndarray) -> Batch:
    d, means, factors, offsets = components
    values = block.take(rows, axis=0)
    missing = (np.flatnonzero(np.isnan(values)) % d).reshape(len(rows), -1)
    at_missing = np.s_[:, np.arange(len(rows))[:, None], missing]
    differences = values - means[:, None, :d]
    differences[at_missing] = 0
    if factors.ndim == 3:
        whitening = np.ascontiguousarray(factors[:, :d, :d].mT)
        precisions = whitening @ factors[:, :d, :d]
        patterns, of_row = _patterns(missing, d)
        among_missing = precisions[:, patterns[:, :, None], patterns[:, None, :]]
        covariances = np.linalg.inv(among_missing)[:, of_row]
        log_determinants = np.linalg.slogdet(among_missing)[1][:, of_row]
        pulls = (differences @ precisions)[at_missing]
        differences[at_missing] = -np.einsum("krab,krb->kra", covariances, pulls)
        white = differences @ whitening
        distances = np.einsum("krd,krd->kr", white, white)
    else:
        precisions = factors[:, :d] if factors.ndim == 2 else np.outer(factors, np.ones(d))
        covariances, log_determinants = (
            1 / precisions[:, missing],
            np.log(precisions)[:, missing].sum(axis=2),
        )
        distances = np.einsum("krd,kd->kr", differences**2, precisions)
    log_joints = (
        offsets[:, None]
        + (missing.shape[1] * math.log(2 * math.pi) - log_determinants - distances) / 2
    )
    peaks = log_joints.max(axis=0)
    responsibilities = np.exp(log_joints - peaks)
    totals = responsibilities.sum(axis=0)
    return Batch(
        rows, missing, peaks + np.log(totals), responsibilities / totals, differences, covariances
    )


def _patterns(missing: np.ndarray, n_columns: int) -> tuple[np.ndarray, np.ndarray]:
    """The distinct patterns of missing columns, and that of each row."""
    # `np.unique` is slow along an axis.
    of_row = np.zeros(len(missing), np.intp)
    for columns in missing.T:
        _, first_rows, of_row = np.unique(
            of_row * n_columns + columns, return_index=True, return_inverse=True
        )
    return missing[first_rows], of_row
