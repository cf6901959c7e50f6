"""Per-row results that no longer depend on the input or on a cluster."""

from itertools import accumulate

import dask.array as da
import numpy as np

from daskclust.data.rows import RowValues, gather
from daskclust.data.scratch import Scratch, hold, require_scratch_space, room_to_hold
from daskclust.runtime.budget import current_budget
from daskclust.runtime.schedulers import shares_memory
from daskclust.runtime.tasks import Tasks


def detached(values: RowValues) -> RowValues:
    """The same values, computed now and kept by this process, in memory or else in scratch."""
    if isinstance(values, np.ndarray):
        return values
    if not shares_memory() and 4 * values.nbytes <= current_budget().driver:
        # Chunks inside the graph also reach workers that share no disk with this process.
        return da.from_array(gather(values), values.chunks, name=False)
    if values.nbytes < room_to_hold():
        copy = hold(np.empty(values.shape, values.dtype))
    else:
        require_scratch_space("Keeping the labels", values.nbytes)
        copy = Scratch(on_disk=True).array(values.shape, values.dtype)
    *starts, _ = borders = list(accumulate(values.chunks[0], initial=0))
    chunks = Tasks.of_array(values).streamed(values.nbytes // len(values) * values.chunksize[0])
    for start, chunk in zip(starts, chunks, strict=True):
        copy.write(start, chunk)
    reads = Tasks.over(copy.rows, starts, borders[1:])
    return reads.to_array(values.chunks[0], values.dtype, values.shape[1:])
