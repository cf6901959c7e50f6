"""Builds one search tree over all the rows, in scratch.

Tasks sort each block's rows by cell, then build each cell's subtree; the driver only joins the
roots. A search reads another cell only where its neighbourhood crosses the border.

A *point* is a distinct row, numbered by its place in the tree. Each cell has room for every row
that was sent to it, so numbers are unused after a cell that had repeats.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain, count, pairwise
from typing import NamedTuple, Protocol

import numpy as np

from daskclust.data.checkpoints import checkpointed, resumable
from daskclust.data.objects import coalesced_writes
from daskclust.data.rows import Rows
from daskclust.data.scratch import Scratch, ScratchArray
from daskclust.data.source import Span
from daskclust.neighbors.batches import over_cells
from daskclust.neighbors.buckets import StoredBuckets
from daskclust.neighbors.distinct import distinct_rows
from daskclust.neighbors.tree import LEAF, Tree, build_tree, inverse, whole_leaves
from daskclust.runtime.budget import current_budget
from daskclust.runtime.tasks import Tasks

# Point numbers are 32-bit, and padding takes a few.
MOST_ROWS = 2_000_000_000
# What a task holds for each row besides its values, in units of float64.
BOOKKEEPING_COLUMNS = 8


class StoredTree(NamedTuple):
    points: ScratchArray
    keys: ScratchArray
    boxes: ScratchArray
    links: ScratchArray

    def view(self) -> Tree:
        return Tree(*(array.view() for array in self))


class Entries(NamedTuple):
    """Rows, each standing for `counts` equal ones of which the earliest is `first_rows`."""

    values: ScratchArray
    counts: ScratchArray
    first_rows: ScratchArray


@dataclass(frozen=True)
class BlockMap:
    """Finds the point of each row in one block of the input."""

    span: Span
    entry_of_row: ScratchArray  # counted within the block, whose entries are sorted by cell
    point_of_entry: ScratchArray  # sorted by cell, and then by block
    starts: np.ndarray  # of the block's entries for each cell, in `point_of_entry`
    sizes: np.ndarray

    def points(self) -> np.ndarray:
        points = self.point_of_entry.take(_ranges(self.starts, self.sizes))
        return points.take(self.entry_of_row.rows(*self.span))


@dataclass(frozen=True)
class Index:
    tree: StoredTree  # without nodes if there are buckets
    buckets: StoredBuckets | None
    counts: ScratchArray  # how many rows each point stands for; 0 for unused numbers
    first_rows: ScratchArray
    cells: list[Span]  # the point numbers that are in use
    cell_numbers: np.ndarray  # which of the partition's cells those are
    capacity: int
    blocks: list[BlockMap]

    @property
    def n_rows(self) -> int:
        return self.blocks[-1].span[1]

    @cached_property
    def n_points(self) -> int:
        return sum(stop - start for start, stop in self.cells)


def index_bytes(n_rows: int, n_columns: int) -> int:
    return n_rows * (18 * n_columns + 34)


class SpacePartition(Protocol):
    """Tells the cell of any row."""

    @property
    def n_cells(self) -> int: ...

    @property
    def has_buckets(self) -> bool:
        """Whether a cell is divided into buckets, and not by a tree."""

    @property
    def dtype(self) -> str:
        """One that holds every value exactly."""

    def of_rows(self, block: np.ndarray) -> np.ndarray: ...


def cell_bytes_per_row(n_columns: int, task_bytes: int) -> int:
    """A cell is held three times over while its subtree is built."""
    return max(8 * (3 * n_columns + BOOKKEEPING_COLUMNS), task_bytes)


def build_index(
    rows: Rows, cells: SpacePartition, scratch: Scratch, copies: int, task_bytes: int
) -> Index:
    """With one copy of each row, ties go by a hash of the values, which no order of rows changes.

    With more, that many copies of a row are separate points, and ties go to the earlier row.
    `task_bytes` is what later tasks need for each point of a cell.
    """
    columns = max(BOOKKEEPING_COLUMNS, task_bytes // 64)
    spans = (plan := checkpointed("plan", partial(rows.plan, None, columns))).spans
    shape = (rows.n_rows, rows.n_columns)
    sent = checkpointed("sent", partial(_new_entries, scratch.sibling(), shape, cells.dtype))
    entry_of_row = checkpointed("entries", partial(scratch.array, (rows.n_rows,), np.int32))
    send = partial(_send_block, cells, copies, sent, entry_of_row)
    sending = rows.blocks(plan).map(send, (start for start, _ in spans))
    sizes = np.array(resumable("blocks", sending).compute())
    occupied = np.flatnonzero(sizes.any(axis=0))
    sizes = sizes[:, occupied]  # (blocks, cells)
    current_budget().require(
        "The largest part of the neighbour index",
        task=sizes.sum(axis=0).max() * cell_bytes_per_row(rows.n_columns, task_bytes),
        remedy="use fewer workers",
    )
    sent_starts = np.array(spans)[:, :1] + sizes.cumsum(axis=1) - sizes

    room = np.array([whole_leaves(size) for size in sizes.sum(axis=0)])
    cell_starts, capacity = room.cumsum() - room, int(room.sum())
    make_room = partial(_new_room, scratch, cells, (capacity, rows.n_columns), len(room))
    made = checkpointed("room", make_room)
    places = list(pairwise([*cell_starts.tolist(), capacity]))
    planting: Tasks[list[tuple[Span, _Subtree | None]]]
    by_cell = (range(len(places)), sent_starts.T, sizes.T)
    planting = over_cells(places, partial(_plant_cell, copies, sent, made), *by_cell, finalize=list)
    used, subtrees = zip(*chain.from_iterable(resumable("cells", planting).compute()), strict=True)
    if not made.buckets:
        with coalesced_writes():
            _join_subtrees(made.tree, subtrees, root=made.tree.links.shape[0] - 1)

    entry_starts = cell_starts + sizes.cumsum(axis=0) - sizes
    blocks = [
        BlockMap(span, entry_of_row, made.point_of_entry, entry_starts[i], sizes[i])
        for i, span in enumerate(spans)
    ]
    _, counts, first_rows = made.points
    return Index(made.tree, made.buckets, counts, first_rows, [*used], occupied, capacity, blocks)


class _Room(NamedTuple):
    """The arrays that each cell's task fills a part of."""

    points: Entries
    tree: StoredTree
    buckets: StoredBuckets | None
    point_of_entry: ScratchArray


