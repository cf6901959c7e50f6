"""Per-row results that no longer depend on the input or on a cluster."""

from itertools import accumulate, pairwise

import dask.array as da
import numpy as np

from daskclust.data.rechunking import before_rechunking
from daskclust.data.rows import RowValues, gather
from daskclust.data.scratch import collect_held
from daskclust.runtime.budget import current_budget
from daskclust.runtime.schedulers import shares_memory
from daskclust.runtime.tasks import Tasks


def detached(values: RowValues) -> RowValues:
    """The same values, computed now and kept by this process, in memory or else in scratch."""
    return values if isinstance(values, np.ndarray) else before_rechunking(_detached, values)


def _detached(values: da.Array) -> da.Array:
    if not shares_memory() and 4 * values.nbytes <= current_budget().driver:
        # Chunks inside the graph also reach workers that share no disk with this process.
        return da.from_array(gather(values), values.chunks, name=False)
    spans = list(pairwise(accumulate(values.chunks[0], initial=0)))
    dtype, row = values.dtype, values.shape[1:]
    copy = collect_held("Keeping the labels", Tasks.of_array(values), spans, dtype, row)
    return copy.read(spans).to_array(values.chunks[0], dtype, row)
