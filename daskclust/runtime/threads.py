"""This process's threads. They are kept, because starting them costs as much as a small pass."""

import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import lru_cache
from typing import Any, TypeVar

from dask.local import synchronous_executor

from daskclust.runtime.budget import local_threads

T = TypeVar("T")
U = TypeVar("U")

_NAME = "daskclust"


@contextmanager
def borrowed_threads(count: int) -> Iterator[Callable[..., Future[Any]]]:
    """Gives `submit`. The block waits for its tasks, so a failed run can remove their files."""
    # A task that waited for others in its own pool could wait for ever.
    is_nested = threading.current_thread().name.startswith(_NAME)
    pool, running = synchronous_executor if is_nested else _pool(count, os.getpid()), set()

    def submit(*arguments: Any) -> Future[Any]:
        running.add(future := pool.submit(*arguments))
        future.add_done_callback(running.discard)
        return future

    try:
        yield submit
    finally:
        wait([future for future in running.copy() if not future.cancel()])


def map_in_order(function: Callable[[T], U], items: Iterable[T], ahead: int = 1) -> Generator[U]:
    """Like `map`, for a stream of any length. It starts `ahead` items early for each thread."""
    pending: deque[Future[U]] = deque()
    with borrowed_threads(threads := local_threads()) as submit:
        for item in items:
            pending.append(submit(function, item))
            if len(pending) > ahead * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


@lru_cache(maxsize=1)
def _pool(count: int, _process: int) -> ThreadPoolExecutor:
    """A forked process inherits no threads, and needs a pool of its own."""
    return ThreadPoolExecutor(count, _NAME)
