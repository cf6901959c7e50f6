"""Gives every point its group."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from daskclust.data.scratch import Scratch, ScratchArray
from daskclust.data.source import Span
from daskclust.legclust.condense import STRAY, Condensed
from daskclust.legclust.elementary import Elementary
from daskclust.neighbors.finder import Finder
from daskclust.neighbors.index import Index
from daskclust.runtime.tasks import Tasks


def assign_groups(
    index: Index,
    finder: Finder,
    elementary: Elementary,
    condensed: Condensed,
    group_of_branch: np.ndarray,
    scratch: Scratch,
) -> tuple[ScratchArray, np.ndarray]:
    """The group of each point, and the rows of each group. A stray joins the nearest point's."""
    temporary = scratch.sibling()
    known = temporary.array((index.capacity,), np.float64)
    tables = (temporary.store(condensed.branch_of_cluster), np.append(group_of_branch, STRAY))
    Tasks.over(partial(_look_up, elementary.of_point, tables, known), index.cells).compute()
    groups = scratch.array((index.capacity,), np.int32)
    adopt = partial(_adopt_strays, finder, index.counts, known, groups, condensed.n_groups)
    return groups, Tasks.over(adopt, index.cells).reduce(np.add)


def renumber_groups(
    index: Index, groups: ScratchArray, numbers: np.ndarray, scratch: Scratch
) -> ScratchArray:
    renumbered = scratch.array((index.capacity,), np.int32)
    Tasks.over(partial(_look_up, groups, [numbers], renumbered), index.cells).compute()
    return renumbered


def _look_up(
    of_point: ScratchArray,
    tables: Sequence[ScratchArray | np.ndarray],
    out: ScratchArray,
    cell: Span,
) -> None:
    """Pass each point's value through the tables in turn."""
    values = of_point.rows(*cell)
    for table in tables:
        values = table.take(values)
    out.write(cell[0], values)


def _adopt_strays(
    finder: Finder,
    counts: ScratchArray,
    known: ScratchArray,
    out: ScratchArray,
    n_groups: int,
    cell: Span,
) -> np.ndarray:
    all_groups = known.view()
    groups = known.rows(*cell).copy()
    strays = np.flatnonzero(groups == STRAY)
    found = finder.around_points(cell[0] + strays, 1, all_groups)
    groups[strays] = all_groups[found.points[:, 0]]
    out.write(cell[0], groups)
    return np.bincount(groups.astype(np.intp), counts.rows(*cell), n_groups).astype(np.int64)
