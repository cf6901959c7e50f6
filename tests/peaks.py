"""Predicted and measured memory. This runs in a process of its own, with blocks of full size."""

import tracemalloc
import warnings
from typing import NamedTuple

import numpy as np
import zarr

from daskclust import configure, open_data
from daskclust.runtime.budget import PROCESS_BYTES, current_budget
from daskclust.workflow.plan import plan_step


class Usage(NamedTuple):
    """In bytes, beyond what an idle process takes."""

    measured: int
    predicted: int
    allowed: int
    on_disk: bool


def stored_blobs(folder, n, d, k):
    rng = np.random.default_rng(0)
    X = 10 * rng.normal(size=(k, d))[np.arange(n) % k] + rng.normal(size=(n, d))
    return zarr.create_array(folder / "x.zarr", data=X, chunks=(2**17 // d, d), compressors=None)


def peak_bytes(function):
    """Of a second call, since the first may compile. Kernels allocate nothing that this misses."""
    warnings.simplefilter("ignore")
    function()
    tracemalloc.start()
    try:
        function()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def of_fit(model, shape, memory, folder):
    array = stored_blobs(folder, *shape)
    with configure(memory=memory, workers=2, scratch=folder):
        rows = open_data(array).outline
        plan = plan_step("", rows, model._footprint(rows))
        measured = peak_bytes(lambda: model.fit(array))
    on_disk = plan.scratch > 0 or not plan.stays_in_memory
    return Usage(measured, plan.memory - PROCESS_BYTES, plan.budget - PROCESS_BYTES, on_disk)


def of_pass(model, method, shape, memory, folder):
    """The peak of one task at a time, and a task's share of the budget."""
    array = stored_blobs(folder, *shape)
    with configure(memory=memory, workers=1, scratch=folder):
        values = getattr(model.fit(array[:2000]), method)(array)
        measured = peak_bytes(lambda: values.sum().compute(scheduler="synchronous"))
        return measured, current_budget().task
