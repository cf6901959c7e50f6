"""The interface of every input, and its form for arrays that are read by slicing."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from dask.task_spec import Task

from daskclust.errors import InputError
from daskclust.runtime.tasks import Tasks, upload

Span = tuple[int, int]


@dataclass(frozen=True, kw_only=True)
class Source(ABC):
    """A matrix of numbers whose rows tasks can read."""

    shape: tuple[int, int]
    names: tuple[str, ...] | None = None
    origin: str = "the input"  # how messages refer to it
    # A reader that has left out columns says where those that it kept stood, among how many.
    positions: tuple[int, ...] | None = None
    full_width: int | None = None
    chunk_starts: Sequence[int] = (0,)  # rows at which a block starts at no extra cost
    decode_bytes: int = 0  # memory that any read needs besides its result; 0 if rows slice freely

    @abstractmethod
    def read(self, spans: Sequence[Span]) -> Tasks[np.ndarray]:
        """One task per range of rows."""


@dataclass(frozen=True, kw_only=True)
class MemorySource(Source):
    array: np.ndarray = field(repr=False)

    def read(self, spans: Sequence[Span]) -> Tasks[np.ndarray]:
        return upload([self.array[start:stop] for start, stop in spans])


@dataclass(frozen=True, kw_only=True)
class StoredSource(Source):
    """Rows that every worker fetches for itself."""

    read_rows: Callable[[int, int], np.ndarray]

    def read(self, spans: Sequence[Span]) -> Tasks[np.ndarray]:
        return Tasks([Task(None, self.read_rows, *span) for span in spans])


def matrix_shape(array: Any, origin: str) -> tuple[int, int]:
    """The rows and columns of a numeric array. A 1-D array is one column."""
    if array.dtype.kind not in "biuf":
        raise InputError(f"{origin} holds {array.dtype} values. Only real numbers can be used.")
    if array.ndim not in (1, 2):
        raise InputError(
            f"{origin} has shape {array.shape}. Reshape it to one row per observation and "
            "one column per feature."
        )
    if 0 in array.shape:
        raise InputError(f"{origin} is empty: its shape is {array.shape}.")
    return array.shape[0], array.shape[1] if array.ndim == 2 else 1
