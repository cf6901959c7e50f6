"""The one or two axes on which the rows are shown."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from daskclust.data.pca import widest_axes
from daskclust.data.preprocessing import Preprocessing


class Projection(NamedTuple):
    points: np.ndarray  # (rows, 1 or 2)
    titles: list[str]
    # points = values @ matrix + offset. Angles are drawn as angles, which no matrix does.
    matrix: np.ndarray | None
    offset: np.ndarray

    @property
    def loses_nothing(self) -> bool:
        return self.matrix is not None and len(self.matrix) == self.points.shape[1]


def project(
    values: np.ndarray,
    shares: np.ndarray,
    names: Sequence[str],
    steps: Preprocessing | None,
    variance: float,
) -> Projection:
    """`variance` is that of all the columns together, before any PCA."""
    width, is_rotated = values.shape[1], steps is not None and steps.axes is not None
    if len(names) > 2 or is_rotated:
        return _on_principal_axes(values, shares, variance)
    if steps is None:
        return Projection(values, list(names), np.eye(width), np.zeros(width))
    forms = {"log": "log({})", "arcsinh": "arcsinh({} / {:g})"}
    curves = zip(steps.curves, names, steps.units, strict=True)
    titles = [forms.get(curve, "{}").format(name, unit) for curve, name, unit in curves]
    points, offset = steps.unscaled(values)[:, : len(names)], steps.unscaled(np.zeros(width))
    if angles := steps.where("angle"):
        points[:, angles] = steps.invert(values)[:, angles]
        return Projection(points, titles, None, offset)
    scale = np.ones(width) if steps.scale is None else steps.scale
    return Projection(points, titles, np.diag(scale), offset)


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
