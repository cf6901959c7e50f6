"""How rows are cut up so that tasks fit the budget and keep every worker busy.

A *partition* is the rows of one task. A task goes through it one *block* at a time, so that a large
stored chunk is decoded only once. A block may be copied several times while it is worked on.
"""

import math
from bisect import bisect_right
from collections.abc import Sequence
from typing import NamedTuple

from daskclust.data.source import Source, Span
from daskclust.runtime.budget import MIB, current_budget

# Large enough to hide a task's overhead, small enough that the allocator reuses the memory.
TASK_BYTES = 30 * MIB
# Below this, waking a thread takes longer than it saves.
SMALLEST_BLOCK_BYTES = 2 * MIB
# Within a partition, blocks stay in the cache, unless they would be small beside a result.
CACHED_BYTES, FEWEST_CACHED_ROWS = 4 * MIB, 4096
# A task may hold a block as read, as selected, as transformed, and its own results.
BLOCK_COPIES = 4
# A scheduler takes about two milliseconds for a task, so beyond this number tasks grow instead.
MANY_TASKS = 4096


class Plan(NamedTuple):
    spans: list[Span]  # of the partitions
    height: int  # the most rows of a block


def plan_partitions(
    source: Source, row_bytes: int, held_bytes: int | None, splits_freely: bool, in_cache: bool
) -> Plan:
    """A row takes `row_bytes` in a block, and `held_bytes` until its task ends.

    With None, each partition is a single block.
    """
    budget, n_rows = current_budget(), source.shape[0]
    budget.require(
        f"Reading a chunk of {source.origin}",
        task=source.decode_bytes + BLOCK_COPIES * row_bytes,
        remedy="use fewer workers or smaller chunks",
    )
    room = budget.task - source.decode_bytes
    most = height = room // (BLOCK_COPIES * row_bytes)
    if held_bytes is not None:
        wanted = max((CACHED_BYTES if in_cache else TASK_BYTES) // row_bytes, FEWEST_CACHED_ROWS)
        height = max(min(wanted, height // 2), 1)
        most = max((room - BLOCK_COPIES * row_bytes * height) // held_bytes, height)
    wanted = min(math.ceil(n_rows / _task_count(n_rows * row_bytes, budget.workers)), most)
    longest = wanted if splits_freely else most
    return Plan(_cut(source.chunk_starts, n_rows, wanted, longest), height)


def _task_count(n_bytes: int, workers: int) -> int:
    """Equally many for each worker, so that none waits for another."""
    if (worthwhile := max(n_bytes // SMALLEST_BLOCK_BYTES, 1)) < 8 * workers:
        return min(worthwhile, workers)
    rounds = max(math.ceil(n_bytes / (TASK_BYTES * workers)), 2)
    return workers * min(rounds, math.ceil(MANY_TASKS / workers))


def _cut(chunk_starts: Sequence[int], n_rows: int, wanted: int, longest: int) -> list[Span]:
    """Join small chunks into spans of up to `wanted` rows, and split those over `longest`."""
    spans, start = [], 0
    while start < n_rows:
        reach = bisect_right(chunk_starts, start + wanted)
        stop = n_rows if start + wanted >= n_rows else chunk_starts[reach - 1]
        if stop <= start:
            stop = chunk_starts[reach] if reach < len(chunk_starts) else n_rows
        step = math.ceil((stop - start) / math.ceil((stop - start) / longest))
        spans += [(row, min(row + step, stop)) for row in range(start, stop, step)]
        start = stop
    return spans
