"""What is done to rows before a model sees them. It is stored with the model."""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

import numpy as np

from daskclust.errors import InputError

Curve = Literal["linear", "log", "arcsinh", "angle"]


class Preprocessing(NamedTuple):
    """A curve for each column, then a shift, a scaling and a projection, each if it is set.

    An angle becomes its cosine, and its sine follows after the last column.
    """

    curves: Sequence[Curve]
    units: Sequence[float]  # the cofactor of arcsinh, the period of an angle, or 1
    starts: Sequence[float]  # where the range of an angle begins
    center: np.ndarray | None = None
    scale: np.ndarray | None = None
    axes: np.ndarray | None = None

    @property
    def width(self) -> int:
        return (
            len(self.curves) + len(self.where("angle")) if self.axes is None else self.axes.shape[1]
        )

    def where(self, curve: str) -> list[int]:
        return [column for column, each in enumerate(self.curves) if each == curve]

    def require_in_domain(self, block: np.ndarray, place_of: Callable[[int, int], str]) -> None:
        logs, angles = self.where("log"), self.where("angle")
        for columns, is_outside, remedy in (
            (logs, block[:, logs] <= 0, "It has no logarithm. --arcsinh takes any value."),
            (
                angles,
                np.abs(block[:, angles] - np.take(self.starts, angles)) > 3 * self._units(angles),
                "That is several turns. For angles in degrees, use --periodic-degrees.",
            ),
        ):
            for row, column in np.argwhere(is_outside)[:1]:
                place, value = place_of(row, columns[column]), block[row, columns[column]]
                raise InputError(f"{place} has the value {value:g}. {remedy}")

    def apply(self, block: np.ndarray) -> np.ndarray:
        logs, stretched, angles = map(self.where, ("log", "arcsinh", "angle"))
        radians = block[:, angles] * (2 * np.pi / self._units(angles))
        values = np.concatenate([block, np.sin(radians)], axis=1)
        values[:, angles] = np.cos(radians)
        values[:, logs] = np.log(block[:, logs])
        if stretched:
            is_stretched = np.isin(np.arange(values.shape[1]), stretched)
            values /= np.where(is_stretched, np.resize(self.units, values.shape[1]), 1)
            np.arcsinh(values, out=values, where=is_stretched.all() or is_stretched)
        if self.center is not None:
            values -= self.center
        if self.scale is not None:
            values /= self.scale
        return values if self.axes is None else values @ self.axes

    def invert(self, values: np.ndarray) -> np.ndarray:
        """Back to the input's columns and units. The mean of angles becomes their circular mean."""
        values = self.unscaled(values if self.axes is None else values @ self.axes.T)
        logs, stretched, angles = map(self.where, ("log", "arcsinh", "angle"))
        block, sines = np.split(values, [len(self.curves)], axis=1)
        block[:, logs] = np.exp(block[:, logs])
        block[:, stretched] = np.sinh(block[:, stretched]) * self._units(stretched)
        starts, periods = np.take(self.starts, angles), self._units(angles)
        turns = np.arctan2(sines, block[:, angles]) / (2 * np.pi)
        block[:, angles] = (turns * periods - starts) % periods + starts
        return block

    def unscaled(self, values: np.ndarray) -> np.ndarray:
        """A copy without the shift and the scaling."""
        return values * (1 if self.scale is None else self.scale) + (
            0 if self.center is None else self.center
        )

    def _units(self, columns: list[int]) -> np.ndarray:
        return np.take(self.units, columns)
