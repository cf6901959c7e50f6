"""Tasks over the cells of an index. Small cells that follow each other share a task."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import pairwise, starmap
from typing import Any

from daskclust.data.objects import coalesced_writes
from daskclust.data.source import Span
from daskclust.runtime.tasks import Tasks, name_of

# A task has a price, and so has each object that it stores behind a URL.
BATCH_POINTS, FEWEST_BATCHES = 2**16, 32
# Beyond this, a cluster would wait for its scheduler.
MOST_BATCHES = 2048


def over_cells[T, U](
    cells: Sequence[Span],
    function: Callable[..., T],
    *arguments: Iterable[Any],
    finalize: Callable[[Iterator[T]], U],
) -> Tasks[U]:
    """Call `function` with each cell and its arguments. `finalize` joins the results of a task."""
    calls = list(zip(cells, *arguments, strict=True))
    batches = (calls[batch] for batch in _batches(cells))
    return Tasks.over(partial(_call_each, function, finalize), batches).named(name_of(function))


def _batches(cells: Sequence[Span]) -> list[slice]:
    """From the cells alone, so that a run resumes with any number of workers."""
    n_points = cells[-1][1]
    step = max(min(BATCH_POINTS, n_points // FEWEST_BATCHES), n_points // MOST_BATCHES + 1)
    firsts = [i for i in range(1, len(cells)) if cells[i][0] // step > cells[i - 1][0] // step]
    return list(starmap(slice, pairwise([0, *firsts, len(cells)])))


def _call_each[T, U](
    function: Callable[..., T], finalize: Callable[[Iterator[T]], U], calls: list[tuple[Any, ...]]
) -> U:
    with coalesced_writes():
        return finalize(starmap(function, calls))
