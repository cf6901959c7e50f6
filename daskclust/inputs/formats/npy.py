"""NumPy's .npy files."""

import shutil
from functools import partial
from pathlib import Path

import numpy as np
from numpy.lib.format import open_memmap

from daskclust.data.scratch import Scratch, require_scratch_space
from daskclust.data.source import StoredSource
from daskclust.inputs.options import Reading
from daskclust.inputs.table import Table, matrix_shape, matrix_table
from daskclust.locations import is_remote


def open_npy(path: Path, origin: str, _: Reading) -> Table:
    scratch = Scratch(on_disk=is_remote(path))
    if scratch.folder:  # only a local file can be mapped
        require_scratch_space(f"Fetching {origin}", path.stat().st_size)
        with path.open("rb") as remote, (path := scratch.folder / "copy.npy").open("wb") as local:
            shutil.copyfileobj(remote, local)
    shape = matrix_shape(open_memmap(path, mode="r"), origin)
    read_rows = partial(_read_rows, scratch, path)
    return matrix_table(StoredSource(shape=shape, origin=origin, read_rows=read_rows))


def _read_rows(_keeps_copy: Scratch, path: Path, start: int, stop: int) -> np.ndarray:
    return open_memmap(path, mode="r")[start:stop].reshape(stop - start, -1)
