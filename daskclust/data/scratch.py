"""Where temporary arrays are kept: in memory, in a folder, or behind a URL.

A folder is removed when the last array that refers to it is gone, unless a checkpoint pins it.
"""

import math
import os
import shutil
import tempfile
import threading
import weakref
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np
from dask.utils import format_bytes
from numpy.typing import DTypeLike

from daskclust.data.arrays import FileArray, MemoryArray, ScratchArray, StoredArray
from daskclust.data.objects import ObjectArray, drop_mirrors
from daskclust.data.source import Span
from daskclust.errors import BudgetError, shown
from daskclust.locations import is_remote, names_in, real, remove_tree, write_whole
from daskclust.runtime import context
from daskclust.runtime.budget import current_budget
from daskclust.runtime.disk import SCRATCH_REMEDY, SHARED_REMEDY, local_folder, writing_to
from daskclust.runtime.reach import require_writable, workers_share
from daskclust.runtime.schedulers import has_other_processes, shares_memory
from daskclust.runtime.settings import current_settings
from daskclust.runtime.tasks import Tasks

__all__ = ["Scratch", "ScratchArray"]

PREFIX, PIN = "daskclust-scratch-", "pinned"
PART_OF_DRIVER = 0.25  # of its memory, for all the arrays that `hold` keeps


def scratch_parent() -> Path:
    return real(current_settings().scratch or Path(tempfile.gettempdir()))


def workers_reach_scratch() -> bool:
    return workers_share(scratch_parent())


def unshared_scratch(purpose: str, needed: int, room: int) -> BudgetError:
    return BudgetError(
        f"{purpose} needs {format_bytes(needed)}, and memory has room for {format_bytes(room)}. "
        f"The workers do not see the scratch folder {shown(scratch_parent())}, so it cannot go "
        f"there. Raise the memory, or {SHARED_REMEDY}."
    )


def require_scratch_space(purpose: str, needed: int) -> None:
    """A URL does not tell how much room it has."""
    if is_remote(parent := scratch_parent()):
        return
    free = shutil.disk_usage(next(p for p in (parent, *parent.parents) if p.exists())).free
    if needed > free and needed > free + _pinned_bytes(parent):
        raise BudgetError(
            f"{purpose} needs {format_bytes(needed)} of scratch space, but {parent} has "
            f"{format_bytes(free)} free. Make room there, or {SCRATCH_REMEDY}."
        )


def _pinned_bytes(parent: Path) -> int:
    """What a run that resumes has written already."""
    folders = (pin.parent for pin in parent.glob(f"{PREFIX}*/{PIN}"))
    return sum(file.stat().st_size for folder in folders for file in folder.iterdir())


def room_to_hold() -> int:
    """The bytes that `hold` may still take. Tasks in other processes could only find a file."""
    if has_other_processes():
        return 0
    held = sum(context.current().held.values())
    return max(int(PART_OF_DRIVER * current_budget().driver) - held, 0)


def hold(values: np.ndarray) -> ScratchArray:
    """Keep values in memory, where they take up room until the array is gone."""
    context.current().held[array := MemoryArray(values)] = values.nbytes
    return array


def collect(
    purpose: str,
    parts: Tasks[np.ndarray],
    spans: Sequence[Span],
    dtype: DTypeLike,
    row: tuple[int, ...],
    room: int,
) -> ScratchArray:
    """The results of tasks, one for each span, as an array that later tasks can `read`.

    It stays in this process if it fits in `room` bytes and scratch would serve no one else.
    """
    shape, row_bytes = (spans[-1][1], *row), math.prod(row) * np.dtype(dtype).itemsize
    size, starts = shape[0] * row_bytes, [start for start, _ in spans]
    if workers_reach_scratch():
        scratch = Scratch.for_tasks(fits_in_memory=size <= room)
        if scratch.folder:
            require_scratch_space(purpose, size)
        array = scratch.array(shape, dtype)
        parts.map(_write_at, starts, [array] * len(spans)).named(parts.name).compute()
        return array
    if size > room:
        raise unshared_scratch(purpose, size, room)
    array, longest = Scratch().array(shape, dtype), max(stop - start for start, stop in spans)
    for start, part in zip(starts, parts.streamed(longest * row_bytes), strict=True):
        array.write(start, part)
    return array


def collect_held(
    purpose: str,
    parts: Tasks[np.ndarray],
    spans: Sequence[Span],
    dtype: DTypeLike,
    row: tuple[int, ...] = (),
) -> ScratchArray:
    """The same within the room that `hold` has left."""
    room = room_to_hold() if workers_reach_scratch() else current_budget().driver // 2
    array = collect(purpose, parts, spans, dtype, row, room)
    return hold(array.view()) if isinstance(array, MemoryArray) else array


