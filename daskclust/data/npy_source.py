"""NumPy's .npy files as input."""

from functools import partial
from pathlib import Path

import numpy as np
from numpy.lib.format import open_memmap

from daskclust.data.source import Source, StoredSource, matrix_shape
from daskclust.errors import InputError


def open_npy(path: Path) -> Source:
    try:
        array = open_memmap(path, mode="r")
    except ValueError as error:
        raise InputError(f"{path} is not a complete .npy file of numbers: {error}") from error
    return StoredSource(
        shape=matrix_shape(array, str(path)),
        origin=str(path),
        read_rows=partial(_read_rows, path.resolve()),
    )


def _read_rows(path: Path, start: int, stop: int) -> np.ndarray:
    return open_memmap(path, mode="r")[start:stop].reshape(stop - start, -1)
