"""Finds the frames of a simulation that a restart has computed again.

Time tells three things apart. Where it goes back to its beginning, another replica starts. Where it
then goes on from the end of an earlier replica, walkers take turns. Where it goes back to any other
point, the run was restarted from a checkpoint, and the later frames supersede the earlier ones.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from daskclust.data.source import Source, Span
from daskclust.inputs.table import blocks_of

# A file whose time turns back more often than this holds walkers, not restarts.
MOST_RESTARTS = 10_000
JUMP = 1.5  # times the step before
# So many ties, each within so many rows of the last, come from rounding and not from restarts.
MANY_TIES, CLOSE_ROWS = 10, 5


@dataclass
class _Stretch:
    """Rows of one file whose time does not turn back."""

    file: int
    start: int
    stop: int
    first: float
    last: float


class _Break(NamedTuple):
    """A row whose time turns back or jumps ahead."""

    row: int
    time: float
    before: float  # the time of the row before
    step: float  # the last rise that led there


Replica = list[_Stretch]


def superseded_frames(times: Sequence[Source]) -> list[Span]:
    """Ascending spans of rows, numbered through all files. `times` has one column for each file."""
    replicas: list[Replica] = []
    by_file = [_replicas(file, source) for file, source in enumerate(times) if source.shape[0]]
    for found in _in_order_of_time(by_file):
        if found and replicas and _continues(replicas[-1], found[0]):
            replicas[-1] += found.pop(0)
        replicas += found
    offsets = list(accumulate((source.shape[0] for source in times), initial=0))
    return sorted(
        (offsets[file] + start, offsets[file] + stop)
        for replica in replicas
        for file, start, stop in _repeated_rows(replica, times)
    )


def describe_superseded(spans: Sequence[Span]) -> str:
    n_frames = sum(stop - start for start, stop in spans)
    return (
        f"A restart repeats {n_frames:,} frame{'s' * (n_frames > 1)}, first that of row "
        f"{spans[0][0]} (counting from 0). The earlier copies do not count, and get the label -1. "
        "If they are from other replicas, keep them with --all-frames."
    )


def _replicas(file: int, times: Source) -> list[Replica]:
    """Empty if the file holds walkers that take turns."""
    n_rows, ties_count = times.shape[0], _are_ties_restarts(times)
    first, second, last = (_time_at(times, row) for row in (0, min(1, n_rows - 1), n_rows - 1))
    stretch = _Stretch(file, 0, n_rows, first, last)
    replicas, n_turns = [[stretch]], 0
    ends: list[_Break] = []  # of the earlier replicas
    for each in _breaks(times, ties_count):
        is_new_replica = each.time <= each.before and each.time <= second
        takes_over = any(0 < each.time - end.before < JUMP * end.step for end in ends)
        if (takes_over and not is_new_replica) or n_turns > MOST_RESTARTS:
            return []
        if each.time > each.before:
            continue
        if is_new_replica or each.time <= replicas[-1][0].first:
            replicas.append([])
            ends = [*ends[-100:], each]
        stretch.stop, stretch.last, n_turns = each.row, each.before, n_turns + 1
        replicas[-1].append(stretch := _Stretch(file, each.row, n_rows, each.time, last))
    return replicas


def _time_at(times: Source, row: int) -> float:
    return float(next(blocks_of(times, row, row + 1))[0, 0])


def _are_ties_restarts(times: Source) -> bool:
    """A restart may repeat one frame. Walkers in step, and rounded times, make many more ties."""
    n_ties, n_close, recent = 0, 0, np.full(CLOSE_ROWS + 1, np.nan)
    for block in blocks_of(times):
        values = np.concatenate([recent, block[:, 0]])
        ties = np.flatnonzero(values[1:] == values[:-1])
        is_new = ties >= CLOSE_ROWS
        n_ties += int(is_new.sum())
        n_close += int(np.count_nonzero(is_new[1:] & (np.diff(ties) <= CLOSE_ROWS)))
        recent = values[-len(recent) :]
    return 3 * n_ties < times.shape[0] and n_close < MANY_TIES


def _breaks(times: Source, ties_count: bool) -> Iterator[_Break]:
    row, recent = 0, np.full(2, np.nan)
    for block in blocks_of(times):
        values = np.concatenate([recent, block[:, 0]])
        earlier, steps = np.diff(values[:-1]), np.diff(values[1:])
        jumps = (earlier > 0) & (steps > JUMP * earlier)
        for at in np.flatnonzero((steps < 0) | ((steps == 0) & ties_count) | jumps):
            yield _Break(row + int(at), values[at + 2], values[at + 1], earlier[at])
        row, recent = row + len(block), values[-2:]


def _in_order_of_time(by_file: list[list[Replica]]) -> list[list[Replica]]:
    """If the files are the parts of one run. By name, PLUMED's bck.0.COLVAR follows COLVAR."""
    if any(len(replicas) != 1 for replicas in by_file):
        return by_file
    ordered = sorted(by_file, key=lambda replicas: replicas[0][0].first)
    return ordered if all(_continues(a, b) for (a,), (b,) in pairwise(ordered)) else by_file


def _continues(earlier: Replica, later: Replica) -> bool:
    """Across files, a continuation begins later and also ends later. Replicas seldom do both."""
    return earlier[0].first < later[0].first and earlier[-1].last < later[-1].last


def _repeated_rows(replica: Replica, times: Sequence[Source]) -> list[tuple[int, int, int]]:
    """The file and the span of each stretch's rows whose times a later stretch covers."""
    found, low, high = [], math.inf, -math.inf
    for at, stretch in reversed(list(enumerate(replica))):
        if low <= stretch.last:
            start = stop = stretch.start
            for block in blocks_of(times[stretch.file], stretch.start, stretch.stop):
                start += int(np.count_nonzero(block < low))
                stop += int(np.count_nonzero(block <= high))
            if start < stop and _recurs(times, stretch.file, (start, stop), replica[at + 1 :]):
                found.append((stretch.file, start, stop))
        low, high = min(low, stretch.first), max(high, stretch.last)
    return found


def _recurs(times: Sequence[Source], file: int, rows: Span, later: Sequence[_Stretch]) -> bool:
    """Whether these rows' times come again. Two selections from one run only interleave."""
    first_times = next(blocks_of(times[file], *rows))
    return any(
        np.isin(first_times, block).any()
        for each in later
        for block in blocks_of(times[each.file], each.start, each.stop)
    )
