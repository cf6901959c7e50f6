"""A mixture's parameters, and its labels, responsibilities and densities for a block of rows."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from daskclust.data.missing import incomplete_rows
from daskclust.errors import InputError
from daskclust.mixture import kernels
from daskclust.mixture.covariance import are_positive_definite, diagonals, whitening
from daskclust.mixture.incomplete import batches
from daskclust.mixture.kernels import Components, new_workspace
from daskclust.runtime.jit import all_readonly, readonly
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

    def has_collapsed(self) -> bool:
        """Whether a covariance is not positive definite."""
        if self.covariances.ndim == 3:
            return not are_positive_definite(self.covariances)
        return not (self.covariances > 0).all()

    def part(self, components: Iterable[int]) -> Mixture:
        """These components, with the weights that they have in the whole."""
        chosen = list(components)
        return Mixture(*(each[chosen] for each in self))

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


def joined(*parts: Mixture) -> Mixture:
    return Mixture(*map(np.concatenate, zip(*parts, strict=True)))


def pooled(pair: Mixture) -> Mixture:
    """The one component that has the weight, the mean and the covariance of two."""
    weights, means, covariances = pair
    fractions, difference = weights / weights.sum(), means[1] - means[0]
    between = np.outer(difference, difference) if covariances.ndim == 3 else difference**2
    covariance = np.tensordot(fractions[None], covariances, 1) + fractions.prod() * between
    return Mixture(weights.sum(keepdims=True), (fractions @ means)[None], covariance)


class Evaluation(NamedTuple):
    """Per-row results. Those that are left empty are not computed."""

    labels: np.ndarray = np.empty(0, np.int32)
    probabilities: np.ndarray = np.empty((0, 0))
    log_densities: np.ndarray = np.empty(0)


def labels(components: Components, block: np.ndarray) -> np.ndarray:
    return _evaluate(components, block, Evaluation(labels=np.empty(len(block), np.int32))).labels


def component_sizes(mixture: Mixture, rows: np.ndarray) -> np.ndarray:
    """For how many of the rows each component is the most probable."""
    found = labels(mixture.components(), readonly(rows))
    return np.bincount(found[found >= 0], minlength=len(mixture.weights))


def probabilities(components: Components, block: np.ndarray) -> np.ndarray:
    wanted = Evaluation(probabilities=np.empty((len(block), len(components.means))))
    return _evaluate(components, block, wanted).probabilities


def cluster_labels(components: Components, clusters: np.ndarray, block: np.ndarray) -> np.ndarray:
    """The most probable cluster of each row. `clusters` holds that of each component."""
    if _are_unmerged(clusters):
        return labels(components, block)
    parts = []
    for piece in _pieces(components, block):
        found = evaluation(components, piece)
        best = _summed(found.probabilities, clusters).argmax(axis=1)
        parts.append(np.where(found.labels < 0, -1, best))
    return np.concatenate(parts, dtype=np.int32)


def cluster_probabilities(
    components: Components, clusters: np.ndarray, block: np.ndarray
) -> np.ndarray:
    if _are_unmerged(clusters):
        return probabilities(components, block)
    pieces = _pieces(components, block)
    return np.concatenate([_summed(probabilities(components, p), clusters) for p in pieces])


def _are_unmerged(clusters: np.ndarray) -> bool:
    return bool(clusters[-1] == len(clusters) - 1)


def _summed(of_components: np.ndarray, clusters: np.ndarray) -> np.ndarray:
    """Sums by cluster. A matrix product would round differently for blocks of different sizes."""
    sums = np.zeros((clusters.max() + 1, len(of_components)))
    for cluster, column in zip(clusters, of_components.T, strict=True):
        sums[cluster] += column
    return np.minimum(sums, 1, out=sums).T


def _pieces(components: Components, block: np.ndarray) -> list[np.ndarray]:
    """Parts of the block whose probabilities do not outgrow it."""
    return np.array_split(block, math.ceil(len(components.means) / block.shape[1]))


def log_densities(components: Components, block: np.ndarray) -> np.ndarray:
    wanted = Evaluation(log_densities=np.empty(len(block)))
    return _evaluate(components, block, wanted).log_densities


def evaluation(components: Components, block: np.ndarray) -> Evaluation:
    n, k = len(block), len(components.means)
    return _evaluate(
        components, block, Evaluation(np.empty(n, np.int32), np.empty((n, k)), np.empty(n))
    )


def log_likelihood(components: Components, block: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The weighted sum of the log densities, and the sum of the weights."""
    return np.array([(weights * log_densities(components, block)).sum(), weights.sum()])


def log_certainties(components: Components, block: np.ndarray) -> np.ndarray:
    """The log probability of each row's label."""
    pieces = _pieces(components, block)
    return np.concatenate([np.log(probabilities(components, p).max(axis=1)) for p in pieces])


def _evaluate(components: Components, block: np.ndarray, wanted: Evaluation) -> Evaluation:
    if not kernels.evaluate(block, all_readonly(components), new_workspace(components), *wanted):
        return wanted
    incomplete = incomplete_rows(block)
    for batch in batches(components, block, incomplete) if len(incomplete) else ():
        best = (
            batch.responsibilities.argmax(axis=0) if batch.missing.shape[1] < block.shape[1] else -1
        )
        for out, values in zip(
            wanted, (best, batch.responsibilities.T, batch.log_densities), strict=True
        ):
            if len(out):
                out[batch.rows] = values
    return wanted


def _pad(array: np.ndarray) -> np.ndarray:
    result = np.zeros((len(array), *map(padded, array.shape[1:])))
    result[tuple(map(slice, array.shape))] = array
    return result