def _new_room(
    scratch: Scratch, cells: SpacePartition, shape: tuple[int, int], n_cells: int
) -> _Room:
    points, (capacity, n_columns) = _new_entries(scratch, shape, cells.dtype), shape
    n_nodes, buckets = 2 * capacity // LEAF + n_cells, None
    if cells.has_buckets:
        n_nodes, buckets = 0, StoredBuckets.room(scratch, points.values, n_cells)
    tree = StoredTree(
        points=points.values,
        keys=scratch.array((capacity,), np.float64),
        boxes=scratch.array((n_nodes, 2, n_columns), np.float64),
        links=scratch.array((n_nodes, 2), np.int32),
    )
    return _Room(points, tree, buckets, scratch.array((capacity,), np.int32))


def _new_entries(scratch: Scratch, shape: tuple[int, int], dtype: str) -> Entries:
    return Entries(
        scratch.array(shape, dtype),
        scratch.array(shape[:1], np.int32),
        scratch.array(shape[:1], np.int32),
    )


def _send_block(
    cells: SpacePartition,
    copies: int,
    sent: Entries,
    entry_of_row: ScratchArray,
    block: np.ndarray,
    first_row: int,
) -> np.ndarray:
    # Merging repeats here keeps a row with millions of copies from swamping its cell.
    distinct = distinct_rows(block, np.ones(len(block), np.int32), copies)
    cell_of_kept = cells.of_rows(block).take(distinct.kept)
    order = np.argsort(cell_of_kept.astype(np.min_scalar_type(cells.n_cells)), kind="stable")
    kept = distinct.kept.take(order)
    sent.values.write(first_row, block.take(kept, axis=0))
    sent.counts.write(first_row, distinct.counts.take(order))
    sent.first_rows.write(first_row, first_row + kept)
    entry_of_row.write(first_row, inverse(order).take(distinct.of_row))
    return np.bincount(cell_of_kept, minlength=cells.n_cells)


