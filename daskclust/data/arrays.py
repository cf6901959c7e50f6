"""Temporary arrays that tasks fill in disjoint ranges, in memory or in a file.

Each range is written once, and read only after the pass that writes it. Files are read through
memory maps, so the operating system decides how much of them stays in memory.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from daskclust.data.source import Span
from daskclust.errors import InputError
from daskclust.runtime import pages
from daskclust.runtime.disk import SHARED_REMEDY, writing_to
from daskclust.runtime.jit import readonly
from daskclust.runtime.tasks import Tasks, upload


class ScratchArray(ABC):
    shape: tuple[int, ...]
    dtype: np.dtype

    @abstractmethod
    def write(self, start: int, values: np.ndarray) -> None: ...

    @abstractmethod
    def view(self) -> np.ndarray:
        """All of the array, read-only."""

    def rows(self, start: int, stop: int) -> np.ndarray:
        return self.view()[start:stop]

    def rows_once(self, start: int, stop: int) -> np.ndarray:
        """The same for a pass that streams the array, which should leave no copy behind."""
        return self.rows(start, stop)

    def take(self, rows: np.ndarray) -> np.ndarray:
        """A copy of these rows, which may lie all over a file that is larger than memory."""
        return pages.take(self.view(), rows)

    def read(self, spans: Sequence[Span]) -> Tasks[np.ndarray]:
        """One task per range of rows."""
        return Tasks.over(self.rows_once, *zip(*spans, strict=True))

    @property
    def row_bytes(self) -> int:
        return math.prod(self.shape[1:]) * self.dtype.itemsize


class MemoryArray(ScratchArray):
    def __init__(self, values: np.ndarray) -> None:
        self._values, self.shape, self.dtype = values, values.shape, values.dtype

    def write(self, start: int, values: np.ndarray) -> None:
        self._values[start : start + len(values)] = values

    def view(self) -> np.ndarray:
        return readonly(self._values)

    def rows(self, start: int, stop: int) -> np.ndarray:
        return readonly(self._values[start:stop])

    def read(self, spans: Sequence[Span]) -> Tasks[np.ndarray]:
        return upload([self.rows(*span) for span in spans])


class StoredArray(ScratchArray):
    """It outlives the process that writes it, and keeps the `owner` of its folder alive."""

    def __init__(self, owner: object, path: Path, shape: tuple[int, ...], dtype: np.dtype) -> None:
        self.owner, self.path, self.shape, self.dtype = owner, path, shape, dtype

    @abstractmethod
    def create(self) -> None:
        """Make it all zeros."""

    @abstractmethod
    def extent(self) -> int:
        """A measure of what is stored, which falls if any of that is lost."""

    def append(self, values: np.ndarray) -> None:
        self.write(self.shape[0], values)
        self.shape = (self.shape[0] + len(values), *self.shape[1:])

    def _as_bytes(self, values: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(values, self.dtype).reshape(-1).view(np.uint8)

    def _lost(self) -> InputError:
        return InputError(
            f"The scratch folder {self.path.parent} cannot be found. On a cluster, {SHARED_REMEDY}."
        )


class FileArray(StoredArray):
    def create(self) -> None:
        with writing_to(self.path.parent), self.path.open("wb") as file:
            file.truncate(self.shape[0] * self.row_bytes)

    def extent(self) -> int:
        return self.path.stat().st_size

    def write(self, start: int, values: np.ndarray) -> None:
        # Not through the map: machines that share a file would overwrite each other's pages.
        with writing_to(self.path.parent), self._open("r+b") as file:
            file.seek(start * self.row_bytes)
            file.write(self._as_bytes(values))

    def view(self) -> np.ndarray:
        if 0 in self.shape:
            return readonly(np.empty(self.shape, self.dtype))
        with self._open("rb") as file:
            return readonly(np.memmap(file, self.dtype, "r", shape=self.shape))

    @contextmanager
    def _open(self, mode: str) -> Iterator[Any]:
        try:
            with self.path.open(mode) as file:
                yield file
        except FileNotFoundError as error:
            raise self._lost() from error
