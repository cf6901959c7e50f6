"""Tasks on a Dask worker keep only a window of each mapped file resident."""

import pickle

import numpy as np
import psutil
import pytest
from distributed import Client, LocalCluster

from daskclust import LEGClust
from daskclust.data.scratch import Scratch
from daskclust.neighbors import batches, graph
from daskclust.runtime import pages

MIB = 2**20


def peak_growth(array, rows):
    """Of the resident mapped bytes, as seen before each release and at the end."""
    process, release, view = psutil.Process(), pages.release, array.view()
    sizes = [process.memory_info().shared]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            pages, "release", lambda a: sizes.append(process.memory_info().shared) or release(a)
        )
        taken = pages.take(view, rows)
    return taken, max(*sizes, process.memory_info().shared) - sizes[0]


def test_a_gather_on_a_worker_stays_within_its_share():
    values = np.arange(8 * MIB, dtype=float).reshape(-1, 8)
    array = Scratch(on_disk=True).store(values)
    rows = np.random.default_rng(0).integers(-1, len(values), size=(5000, 3))
    assert peak_growth(array, rows)[1] > 60 * MIB
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp://"}
    with (
        LocalCluster(
            n_workers=1, threads_per_worker=32, processes=False, memory_limit="4GiB", **options
        ) as cluster,
        Client(cluster) as client,
    ):
        taken, growth = client.submit(lambda: peak_growth(array, rows)).result()
    np.testing.assert_array_equal(taken, values[rows])
    assert growth < 16 * MIB


@pytest.mark.parametrize(
    ("n_columns", "neighbors"), [(3, "exact"), (9, "exact"), (9, "approximate")]
)
def test_windows_change_no_result(n_columns, neighbors, on_disk, monkeypatch):
    X, new = np.random.default_rng(0).normal(size=(2, 1500, n_columns))

    def results():
        model = LEGClust(4, neighbors=neighbors).fit(X)
        return model.labels_, model.layers_, model.predict(new), model.predict(new[:1])

    expected, releases, release = results(), [], pages.release
    monkeypatch.setattr(pages, "window_bytes", lambda: 4096)
    monkeypatch.setattr(pages, "release", lambda *each: releases.append(release(*each)))
    for found, whole in zip(results(), expected, strict=True):
        np.testing.assert_array_equal(found, whole)
    assert len(releases) > 50


def test_a_merging_task_is_no_larger_for_more_cells(on_disk, monkeypatch):
    """A worker unpickles each task for itself, and keeps it until all cells are done."""
    sizes = {}

    def measured(_, tasks):
        if tasks.name == "_shrink":
            sizes[len(tasks.nodes)] = len(pickle.dumps(tasks.nodes[0]))
        return tasks

    monkeypatch.setattr(graph, "resumable", measured)
    monkeypatch.setattr(batches, "BATCH_POINTS", 1)
    for n_rows in (300, 3000):
        LEGClust().fit(np.random.default_rng(0).normal(size=(n_rows, 9)))
    few, many = sorted(sizes)
    assert sizes[many] - sizes[few] < many - few
