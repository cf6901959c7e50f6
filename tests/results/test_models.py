import pickle
import shutil

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import zarr
from samples import BLOBS, CENTERS, COVARIANCE_TYPES, save_csv
from sklearn.base import clone

from daskclust import (
    GaussianMixture,
    InputError,
    KMeans,
    LEGClust,
    configure,
    load_model,
    save_model,
)

MODELS = [
    *(GaussianMixture(3, covariance_type=name, means_init=CENTERS) for name in COVARIANCE_TYPES),
    KMeans(3, random_state=np.random.RandomState(0)),
    LEGClust(),
    LEGClust(neighbors="approximate", noise=True),
    LEGClust(n_neighbors=250, min_cluster_size=600),
    LEGClust(merge="pairwise"),
]


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("X", [pd.DataFrame(BLOBS, columns=["x", "y"]), da.from_array(BLOBS)])
def test_a_stored_model_is_whole(model, X, tmp_path):
    model = clone(model).fit(X)
    save_model(model, tmp_path)
    loaded = load_model(tmp_path)
    assert type(loaded) is type(model)
    assert loaded._plain_parameters() == model._plain_parameters()
    assert {name for name in vars(model) if name.endswith("_")} <= set(vars(loaded))
    np.testing.assert_array_equal(loaded.predict(BLOBS + 0.5), model.predict(BLOBS + 0.5))
    np.testing.assert_array_equal(getattr(loaded, "labels_", 0), getattr(model, "labels_", 0))


@pytest.mark.parametrize("model", MODELS)
def test_a_pickle_outlives_the_scratch_files(model, tmp_path, on_disk):
    with configure(scratch=tmp_path / "scratch"):
        model = clone(model).fit(save_csv(tmp_path / "x.csv", BLOBS))
    expected, pickled = model.predict(BLOBS), pickle.dumps(model)
    shutil.rmtree(tmp_path / "scratch")
    model = pickle.loads(pickled)
    np.testing.assert_array_equal(model.predict(BLOBS), expected)
    np.testing.assert_array_equal(getattr(model, "labels_", expected), expected)


def test_layers_are_stored_on_request(tmp_path):
    model = LEGClust().fit(BLOBS)
    save_model(model, tmp_path)
    assert not hasattr(load_model(tmp_path), "layers_")
    save_model(model, tmp_path, overwrite=True, layers=True)
    np.testing.assert_array_equal(load_model(tmp_path).layers_, model.layers_)


def test_a_model_is_replaced_only_on_request(tmp_path):
    save_model(KMeans(3).fit(BLOBS), tmp_path)
    other = GaussianMixture(2).fit(BLOBS)
    with pytest.raises(InputError, match="overwrite=True"):
        save_model(other, tmp_path)
    save_model(other, tmp_path, overwrite=True)
    assert sorted(path.name for path in tmp_path.glob("[!.]*")) == ["model.zarr", "summary.json"]
    assert load_model(tmp_path).n_components == 2


@pytest.mark.parametrize(
    ("change", "message"),
    [({"format_version": 99}, "Upgrade daskclust"), ({"attributes": {}}, "damaged")],
)
def test_an_unreadable_model_is_explained(change, message, tmp_path):
    save_model(KMeans(3).fit(BLOBS), tmp_path)
    zarr.open_group(tmp_path / "model.zarr").attrs.update(change)
    with pytest.raises(InputError, match=message):
        load_model(tmp_path)


def test_only_legclust_has_layers_to_save(tmp_path):
    with pytest.raises(InputError, match="KMeans has no layers"):
        save_model(KMeans(3).fit(BLOBS), tmp_path / "model", layers=True)