def _write_at(values: np.ndarray, start: int, array: ScratchArray) -> None:
    array.write(start, values)


class Scratch:
    """A place for arrays: this process's memory, or else a new folder in the scratch location."""

    def __init__(self, on_disk: bool = False) -> None:
        self.folder: Path | None = None
        if not on_disk:
            return
        if is_remote(parent := scratch_parent()):
            require_writable(parent)  # or a reader would blame its input
            self._own(parent / f"{PREFIX}{uuid4().hex}")
        else:
            with writing_to(parent):
                parent.mkdir(parents=True, exist_ok=True)
                self._own(Path(tempfile.mkdtemp(prefix=PREFIX, dir=parent)))

    def _own(self, folder: Path) -> None:
        """Copies that are sent to workers do not pass through here, and so remove nothing."""
        self.folder, _owners[str(folder)] = folder, self
        self._outer = _owners.get(str(folder.parent))
        finalizer = weakref.finalize(self, _remove_unless_pinned, folder)
        if is_remote(folder):  # `atexit` comes too late for the threads that requests need
            threading._register_atexit(finalizer)  # type: ignore[attr-defined]

    @staticmethod
    def in_folder(folder: Path) -> Scratch:
        """It lasts as long as the arrays in it, and the scratch folders within it."""
        # The traceback of an interrupted fit may hold an owner. Of two, either would remove it.
        if (scratch := _owners.get(str(folder))) is None:
            (scratch := Scratch())._own(folder)
        return scratch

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
            return MemoryArray(np.zeros(shape, dtype))
        (array := _stored(self, self.folder / uuid4().hex, shape, np.dtype(dtype))).create()
        return array

    def store(self, values: np.ndarray) -> ScratchArray:
        if self.folder is None or len(values) == 0:
            return MemoryArray(values)
        array = self.array(values.shape, values.dtype)
        array.write(0, values)
        return array

    def adopted(self, array: ScratchArray) -> ScratchArray:
        """An array that a worker has made here keeps the folder alive only after this."""
        if isinstance(array, StoredArray):
            array.owner = _owners.get(str(array.path.parent)) or self
        return array

    def growing(self, n_columns: int, dtype: DTypeLike = np.float64) -> StoredArray:
        """A matrix without rows, to `append` to."""
        array = self.array((0, n_columns), dtype)
        assert isinstance(array, StoredArray)
        return array

    def workspace(self, shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
        """Writable zeros for this process alone."""
        if self.folder is None or 0 in shape:
            return np.zeros(shape, dtype)
        folder = local_folder() if is_remote(self.folder) else self.folder
        with writing_to(folder), tempfile.TemporaryFile(dir=folder) as file:
            # On a full disk, writing to a map of a sparse file would end the process.
            if hasattr(os, "posix_fallocate"):
                os.posix_fallocate(file.fileno(), 0, math.prod(shape) * np.dtype(dtype).itemsize)
            return np.memmap(file, dtype, "w+", shape=shape).view(np.ndarray)


def _stored(
    owner: Scratch | None, path: Path, shape: tuple[int, ...], dtype: np.dtype
) -> StoredArray:
    return (ObjectArray if is_remote(path) else FileArray)(owner, path, shape, dtype)


_owners: weakref.WeakValueDictionary[str, Scratch] = weakref.WeakValueDictionary()


def pin(array: StoredArray) -> tuple[Any, ...]:
    """Keep its folder when it is gone. Returns the arguments of `reopen`, without the location."""
    write_whole(array.path.parent / PIN, b"")
    return array.path.parent.name, array.path.name, array.shape, array.dtype, array.extent()


def reopen(
    parent: Path, folder: str, name: str, shape: tuple[int, ...], dtype: np.dtype, extent: int
) -> ScratchArray:
    owner = _owners.get(str(parent / folder)) or _owners.get(str(parent))
    path = parent / folder / name
    if (array := _stored(owner, path, shape, dtype)).extent() < extent:
        raise FileNotFoundError(array.path)  # a cleaner of old files may have taken it
    return array


def remove_unpinned(parent: Path) -> None:
    """Remove what a killed process has left, except what checkpoints refer to."""
    for name in names_in(parent):
        if name.startswith(PREFIX) and str(parent / name) not in _owners:
            _remove_unless_pinned(parent / name)


def _remove_unless_pinned(folder: Path) -> None:
    drop_mirrors(folder)
    with suppress(Exception):  # a server may be gone, and a finalizer has no one to tell
        if not (folder / PIN).exists():
            remove_tree(folder)
