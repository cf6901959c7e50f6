"""Tasks over a stream of any length that this process holds, such as the blocks of a file."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from daskclust.runtime import context
from daskclust.runtime.budget import MIB, local_threads
from daskclust.runtime.schedulers import on_driver
from daskclust.runtime.tasks import Tasks, chained, name_of

ITEMS_PER_THREAD = 4
# After freeing so much at once, glibc keeps a batch's memory for the next. That saves a fifth.
_LARGE_ALLOCATION = 30 * MIB


def map_in_order[T, U](function: Callable[[T], U], items: Iterable[T]) -> Iterator[U]:
    """Like `map`, in batches. While one is computed, the next is read."""
    size = ITEMS_PER_THREAD * local_threads()
    batch = (take := partial(_take, iter(items), size))()
    while batch:
        tasks: Tasks[Any] = Tasks.over(partial(_outcome, function), batch)
        if is_full := len(batch) == size:
            np.empty(_LARGE_ALLOCATION, np.uint8)
            tasks = chained([Tasks.over(_outcome, [take]), tasks])
        with on_driver(), context.changed(listeners=()):  # a batch says nothing of the whole
            outcomes = tasks.named(name_of(function)).compute()
        following = outcomes.pop(0) if is_full else []
        yield from map(_unless_error, outcomes)
        batch = _unless_error(following)


def _take[T](items: Iterator[T], count: int) -> list[T]:
    return list(islice(items, count))


def _outcome[T](function: Callable[..., T], *arguments: Any) -> T | Exception:
    """Errors wait for their turn, so that the first in the stream is the one that is raised."""
    try:
        return function(*arguments)
    except Exception as error:
        return error


def _unless_error[T](outcome: T | Exception) -> T:
    if isinstance(outcome, Exception):
        raise outcome
    return outcome
