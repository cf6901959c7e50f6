"""Temporary arrays that tasks fill in disjoint ranges, in memory or in files.

Files are read through memory maps, so the operating system decides how much of them stays in
memory. They are removed when the last array that refers to them is gone.
"""

from __future__ import annotations

import math
import os
import shutil
import tempfile
import weakref
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np
from dask.utils import format_bytes
from numpy.typing import DTypeLike

from daskclust.errors import BudgetError, InputError
from daskclust.runtime import context, pages
from daskclust.runtime.budget import current_budget
from daskclust.runtime.disk import SCRATCH_REMEDY, writing_to
from daskclust.runtime.jit import readonly
from daskclust.runtime.schedulers import shares_memory
from daskclust.runtime.settings import current_settings

_PREFIX, _PIN = "daskclust-scratch-", "pinned"
SHARE_OF_DRIVER = 0.25  # of its memory, for all the arrays that `hold` keeps


def remove_unpinned(parent: Path) -> None:
    """Remove what a killed process has left, except what checkpoints refer to."""
    for folder in parent.glob(f"{_PREFIX}*"):
        _remove_unless_pinned(folder)


def _remove_unless_pinned(folder: Path) -> None:
    if not (folder / _PIN).exists():
        shutil.rmtree(folder, ignore_errors=True)


def scratch_parent() -> Path:
    return (current_settings().scratch or Path(tempfile.gettempdir())).resolve()


def _pinned_bytes(parent: Path) -> int:
    """What a run that resumes has written already."""
    folders = (pin.parent for pin in parent.glob(f"{_PREFIX}*/{_PIN}"))
    return sum(file.stat().st_size for folder in folders for file in folder.iterdir())


def require_scratch_space(purpose: str, needed: int) -> None:
    parent = scratch_parent()
    free = shutil.disk_usage(next(p for p in (parent, *parent.parents) if p.exists())).free
    if needed > free and needed > free + _pinned_bytes(parent):
        raise BudgetError(
            f"{purpose} needs {format_bytes(needed)} of scratch space, but {parent} has "
            f"{format_bytes(free)} free. Make room there, or {SCRATCH_REMEDY}."
        )


def room_to_hold() -> int:
    """The bytes that `hold` may still take. Tasks in other processes could only find a file."""
    if not shares_memory():
        return 0
    return max(
        int(SHARE_OF_DRIVER * current_budget().driver) - sum(context.current().held.values()), 0
    )


def hold(values: np.ndarray) -> ScratchArray:
    """Keep values in memory, where they take up room until the array is gone."""
    array = _MemoryArray(values)
    context.current().held[array] = values.nbytes
    return array


