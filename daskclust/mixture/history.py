"""The steps of a fit, as the report shows them. Those in two dimensions can be animated."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from daskclust.mixture.model import Mixture

MOST_STEPS = 60


class EMSnapshot(NamedTuple):
    score: float  # the mean log-likelihood
    mixture: Mixture | None  # kept only in two dimensions


def snapshot(score: float, mixture: Mixture) -> EMSnapshot:
    return EMSnapshot(score, mixture if mixture.means.shape[1] == 2 else None)


def pack_history(snapshots: Sequence[EMSnapshot]) -> np.ndarray | None:
    """Shape (steps, components, 7): the weight, the mean and the covariance matrix."""
    if not (steps := [each.mixture for each in snapshots if each.mixture]):
        return None
    # The early steps move the most, so a long fit keeps more of those.
    kept = (
        range(len(steps))
        if len(steps) <= MOST_STEPS
        else np.unique(np.geomspace(1, len(steps), MOST_STEPS).round()) - 1
    )
    return np.array([_packed(steps[int(step)]) for step in kept])


def unpack_history(packed: np.ndarray) -> list[Mixture]:
    return [Mixture(step[:, 0], step[:, 1:3], step[:, 3:].reshape(-1, 2, 2)) for step in packed]


def _packed(mixture: Mixture) -> np.ndarray:
    weights, means, covariances = mixture
    matrices = covariances if covariances.ndim == 3 else covariances[:, :, None] * np.eye(2)
    return np.column_stack([weights, means, matrices.reshape(-1, 4)])