class _Subtree(NamedTuple):
    box: np.ndarray
    links: np.ndarray  # of its root
    root: int


def _plant_cell(
    copies: int,
    sent: Entries,
    room: _Room,
    place: Span,
    cell: int,
    sent_starts: np.ndarray,
    sizes: np.ndarray,
) -> tuple[Span, _Subtree | None]:
    start, entries = place[0], _ranges(sent_starts, sizes)
    values, counts, first_rows = (array.take(entries) for array in sent)
    distinct = distinct_rows(values := values.astype(np.float64, copy=False), counts, copies)
    values, first_rows = values.take(distinct.kept, axis=0), first_rows.take(distinct.kept)
    keys = distinct.hashes if copies == 1 else first_rows
    if room.buckets:
        order, subtree = room.buckets.fill(cell, start, values, distinct.hashes), None
        room.tree.points.write(start, values.take(order, axis=0))
    else:
        order, subtree = _write_subtree(room.tree, start, values, keys)
    room.tree.keys.write(start, keys.take(order))
    room.points.counts.write(start, distinct.counts.take(order))
    room.points.first_rows.write(start, first_rows.take(order))
    room.point_of_entry.write(start, start + inverse(order).take(distinct.of_row))
    return (start, start + len(order)), subtree


def _write_subtree(
    tree: StoredTree, start: int, values: np.ndarray, keys: np.ndarray
) -> tuple[np.ndarray, _Subtree]:
    subtree, order = build_tree(values, keys)
    first_node = 2 * start // LEAF
    is_leaf = subtree.links[:, :1] < 0
    links = subtree.links + np.where(is_leaf, (-start, start), first_node)
    tree.points.write(start, subtree.points)
    tree.boxes.write(first_node, subtree.boxes)
    tree.links.write(first_node, links)
    return order, _Subtree(subtree.boxes[-1].copy(), links[-1].copy(), first_node + len(links) - 1)


def _join_subtrees(tree: StoredTree, subtrees: Sequence[_Subtree], root: int) -> None:
    """Write the top of the tree into the nodes that end with `root`."""
    free_nodes = count(root + 1 - max(len(subtrees) - 1, 1))

    def add_node(box: np.ndarray, links: np.ndarray) -> tuple[int, np.ndarray]:
        node = next(free_nodes)
        tree.boxes.write(node, box[None])
        tree.links.write(node, links[None])
        return node, box

    def join(parts: Sequence[_Subtree]) -> tuple[int, np.ndarray]:
        if len(parts) == 1:
            return parts[0].root, parts[0].box
        a, box_a = join(parts[: len(parts) // 2])
        b, box_b = join(parts[len(parts) // 2 :])
        box = np.array([np.minimum(box_a[0], box_b[0]), np.maximum(box_a[1], box_b[1])])
        return add_node(box, np.array([a, b]))

    if len(subtrees) == 1:
        add_node(subtrees[0].box, subtrees[0].links)
    else:
        join(subtrees)


def _ranges(starts: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The concatenation of `range(start, start + size)`."""
    joined: np.ndarray = np.repeat(starts - sizes.cumsum() + sizes, sizes) + np.arange(sizes.sum())
    return joined