class Scratch:
    """A place for arrays: this process's memory, or else a folder."""

    def __init__(self, on_disk: bool = False) -> None:
        self.folder: Path | None = None
        if on_disk:
            with writing_to(parent := scratch_parent()):
                parent.mkdir(parents=True, exist_ok=True)
                self.folder = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=parent))
            # Copies sent to workers do not pass through here, so only the original cleans up.
            weakref.finalize(self, _remove_unless_pinned, self.folder)

    @staticmethod
    def for_tasks(fits_in_memory: bool) -> Scratch:
        """A place that every task can reach."""
        return Scratch(on_disk=not (fits_in_memory and shares_memory()))

    def sibling(self) -> Scratch:
        """The same kind of place, with a lifetime of its own."""
        return Scratch(on_disk=self.folder is not None)

    def array(self, shape: tuple[int, ...], dtype: DTypeLike) -> ScratchArray:
        """Zeros. Parts that are never written take no room."""
        if self.folder is None:
            return _MemoryArray(np.zeros(shape, dtype))
        with writing_to(self.folder), (path := self.folder / uuid4().hex).open("wb") as file:
            file.truncate(math.prod(shape) * np.dtype(dtype).itemsize)
        return FileArray(self, path, shape, np.dtype(dtype))

    def store(self, values: np.ndarray) -> ScratchArray:
        if self.folder is None:
            return _MemoryArray(values)
        array = self.array(values.shape, values.dtype)
        array.write(0, values)
        return array

    def spool(self, blocks: Iterable[np.ndarray], n_columns: int) -> ScratchArray:
        """Blocks of unknown number, one below the other."""
        assert self.folder
        path, n_rows = self.folder / uuid4().hex, 0
        with writing_to(self.folder), path.open("wb") as file:
            for block in blocks:
                file.write(np.ascontiguousarray(block, np.float64).reshape(-1).data)
                n_rows += len(block)
        return FileArray(self, path, (n_rows, n_columns), np.dtype(np.float64))

    def workspace(self, shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
        """Writable zeros for this process alone."""
        if self.folder is None or 0 in shape:
            return np.zeros(shape, dtype)
        with writing_to(self.folder), tempfile.TemporaryFile(dir=self.folder) as file:
            # On a full disk, writing to a map of a sparse file would end the process.
            if hasattr(os, "posix_fallocate"):
                os.posix_fallocate(file.fileno(), 0, math.prod(shape) * np.dtype(dtype).itemsize)
            return np.memmap(file, dtype, "w+", shape=shape).view(np.ndarray)


class ScratchArray:
    shape: tuple[int, ...]

    def write(self, start: int, values: np.ndarray) -> None:
        raise NotImplementedError

    def view(self) -> np.ndarray:
        """All of the array, read-only. Call it only once the tasks that write have ended."""
        raise NotImplementedError

    def rows(self, start: int, stop: int) -> np.ndarray:
        return self.view()[start:stop]

    def take(self, rows: np.ndarray) -> np.ndarray:
        """A copy of these rows, which may lie all over a file that is larger than memory."""
        return pages.take(self.view(), rows)


class _MemoryArray(ScratchArray):
    def __init__(self, values: np.ndarray) -> None:
        self._values, self.shape = values, values.shape

    def write(self, start: int, values: np.ndarray) -> None:
        self._values[start : start + len(values)] = values

    def view(self) -> np.ndarray:
        return readonly(self._values)

    def rows(self, start: int, stop: int) -> np.ndarray:
        return readonly(self._values[start:stop])


class FileArray(ScratchArray):
    def __init__(
        self, owner: Scratch | None, path: Path, shape: tuple[int, ...], dtype: np.dtype
    ) -> None:
        self._owner, self._path, self.shape, self._dtype = owner, path, shape, dtype
        self._row_bytes = math.prod(shape[1:]) * dtype.itemsize

    def pinned(self) -> tuple[str, tuple[int, ...], np.dtype]:
        """Keep the file when this array is gone. Returns the arguments of `reopened`."""
        self._path.with_name(_PIN).touch()
        return str(self._path), self.shape, self._dtype

    @staticmethod
    def reopened(path: str, shape: tuple[int, ...], dtype: np.dtype) -> FileArray:
        Path(path).stat()  # a cleaner of old files may have taken it
        return FileArray(None, Path(path), shape, dtype)

    def write(self, start: int, values: np.ndarray) -> None:
        # Not through the map: machines that share a file would overwrite each other's pages.
        with writing_to(self._path.parent), self._open("r+b") as file:
            file.seek(start * self._row_bytes)
            file.write(np.ascontiguousarray(values, self._dtype).reshape(-1).view(np.uint8))

    def view(self) -> np.ndarray:
        if 0 in self.shape:
            return readonly(np.empty(self.shape, self._dtype))
        with self._open("rb") as file:
            return readonly(np.memmap(file, self._dtype, "r", shape=self.shape))

    @contextmanager
    def _open(self, mode: str) -> Iterator[Any]:
        try:
            with self._path.open(mode) as file:
                yield file
        except FileNotFoundError as error:
            raise InputError(
                f"The scratch folder {self._path.parent} cannot be found. On a cluster, name a "
                "folder that all workers share with --scratch or daskclust.configure(scratch=...)."
            ) from error
