"""How rows are cut up so that tasks fit the budget and keep every worker busy.

A *block* is worked on at once, and may be copied several times. A task reads one block, or a longer
*stretch* that it goes through block by block, so that a large stored chunk is decoded only once.
"""

import math
from bisect import bisect_right
from collections.abc import Sequence

from daskclust.data.source import Source, Span
from daskclust.runtime.budget import MIB, current_budget

# Large enough to hide a task's overhead, small enough that the allocator reuses the memory.
TASK_BYTES = 30 * MIB
# Below this, waking a thread takes longer than it saves.
SMALLEST_BLOCK_BYTES = 2 * MIB
# Within a stretch, blocks stay in the cache, unless that leaves too few rows to outweigh a result.
CACHED_BYTES, FEWEST_CACHED_ROWS = 4 * MIB, 4096
# A task may hold a block as read, as selected, as transformed, and its own results.
BLOCK_COPIES = 4
# A scheduler takes about two milliseconds for a task, so beyond this number tasks grow instead.
MANY_TASKS = 4096


def plan_blocks(source: Source, row_bytes: int, splits_freely: bool) -> list[Span]:
    workers, room = _room(source, row_bytes)
    return _plan(source, row_bytes, workers, room // (BLOCK_COPIES * row_bytes), splits_freely)


def plan_stretches(
    source: Source, row_bytes: int, held_bytes: int, splits_freely: bool, in_cache: bool
) -> tuple[list[Span], int]:
    """With the height of their blocks. A stretch takes `held_bytes` for each row."""
    workers, room = _room(source, row_bytes)
    wanted = max((CACHED_BYTES if in_cache else TASK_BYTES) // row_bytes, FEWEST_CACHED_ROWS)
    height = max(min(wanted, room // (2 * BLOCK_COPIES * row_bytes)), 1)
    most = max((room - BLOCK_COPIES * row_bytes * height) // held_bytes, height)
    return _plan(source, row_bytes, workers, most, splits_freely), height


def _room(source: Source, row_bytes: int) -> tuple[int, int]:
    """The number of workers, and the bytes that each has for rows."""
    budget = current_budget()
    budget.require(
        f"Reading a chunk of {source.origin}",
        task=source.decode_bytes + BLOCK_COPIES * row_bytes,
        remedy="use fewer workers or smaller chunks",
    )
    return budget.workers, budget.task - source.decode_bytes


def _plan(
    source: Source, row_bytes: int, workers: int, most: int, splits_freely: bool
) -> list[Span]:
    n_rows = source.shape[0]
    wanted = min(math.ceil(n_rows / _task_count(n_rows * row_bytes, workers)), most)
    return _cut(source.chunk_starts, n_rows, wanted, wanted if splits_freely else most)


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
