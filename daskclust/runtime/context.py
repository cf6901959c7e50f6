"""The context of a computation: its settings, its checkpoints, and who follows its progress.

Passes over rows and over the neighbour graph consult it, so that no algorithm has to.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary


@dataclass(frozen=True)
class Progress:
    step: str = ""
    stage: str = ""
    detail: str = ""
    done: int = 0
    total: int = 0

    @property
    def title(self) -> str:
        return ": ".join(filter(None, (self.step, self.stage, self.detail)))

    @property
    def tally(self) -> str:
        return f" ({self.done} of {self.total} tasks)" if self.total else ""


Listener = Callable[[Progress], None]


class Context(NamedTuple):
    held: WeakKeyDictionary[Any, int]  # the scratch arrays in this process's memory, with sizes
    # Changes to the budget and the scratch location, oldest first. None outside any `with` block.
    settings: list[Any] | None = None
    scheduler: Callable[..., Any] | None = None  # in place of the one that Dask is configured with
    checkpoints: Path | None = None
    progress: Progress = Progress()
    listeners: tuple[Listener, ...] = ()
    seconds: dict[str, float] | None = None  # spent in each stage, if anyone asks


_OUTERMOST = Context(held=WeakKeyDictionary())
_context: ContextVar[Context] = ContextVar("daskclust", default=_OUTERMOST)


def current() -> Context:
    return _context.get()


def update(**changes: Any) -> None:
    _context.set(current()._replace(**changes))


@contextmanager
def changed(**changes: Any) -> Iterator[None]:
    """These fields have other values within the block."""
    former = {name: getattr(current(), name) for name in changes}
    update(**changes)
    try:
        yield
    finally:
        update(**former)
