"""What is done to rows before a model sees them. It is stored with the model."""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

import numpy as np

from daskclust.errors import InputError
from daskclust.runtime.jit import kernel, readonly

Curve = Literal["linear", "log", "arcsinh", "angle"]


class Preprocessing(NamedTuple):
    """A curve for each column, then a shift with a scaling, and a projection, if they are set.

    An angle becomes its cosine, and its sine follows after the last column. A fitted model has one
    as `preprocessing_`. Its only public method is `invert`.

    Examples
    --------
    >>> from daskclust import KMeans, open_data
    >>> model = KMeans(1).fit(open_data([[1.0], [100.0]], log=0))
    >>> model.preprocessing_.invert(model.cluster_centers_).round(2).tolist()
    [[10.0]]
    """

    curves: Sequence[Curve]
    units: Sequence[float]  # the cofactor of arcsinh, the period of an angle, or 1
    starts: Sequence[float]  # where the range of an angle begins
    center: np.ndarray | None = None
    scale: np.ndarray | None = None
    axes: np.ndarray | None = None

    @staticmethod
    def none(n_columns: int) -> Preprocessing:
        return Preprocessing(["linear"] * n_columns, [1.0] * n_columns, [0.0] * n_columns)

    @property
    def width(self) -> int:
        return (
            len(self.curves) + len(self.where("angle")) if self.axes is None else self.axes.shape[1]
        )

    def where(self, curve: str) -> list[int]:
        return [column for column, each in enumerate(self.curves) if each == curve]

    def require_in_domain(self, block: np.ndarray, place_of: Callable[[int, int], str]) -> None:
        if (is_log := self._mask("log")).any() and not block.min() > 0:
            remedy = "It has no logarithm. --arcsinh takes any value."
            _require_none((block <= 0) & is_log, block, place_of, remedy)
        if (is_angle := self._mask("angle")).any():
            is_far = np.abs(block - self.starts) > np.multiply(3, self.units)
            remedy = "That is several turns. For angles in degrees, use --periodic-degrees."
            _require_none(is_far & is_angle, block, place_of, remedy)

    def apply(self, block: np.ndarray) -> np.ndarray:
        values, angles = self._curved(block), self.where("angle")
        if angles:
            radians = block[:, angles] * (2 * np.pi / self._units(angles))
            values = np.concatenate([values, np.sin(radians)], axis=1)
            values[:, angles] = np.cos(radians)
        if self.center is not None:
            values = _standardized(values, self.center, self.scale)
        return values if self.axes is None else values @ self.axes

    def invert(self, values: np.ndarray) -> np.ndarray:
        """Take preprocessed rows, such as a model's centres, back to the input's units.

        Parameters
        ----------
        values : ndarray of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples, n_features_in_)
            What PCA left out stays lost. The mean of angles becomes their circular mean.

        Examples
        --------
        >>> from daskclust import KMeans, open_data
        >>> data = open_data([[0.0], [2.0], [10.0], [12.0]], standardize=True)
        >>> model = KMeans(2, random_state=0).fit(data)
        >>> model.preprocessing_.invert(model.cluster_centers_).round(2).tolist()
        [[1.0], [11.0]]
        """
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

    def _curved(self, block: np.ndarray) -> np.ndarray:
        is_log, is_stretched = self._mask("log"), self._mask("arcsinh")
        if is_log.all():
            return np.log(block)
        if not (is_log.any() or is_stretched.any()):
            return block
        values = block / np.where(is_stretched, self.units, 1)
        for curve, chosen in ((np.log, is_log), (np.arcsinh, is_stretched)):
            if chosen.any():  # without a mask, NumPy uses vector instructions
                curve(values, out=values, where=bool(chosen.all()) or chosen)
        return values

    def _mask(self, curve: str) -> np.ndarray:
        return np.array(self.curves) == curve

    def _units(self, columns: list[int]) -> np.ndarray:
        return np.take(self.units, columns)


def _standardized(values: np.ndarray, center: np.ndarray, scale: np.ndarray | None) -> np.ndarray:
    """NumPy's broadcasting takes several times as long on short rows."""
    out, line = np.empty(values.shape), values.shape[1:]
    # Reshaping refuses another width, which the kernel would not notice.
    center = center.reshape(line)
    divisors = np.empty(0) if scale is None else scale.reshape(line)
    _standardize(readonly(values), readonly(center), readonly(divisors), out)
    return out


@kernel
def _standardize(
    values: np.ndarray, center: np.ndarray, scale: np.ndarray, out: np.ndarray
) -> None:
    for row in range(len(values)):
        for column in range(values.shape[1]):
            offset = values[row, column] - center[column]
            out[row, column] = offset / scale[column] if len(scale) else offset


def _require_none(
    is_outside: np.ndarray, block: np.ndarray, place_of: Callable[[int, int], str], remedy: str
) -> None:
    if is_outside.any():
        row, column = np.argwhere(is_outside)[0]
        raise InputError(f"{place_of(row, column)} has the value {block[row, column]:g}. {remedy}")
