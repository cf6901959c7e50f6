"""What is done to rows before a model sees them. It is stored with the model."""

from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from scipy.sparse import issparse

from daskclust.data.bits import are_bytes, unpacked
from daskclust.data.normalizing import Norm, normalized, with_values
from daskclust.errors import InputError
from daskclust.runtime.jit import kernel, readonly

Curve = Literal["linear", "log", "log1p", "arcsinh", "angle"]
_FUNCTIONS: dict[str, np.ufunc] = {"log": np.log, "log1p": np.log1p, "arcsinh": np.arcsinh}


class Preprocessing(NamedTuple):
    """What is done to rows before a model sees them.

    As far as they are set, that is the unpacking of bits, a norm for each row, a curve for each
    column, a choice among the columns, a shift with a scaling, and a projection. An angle becomes
    its cosine, and its sine follows after the last column. A fitted model has one as
    `preprocessing_`. Its only public method is `invert`.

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
    norm: Norm | None = None
    total: float = 1.0  # to which the norm "sum" scales a row
    kept: np.ndarray | None = None  # the columns that go on, unless all do
    lag: int | None = None  # if the axes are the slowest ones, and not the widest
    unpacks: bool = False  # whether each of the input's columns is a byte, and gives eight

    @staticmethod
    def none(n_columns: int) -> Preprocessing:
        return Preprocessing(["linear"] * n_columns, [1.0] * n_columns, [0.0] * n_columns)

    @property
    def width(self) -> int:
        if self.axes is not None:
            return self.axes.shape[1]
        return (
            len(self.curves) + self.curves.count("angle") if self.kept is None else len(self.kept)
        )

    @staticmethod
    def of_curves(parts: Sequence[Preprocessing]) -> Preprocessing:
        """Those of several groups of columns, side by side."""
        curves, units, starts = (
            [x for each in parts for x in getattr(each, name)] for name in Preprocessing._fields[:3]
        )
        return Preprocessing(curves, units, starts)

    @property
    def keeps_zeros(self) -> bool:
        """Whether sparse rows stay sparse up to the shift."""
        is_plain = self.norm != "snv" and not self.unpacks
        return is_plain and set(self.curves) in ({"linear"}, {"log1p"})

    @property
    def gives_bits(self) -> bool:
        """Whether it unpacks bits, and leaves them 0 and 1."""
        return self.unpacks and not self.norm and self.scale is None and self.axes is None

    @property
    def unpacking(self) -> Preprocessing:
        """That alone, which may be nothing."""
        return Preprocessing.none(len(self.curves))._replace(unpacks=self.unpacks)

    @property
    def front(self) -> Preprocessing:
        """The unpacking, the norm and the choice of columns alone."""
        return self.unpacking._replace(norm=self.norm, total=self.total, kept=self.kept)

    @property
    def back(self) -> Preprocessing:
        """What remains to be done after `front`."""
        kept = range(len(self.curves)) if self.kept is None else self.kept.tolist()
        fields: Any = {name: [getattr(self, name)[at] for at in kept] for name in self._fields[:3]}
        return self._replace(**fields, norm=None, kept=None, unpacks=False)

    def where(self, curve: str) -> list[int]:
        if curve not in self.curves:
            return []
        return [column for column, each in enumerate(self.curves) if each == curve]

    def require_in_domain(self, block: np.ndarray, place_of: Callable[[int, int], str]) -> None:
        if self.unpacks:
            remedy = "Packed bits are whole numbers from 0 to 255."
            _require_none(~are_bytes(block), block, place_of, remedy)
        for curve, lowest in (("log", 0), ("log1p", -1)):
            if (
                curve in self.curves
                and not (seen := normalized(block, self.norm, self.total)).min() > lowest
            ):
                remedy = "It has no logarithm. --arcsinh takes any value."
                _require_none((seen <= lowest) & self._mask(curve), block, place_of, remedy)
        if "angle" in self.curves:
            is_far = np.abs(block - self.starts) > np.multiply(3, self.units)
            remedy = "That is several turns. For angles in degrees, use --periodic-degrees."
            _require_none(is_far & self._mask("angle"), block, place_of, remedy)

    def apply(self, block: Any) -> Any:
        """Sparse rows need `keeps_zeros`. They stay sparse unless they are shifted or projected."""
        block = unpacked(block) if self.unpacks else block
        block = normalized(block, self.norm, self.total, self.kept)
        if self.kept is not None:
            return self.back.apply(block)
        return self._apply_to_sparse(block) if issparse(block) else self._apply_to_dense(block)

    def _apply_to_sparse(self, block: Any) -> Any:
        values = with_values(block, np.log1p(block.data)) if "log1p" in self.curves else block
        if self.center is None:
            return values
        if self.axes is None:
            return _standardized(values.toarray(), self.center, self.scale)
        axes = self.axes if self.scale is None else self.axes / self.scale[:, None]
        return values @ axes - self.center @ axes

    def _apply_to_dense(self, block: np.ndarray) -> np.ndarray:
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
            What a projection left out stays lost, rows stay normalised, bits stay unpacked, and
            columns that were not kept are NaN. The mean of angles becomes their circular mean.

        Examples
        --------
        >>> from daskclust import KMeans, open_data
        >>> data = open_data([[0.0], [2.0], [10.0], [12.0]], standardize=True)
        >>> model = KMeans(2, random_state=0).fit(data)
        >>> model.preprocessing_.invert(model.cluster_centers_).round(2).tolist()
        [[1.0], [11.0]]
        """
        if self.kept is not None:
            whole = np.full((len(values), len(self.curves)), np.nan)
            whole[:, self.kept] = self.back.invert(values)
            return whole
        values = self.unscaled(values if self.axes is None else values @ np.linalg.pinv(self.axes))
        logs, stretched, angles = map(self.where, ("log", "arcsinh", "angle"))
        block, sines = np.split(values, [len(self.curves)], axis=1)
        block[:, logs] = np.exp(block[:, logs])
        block[:, self.where("log1p")] = np.expm1(block[:, self.where("log1p")])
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
        if not (kinds := _FUNCTIONS.keys() & set(self.curves)):
            return block
        values = block / (
            np.where(self._mask("arcsinh"), self.units, 1) if "arcsinh" in kinds else 1
        )
        for kind in kinds:  # without a mask, NumPy uses vector instructions
            is_everywhere = all(each == kind for each in self.curves)
            _FUNCTIONS[kind](values, out=values, where=is_everywhere or self._mask(kind))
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
