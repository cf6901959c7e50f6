"""NetCDF's attributes for missing, packed and unsigned values, which xarray also writes to Zarr.

netCDF4 knows the rules, but reads neither Zarr nor URLs. So it is handed the stored values, as a
variable in memory with the same attributes.
"""

import base64
import threading
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import zarr

_GAPS, _LIMITS = ("_FillValue", "missing_value"), ("valid_range", "valid_min", "valid_max")
_PACKING = ("scale_factor", "add_offset")
NETCDF_IS_BUSY = threading.Lock()  # its C library is not safe for threads


@dataclass(frozen=True)
class Encoding:
    """What the stored values of an array stand for."""

    attributes: tuple[tuple[str, tuple[float, ...]], ...]
    is_unsigned: bool

    def decode(self, stored: np.ndarray) -> np.ndarray:
        """Missing values become NaN."""
        if not self.is_unsigned and all(name in _GAPS for name, _ in self.attributes):
            for gap in (gap for _, gaps in self.attributes for gap in gaps):
                stored = np.where(stored == gap, np.nan, stored)
            return stored
        if stored.dtype.kind in "iu" and stored.dtype.itemsize <= 2:
            return _meanings(self, stored.dtype.newbyteorder("=")).take(stored)
        return _decode_by_netcdf(self, stored)

    def is_gap(self, stored: Any) -> bool:
        return bool(np.isnan(self.decode(np.array([stored]))[0]))


def encoding_of(array: Any) -> Encoding:
    """Of a Zarr array or an HDF5 data set."""
    found = {name: array.attrs.get(name) for name in (*_GAPS, *_LIMITS, *_PACKING)}
    found["_FillValue"] = _fill(array)
    numbers = {name: _numbers(each) for name, each in found.items()}
    if array.dtype.kind in "iu":
        numbers |= {name: _in_stored_units(numbers[name], numbers) for name in _LIMITS}
    is_unsigned = np.ravel(array.attrs.get("_Unsigned")).astype(str)[0].lower() == "true"
    return Encoding(
        tuple((name, values) for name, values in numbers.items() if values),
        is_unsigned and array.dtype.kind == "i",
    )


def _fill(array: Any) -> Any:
    declared = array.attrs.get("_FillValue")
    if not isinstance(array, zarr.Array):
        return _default_fill(array) if declared is None else declared
    if isinstance(declared, str):  # xarray's form of a float in Zarr 3
        return np.frombuffer(base64.b64decode(declared), "<f8")
    is_xarrays = declared is None and "_ARRAY_DIMENSIONS" in array.attrs
    return array.metadata.fill_value if is_xarrays else declared


def _default_fill(array: Any) -> Any:
    """NetCDF has a fill value even where it declares none. In a byte, any value is data."""
    is_netcdf = "DIMENSION_LIST" in array.attrs and "_NCProperties" in array.file.attrs
    if array.dtype.kind not in "iuf" or array.dtype.itemsize == 1:
        return None
    if not (is_netcdf or array.fillvalue):
        return None
    from netCDF4 import default_fillvals  # noqa: PLC0415 - slow to import

    default = default_fillvals.get(array.dtype.str[1:])
    return default if is_netcdf or array.fillvalue == default else None


def _numbers(attribute: Any) -> tuple[float, ...]:
    values = np.ravel(attribute).tolist()
    return tuple(each for each in values if isinstance(each, int | float) and not np.isnan(each))


def _in_stored_units(
    limits: tuple[float, ...], numbers: dict[str, tuple[float, ...]]
) -> tuple[float, ...]:
    """Limits of packed integers should be integers. As floats, they bound the unpacked values."""
    scale, offset = (*numbers["scale_factor"], 1)[0], (*numbers["add_offset"], 0)[0]
    if scale <= 0 or (scale, offset) == (1, 0) or all(isinstance(each, int) for each in limits):
        return limits
    return tuple(np.round((np.array(limits) - offset) / scale).tolist())


@lru_cache(maxsize=16)
def _meanings(encoding: Encoding, dtype: np.dtype) -> np.ndarray:
    """Of all values of a small type, to be indexed by them. That is many times faster."""
    return _decode_by_netcdf(encoding, np.arange(256**dtype.itemsize).astype(dtype))


def _decode_by_netcdf(encoding: Encoding, stored: np.ndarray) -> np.ndarray:
    from netCDF4 import Dataset  # noqa: PLC0415 - slow to import

    # In a wider type, no stored value is mistaken for that type's default fill.
    dtype: Any = stored.dtype.newbyteorder("=") if encoding.is_unsigned else np.dtype(float)
    attributes = _typed(encoding, stored.dtype)
    with NETCDF_IS_BUSY, Dataset("values", "w", diskless=True) as file:
        axis = file.createDimension("value", stored.size)
        fill = attributes.pop("_FillValue", [False])[0]
        variable = file.createVariable("values", dtype, axis, fill_value=fill)
        variable[:] = stored.astype(dtype).ravel()
        variable.setncatts(attributes)
        values = variable[:]
    return np.ma.filled(values.astype(float, copy=False), np.nan).reshape(stored.shape)


def _typed(encoding: Encoding, stored: np.dtype) -> dict[str, Any]:
    """Writers often give a float32 variable's gaps and limits as float64, which never match."""
    attributes: dict[str, Any] = {"_Unsigned": "true"} if encoding.is_unsigned else {}
    for name, values in encoding.attributes:
        is_rounded = name not in _PACKING and (stored.kind == "f" or encoding.is_unsigned)
        typed = np.array(values).astype(stored.newbyteorder("=") if is_rounded else float)
        attributes[name] = typed if encoding.is_unsigned else typed.astype(float)
    return attributes
