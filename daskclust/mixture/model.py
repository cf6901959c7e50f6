"""A mixture's parameters, and what they say about a block of rows."""

import math
from typing import NamedTuple

import numpy as np

from daskclust.data.gaps import incomplete_rows
from daskclust.errors import InputError
from daskclust.mixture import kernels
from daskclust.mixture.covariance import diagonals, whitening
from daskclust.mixture.incomplete import batches
from daskclust.mixture.kernels import Components, new_workspace
from daskclust.runtime.jit import all_frozen
from daskclust.runtime.tiles import padded


class Mixture(NamedTuple):
    weights: np.ndarray  # (k,)
    means: np.ndarray  # (k, d)
    covariances: np.ndarray  # (k, 1), (k, d) or (k, d, d)

    def components(self) -> Components:
        """The form that the kernels take."""
        try:
            factors = whitening(self.covariances)
        except np.linalg.LinAlgError:
            raise InputError(
                "A component has collapsed: its covariance is not positive definite. Leave "
                "reg_covar at its default, raise it, or ask for fewer components."
            ) from None
        n_columns = self.means.shape[1]
        logs = np.log(diagonals(factors))  # of a spherical component, one stands for all
        log_normalizers = n_columns * (logs.sum(axis=1) / logs.shape[1] - _HALF_LOG_TWO_PI)
        with np.errstate(divide="ignore"):
            offsets = np.log(self.weights) + log_normalizers
        if factors.ndim == 2:
            factors = factors[:, 0] ** 2 if factors.shape[1] == 1 else factors**2
        return Components(n_columns, _pad(self.means), _pad(factors), offsets)

    def draw(self, n_rows: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Random rows, grouped by component, and their components."""
        counts = rng.multinomial(n_rows, self.weights)
        parts = []
        for count, mean, covariance in zip(counts, self.means, self.covariances, strict=True):
            noise = rng.standard_normal((count, len(mean)))
            if covariance.ndim == 2:
                parts.append(mean + noise @ np.linalg.cholesky(covariance).T)
            else:
                parts.append(mean + noise * np.sqrt(covariance))
        return np.concatenate(parts), np.repeat(np.arange(len(counts), dtype=np.int32), counts)


_HALF_LOG_TWO_PI = math.log(2 * math.pi) / 2


class Evaluation(NamedTuple):
    """Per-row results. Those that are left empty are not computed."""

    labels: np.ndarray = np.empty(0, np.int32)
    probabilities: np.ndarray = np.empty((0, 0))
    log_densities: np.ndarray = np.empty(0)


def labels(components: Components, block: np.ndarray) -> np.ndarray:
    return _evaluate(components, block, Evaluation(labels=np.empty(len(block), np.int32))).labels


def probabilities(components: Components, block: np.ndarray) -> np.ndarray:
    wanted = Evaluation(probabilities=np.empty((len(block), len(components.means))))
    return _evaluate(components, block, wanted).probabilities


def log_densities(components: Components, block: np.ndarray) -> np.ndarray:
    wanted = Evaluation(log_densities=np.empty(len(block)))
    return _evaluate(components, block, wanted).log_densities


def evaluation(components: Components, block: np.ndarray) -> Evaluation:
    n, k = len(block), len(components.means)
    return _evaluate(
        components, block, Evaluation(np.empty(n, np.int32), np.empty((n, k)), np.empty(n))
    )


def log_likelihood(components: Components, block: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The weighted sum, and the sum of the weights."""
    return np.array([(weights * log_densities(components, block)).sum(), weights.sum()])


def log_certainties(components: Components, block: np.ndarray) -> np.ndarray:
    """The log probability of each row's label."""
    pieces = np.array_split(block, len(components.means))  # so that no result outgrows the block
    return np.concatenate([np.log(probabilities(components, p).max(axis=1)) for p in pieces])


def _evaluate(components: Components, block: np.ndarray, wanted: Evaluation) -> Evaluation:
    kernels.evaluate(block, all_frozen(components), new_workspace(components), *wanted)
    incomplete = incomplete_rows(block)
    for batch in batches(components, block, incomplete) if len(incomplete) else ():
        best = batch.shares.argmax(axis=0) if batch.gaps.shape[1] < block.shape[1] else -1
        for out, values in zip(wanted, (best, batch.shares.T, batch.log_densities), strict=True):
            if len(out):
                out[batch.rows] = values
    return wanted


def _pad(array: np.ndarray) -> np.ndarray:
    result = np.zeros((len(array), *map(padded, array.shape[1:])))
    result[tuple(map(slice, array.shape))] = array
    return result
