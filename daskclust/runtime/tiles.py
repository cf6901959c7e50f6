"""Tiles: a few hundred rows, transposed so that vector lanes run across rows."""

import numpy as np

from daskclust.runtime.jit import inline, kernel
from daskclust.runtime.simd import (
    LANES,
    WIDE,
    Vector,
    aligned,
    fma,
    item,
    load_wide,
    transpose_square,
    wide,
)

MOST_TILE_ROWS = 256
TILE_VALUES = 2**21  # beyond this, a tile has fewer rows, so that very wide ones fit a task
CACHED_VALUES = 2**15  # of the rows in a tile, if they are to stay in the second cache
# A spare cache line keeps the lines of a tile from competing for the same cache sets.
SPARE_LANES = 8
# Matrix kernels take four columns at a time.
COLUMN_STEP = 4


def padded(n_columns: int) -> int:
    return -(-n_columns // COLUMN_STEP) * COLUMN_STEP


def new_tile(height: int, cached_lines: int) -> np.ndarray:
    fitting = min(TILE_VALUES // height, CACHED_VALUES // max(cached_lines, 1), MOST_TILE_ROWS)
    return aligned(height, max(fitting // WIDE, 1) * WIDE + SPARE_LANES)


@inline
def tile_rows(tile: np.ndarray) -> int:
    return tile.shape[1] - SPARE_LANES


@kernel
def fill_tile(rows: np.ndarray, tile: np.ndarray) -> int:
    """Copy the rows and return their number. Later lanes keep old values."""
    count, n_columns = rows.shape
    square_rows = count - count % LANES if n_columns >= LANES else 0
    for row in range(0, square_rows, LANES):
        for column in range(0, n_columns, LANES):
            left = min(column, n_columns - LANES)  # the last square may overlap the one before
            transpose_square(rows, (row, left), tile, (left, row))
    for column in range(n_columns):
        line = tile[column, square_rows:]
        for row in range(count - square_rows):
            line[row] = item(rows, (square_rows + row, column))
    return count


@inline
def squared_distance(
    tile: np.ndarray, row: int, centers: np.ndarray, center: int, n_columns: int
) -> Vector:
    """From a wide vector of the tile's rows to one centre."""
    even = odd = wide(0.0)  # two sums, so that no addition waits for the one before it
    for column in range(0, n_columns, 2):
        difference = load_wide(tile, (column, row)) - item(centers, (center, column))
        even = fma(difference, difference, even)
        if column + 1 < n_columns:
            difference = load_wide(tile, (column + 1, row)) - item(centers, (center, column + 1))
            odd = fma(difference, difference, odd)
    return even + odd
