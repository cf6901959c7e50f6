"""NumPy's .npy files."""

import math
import shutil
from functools import partial
from pathlib import Path

import numpy as np
from numpy.lib.format import open_memmap, read_array_header_1_0, read_array_header_2_0, read_magic

from daskclust.data.scratch import Scratch, require_scratch_space
from daskclust.data.source import StoredSource
from daskclust.errors import InputError
from daskclust.inputs.options import Reading
from daskclust.inputs.table import Table, matrix_shape, matrix_table
from daskclust.locations import is_remote
from daskclust.runtime.disk import writing_to


def open_npy(path: Path, origin: str, _: Reading) -> Table:
    scratch = Scratch(on_disk=is_remote(path))
    if scratch.folder:  # only a local file can be mapped
        require_scratch_space(f"Fetching {origin}", path.stat().st_size)
        with (
            writing_to(scratch.folder),
            path.open("rb") as remote,
            (path := scratch.folder / "copy.npy").open("wb") as local,
        ):
            shutil.copyfileobj(remote, local)
    shape, read_rows = _checked_shape(path, origin), partial(_read_rows, scratch, path)
    return matrix_table(
        StoredSource(shape=shape, origin=origin, read_rows=read_rows, is_copy=bool(scratch.folder))
    )


def _checked_shape(path: Path, origin: str) -> tuple[int, int]:
    with path.open("rb") as file:
        read_header = read_array_header_1_0 if read_magic(file)[0] == 1 else read_array_header_2_0
        sizes, _, dtype = read_header(file)
        surplus = path.stat().st_size - file.tell() - math.prod(sizes) * dtype.itemsize
    shape = matrix_shape(np.broadcast_to(np.zeros((), dtype), sizes), origin)
    if surplus < 0:
        raise InputError(f"{origin} is cut short: it lacks {-surplus:,} bytes. Restore it.")
    if surplus > 0:
        raise InputError(
            f"{origin} goes on for {surplus:,} bytes after its array of shape {sizes}, as when "
            "more is appended to it. Save all rows as one array, or each array in its own file."
        )
    return shape


def _read_rows(_keeps_copy: Scratch, path: Path, start: int, stop: int) -> np.ndarray:
    return open_memmap(path, mode="r")[start:stop].reshape(stop - start, -1)
