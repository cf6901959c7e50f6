"""EM with Anderson acceleration, driven one pass at a time.

Steps are measured in each component's own deviations. In those units, half the square of the EM
step is what it gains in log-likelihood per row.
"""

import math
from collections import deque
from typing import NamedTuple

import numpy as np

from daskclust.mixture.covariance import CovarianceType, are_positive_definite
from daskclust.mixture.history import EMSnapshot, snapshot
from daskclust.mixture.kernels import Components
from daskclust.mixture.model import Mixture
from daskclust.mixture.regularization import Regularization
from daskclust.mixture.statistics import Statistics, maximize

MEMORY = 10
MEMORY_VALUES = 2**20
# The rate of convergence is measured, but a slow direction can hide behind the fast
# ones. It is therefore never taken to be above the first of these.
FASTEST_RATE, SLOWEST_RATE = 1e-3, 1e-5
# On a plateau no rate holds. This many passes then show what more of them would bring.
PATIENCE = 40
ROUNDING = 1e-13
# A run is expected to gain at most this multiple of what its last few passes have gained.
RECENT_PASSES, GAIN_MULTIPLE = 3, 10


class _Step(NamedTuple):
    origin: np.ndarray  # all parameters in one vector
    target: np.ndarray  # where the EM step leads
    scaled: np.ndarray  # their difference, in deviations


class AcceleratedEM:
    """One run of EM. Pass the E-step's statistics for `proposal` to `advance` until `is_done`."""

    def __init__(
        self,
        start: Mixture,
        kind: CovarianceType,
        regularization: Regularization,
        max_iter: int,
        tol: float,
    ) -> None:
        self.kind, self.regularization = kind, regularization
        self.max_iter, self.tol = max_iter, tol
        self.lower_bounds: list[float] = []  # the best mean log-likelihood after each pass
        self.history: list[EMSnapshot] = []  # of the accepted steps
        self.remaining = math.inf  # the estimated gain up to the optimum
        self._scored = self._plain = self._proposed = start
        self.proposal: Components = start.components()
        self._steps: deque[_Step] = deque(maxlen=_steps_kept(start.covariances.size))
        self._rates: deque[float] = deque([FASTEST_RATE], maxlen=MEMORY)
        self._stretch = 1.0

    @property
    def converged(self) -> bool:
        return self.remaining < self.tol

    @property
    def is_done(self) -> bool:
        """With `max_iter=0` the start is still scored, so that candidates can be compared."""
        return self.converged or len(self.lower_bounds) >= max(self.max_iter, 1)

    @property
    def n_iter(self) -> int:
        return min(len(self.lower_bounds), self.max_iter)

    @property
    def mixture(self) -> Mixture:
        """The parameters that were scored last if EM has converged, else the M-step after them.

        A last M-step is not taken if it collapses a component, which only `reg_covar=0` allows.
        """
        return self._scored if self.converged else self._plain

    def advance(self, statistics: Statistics) -> None:
        score = statistics.mean_log_likelihood
        if self._proposed is not self._plain and not score >= self.lower_bounds[-1]:
            self.lower_bounds.append(self.lower_bounds[-1])
            self._steps, self._stretch = deque([self._steps[-1]], self._steps.maxlen), 1.0
            self._propose(self._plain)
            return
        self.lower_bounds.append(score)
        self._scored = self._proposed
        self.history.append(snapshot(score, self._scored))
        if self.max_iter == 0:
            return
        self._plain = maximize(statistics, self._scored, self.kind, self.regularization)
        if self.tol > 0:
            self._record_step()
        if not self.is_done:
            self._propose(self._extrapolate() if len(self._steps) > 1 else self._plain)
        elif self.regularization.added == 0 and self._plain.has_collapsed():
            self._plain = self._scored

    @property
    def max_expected_gain(self) -> float:
        """A generous estimate of the mean log-likelihood that further passes can gain."""
        return min(self.remaining, GAIN_MULTIPLE * self._recent_gain(RECENT_PASSES))

    def _recent_gain(self, passes: int) -> float:
        bounds = self.lower_bounds
        return abs(bounds[-1] - bounds[-1 - passes]) if len(bounds) > passes else math.inf

    def _propose(self, mixture: Mixture) -> None:
        self._proposed, self.proposal = mixture, mixture.components()

    def _record_step(self) -> None:
        origin, target = _vector(self._scored), _vector(self._plain)
        scale = self._scale = _Scale(self._scored, self.proposal, self._plain.weights)
        step = _Step(origin, target, scale(target - origin))
        if self._steps:
            moved = scale(origin - self._steps[-1].origin)
            change = step.scaled - self._steps[-1].scaled
            length = float(moved @ moved)
            self._rates.append(math.sqrt(change @ change / length) if length else FASTEST_RATE)
        self._steps.append(step)
        rate = min(max(min(self._rates), SLOWEST_RATE), FASTEST_RATE)
        gain = float(step.scaled @ step.scaled) / 2
        self.remaining = min(gain / rate, self._recent_gain(PATIENCE))
        if self._recent_gain(2) <= ROUNDING * max(abs(self.lower_bounds[-1]), 1):
            self.remaining = 0.0

    def _extrapolate(self) -> Mixture:
        last = self._steps[-1]
        targets, scaled = (np.array(each) for each in list(zip(*self._steps, strict=True))[1:])
        mix = np.linalg.lstsq((scaled[1:] - scaled[:-1]).T, last.scaled, rcond=1e-7)[0]
        beyond = mix @ (targets[:-1] - targets[1:])
        if self._scale(beyond) @ last.scaled <= 0:
            # It points back, to a saddle that EM is leaving. Longer EM steps leave it sooner.
            self._stretch *= 2
            beyond = (self._stretch - 1) * (last.target - last.origin)
        for fraction in (1, 1 / 2, 1 / 4, 1 / 8):
            mixture = _like(self._plain, last.target + fraction * beyond)
            if _is_near(mixture, self._plain):
                weights = mixture.weights / mixture.weights.sum()
                return Mixture(
                    weights, mixture.means, self.regularization.floored(mixture.covariances)
                )
        self._stretch = 1.0
        return self._plain


