"""Short fits to the sample, and a score to compare them by."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import digamma

from daskclust.errors import InputError
from daskclust.kmeans.sample import Sample
from daskclust.mixture.covariance import CovarianceType
from daskclust.mixture.em import AcceleratedEM
from daskclust.mixture.history import EMSnapshot
from daskclust.mixture.model import Mixture, component_sizes
from daskclust.mixture.regularization import Regularization, unspanned_fractions
from daskclust.mixture.statistics import expect
from daskclust.runtime.jit import all_readonly

TRIAL_STEPS, TRIAL_TOL = 40, 1e-2


class Trial(NamedTuple):
    mixture: Mixture
    score: float = -np.inf
    history: Sequence[EMSnapshot] = ()
    is_final: bool = False  # whether it has passed the normality test, so that none can do better


class SampleProblem(NamedTuple):
    """The problem of fitting one covariance type to the sample."""

    sample: Sample
    kind: CovarianceType
    regularization: Regularization

    def run_em(self, start: Mixture, max_iter: int = TRIAL_STEPS, tol: float = TRIAL_TOL) -> Trial:
        """A short run, scored by its mean log-likelihood less a penalty for overfitting."""
        sample = all_readonly(self.sample)
        has_missing = bool(np.isnan(sample.values.sum()))
        try:
            em = AcceleratedEM(start, self.kind, self.regularization, max_iter, tol)
            while not em.is_done:
                em.advance(expect([em.proposal], has_missing, *sample)[0])
            score = em.lower_bounds[-1] - self._overfit_penalty(em.mixture)
            return Trial(em.mixture, score, em.history)
        except InputError:  # a component collapsed, which only reg_covar=0 allows
            return Trial(start)

    def _overfit_penalty(self, mixture: Mixture) -> float:
        """The log-likelihood per row that comes from spikes, or from too few rows for a matrix."""
        values = self.sample.values
        if not self.kind.has_own_matrices:
            return self.regularization.spike_gain(mixture, values)
        d, counts = values.shape[1], component_sizes(mixture, values)
        n = np.maximum(counts, d + 1)[:, None]
        # So few rows span only some directions. The floor for rounded values would hide that.
        gain = self.regularization.spike_gain(mixture, values, unspanned_fractions(counts, d))
        # By this much, the log determinant of n rows' scatter falls short of the true one.
        shortfall = (np.log(n / 2) - digamma((n - 1 - np.arange(d)) / 2)).sum(axis=1)
        return gain + float(mixture.weights @ shortfall) / 2
