"""How rows are cut up, and how the tasks over them are run."""

import time

import dask.array as da
import numpy as np
import pytest
from samples import save_zarr

from daskclust import InputError, KMeans, configure, open_data
from daskclust.data.reduction import Reduction
from daskclust.inputs.formats import zarr_arrays
from daskclust.runtime.tasks import Tasks


def test_a_large_chunk_is_decoded_once_under_a_tight_budget(tmp_path, monkeypatch, on_disk):
    X = np.random.default_rng(0).normal(size=(300_000, 4))
    path = save_zarr(tmp_path / "x.zarr", X, chunks=(150_000, 4))
    reads, read = [], zarr_arrays._read_rows
    monkeypatch.setattr(zarr_arrays, "_read_rows", lambda *a: reads.append(a[-2:]) or read(*a))
    with configure(memory="320MiB", workers=1):
        total = (
            open_data(path)
            .rows("error")
            .resident()
            .reduce(Reduction("sum", lambda block, _: block.sum(0)))
        )
    assert reads == [(0, 150_000), (150_000, 300_000)]
    np.testing.assert_allclose(total, X.sum(axis=0))


@pytest.mark.parametrize("count", [1, 2, 4, 5, 17, 100])
def test_a_reduction_keeps_the_order(count):
    tasks = Tasks.over(lambda number: (number,), range(count))
    assert tasks.reduce(lambda a, b: a + b) == tuple(range(count))


def test_a_failure_ends_the_tasks_that_wait():
    started = []

    def work(number):
        started.append(number)
        if number == 0:
            raise ValueError("the first")
        time.sleep(0.01)

    with configure(workers=2), pytest.raises(ValueError, match="the first"):
        Tasks.over(work, range(5000)).compute()
    assert len(started) < 5000


def test_input_may_itself_call_a_model():
    X = np.random.default_rng(0).normal(size=(2000, 2))
    inner = KMeans(3, random_state=0).fit(X)
    distances = da.from_array(X, (500, 2)).map_blocks(inner.transform, chunks=(500, 3), meta=X[:0])
    with configure(workers=2):
        found = KMeans(2, random_state=0).fit(distances)
    assert found.inertia_ == pytest.approx(
        KMeans(2, random_state=0).fit(inner.transform(X)).inertia_
    )


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize(("value", "named"), [(np.nan, "NaN"), (np.inf, "inf"), (-np.inf, "-inf")])
def test_float32_is_checked_while_it_is_converted(value, named, order):
    X = np.random.default_rng(0).normal(size=(999, 5)).astype(np.float32, order=order)
    np.testing.assert_array_equal(open_data(X).to_dask(), X)
    X[998, 4] = value
    with pytest.raises(InputError, match=rf"Row 998 .* column 4 .*{named}"):
        KMeans(2).fit(X)
