"""Eigenvalues and eigenvectors of a scatter matrix. The vectors are columns, the widest last."""

from collections.abc import Callable

import numpy as np

WIDEST_EXACT_SAMPLE = 256
SPARE_AXES, POWER_PASSES = 10, 4


def subspace_iteration(
    scatter_times: Callable[[np.ndarray], np.ndarray], shape: tuple[int, int], passes: int
) -> tuple[np.ndarray, np.ndarray]:
    """The widest axes, without forming the matrix (Halko, Martinsson and Tropp, 2011)."""
    product = np.random.default_rng(0).normal(size=shape)
    for _ in range(passes):
        basis = np.linalg.qr(product)[0]
        product = scatter_times(basis)
    values, turned = np.linalg.eigh(basis.T @ product)
    return values, basis @ turned


def widest_axes(centered: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Up to `count` principal axes of rows in memory, and the sum of squares along each."""
    if (d := centered.shape[1]) <= WIDEST_EXACT_SAMPLE:
        values, axes = np.linalg.eigh(centered.T @ centered)
    else:
        count = min(count, len(centered))
        values, axes = subspace_iteration(
            lambda basis: centered.T @ (centered @ basis), (d, count + SPARE_AXES), POWER_PASSES
        )
    return np.maximum(values[-count:], 0), axes[:, -count:]
