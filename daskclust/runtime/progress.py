"""Progress as events and log records. Whoever runs the library decides what to show."""

import logging
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from time import perf_counter

from daskclust.errors import printable
from daskclust.runtime import context
from daskclust.runtime.context import Listener, Progress

_log = logging.getLogger("daskclust")


def listening(listener: Listener) -> AbstractContextManager[None]:
    return context.changed(listeners=(*context.current().listeners, listener))


def is_watched() -> bool:
    return bool(context.current().listeners)


@contextmanager
def timing() -> Iterator[dict[str, float]]:
    """Collect the seconds spent in each stage."""
    seconds: dict[str, float] = {}
    with context.changed(seconds=seconds):
        yield seconds


def within(step: str) -> AbstractContextManager[None]:
    return context.changed(progress=Progress(step))


@contextmanager
def stage(name: str) -> Iterator[None]:
    state, started = Progress(context.current().progress.step, name), perf_counter()
    _log.info("%s", state.title)
    with context.changed(progress=state):
        report()
        yield
    took = perf_counter() - started
    _log.info("%s took %.3g s", state.title, took)
    if (seconds := context.current().seconds) is not None:
        seconds[name] = seconds.get(name, 0.0) + took


def describe(detail: str) -> None:
    """Say what the current stage is doing now, such as which pass it is in."""
    context.update(progress=(state := replace(context.current().progress, detail=detail)))
    if _log.isEnabledFor(logging.DEBUG):
        _log.debug("%s", printable(state.title))


def report(done: int = 0, total: int = 0) -> None:
    now = context.current()
    for listener in now.listeners:
        listener(replace(now.progress, done=done, total=total))
