"""Dask arrays as input, however they are chunked."""

from collections.abc import Iterator
from itertools import accumulate
from typing import Any

import dask.array as da
import numpy as np
from dask.task_spec import DataNode

from daskclust.data.source import ChunkedSource, Source
from daskclust.inputs.table import matrix_shape
from daskclust.runtime.tasks import Tasks


def dask_source(array: da.Array) -> Source:
    if array.ndim == 1:
        array = array[:, None]
    if np.isnan(array.shape).any():
        array = array.copy().compute_chunk_sizes()
    return ChunkedSource(
        shape=matrix_shape(array, "the input"),
        chunk_starts=list(accumulate(array.chunks[0][:-1], initial=0)),
        chunks=Tasks.of_array(array),
    )


def ingredients(array: da.Array) -> Iterator[Any]:
    """The objects in its graph, among which are the stored arrays that it was made from."""
    for value in array.__dask_graph__().values():
        yield value.value if isinstance(value, DataNode) else value
