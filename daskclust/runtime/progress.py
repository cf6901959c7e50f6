"""Progress as events. The library reports them; whoever runs it decides what to show."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from time import perf_counter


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
    def share(self) -> str:
        return f" ({self.done} of {self.total} tasks)" if self.total else ""


Listener = Callable[[Progress], None]

_listeners: ContextVar[tuple[Listener, ...]] = ContextVar("listeners", default=())
_seconds: ContextVar[dict[str, float] | None] = ContextVar("seconds", default=None)
_IDLE = Progress()
_state: ContextVar[Progress] = ContextVar("state", default=_IDLE)


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    token = _listeners.set((*_listeners.get(), listener))
    try:
        yield
    finally:
        _listeners.reset(token)


def is_watched() -> bool:
    return bool(_listeners.get())


@contextmanager
def timing() -> Iterator[dict[str, float]]:
    """Collect the seconds spent in each stage."""
    seconds: dict[str, float] = {}
    token = _seconds.set(seconds)
    try:
        yield seconds
    finally:
        _seconds.reset(token)


@contextmanager
def within(step: str) -> Iterator[None]:
    token = _state.set(Progress(step))
    try:
        yield
    finally:
        _state.reset(token)


@contextmanager
def stage(name: str) -> Iterator[None]:
    token = _state.set(Progress(_state.get().step, name))
    started = perf_counter()
    report()
    try:
        yield
    finally:
        _state.reset(token)
        if (seconds := _seconds.get()) is not None:
            seconds[name] = seconds.get(name, 0.0) + perf_counter() - started


def describe(detail: str) -> None:
    """Say what the current stage is doing now, such as which pass it is in."""
    _state.set(replace(_state.get(), detail=detail))


def report(done: int = 0, total: int = 0) -> None:
    for listener in _listeners.get():
        listener(replace(_state.get(), done=done, total=total))
