"""Runs a task graph on the scheduler that Dask is configured with, and reports its progress."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, contextmanager
from contextvars import copy_context
from functools import lru_cache
from itertools import count
from typing import Any

import dask
import dask.threaded
from dask.callbacks import local_callbacks
from dask.local import get_async
from distributed import Client, as_completed

from daskclust.runtime import context, progress
from daskclust.runtime.budget import active_client, active_scheduler, current_budget, local_threads

Graph = Mapping[Any, Any]

MOST_WAITING = 64
_THREAD_NAME = "daskclust"


def shares_memory() -> bool:
    """Whether tasks run in this process."""
    return active_scheduler() in (dask.threaded.get, dask.get)


def has_other_processes() -> bool:
    """Whether any tasks run elsewhere, be it only those after an `on_driver` block."""
    with context.changed(scheduler=None):
        return not shares_memory()


def on_driver() -> AbstractContextManager[None]:
    """Within this block, tasks run in this process even if there is a cluster."""
    return context.changed(scheduler=active_scheduler() if shares_memory() else dask.threaded.get)


def run(graph: Graph, keys: list[Any], counted: list[Any]) -> Sequence[Any]:
    """The values of `keys`. Progress is the part of the `counted` keys that are done."""
    if client := active_client():
        return _run_on_cluster(client, graph, keys, counted)
    # A task that waited for others in its own pool could wait for ever.
    if threading.current_thread().name.startswith(_THREAD_NAME):
        return dask.get(graph, keys, callbacks=[])
    get, threads = active_scheduler(), local_threads()
    with local_callbacks() as active:
        callbacks = [*active, _in_order(counted)]
        if get is not dask.threaded.get or dask.config.get("pool", None):
            return get(graph, keys, callbacks=callbacks, num_workers=threads)
        with _borrowed_threads(threads) as submit:
            # With tasks queued ahead, no thread idles while this one hands out the next.
            slots = threads if active else 2 * threads  # a profiler would count the wait as work
            return get_async(
                submit, slots, graph, keys, get_id=threading.get_ident, callbacks=callbacks
            )


def side_by_side[T](submit: Callable[..., T], *arguments: Iterable[Any]) -> list[T]:
    """Like `map`, for calls that each wait for a few tasks, so that all workers have work."""

    def unwatched(*each: Any) -> T:
        context.update(listeners=())
        return submit(*each)

    threads = ThreadPoolExecutor(min(2 * current_budget().workers, MOST_WAITING))
    try:
        calls = zip(*arguments, strict=True)
        futures = [threads.submit(copy_context().run, unwatched, *each) for each in calls]
        for done, future in enumerate(futures, 1):
            future.result()
            progress.report(done, len(futures))
        return [future.result() for future in futures]
    finally:
        threads.shutdown(cancel_futures=True)


def follow(futures: Iterable[Any], total: int) -> None:
    """Wait for futures that come in the order in which they end."""
    for done, future in enumerate(futures, 1):
        if future.status != "finished":
            future.result()
        progress.report(done, total)


def _run_on_cluster(client: Client, graph: Graph, keys: list[Any], counted: list[Any]) -> list[Any]:
    watched = counted if progress.is_watched() else []
    futures, steps = client.get(graph, [keys, watched], sync=False)
    # Drop each step's future once it is counted, so that the workers can free its result.
    steps = as_completed(steps)
    follow(steps, len(watched))
    return list(client.gather(futures))


def _in_order(keys: list[Any]) -> tuple[Callable[..., None] | None, ...]:
    """A callback that starts these tasks in their order, as disks like it, and counts them."""
    places, finished = {key: place for place, key in enumerate(keys)}, count(1)

    def at_start(_: Graph, state: dict[str, Any]) -> None:
        state["ready"].sort(key=lambda key: -places.get(key, 0))  # the last one runs first

    def after_task(key: Any, *_: Any) -> None:
        if key in places:
            progress.report(next(finished), len(places))

    return None, at_start, None, after_task, None


@contextmanager
def _borrowed_threads(count: int) -> Iterator[Callable[..., Future[Any]]]:
    """Gives `submit`. Unlike Dask's pool, it waits for the tasks of a run that has failed.

    Their files can then be removed.
    """
    pool, running = _pool(count, os.getpid()), set()

    def submit(*arguments: Any) -> Future[Any]:
        running.add(future := pool.submit(*arguments))
        future.add_done_callback(running.discard)
        return future

    try:
        yield submit
    finally:
        wait([future for future in running.copy() if not future.cancel()])


@lru_cache(maxsize=1)
def _pool(count: int, _process: int) -> ThreadPoolExecutor:
    """A forked process inherits no threads, and needs a pool of its own."""
    return ThreadPoolExecutor(count, _THREAD_NAME)
