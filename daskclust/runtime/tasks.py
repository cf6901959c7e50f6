"""An ordered list of Dask tasks that can be mapped, reduced and kept in memory.

Graphs are built directly: Dask's collections spend longer on building and optimising one
than the kernels spend on a pass over a million rows.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial, reduce
from itertools import count
from typing import Any, Generic, TypeAlias, TypeVar
from uuid import uuid4

import dask.array as da
import dask.threaded
import numpy as np
from dask.base import get_scheduler
from dask.local import get_async
from dask.sizeof import sizeof
from dask.task_spec import DataNode, Task, TaskRef
from distributed import Client, Future, as_completed
from numpy.typing import DTypeLike

from daskclust.runtime import progress
from daskclust.runtime.budget import MIB, active_client, current_budget, local_threads
from daskclust.runtime.threads import borrowed_threads, map_in_order

T = TypeVar("T")
U = TypeVar("U")
Record = TypeVar("Record", bound=tuple[Any, ...])

Node: TypeAlias = Task | TaskRef | DataNode
Graph = Mapping[Any, Any]

FAN_IN = 4
LARGEST_RECOVERABLE = 64 * MIB


@dataclass(frozen=True)
class Tasks(Generic[T]):
    nodes: Sequence[Node]
    graph: Graph = field(default_factory=dict)  # whatever the nodes refer to

    @staticmethod
    def over(function: Callable[..., U], *arguments: Iterable[Any]) -> Tasks[U]:
        """One task per set of arguments, like the built-in `map`."""
        return Tasks([Task(None, function, *each) for each in zip(*arguments, strict=True)])

    @staticmethod
    def of_array(array: da.Array) -> Tasks[np.ndarray]:
        """One task per chunk, in C order."""
        (optimized,) = dask.optimize(array)
        keys = [(optimized.name, *index) for index in np.ndindex(array.numblocks)]
        return Tasks([TaskRef(key) for key in keys], dict(optimized.__dask_graph__()))

    def map(self, function: Callable[..., U], *arguments: Iterable[Any]) -> Tasks[U]:
        """Apply `function` inside each task, so that its input never travels."""
        return Tasks(Tasks.over(function, self.nodes, *arguments).nodes, self.graph)

    def gathered(self, groups: Iterable[slice]) -> Tasks[list[T]]:
        return Tasks([Task(None, _listed, *self.nodes[group]) for group in groups], self.graph)

    def repeated(self, times: int) -> Tasks[T]:
        return Tasks(list(self.nodes) * times, self.graph)

    def after(self, check: Callable[[], None]) -> Tasks[T]:
        """The same tasks, which start only once `check` has passed. It runs once each time."""
        key = f"check-{uuid4().hex}"
        nodes = [Task(None, _last, TaskRef(key), node) for node in self.nodes]
        return Tasks(nodes, {**self.graph, key: Task(key, check)})

    def streamed(self, result_bytes: int) -> Iterator[T]:
        """The results in order, computed in batches that fit the driver's memory."""
        step = max(current_budget().driver // (4 * result_bytes), 1)
        for start in range(0, len(self.nodes), step):
            yield from Tasks(self.nodes[start : start + step], self.graph).compute()

    def compute(self) -> list[T]:
        if self._needs_no_scheduler:
            return list(self._on_threads(ahead=len(self.nodes)))
        graph, keys = self._keyed()
        return list(_run(graph, keys, counted=keys))

    def reduce(self, combine: Callable[[T, T], T]) -> T:
        """Combine the results in a tree whose shape depends only on their number."""
        fold = partial(_fold, combine)
        if self._needs_no_scheduler:
            with closing(self._on_threads(ahead=2)) as results:
                return _tree(results, len(self.nodes), fold)
        graph, leaves = self._keyed()
        name = f"combine-{uuid4().hex}"

        def add_task(*keys: Any) -> Any:
            key = (name, len(graph))
            graph[key] = Task(key, fold, *map(TaskRef, keys))
            return key

        return _run(graph, [_tree(iter(leaves), len(leaves), add_task)], counted=leaves)[0]

    def persist(self) -> Tasks[T]:
        """Compute the results and keep them where they were computed."""
        if client := active_client():
            graph, keys = self._keyed()
            futures = client.get(graph, keys, sync=False)
            _follow(as_completed(futures), len(keys))
            return _of_futures(futures)
        return Tasks([DataNode(None, value) for value in self.compute()])

    def to_array(self, lengths: Sequence[int], dtype: DTypeLike, row: tuple[int, ...]) -> da.Array:
        """A lazy array from results of shape `(length, *row)`."""
        graph, keys = self._keyed(trailing=(0,) * len(row))
        chunks = (tuple(lengths), *((size,) for size in row))
        return da.Array(graph, keys[0][0], chunks, meta=np.empty((0,) * len(chunks), dtype))

    @property
    def _needs_no_scheduler(self) -> bool:
        """Ordering tasks that do not depend on each other would cost more than a small pass."""
        return not self.graph and get_scheduler() in (None, dask.threaded.get)

    def _on_threads(self, ahead: int) -> Generator[T]:
        if len(self.nodes) == 1:  # waking a thread would take longer than many a task
            yield run_here(self.nodes[0])
            return
        with closing(map_in_order(run_here, self.nodes, ahead)) as results:
            for done, result in enumerate(results, 1):
                progress.report(done, len(self.nodes))
                yield result

    def _keyed(self, trailing: tuple[int, ...] = ()) -> tuple[dict[Any, Any], list[Any]]:
        name = f"daskclust-{uuid4().hex}"
        keys = [(name, i, *trailing) for i in range(len(self.nodes))]
        tasks = {key: Task(key, _same, node) for key, node in zip(keys, self.nodes, strict=True)}
        return {**self.graph, **tasks}, keys


def upload(values: Sequence[T]) -> Tasks[T]:
    """Hand values that the driver holds to the workers, once.

    Small ones go through the scheduler, which can then replace them if their worker is lost.
    """
    tasks: Tasks[T] = Tasks([DataNode(None, value) for value in values])
    if not (client := active_client()):
        return tasks
    if sizeof(list(values)) > LARGEST_RECOVERABLE:
        return _of_futures(client.scatter(list(values), hash=False))
    with dask.config.set(
        {"distributed.admin.large-graph-warning-threshold": 2 * LARGEST_RECOVERABLE}
    ):
        return tasks.persist()


def add_fields(a: Record, b: Record) -> Record:
    """Combines named tuples of sums."""
    return type(a)(*map(operator.add, a, b))


def run_here(node: Node) -> Any:
    """The result of a node that refers to no other."""
    return node({})


def shares_memory() -> bool:
    """Whether tasks run in this process."""
    return get_scheduler() in (None, dask.threaded.get, dask.get)


def _of_futures(futures: Sequence[Future]) -> Tasks[Any]:
    return Tasks([TaskRef(future.key) for future in futures], {f.key: f for f in futures})


def _run(graph: Graph, keys: list[Any], counted: list[Any]) -> Sequence[Any]:
    if client := active_client():
        return _run_on_cluster(client, graph, keys, counted)
    watched, finished = set(counted), count(1)

    def after_task(key: Any, *_: Any) -> None:
        if key in watched:
            progress.report(next(finished), len(watched))

    get = get_scheduler() or dask.threaded.get
    callbacks = [(None, None, None, after_task, None)] if progress.is_watched() else []
    if get is not dask.threaded.get:
        return get(graph, keys, callbacks=callbacks, num_workers=local_threads())
    with borrowed_threads(workers := local_threads()) as submit:
        # With tasks queued ahead, no thread idles while this one hands out the next.
        return get_async(submit, 2 * workers, graph, keys, callbacks=callbacks)


def _run_on_cluster(client: Client, graph: Graph, keys: list[Any], counted: list[Any]) -> list[Any]:
    watched = counted if progress.is_watched() else []
    futures, steps = client.get(graph, [keys, watched], sync=False)
    # Drop each step's future once it is counted, so that the workers can free its result.
    steps = as_completed(steps)
    _follow(steps, len(watched))
    return list(client.gather(futures))


def _follow(futures: Iterable[Future], total: int) -> None:
    for done, future in enumerate(futures, 1):
        if future.status != "finished":
            future.result()
        progress.report(done, total)


def _tree(leaves: Iterator[U], size: int, join: Callable[..., U]) -> U:
    """It takes the leaves one by one, so that few are held at a time."""
    if size == 1:
        return next(leaves)
    branch = math.ceil(size / FAN_IN)
    return join(*[_tree(leaves, min(branch, size - at), join) for at in range(0, size, branch)])


def _fold(combine: Callable[[T, T], T], *values: T) -> T:
    return reduce(combine, values)


def _listed(*values: T) -> list[T]:
    return list(values)


def _last(_: Any, value: T) -> T:
    return value


def _same(value: T) -> T:
    return value
