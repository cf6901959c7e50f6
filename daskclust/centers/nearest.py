"""The nearest centre of each row in a step of rows.

It is always the one that exact differences give. A float32 matrix product finds it several times
faster, and is trusted only where the runner-up lies beyond all its rounding error. A bundle of
centres is left out if its bounding ball is farther from every row than a centre already found.
For a few centres of many columns, the differences alone are quicker.
"""

import math
from typing import NamedTuple

import numpy as np

from daskclust.centers.bundles import Bundles
from daskclust.runtime.jit import inline, kernel
from daskclust.runtime.simd import (
    LANES,
    WIDE,
    Vector,
    aligned,
    all_lanes,
    any_lane,
    fma,
    item,
    lane_bits,
    larger,
    load,
    load_wide,
    narrow,
    prefetch,
    prefetch_row,
    smaller,
    sqrt,
    square_between,
    store,
    to_float32,
    to_int32,
    where,
    wide_float32,
)
from daskclust.runtime.tiles import fill_tile

# The product takes this many centres at a time.
CENTER_STEP = 4
# Few enough rows at a time that they stay in the nearest cache until they are added up.
ROW_STEP = 2 * WIDE
# Without the product, a row is not transposed. That pays from this many columns for each centre,
# up to so many centres, and a step of fewer rows then stays in the cache.
DIRECT_COLUMNS, MOST_DIRECT_CENTERS, DIRECT_STEP = 64, 24, 4

type Ranking = tuple[Vector, Vector, Vector]  # the nearest so far, its score, the runner-up's


class Workspace(NamedTuple):
    """A *slot* holds a centre. Slots go bundle by bundle, and the bundles' means come last."""

    centers: np.ndarray  # its lines are padded to whole vectors
    in_slot: np.ndarray  # the centre, or -1 where a bundle is padded to whole steps
    borders: np.ndarray  # between the bundles' slots
    sizes: np.ndarray  # of the bundles
    means: np.ndarray  # of each bundle, and in a last line of all, which is the origin
    radii: np.ndarray  # of each bundle's ball, scaled
    offsets32: np.ndarray  # float32, by slot: minus the scaled offset from the origin, under 1 long
    halves: np.ndarray  # float32: half their squared lengths, or infinite in an empty slot
    gathered: np.ndarray  # a step of rows that do not follow each other
    tile: np.ndarray  # empty if there is no product
    rows32: np.ndarray  # float32: a wide vector of rows, as scaled offsets from the origin
    mean_scores: np.ndarray  # float32: of those rows, for each bundle's mean
    is_visited: np.ndarray
    nearest: np.ndarray  # int32, for the rows of one step


