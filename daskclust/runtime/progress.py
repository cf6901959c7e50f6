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


Listener = Callable[[Progress], None]

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)
_seconds: ContextVar[dict[str, float] | None] = ContextVar("seconds", default=None)
_IDLE = Progress()
_state: ContextVar[Progress] = ContextVar("state", default=_IDLE)


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def is_watched() -> bool:
    return _listener.get() is not None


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
    if listener := _listener.get():
        listener(replace(_state.get(), done=done, total=total))
