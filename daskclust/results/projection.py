"""The one or two axes on which the rows are shown."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import erf

from daskclust.data.pca import widest_axes
from daskclust.data.preprocessing import Preprocessing

# Discriminant axes are sought among the widest principal ones. With more, they would fit noise.
MOST_AXES, ROWS_PER_AXIS = 60, 10
MOST_SEPARATED = 100  # clusters
SHRINKAGE = 1e-3


class Projection(NamedTuple):
    points: np.ndarray  # (rows, 1 or 2)
    titles: list[str]
    # points = values @ matrix + offset. Angles are drawn as angles, which no matrix does.
    matrix: np.ndarray | None
    offset: np.ndarray
    angles_of: Preprocessing | None = None

    @property
    def loses_nothing(self) -> bool:
        return self.matrix is not None and len(self.matrix) == self.points.shape[1]

    @property
    def place(self) -> Callable[[np.ndarray], np.ndarray]:
        """Gives the points of other rows."""
        if self.matrix is None:
            assert self.angles_of
            return partial(_unrolled, self.angles_of)
        return partial(_affine, self.matrix, self.offset)


def project(
    values: np.ndarray,
    shares: np.ndarray,
    labels: np.ndarray | None,
    names: Sequence[str],
    steps: Preprocessing | None,
    variance: float,
) -> Projection:
    """With `labels`, the axes separate them. `variance` is that of all columns, before any PCA."""
    width, is_rotated = values.shape[1], steps is not None and steps.axes is not None
    if steps and steps.lag:
        matrix = np.eye(width)[:, :2]
        return Projection(values @ matrix, ["tIC 1", "tIC 2"][:width], matrix, 0 * matrix[0])
    if len(names) > 2 or is_rotated:
        if labels is not None and width > 2 and (found := _on_discriminant_axes(values, labels)):
            return found
        return _on_principal_axes(values, shares, variance)
    if steps is None:
        return Projection(values, list(names), np.eye(width), np.zeros(width))
    titles = list(map(axis_title, names, steps.curves, steps.units, strict=True))
    points, offset = _unrolled(steps, values), steps.unscaled(np.zeros(width))
    if steps.where("angle"):
        return Projection(points, titles, None, offset, steps)
    scale = np.ones(width) if steps.scale is None else steps.scale
    return Projection(points, titles, np.diag(scale), offset)


def axis_title(name: str, curve: str, unit: float) -> str:
    return {"log": "log({})", "log1p": "log(1 + {})", "arcsinh": "arcsinh({} / {:g})"}.get(
        curve, "{}"
    ).format(name, unit)


def _affine(matrix: np.ndarray, offset: np.ndarray, values: np.ndarray) -> np.ndarray:
    return values @ matrix + offset


def _unrolled(steps: Preprocessing, values: np.ndarray) -> np.ndarray:
    points, angles = steps.unscaled(values)[:, : len(steps.curves)], steps.where("angle")
    points[:, angles] = steps.invert(values)[:, angles]
    return points


def _on_principal_axes(values: np.ndarray, shares: np.ndarray, variance: float) -> Projection:
    mean = np.average(values, axis=0, weights=shares)
    spread = (values - mean) * np.sqrt(shares)[:, None]
    squares, axes = (each[..., ::-1] for each in widest_axes(spread, min(2, *values.shape)))
    # A sample may spread a little more than all the rows do.
    explained = squares / shares.sum() / max(variance, (spread**2).sum() / shares.sum(), 1e-300)
    titles = [
        f"principal component {n} ({share:.0%} of the variance)"
        for n, share in enumerate(explained, 1)
    ]
    return Projection((values - mean) @ axes, titles, axes, -mean @ axes)


def _on_discriminant_axes(values: np.ndarray, labels: np.ndarray) -> Projection | None:
    """Fisher's, with close pairs of clusters counting more (Loog, Duin and Haeb-Umbach, 2001).

    None if there is nothing to separate.
    """
    counts = np.bincount(labels + 1)[1:]
    largest = np.argsort(-counts, kind="stable")[: min(np.count_nonzero(counts), MOST_SEPARATED)]
    members = np.equal.outer(largest, labels)
    mean, deviations = values.mean(axis=0), values.std(axis=0)
    if len(largest) < 2 or np.count_nonzero(deviations) < 2:
        return None
    basis = 1 / np.where(deviations > 0, deviations, np.inf)
    standard = (values - mean) * basis
    n_axes = min(max(len(values) // ROWS_PER_AXIS, 2), MOST_AXES)
    axes = widest_axes(standard, n_axes)[1]
    rows = standard @ axes
    centers = members @ rows / counts[largest, None]
    within = (rows - members.T @ centers)[members.any(axis=0)]
    variances, turn = np.linalg.eigh(within.T @ within / len(within))
    whitening = turn / np.sqrt(np.maximum(variances, 0) + SHRINKAGE * variances.mean() + 1e-12)
    gaps = ((centers[:, None] - centers) @ whitening).reshape(-1, len(turn))
    lengths = np.linalg.norm(gaps, axis=1) + 1e-12
    scatter = (gaps.T * (erf(lengths / np.sqrt(8)) / lengths**2)) @ gaps
    # Two clusters give one axis. The tie for the second goes to the widest remaining direction.
    scatter += np.diag(1e-6 * np.trace(scatter) * variances / max(variances.max(), 1e-300))
    matrix = basis[:, None] * (axes @ whitening @ np.linalg.eigh(scatter)[1][:, :-3:-1])
    matrix *= np.sign(matrix[np.abs(matrix).argmax(axis=0), [0, 1]])  # rounding must not choose
    titles = ["discriminant axis 1", "discriminant axis 2"]
    return Projection((values - mean) @ matrix, titles, matrix, -mean @ matrix)
