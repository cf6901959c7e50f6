"""Lets a run that was cut off go on. What is stored under a name is not computed again.

A checkpoint is whole or absent. It refers to scratch arrays instead of copying them, and keeps them
from being removed.
"""

import io
import pickle
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from dataclasses import is_dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from daskclust.data.arrays import MemoryArray, ScratchArray, StoredArray
from daskclust.data.scratch import pin, reopen, scratch_parent
from daskclust.locations import names_in, remove_tree, write_whole
from daskclust.runtime import context
from daskclust.runtime.disk import writing_to
from daskclust.runtime.tasks import Tasks

_NUMPY_PARTS = ("_reconstruct", "_frombuffer", "ndarray", "dtype", "scalar")


def kept_in(folder: Path | None) -> AbstractContextManager[None]:
    """None keeps nothing."""
    return context.changed(checkpoints=folder)


def are_kept() -> bool:
    return context.current().checkpoints is not None


def within(name: str, *, worthwhile: bool = True) -> Any:
    """A block with names of its own."""
    folder = context.current().checkpoints
    return kept_in(folder / name if folder and worthwhile else None)


def checkpointed[T](name: str, compute: Callable[[], T]) -> T:
    """What `compute` stores on its way is dropped once it has ended."""
    if (folder := context.current().checkpoints) is None:
        return compute()
    with suppress(FileNotFoundError, EOFError, pickle.UnpicklingError):
        return _load(scratch_parent(), folder / f"{name}.done")
    with within(name):
        value = _save(compute(), folder / f"{name}.done")
    remove_tree(folder / name)
    return value


def resumable[T](name: str, tasks: Tasks[T]) -> Tasks[T]:
    """A checkpoint for each task. The tasks must follow from checkpointed values alone."""
    if (folder := context.current().checkpoints) is None:
        return tasks
    paths = [folder / name / f"{number}.done" for number in range(len(tasks.nodes))]
    done, loads = set(names_in(folder / name)), Tasks.over(partial(_load, scratch_parent()), paths)
    nodes = zip(paths, loads.nodes, tasks.map(_save, paths).nodes, strict=True)
    return replace(tasks, nodes=[load if path.name in done else run for path, load, run in nodes])


def _save[T](value: T, path: Path) -> T:
    with writing_to(path.parent):
        _Writer(content := io.BytesIO()).dump(value)
        write_whole(path, content.getvalue())
    return value


def _load(scratch: Path, path: Path) -> Any:
    return _Reader(path.read_bytes(), scratch).load()


class _Writer(pickle.Pickler):
    def persistent_id(self, value: Any) -> Any:
        if isinstance(value, MemoryArray) and value.shape[0] == 0:
            return (value.view(),)
        return pin(value) if isinstance(value, StoredArray) else None


class _Reader(pickle.Unpickler):
    """It builds only arrays and this package's records, so a checkpoint cannot run code."""

    def __init__(self, content: bytes, scratch: Path) -> None:
        super().__init__(io.BytesIO(content))
        self._scratch = scratch

    def persistent_load(self, described: Any) -> ScratchArray:
        return MemoryArray(*described) if len(described) == 1 else reopen(self._scratch, *described)

    def find_class(self, module: str, name: str) -> Any:
        package = module.partition(".")[0]
        if package == "numpy" and name in _NUMPY_PARTS:
            return super().find_class(module, name)
        if package == "daskclust" and "." not in name:
            found = super().find_class(module, name)
            if isinstance(found, type) and (issubclass(found, tuple) or is_dataclass(found)):
                return found
        raise pickle.UnpicklingError(f"{module}.{name} does not belong in a checkpoint")
