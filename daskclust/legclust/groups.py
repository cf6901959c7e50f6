"""Gives every point its group."""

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
    known = scratch.sibling().array((index.capacity,), np.float64)
    group_or_stray = np.append(group_of_branch, STRAY)
    for cell in index.cells:
        branches = condensed.branch_of_cluster.take(elementary.of_point.rows(*cell))
        known.write(cell[0], group_or_stray.take(branches))
    groups = scratch.array((index.capacity,), np.int32)
    adopt = partial(_adopt_strays, finder, index.counts, known, groups, condensed.n_groups)
    return groups, Tasks.over(adopt, index.cells).reduce(np.add)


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
