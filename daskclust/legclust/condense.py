"""Reduces the full merge tree to the splits whose two sides are both large enough.

Its leaves are *groups*: the smallest clusters that any cut can give. A small branch that joined
above a split belongs to no group, and its points are *strays*. An *island* is a group although it
is small, because it has next to no edges to the rest.
"""

from typing import NamedTuple

import numpy as np

from daskclust.data.scratch import Scratch, ScratchArray
from daskclust.legclust.union_find import find
from daskclust.runtime.jit import inline, kernel

STRAY = -1
# A branch is a group if it has no children. Children come before their parent.
BRANCH = np.dtype(
    [
        ("children", np.int32, 2),
        ("similarity", np.float64),
        ("size", np.float64),
        ("key", np.float64),
        ("rows", np.int32),
    ],
    align=True,
)


ISOLATION = 50  # an island's next merge is this many times weaker than its last


class Limits(NamedTuple):
    """The fewest rows of a group."""

    usual: int
    island: int


class Condensed(NamedTuple):
    branches: np.ndarray
    branch_of_cluster: np.ndarray  # the group of each elementary cluster, or STRAY

    @property
    def n_groups(self) -> int:
        return int((self.branches["children"][:, 0] < 0).sum())


class _Replay(NamedTuple):
    """The state of each cluster while the merges are replayed."""

    clusters: np.ndarray  # the cohesion is -1 once a cluster is gone
    branch_of: np.ndarray  # STRAY while the cluster is small
    parents: np.ndarray  # joins elementary clusters that end in the same group
    group_of: np.ndarray  # of each set in `parents`
    branches: np.ndarray


def condense(
    clusters: ScratchArray,
    merges: list[ScratchArray],
    n_rows: int,
    limits: Limits,
    scratch: Scratch,
) -> Condensed:
    shape = clusters.shape
    state = _Replay(
        scratch.workspace(shape, clusters.dtype),
        branch_of=scratch.workspace(shape, np.int32),
        parents=scratch.workspace(shape, np.int32),
        group_of=scratch.workspace(shape, np.int32),
        branches=scratch.workspace((2 * min(n_rows // limits.island, shape[0]),), BRANCH),
    )
    state.clusters[:] = clusters.view()
    n_branches = _begin(state, limits.usual)
    for part in merges:
        n_branches = _replay(state, part.view(), limits, n_branches)
    n_branches = _resolve(state, limits.island, n_branches)
    return Condensed(np.array(state.branches[:n_branches]), state.branch_of)


@kernel
def _begin(state: _Replay, min_size: int) -> int:
    n_branches = 0
    for cluster in range(len(state.clusters)):
        state.parents[cluster] = cluster
        state.branch_of[cluster] = state.group_of[cluster] = STRAY
        n_branches = _make_group(state, cluster, min_size, n_branches)
    return n_branches


@kernel
def _replay(state: _Replay, merges: np.ndarray, limits: Limits, n_branches: int) -> int:
    for i in range(len(merges)):
        kept, gone, similarity = merges[i].kept, merges[i].gone, merges[i].similarity
        for side in (kept, gone):
            if state.clusters[side].cohesion > ISOLATION * similarity:
                n_branches = _make_group(state, side, limits.island, n_branches)
        whole, part = state.clusters[kept], state.clusters[gone]
        whole.cohesion, part.cohesion = similarity, -1
        whole.size, whole.rows = whole.size + part.size, whole.rows + part.rows
        whole.key = max(whole.key, part.key)
        a, b = state.branch_of[kept], state.branch_of[gone]
        large = max(a, b)
        if a != STRAY and b != STRAY:
            _record(state, kept, n_branches, a, b, similarity)
            n_branches += 1
        elif large != STRAY and state.branches[large].children[0] >= 0:
            state.branch_of[kept] = large
        else:
            if large == STRAY and whole.rows >= limits.usual:
                large = n_branches
                n_branches += 1
            state.parents[gone], state.group_of[kept] = kept, large
            if large != STRAY:
                _record(state, kept, large, -1, -1, np.inf)
    return n_branches


@inline
def _record(state: _Replay, cluster: int, number: int, a: int, b: int, similarity: float) -> None:
    branch, source = state.branches[number], state.clusters[cluster]
    branch.children[0], branch.children[1], branch.similarity = a, b, similarity
    branch.size, branch.key, branch.rows = source.size, source.key, source.rows
    state.branch_of[cluster] = number


@inline
def _make_group(state: _Replay, cluster: int, min_size: int, n_branches: int) -> int:
    """Make it a group, unless it is one or too small. Returns the new number of branches."""
    if state.branch_of[cluster] != STRAY or state.clusters[cluster].rows < min_size:
        return n_branches
    state.group_of[cluster] = n_branches
    _record(state, cluster, n_branches, -1, -1, np.inf)
    return n_branches + 1


@kernel
def _resolve(state: _Replay, island_size: int, n_branches: int) -> int:
    for cluster in range(len(state.parents)):
        if state.clusters[cluster].cohesion >= 0:  # a whole component
            n_branches = _make_group(state, cluster, island_size, n_branches)
    for cluster in range(len(state.parents)):
        state.branch_of[cluster] = state.group_of[find(state.parents, cluster)]
    return n_branches
