"""The four covariance types.

EM holds one covariance per component: (k, d, d) matrices, (k, d) variances or (k, 1) spherical
variances. A tied model is one whose matrices are constrained to be equal.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtri

CovarianceName = Literal["full", "tied", "diag", "spherical"]


@dataclass(frozen=True)
class CovarianceType:
    has_matrices: bool
    shape: Callable[[int, int], tuple[int, ...]]  # as scikit-learn stores it, from k and d
    n_parameters: Callable[[int, int], int]
    pool: Callable[[np.ndarray, np.ndarray], np.ndarray]  # the constrained estimate, given weights
    stored_part: Any  # indexes scikit-learn's form in the per-component form

    @property
    def has_own_matrices(self) -> bool:
        return len(self.shape(1, 1)) == 3

    def expand(self, stored: np.ndarray, k: int, d: int) -> np.ndarray:
        """From scikit-learn's form to the per-component form."""
        if self.has_matrices:
            return stored if stored.ndim == 3 else np.broadcast_to(stored, (k, d, d))
        return stored.reshape(k, -1)

    def constrain(self, covariances: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return self.expand(self.pool(covariances, weights), *covariances.shape[:2])

    def from_variances(self, variances: np.ndarray) -> np.ndarray:
        """Uncorrelated covariances from variances whose last axis is the column."""
        return (
            variances[..., None] * np.eye(variances.shape[-1]) if self.has_matrices else variances
        )


COVARIANCE_TYPES: dict[str, CovarianceType] = {
    "full": CovarianceType(
        has_matrices=True,
        shape=lambda k, d: (k, d, d),
        n_parameters=lambda k, d: k * d * (d + 1) // 2,
        pool=lambda covariances, _: covariances,
        stored_part=np.s_[:],
    ),
    "tied": CovarianceType(
        has_matrices=True,
        shape=lambda _, d: (d, d),
        n_parameters=lambda _, d: d * (d + 1) // 2,
        pool=lambda covariances, weights: np.einsum("k,kab->ab", weights, covariances),
        stored_part=np.s_[0],
    ),
    "diag": CovarianceType(
        has_matrices=False,
        shape=lambda k, d: (k, d),
        n_parameters=lambda k, d: k * d,
        pool=lambda covariances, _: covariances,
        stored_part=np.s_[:],
    ),
    "spherical": CovarianceType(
        has_matrices=False,
        shape=lambda k, _: (k,),
        n_parameters=lambda k, _: k,
        pool=lambda covariances, _: covariances.mean(axis=1),
        stored_part=np.s_[:, 0],
    ),
}


def diagonals(covariances: np.ndarray) -> np.ndarray:
    return covariances if covariances.ndim == 2 else covariances.diagonal(axis1=1, axis2=2)


def are_positive_definite(matrices: np.ndarray) -> bool:
    return not any(dpotrf(each.T, clean=False)[1] for each in matrices)


def whitening(covariances: np.ndarray) -> np.ndarray:
    """Inverse standard deviations, or inverses of the lower Cholesky factors.

    Raises `LinAlgError` unless the covariances are positive definite.
    """
    if covariances.ndim == 3:
        return np.array(list(map(_inverse_factor, covariances)))
    if not (covariances > 0).all():
        raise np.linalg.LinAlgError("a variance is not positive")
    inverse_deviations: np.ndarray = covariances**-0.5
    return inverse_deviations


def _inverse_factor(matrix: np.ndarray) -> np.ndarray:
    upper, failure = dpotrf(matrix.T)  # LAPACK takes a transposed matrix without reordering it
    if failure or not math.isfinite(upper[-1, -1]):
        raise np.linalg.LinAlgError("a matrix is not positive definite")
    return dtrtri(upper, overwrite_c=True)[0].T


def inverses(covariances: np.ndarray) -> np.ndarray:
    """Precisions from covariances, or the reverse."""
    factors = whitening(covariances)
    return factors**2 if factors.ndim == 2 else factors.transpose(0, 2, 1) @ factors
