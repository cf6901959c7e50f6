"""Dask arrays as input, however they are chunked."""

from itertools import accumulate

import dask.array as da
import numpy as np
import zarr
from dask.task_spec import DataNode

from daskclust.data.source import ChunkedSource, Source
from daskclust.errors import shown
from daskclust.inputs.formats.zarr_arrays import require_all_chunks
from daskclust.inputs.table import matrix_shape
from daskclust.runtime.tasks import Tasks


def dask_source(array: da.Array, is_sparse: bool) -> Source:
    if array.ndim == 1:
        array = array[:, None]
    if np.isnan(array.shape).any():
        array = array.copy().compute_chunk_sizes()
    shape = matrix_shape(array, "the input")
    for value in () if is_sparse else array.__dask_graph__().values():
        stored = value.value if isinstance(value, DataNode) else value
        if isinstance(stored, zarr.Array):
            require_all_chunks(stored, shown(stored.store_path))
    return ChunkedSource(
        shape=shape,
        chunk_starts=list(accumulate(array.chunks[0][:-1], initial=0)),
        chunks=Tasks.of_array(array),
    )