def new_workspace(centers: np.ndarray, bundles: Bundles) -> Workspace:
    (k, d), n_bundles = centers.shape, len(bundles.leaders)
    own = aligned(k, -(-d // LANES) * LANES)
    own[:, :d] = centers
    n_slots = k + CENTER_STEP * (n_bundles + 1) + n_bundles
    is_direct = k <= min(d // DIRECT_COLUMNS, MOST_DIRECT_CENTERS)
    tile_shape = (0 if is_direct else d, ROW_STEP)
    space = Workspace(
        centers=own,
        in_slot=np.full(n_slots, -1, np.int32),
        borders=np.zeros(n_bundles + 1, np.intp),
        sizes=np.bincount(bundles.of_center),
        means=np.empty((n_bundles + 1, own.shape[1])),
        radii=np.empty(n_bundles, np.float32),
        offsets32=np.zeros((n_slots, d), np.float32),
        halves=np.full(n_slots, np.inf, np.float32),
        gathered=np.empty((ROW_STEP if n_bundles > 1 else 0, d)),
        tile=aligned(*tile_shape),
        rows32=aligned(*tile_shape, dtype=np.float32),
        mean_scores=np.empty((n_bundles + CENTER_STEP, ROW_STEP), np.float32),
        is_visited=np.ones(n_bundles, bool),
        nearest=np.empty(DIRECT_STEP if is_direct else ROW_STEP, np.int32),
    )
    _fill_slots(bundles.of_center, space.in_slot, space.borders)
    return space


@kernel
def _fill_slots(bundle_of_center: np.ndarray, in_slot: np.ndarray, borders: np.ndarray) -> None:
    slot = 0
    for bundle in range(len(borders) - 1):
        for center in range(len(bundle_of_center)):
            if bundle_of_center[center] == bundle:
                in_slot[slot] = center
                slot += 1
        slot = borders[bundle + 1] = -(-slot // CENTER_STEP) * CENTER_STEP


@kernel
def prepare_centers(space: Workspace) -> float:
    """Fill in what follows from the centres. Returns the factor by which offsets are scaled."""
    centers, means, borders = space.centers, space.means, space.borders
    n_bundles, longest = len(space.radii), 1e-300
    means[:] = 0.0
    for bundle in range(n_bundles):
        members = space.in_slot[borders[bundle] : borders[bundle] + space.sizes[bundle]]
        for center in members:
            for column in range(centers.shape[1]):
                means[bundle, column] += item(centers, (center, column)) * (1 / len(members))
        for column in range(centers.shape[1]):
            means[n_bundles, column] += means[bundle, column] * (len(members) / len(centers))
    for center in range(len(centers)):
        longest = max(square_between(centers, center, means, n_bundles), longest)
    scale = longest**-0.5
    for bundle in range(n_bundles):
        widest = 0.0
        for slot in range(borders[bundle], borders[bundle] + space.sizes[bundle]):
            center = space.in_slot[slot]
            _fill_slot(slot, centers, center, scale, space)
            widest = max(widest, square_between(centers, center, means, bundle))
        _fill_slot(borders[-1] + bundle, means, bundle, scale, space)
        space.radii[bundle] = math.sqrt(widest) * scale
    return scale


@inline
def _fill_slot(slot: int, rows: np.ndarray, row: int, scale: float, space: Workspace) -> None:
    origin, line = len(space.radii), space.offsets32[slot]
    space.halves[slot] = square_between(rows, row, space.means, origin) * scale * scale / 2
    for column in range(len(line)):
        line[column] = (item(space.means, (origin, column)) - item(rows, (row, column))) * scale


@inline
def assign_rows(
    block: np.ndarray, order: np.ndarray, start: int, scale: float, space: Workspace
) -> int:
    """Fill `space.nearest` for one step of rows, and return their number."""
    if len(space.tile) == 0:
        return _assign_directly(block[start : start + DIRECT_STEP], space.centers, space.nearest)
    rows, n_columns = block[start : start + ROW_STEP], block.shape[1]
    upcoming, fetched = block[start + 2 * ROW_STEP : start + 3 * ROW_STEP], 0
    if len(order):
        _gather(block, order[start : start + 2 * ROW_STEP], space.gathered)
        count, upcoming = fill_tile(space.gathered[: len(rows)], space.tile), block[:0]
    else:
        count = fill_tile(rows, space.tile)
    n_bundles, borders = len(space.radii), space.borders
    per_step = -(-ROW_STEP * n_columns * CENTER_STEP // borders[-1])
    lengths = _rows_to_float32(scale, space)
    # Twice the error of a score is under (d + 4) roundings of 2 + the row's squared length.
    error = (lengths + 2.0) * ((n_columns + 4) * 2.0**-23)
    ranking = (wide_float32(0.0), wide_float32(np.inf), wide_float32(np.inf))
    if n_bundles > 1:
        _choose_nearest_bundles(space)
    # The bundles with the nearest means come first, and then those that they do not rule out.
    for sweep in range(min(n_bundles, 2)):
        reach = sqrt(fma(ranking[1] + error, 2.0, lengths) + error) if sweep else lengths
        for bundle in range(n_bundles):
            if sweep == 0:
                is_due = space.is_visited[bundle]
            else:
                square = fma(load_wide(space.mean_scores, (bundle, 0)) - error, 2.0, lengths)
                limit = reach + space.radii[bundle]
                is_due = not (space.is_visited[bundle] or all_lanes(limit * limit < square))
                space.is_visited[bundle] |= is_due
            for first in range(borders[bundle], borders[bundle + 1] if is_due else 0, CENTER_STEP):
                fetched = prefetch(upcoming, fetched, per_step)
                ranking = _ranked_step(first, ranking, space)
    nearest, least, second = ranking
    store(space.nearest, (0,), to_int32(nearest))
    if not all_lanes(error < second - least):
        _assign_exactly(~lane_bits(error < second - least), space)
    return count


@kernel
def _assign_directly(rows: np.ndarray, centers: np.ndarray, nearest: np.ndarray) -> int:
    for row in range(len(rows)):
        least, best = np.inf, 0
        for center in range(len(centers)):
            square = square_between(rows, row, centers, center)
            least, best = min(square, least), center if square < least else best
        nearest[row] = best
    return len(rows)


@inline
def row_at(order: np.ndarray, place: int) -> int:
    """An empty order leaves the rows as they are."""
    return item(order, (place,)) if len(order) else place


@kernel
def _gather(block: np.ndarray, rows: np.ndarray, out: np.ndarray) -> None:
    """Copy as many of the rows as fit, and ask the cache for the others."""
    for place in range(min(len(out), len(rows))):
        for column in range(block.shape[1]):
            out[place, column] = item(block, (rows[place], column))
    for row in rows[len(out) :]:
        prefetch_row(block, row)


@kernel
def _choose_nearest_bundles(space: Workspace) -> None:
    scores, least = space.mean_scores, wide_float32(np.inf)
    for bundle in range(0, len(space.radii), CENTER_STEP):
        four = _scores(space.borders[-1] + bundle, space)
        for i in range(CENTER_STEP):
            store(scores, (bundle + i, 0), four[i])
            least = smaller(four[i], least)
    for bundle in range(len(space.radii)):
        space.is_visited[bundle] = any_lane(load_wide(scores, (bundle, 0)) == least)


@inline
def _ranked_step(first: int, ranking: Ranking, space: Workspace) -> Ranking:
    (a, b, c, d), in_slot = _scores(first, space), space.in_slot
    ranking = _ranked(a, item(in_slot, (first,)), ranking)
    ranking = _ranked(b, item(in_slot, (first + 1,)), ranking)
    ranking = _ranked(c, item(in_slot, (first + 2,)), ranking)
    return _ranked(d, item(in_slot, (first + 3,)), ranking)


@inline
def _ranked(score: Vector, center: int, ranking: Ranking) -> Ranking:
    nearest, least, second = ranking
    return (
        where(score < least, center, nearest),
        smaller(score, least),
        smaller(larger(score, least), second),
    )


@inline
def _rows_to_float32(scale: float, space: Workspace) -> Vector:
    """Fill `rows32` from the tile, and return the rows' squared lengths."""
    lengths = wide_float32(0.0)
    for column in range(len(space.tile)):
        origin = item(space.means, (len(space.radii), column))
        offsets = to_float32(
            (load_wide(space.tile, (column, 0)) - origin) * scale,
            (load_wide(space.tile, (column, WIDE)) - origin) * scale,
        )
        store(space.rows32, (column, 0), offsets)
        lengths = fma(offsets, offsets, lengths)
    return lengths


@inline
def _scores(first: int, space: Workspace) -> tuple[Vector, ...]:
    """Half the squared distances to four slots, less what all have in common."""
    offsets32, halves = space.offsets32, space.halves
    a, b = wide_float32(item(halves, (first,))), wide_float32(item(halves, (first + 1,)))
    c, d = wide_float32(item(halves, (first + 2,))), wide_float32(item(halves, (first + 3,)))
    for column in range(offsets32.shape[1]):
        rows = load_wide(space.rows32, (column, 0))
        a = fma(rows, item(offsets32, (first, column)), a)
        b = fma(rows, item(offsets32, (first + 1, column)), b)
        c = fma(rows, item(offsets32, (first + 2, column)), c)
        d = fma(rows, item(offsets32, (first + 3, column)), d)
    return a, b, c, d


@kernel
def _assign_exactly(unsure: int, space: Workspace) -> None:
    """For each narrow vector of rows that has a bit in `unsure`. A tie goes to the first centre."""
    for row in range(0, ROW_STEP, LANES):
        if unsure >> row & (2**LANES - 1) == 0:
            continue
        least, nearest = narrow(np.inf), narrow(0.0)
        for bundle in range(len(space.radii)):
            for place in range(space.sizes[bundle] if space.is_visited[bundle] else 0):
                center, square = space.in_slot[space.borders[bundle] + place], narrow(0.0)
                for column in range(len(space.tile)):
                    gap = load(space.tile, (column, row)) - item(space.centers, (center, column))
                    square = fma(gap, gap, square)
                is_first = (square == least) & (center < nearest)
                nearest = where((square < least) | is_first, center, nearest)
                least = smaller(square, least)
        store(space.nearest, (row,), to_int32(nearest))
