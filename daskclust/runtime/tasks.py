"""An ordered list of Dask tasks that can be mapped, reduced and kept in memory.

Graphs are built directly: Dask's collections spend longer on building and optimising one
than the kernels spend on a pass over a million rows.
"""

import math
import operator
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from typing import Any
from uuid import uuid4

import dask
import dask.array as da
import numpy as np
from dask.sizeof import sizeof
from dask.task_spec import DataNode, Task, TaskRef
from distributed import Future, as_completed
from numpy.typing import DTypeLike

from daskclust.runtime import context
from daskclust.runtime.budget import MIB, active_client, current_budget
from daskclust.runtime.schedulers import Graph, follow, run, shares_memory

type Node = Task | TaskRef | DataNode

FAN_IN = 4
LARGEST_RECOVERABLE = 64 * MIB


@dataclass(frozen=True)
class Tasks[T]:
    nodes: Sequence[Node]
    graph: Graph = field(default_factory=dict)  # whatever the nodes refer to
    name: str = "rows"  # in Dask's tools, after the stage

    @staticmethod
    def over[U](function: Callable[..., U], *arguments: Iterable[Any]) -> Tasks[U]:
        """One task per set of arguments, like the built-in `map`."""
        nodes = [Task(None, function, *each) for each in zip(*arguments, strict=True)]
        return Tasks(nodes, name=name_of(function))

    @staticmethod
    def of_array(array: da.Array, optimize: bool = True) -> Tasks[np.ndarray]:
        """One task per chunk, in C order."""
        if optimize:
            (array,) = dask.optimize(array)
        keys = [(array.name, *index) for index in np.ndindex(array.numblocks)]
        return Tasks([TaskRef(key) for key in keys], dict(array.__dask_graph__()))

    def map[U](
        self, function: Callable[..., U], *arguments: Iterable[Any] | Tasks[Any]
    ) -> Tasks[U]:
        """Apply `function` inside each task, so that its input never travels.

        Further arguments may be the results of other tasks.
        """
        graphs = [each.graph for each in (self, *arguments) if isinstance(each, Tasks)]
        plain = (each.nodes if isinstance(each, Tasks) else each for each in arguments)
        return replace(Tasks.over(function, self.nodes, *plain), graph=_merged(graphs))

    def named(self, name: str) -> Tasks[T]:
        return replace(self, name=name)

    def gathered(self, groups: Iterable[slice]) -> Tasks[list[T]]:
        nodes = [Task(None, _listed, *self.nodes[group]) for group in groups]
        return Tasks(nodes, self.graph, self.name)

    def repeated(self, times: int) -> Tasks[T]:
        return replace(self, nodes=list(self.nodes) * times)

    def after(self, check: Callable[[], None]) -> Tasks[T]:
        """The same tasks, which start only once `check` has passed. It runs once each time."""
        key = f"check-{uuid4().hex}"
        nodes = [Task(None, _last, TaskRef(key), node) for node in self.nodes]
        return Tasks(nodes, {**self.graph, key: Task(key, check)}, self.name)

    def streamed(self, result_bytes: int) -> Iterator[T]:
        """The results in order, computed in batches that fit the driver's memory."""
        step = max(current_budget().driver // (4 * result_bytes), 1)
        for start in range(0, len(self.nodes), step):
            yield from replace(self, nodes=self.nodes[start : start + step]).compute()

    def compute(self) -> list[T]:
        if self._needs_no_scheduler:
            return list(map(run_here, self.nodes))
        graph, keys = self._keyed()
        return list(run(graph, keys, counted=keys))

    def reduce(self, combine: Callable[[T, T], T]) -> T:
        """Combine the results in a tree whose shape depends only on their number."""
        if len(self.nodes) <= FAN_IN and shares_memory():  # a task to combine them would cost more
            return reduce(combine, self.compute())
        graph, leaves = self._keyed()
        name, fold = _key_name(f"{self.name} combine"), partial(_fold, combine)

        def add_task(keys: list[Any]) -> Any:
            if len(keys) == 1:
                return keys[0]
            step = math.ceil(len(keys) / FAN_IN)
            branches = [TaskRef(add_task(keys[at : at + step])) for at in range(0, len(keys), step)]
            key = (name, len(graph))
            graph[key] = Task(key, fold, *branches)
            return key

        return run(graph, [add_task(leaves)], counted=leaves)[0]

    def persist(self) -> Tasks[T]:
        """Compute the results and keep them where they were computed."""
        if client := active_client():
            graph, keys = self._keyed()
            futures = client.get(graph, keys, sync=False)
            follow(as_completed(futures), len(keys))
            return _of_futures(futures)
        return Tasks([DataNode(None, value) for value in self.compute()])

    def to_array(self, lengths: Sequence[int], dtype: DTypeLike, row: tuple[int, ...]) -> da.Array:
        """A lazy array from results of shape `(length, *row)`."""
        graph, keys = self._keyed(trailing=(0,) * len(row))
        chunks = (tuple(lengths), *((size,) for size in row))
        return da.Array(graph, keys[0][0], chunks, meta=np.empty((0,) * len(chunks), dtype))

    @property
    def _needs_no_scheduler(self) -> bool:
        """For a single task, waking a thread would often take longer than the work."""
        return len(self.nodes) <= 1 and not self.graph and shares_memory()

    def _keyed(self, trailing: tuple[int, ...] = ()) -> tuple[dict[Any, Any], list[Any]]:
        name = _key_name(self.name)
        keys = [(name, i, *trailing) for i in range(len(self.nodes))]
        tasks = {key: Task(key, _same, node) for key, node in zip(keys, self.nodes, strict=True)}
        return {**self.graph, **tasks}, keys


def upload[T](values: Sequence[T]) -> Tasks[T]:
    """Hand values that the driver holds to the workers, once.

    Small ones go through the scheduler, which can then replace them if their worker is lost.
    """
    tasks: Tasks[T] = Tasks([DataNode(None, value) for value in values], name="upload")
    if not (client := active_client()):
        return tasks
    if sizeof(list(values)) > LARGEST_RECOVERABLE:
        return _of_futures(client.scatter(list(values), hash=False))
    with dask.config.set(
        {"distributed.admin.large-graph-warning-threshold": 2 * LARGEST_RECOVERABLE}
    ):
        return tasks.persist()


def chained[T](parts: Sequence[Tasks[T]]) -> Tasks[T]:
    nodes = [node for part in parts for node in part.nodes]
    return Tasks(nodes, _merged([part.graph for part in parts]), parts[0].name)


def _merged(graphs: Sequence[Graph]) -> Graph:
    return graphs[0] if len(graphs) == 1 else {k: v for each in graphs for k, v in each.items()}


def add_fields[Record: tuple[Any, ...]](a: Record, b: Record) -> Record:
    """Combines named tuples of sums."""
    return type(a)(*map(operator.add, a, b, strict=True))


def run_here(node: Node) -> Any:
    """The result of a node that refers to no other."""
    return node({})


def name_of(function: Callable[..., Any]) -> str:
    while isinstance(function, partial):
        function = function.func
    return getattr(function, "__name__", "map")


def _key_name(name: str) -> str:
    """Dask's tools group tasks by the words before the token."""
    words = re.findall(r"[A-Za-z]+", f"{context.current().progress.stage} {name}")
    return "-".join([*words, uuid4().hex])


def _of_futures(futures: Sequence[Future]) -> Tasks[Any]:
    return Tasks([TaskRef(future.key) for future in futures], {f.key: f for f in futures})


def _fold[T](combine: Callable[[T, T], T], *values: T) -> T:
    return reduce(combine, values)


def _listed[T](*values: T) -> list[T]:
    return list(values)


def _last[T](_: Any, value: T) -> T:
    return value


def _same[T](value: T) -> T:
    return value
