"""The second level of a large index: each cell's points in Voronoi *buckets* of a few hundred."""

from typing import NamedTuple

import numpy as np

from daskclust.data.scratch import Scratch, ScratchArray
from daskclust.neighbors.metrics import as_queries, nearest_center, round_off, working_type

BUCKET_ROWS = 256
SAMPLE_ROWS_PER_BUCKET = 32


class StoredBuckets(NamedTuple):
    """Numbers are unused after a cell that has fewer buckets than it has room for."""

    centers: ScratchArray
    spans: ScratchArray  # (buckets, 2) their points
    extents: ScratchArray  # how far those lie from the centre
    of_cells: ScratchArray  # (cells, 2) the buckets of each

    @staticmethod
    def room(scratch: Scratch, points: ScratchArray, n_cells: int) -> StoredBuckets:
        count = points.shape[0] // BUCKET_ROWS + n_cells
        return StoredBuckets(
            scratch.array((count, points.shape[1]), working_type(points.dtype)),
            scratch.array((count, 2), np.int64),
            scratch.array((count,), np.float64),
            scratch.array((n_cells, 2), np.int64),
        )

    def fill(self, cell: int, start: int, values: np.ndarray, hashes: np.ndarray) -> np.ndarray:
        """Divide the cell whose points are numbered from `start`. Returns their order."""
        centers = _centers(values := as_queries(values, self.centers.dtype), hashes)
        buckets, squares = nearest_center(values, centers)
        # Central points come first: they are the likeliest neighbours, and rule out the rest.
        order = np.argsort(squares, kind="stable")
        order = order[np.argsort(buckets[order].astype(np.uint16), kind="stable")]
        sizes = np.bincount(buckets, minlength=len(centers))
        centers, sizes = centers[sizes > 0], sizes[sizes > 0]
        stops, first = sizes.cumsum(), start // BUCKET_ROWS + cell
        self.centers.write(first, centers)
        self.spans.write(first, start + np.c_[stops - sizes, stops])
        self.extents.write(first, np.sqrt(squares[order[stops - 1]]))
        self.of_cells.write(cell, np.array([[first, first + len(sizes)]]))
        return order


def _centers(values: np.ndarray, hashes: np.ndarray) -> np.ndarray:
    count = min(max(len(values) // BUCKET_ROWS, 1), 2**16)
    sample = values[np.argsort(hashes)[: SAMPLE_ROWS_PER_BUCKET * count]]
    return round_off(sample, sample[:count])[0]
