"""Partitions: the blocks of rows that one task goes through."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from dask.task_spec import DataNode

from daskclust.data.loading import BlockLoader
from daskclust.data.source import rows_between
from daskclust.runtime.budget import current_budget
from daskclust.runtime.jit import readonly
from daskclust.runtime.schedulers import shares_memory
from daskclust.runtime.tasks import Node, Tasks, run_here, upload

# A scheduler takes about two milliseconds for a task, so beyond this number tasks grow instead.
MANY_PARTITIONS, PARTITIONS_PER_WORKER = 256, 4
NO_WEIGHTS = readonly(np.empty(0))


class Block(NamedTuple):
    values: np.ndarray  # read-only, C-ordered float64. Only missing values are not finite
    start: int  # the number of its first row
    weights: np.ndarray  # empty if all are 1

    @property
    def stop(self) -> int:
        return self.start + self.values.shape[0]


type Partition = Iterable[Block]


def in_blocks(
    height: int, values: Any, loader: BlockLoader | None, start: int, weights: np.ndarray
) -> Iterator[Block]:
    """Values as they were read. Each block is prepared only when its turn comes."""
    n_rows = values.shape[0]
    height = math.ceil(n_rows / math.ceil(n_rows / height))
    for top in range(0, n_rows, height):
        part = rows_between(values, top, top + height) if height < n_rows else values
        prepared = loader.load(part, start + top) if loader else readonly(part)
        yield Block(prepared, start + top, readonly(weights[top : top + height]))


def pin_to_workers(partitions: Tasks[Partition], in_memory: bool) -> tuple[Tasks[Any], list[slice]]:
    """Join them into a few for each worker, which keeps their blocks, or the way to read them.

    What a pass sends then does not grow with the rows. Also returns which were joined.
    """
    groups = _groups(len(partitions.nodes))
    if in_memory:
        return partitions.gathered(groups).map(_read).persist(), groups
    return upload([_Unread(partitions.nodes[group]) for group in groups]), groups


def in_groups(partitions: Tasks[Partition], count: int) -> Tasks[Any]:
    """So many tasks, each of which reads its partitions in turn, unless they wait for others."""
    if partitions.graph:
        return partitions
    groups = _even_groups(len(partitions.nodes), count)
    return Tasks([DataNode(None, _Unread(partitions.nodes[group])) for group in groups])


@dataclass(frozen=True)
class _Unread:
    reads: Sequence[Node]

    def __iter__(self) -> Iterator[Block]:
        return chain.from_iterable(map(run_here, self.reads))


def _read(partitions: list[Partition]) -> list[Block]:
    return list(chain.from_iterable(partitions))


def _groups(count: int) -> list[slice]:
    """On threads, tasks are cheap, and small ones even out the load."""
    if shares_memory():
        return _even_groups(count, count)
    workers = current_budget().workers
    return _even_groups(
        count, workers * min(PARTITIONS_PER_WORKER, math.ceil(MANY_PARTITIONS / workers))
    )


def _even_groups(count: int, most: int) -> list[slice]:
    n_groups = min(most, count)
    return [slice(count * i // n_groups, count * (i + 1) // n_groups) for i in range(n_groups)]
