"""Lets a run that was cut off go on. What is stored under a name is not computed again.

A checkpoint is written under another name and then renamed, so it is whole or absent. It refers
to scratch files instead of copying them, and keeps them from being removed.
"""

import pickle
import shutil
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from dataclasses import is_dataclass, replace
from pathlib import Path
from typing import Any, TypeVar
from uuid import uuid4

from daskclust.data.scratch import FileArray
from daskclust.runtime import context
from daskclust.runtime.disk import writing_to
from daskclust.runtime.tasks import Tasks

T = TypeVar("T")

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


def checkpointed(name: str, compute: Callable[[], T]) -> T:
    """What `compute` stores on its way is dropped once it has ended."""
    if (folder := context.current().checkpoints) is None:
        return compute()
    with suppress(FileNotFoundError, EOFError, pickle.UnpicklingError):
        return _load(folder / f"{name}.done")
    with within(name):
        value = _save(compute(), folder / f"{name}.done")
    shutil.rmtree(folder / name, ignore_errors=True)
    return value


def resumable(name: str, tasks: Tasks[T]) -> Tasks[T]:
    """A checkpoint for each task. The tasks must follow from checkpointed values alone."""
    if (folder := context.current().checkpoints) is None:
        return tasks
    paths = [folder / name / f"{number}.done" for number in range(len(tasks.nodes))]
    done = set((folder / name).glob("*.done"))
    nodes = zip(paths, Tasks.over(_load, paths).nodes, tasks.map(_save, paths).nodes, strict=True)
    return replace(tasks, nodes=[load if path in done else run for path, load, run in nodes])


def _save(value: T, path: Path) -> T:
    with writing_to(path.parent):
        path.parent.mkdir(parents=True, exist_ok=True)
        with (unfinished := path.with_name(uuid4().hex)).open("wb") as file:
            _Writer(file).dump(value)
        unfinished.replace(path)
    return value


def _load(path: Path) -> Any:
    with path.open("rb") as file:
        return _Reader(file).load()


class _Writer(pickle.Pickler):
    def persistent_id(self, value: Any) -> Any:
        return value.pinned() if isinstance(value, FileArray) else None


class _Reader(pickle.Unpickler):
    """It builds only arrays and this package's records, so a checkpoint cannot run code."""

    def persistent_load(self, description: Any) -> FileArray:
        return FileArray.reopened(*description)

    def find_class(self, module: str, name: str) -> Any:
        package = module.partition(".")[0]
        if package == "numpy" and name in _NUMPY_PARTS:
            return super().find_class(module, name)
        if package == "daskclust" and "." not in name:
            found = super().find_class(module, name)
            if isinstance(found, type) and (issubclass(found, tuple) or is_dataclass(found)):
                return found
        raise pickle.UnpicklingError(f"{module}.{name} does not belong in a checkpoint")
