"""A fitted model owns what it needs, and a lazy result notices that its input has changed."""

import gc
import os
import pickle
import weakref
from pathlib import Path

import dask.array as da
import h5py
import numpy as np
import pytest
import zarr
from distributed import Client
from samples import BLOBS, TRUTH, ari, save_csv, save_zarr

from daskclust import GaussianMixture, InputError, KMeans, LEGClust, load_model, save_model
from daskclust.data.loading import BlockLoader
from daskclust.results import arrays

SHUFFLED = np.random.default_rng(0).permutation(BLOBS)


def write_npy(folder, values):
    np.save(folder / "x.npy", values)
    return folder / "x.npy"


def write_zarr(folder, values):
    return save_zarr(folder / "x.zarr", values, overwrite=True)


def write_hdf5(folder, values):
    with h5py.File(folder / "x.h5", "w") as file:
        file["X"] = values
    return folder / "x.h5"


def write_zarr_object(folder, values):
    return zarr.open_array(write_zarr(folder, values))


WRITERS = [write_npy, write_zarr, write_hdf5, write_zarr_object]


def cluster():
    address = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0"}
    return Client(processes=False, n_workers=1, threads_per_worker=2, **address)


@pytest.mark.parametrize("write", WRITERS)
@pytest.mark.parametrize("kind", [KMeans, LEGClust])
@pytest.mark.parametrize("is_large", [False, True])
def test_labels_are_those_of_the_fit(kind, write, is_large, tmp_path, request):
    if is_large:
        request.getfixturevalue("on_disk")
    model = kind(3, random_state=0).fit(write(tmp_path, BLOBS))
    write(tmp_path, SHUFFLED)
    assert isinstance(model.labels_, da.Array)
    assert ari(TRUTH, model.labels_) == 1


@pytest.mark.parametrize("write", WRITERS)
def test_a_lazy_result_of_a_changed_input_is_an_error(write, tmp_path):
    model, data = GaussianMixture(3, random_state=0), write(tmp_path, BLOBS)
    results = [model.fit_predict(data), model.predict(data), model.score_samples(data)[-5:]]
    assert ari(TRUTH, results[0]) == 1
    write(tmp_path, SHUFFLED)
    for result in results:
        with pytest.raises(InputError, match="has been changed or removed"):
            result.compute()


def test_a_lazy_result_may_be_stored_beside_its_array(tmp_path):
    group = zarr.open_group(path := tmp_path / "x.zarr")
    group.create_array("X", data=BLOBS)
    labels = GaussianMixture(3, random_state=0).fit_predict(path)
    labels.to_zarr(str(path), component="labels")
    assert ari(TRUTH, group["labels"][:]) == 1
    group["X"][:] = SHUFFLED
    with pytest.raises(InputError, match="has been changed or removed"):
        labels.compute()


def test_a_lazy_result_of_a_parsed_file_outlives_it(tmp_path):
    labels = KMeans(3, random_state=0).fit(BLOBS).predict(save_csv(tmp_path / "x.csv", BLOBS))
    (tmp_path / "x.csv").unlink()
    assert ari(TRUTH, labels) == 1


def test_stored_labels_that_are_lost_after_loading_are_an_error(tmp_path):
    save_model(KMeans(3).fit(BLOBS), tmp_path)
    model = load_model(tmp_path)
    (tmp_path / "labels.zarr/c/0").unlink()
    with pytest.raises(InputError, match="has been changed or removed"):
        model.labels_.compute()


@pytest.mark.parametrize("kind", [GaussianMixture, KMeans, LEGClust])
@pytest.mark.parametrize("missing", ["error", "drop"])
def test_a_model_keeps_no_blocks_of_rows(kind, missing, tmp_path, monkeypatch):
    blocks, prepare = [], BlockLoader.load

    def watched(*arguments):
        blocks.append(weakref.ref(block := prepare(*arguments)))
        return block

    monkeypatch.setattr(BlockLoader, "load", watched)
    model = kind(3, missing=missing).fit(save_zarr(tmp_path / "x.zarr", BLOBS))
    gc.collect()
    assert blocks
    assert not any(block() is not None for block in blocks)
    assert model._n_labels == 3


@pytest.mark.parametrize("kind", [GaussianMixture, KMeans, LEGClust])
def test_a_model_outlives_its_client(kind, tmp_path):
    with cluster():
        model = kind(3, random_state=0).fit(da.from_array(BLOBS, chunks=(200, 2)).persist())
    save_model(model, tmp_path)
    for copy in (load_model(tmp_path), pickle.loads(pickle.dumps(model))):
        assert ari(TRUTH, copy.predict(BLOBS)) == ari(TRUTH, getattr(copy, "labels_", TRUTH)) == 1


def test_a_model_is_saved_whole_where_workers_see_another_disk(tmp_path, monkeypatch):
    write, elsewhere = arrays._write_if_shared, Path(os.devnull, "absent")
    monkeypatch.setattr(arrays, "CHUNK_BYTES", 400)
    monkeypatch.setattr(arrays, "_write_if_shared", lambda _, *rest: write(elsewhere, *rest))
    with cluster():
        save_model(KMeans(3, random_state=0).fit(da.from_array(BLOBS, chunks=(200, 2))), tmp_path)
    model = load_model(tmp_path)
    assert ari(TRUTH, model.labels_) == ari(TRUTH, model.predict(BLOBS)) == 1


def test_a_good_model_is_kept_if_the_new_one_does_not_reach_the_disk(tmp_path, monkeypatch):
    save_model(KMeans(3, random_state=0).fit(BLOBS), tmp_path)
    with monkeypatch.context() as patch:
        patch.setattr(zarr.Array, "__setitem__", lambda *_: None)
        with pytest.raises(OSError, match="lacks chunk"):
            save_model(KMeans(2).fit(BLOBS), tmp_path, overwrite=True)
    assert ari(TRUTH, load_model(tmp_path).labels_) == 1