class _Scale:
    """Measures a change of a mixture by the Fisher information of labelled rows."""

    def __init__(self, mixture: Mixture, components: Components, next_weights: np.ndarray) -> None:
        d, _, factors, _ = components
        self._mixture, self._roots = mixture, np.sqrt(np.maximum(mixture.weights, next_weights))
        if factors.ndim == 3:
            self._whitening = factors[:, :d, :d]
            self._weighted = self._whitening * self._roots[:, None, None]
        else:
            self._whitening = np.sqrt(
                factors[:, :d] if factors.ndim == 2 else np.outer(factors, np.ones(d))
            )
            self._weighted = self._whitening * self._roots[:, None]

    def __call__(self, change: np.ndarray) -> np.ndarray:
        weights, means, covariances = _like(self._mixture, change)
        if covariances.ndim == 3:
            means = self._weighted @ means[:, :, None]
            covariances = self._weighted @ covariances @ self._whitening.mT
        else:
            means = self._weighted * means
            covariances = self._weighted * covariances * self._whitening
        return np.concatenate([weights / self._roots, means, covariances / math.sqrt(2)], axis=None)


def em_bytes(n_covariance_values: int) -> int:
    """The memory of one run: its past steps, and the copies that one more step makes."""
    return 8 * n_covariance_values * (3 * _steps_kept(n_covariance_values) + 12)


def _steps_kept(n_values: int) -> int:
    return min(MEMORY, max(MEMORY_VALUES // n_values, 1)) + 1


def _vector(mixture: Mixture) -> np.ndarray:
    return np.concatenate(mixture, axis=None)


def _like(mixture: Mixture, vector: np.ndarray) -> Mixture:
    k, n_means = len(mixture.weights), mixture.means.size
    means, covariances = vector[k : k + n_means], vector[k + n_means :]
    return Mixture(vector[:k], means.reshape(k, -1), covariances.reshape(mixture.covariances.shape))


def _is_near(mixture: Mixture, plain: Mixture) -> bool:
    """Whether no weight or variance has shrunk below a quarter. Longer leaps land on spikes."""
    spare = mixture.covariances - plain.covariances / 4
    if (mixture.weights < plain.weights / 4).any() or not np.isfinite(spare).all():
        return False
    if spare.ndim == 2:
        return bool((spare > 0).all())
    return are_positive_definite(spare)
