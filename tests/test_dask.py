"""What a user of Dask expects: its tools, its configuration, and its collections."""

import logging
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from dask.diagnostics import Profiler
from dask.utils import key_split
from samples import BLOBS, TRUTH, ari, save_csv

from daskclust import GaussianMixture, KMeans, LEGClust, configure, open_data

MODELS = {
    "gmm": lambda: GaussianMixture(3, random_state=0),
    "kmeans": lambda: KMeans(3, random_state=0),
    "legclust": lambda: LEGClust(3),
}
each_model = pytest.mark.parametrize("new_model", MODELS.values(), ids=MODELS)


@pytest.mark.parametrize(
    ("method", "names"),
    [
        ("gmm", {"preprocess-moments", "start-read", "EM-expectation"}),
        ("kmeans", {"start-read", "k-means-assign"}),
        ("legclust", {"index-send-block", "neighbours-fill", "merge-shrink"}),
    ],
)
def test_the_profiler_shows_the_tasks_by_stage(method, names):
    with configure(workers=2), Profiler() as profile:
        MODELS[method]().fit(open_data(BLOBS, standardize=True))
    assert names <= {key_split(each.key) for each in profile.results}


def threads_of_a_fit():
    with Profiler() as profile:
        KMeans(3).fit(np.tile(BLOBS, (20, 1)))
    return {each.worker_id for each in profile.results}


def test_the_configuration_of_dask_holds():
    with dask.config.set(num_workers=1):
        assert len(threads_of_a_fit()) <= 1
    with dask.config.set(num_workers=3):
        assert 1 <= len(threads_of_a_fit()) <= 3
    with ThreadPoolExecutor(1) as pool, dask.config.set(pool=pool), configure(workers=2):
        assert threads_of_a_fit() == {pool.submit(threading.get_ident).result()}


def counted_input(kind, counts):
    def note(chunk):
        counts.update([float(np.asarray(chunk)[0, 0])] if len(chunk) else [])
        return chunk

    frame = pd.DataFrame(BLOBS, columns=["x", "y"])
    if kind == "dataframe":
        return dd.from_pandas(frame, npartitions=4).map_partitions(note, meta=frame[:0])
    array = da.from_array(BLOBS, (len(BLOBS) // 4, 2)).map_blocks(note, meta=BLOBS[:0])
    return {"array": array, "filtered": array[array[:, 0] < 1e9], "list": [array]}[kind]


@each_model
@pytest.mark.parametrize("kind", ["array", "filtered", "list", "dataframe"])
@pytest.mark.parametrize("fits", [True, False])
def test_a_lazy_input_is_computed_once(new_model, kind, fits, request, monkeypatch, tmp_path):
    if not fits:
        request.getfixturevalue("on_disk")
        monkeypatch.setattr("daskclust.inputs.dask_arrays.COPIES", 2**40)
    data, model = open_data(counted_input(kind, counts := Counter()), pca=2), new_model()
    with configure(scratch=tmp_path):
        model.fit(data)
    assert fits or any(tmp_path.iterdir())
    assert ari(TRUTH, np.asarray(getattr(model, "labels_", TRUTH))) > 0.9
    assert (len(counts), set(counts.values())) == (4, {1})


@each_model
def test_labels_are_assigned_to_the_dataframe_that_they_came_from(new_model):
    frame = pd.DataFrame(BLOBS, columns=["x", "y"])
    ddf, step = dd.from_pandas(frame, npartitions=6), len(frame) // 6
    # Uneven partitions, of which the second and the last are empty.
    ddf = ddf.map_partitions(lambda p: p[(p.index % 7 > 0) & ~(p.index // step).isin([1, 5])])
    model = new_model()
    found = ddf.assign(fitted=model.fit_predict(ddf), new=model.predict(ddf)).compute()
    np.testing.assert_array_equal(found.fitted, found.new)
    np.testing.assert_array_equal(found.new, model.predict(found[["x", "y"]]))


def test_labels_of_a_few_parquet_columns_keep_the_partitions(tmp_path):
    frame = pd.DataFrame(np.tile(BLOBS, 3), columns=list("xyabcd"))
    dd.from_pandas(frame, npartitions=6).to_parquet(tmp_path)
    ddf, model = dd.read_parquet(tmp_path), KMeans(3)
    found = ddf.assign(cluster=model.fit_predict(ddf[["x", "y"]])).compute()
    np.testing.assert_array_equal(found.cluster, model.predict(frame[["x", "y"]]))


@each_model
def test_results_keep_the_chunks_of_an_array(new_model):
    array, model = da.from_array(BLOBS, ((7, 100, 1, len(BLOBS) - 108), (1, 1))), new_model()
    assert model.fit_predict(array).chunks == model.predict(array).chunks == array.chunks[:1]
    for method in {"predict_proba", "transform"}.intersection(dir(model)):
        assert getattr(model, method)(array).chunks == (array.chunks[0], (3,))


def test_results_in_many_chunks_are_the_same_whole_and_in_parts():
    model = KMeans(3).fit(BLOBS)
    labels, expected = model.predict(da.from_array(BLOBS, (7, 2))), model.predict(BLOBS)
    with Profiler() as profile:
        np.testing.assert_array_equal(labels, expected)
    assert not any("rechunk" in str(each.key) for each in profile.results)
    np.testing.assert_array_equal(labels[3:], expected[3:])
    labels[5], expected[5] = 9, 9
    np.testing.assert_array_equal(labels, expected)


def test_the_preprocessed_rows_are_a_dask_array(tmp_path):
    expected = (BLOBS - BLOBS.mean(axis=0)) / BLOBS.std(axis=0)
    for data in (BLOBS, save_csv(tmp_path / "x.csv", BLOBS), da.from_array(BLOBS, (100, 1))):
        rows = open_data(data, standardize=True).to_dask()
        np.testing.assert_allclose(rows.compute(), expected, atol=1e-7)
    assert rows.chunks == (data.chunks[0], (2,))
    open_data(counted_input("array", counts := Counter()), columns=[1]).to_dask()
    assert not counts


@each_model
def test_a_fit_logs_its_stages_and_shows_them_on_request(new_model, caplog, capsys):
    with caplog.at_level(logging.INFO, "daskclust"):
        new_model().fit(BLOBS)
    stages = [each.message for each in caplog.records if " took " not in each.message]
    assert (len(stages) >= 2, capsys.readouterr().err) == (True, "")
    new_model().set_params(verbose=True).fit(BLOBS)
    shown = capsys.readouterr().err
    assert [stage for stage in stages if stage not in shown] == []
