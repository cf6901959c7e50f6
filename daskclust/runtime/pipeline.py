"""Threads for work on a stream, whose length is not known until it ends."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from daskclust.runtime.budget import local_threads

T = TypeVar("T")
U = TypeVar("U")


def map_in_order(function: Callable[[T], U], items: Iterable[T]) -> Iterator[U]:
    """Like `map`, in this process, reading only a few items ahead."""
    threads = local_threads()
    pending: deque[Future[U]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
