"""Arrays of more than two dimensions."""

import math
from pathlib import Path

import dask.array as da
import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.io
import xarray as xr
import zarr
from hypothesis import given
from hypothesis import strategies as st
from samples import ari, read, read_zarr

from daskclust import (
    GaussianMixture,
    InputError,
    KMeans,
    LEGClust,
    load_model,
    open_data,
    open_result,
    save_model,
)
from daskclust.data.grids import rows_in_boxes

IMAGE = (np.arange(24)[:, None] // 8 + np.arange(30) // 15) % 3
CUBE = (20 * np.eye(5)[IMAGE] + np.random.default_rng(0).normal(size=(24, 30, 5))).astype("f4")
LABELLED = xr.DataArray(
    CUBE, {"y": np.arange(24) / 2, "x": 100 + np.arange(30), "band": [*"abcde"]}, ["y", "x", "band"]
)


def save(path, values):
    match path:
        case "x.npy":
            np.save(path, np.asfortranarray(values))
        case "x.zarr":
            zarr.create_array(path, data=values, chunks=(4, 7, 2))
        case "x.mat":
            scipy.io.savemat(path, {"cube": values})
        case _:
            with h5py.File(path, "w") as file:
                file.create_dataset("cube", data=values, chunks=(3, 4, 5) if "c" in path else None)
    return path


@given(st.lists(st.integers(1, 5), min_size=1, max_size=4), st.data())
def test_boxes_hold_any_range_of_rows(shape, data):
    rows = np.arange(size := math.prod(shape)).reshape(*shape, 1)
    start = data.draw(st.integers(0, size - 1))
    stop = data.draw(st.integers(start + 1, size))
    assert rows_in_boxes(rows.__getitem__, shape, start, stop)[:, 0].tolist() == [
        *range(start, stop)
    ]


@pytest.mark.parametrize("axis", [0, 1, None])
@pytest.mark.parametrize("path", ["x.npy", "x.zarr", "x.mat", "x.h5", "chunked.h5"])
def test_each_format_gives_the_pixels_as_rows(daskclust, path, axis):
    save(path, np.moveaxis(CUBE, -1, -1 if axis is None else axis))
    found = read(path, feature_axis=axis, columns=[3, 0])
    np.testing.assert_array_equal(found, CUBE.reshape(-1, 5)[:, [3, 0]])


@pytest.mark.parametrize("kind", [GaussianMixture, KMeans, LEGClust])
@pytest.mark.parametrize("form", [np.array, da.from_array, zarr.array])
def test_labels_have_the_shape_of_the_other_axes(kind, form, tmp_path):
    model = kind(3)
    for labels in (
        model.fit_predict(form(CUBE), sample_weight=1 + IMAGE),
        model.predict(form(CUBE)),
    ):
        assert (labels.shape, ari(IMAGE.ravel(), np.ravel(labels))) == ((24, 30), 1)
    assert model.predict(CUBE[0]).shape == (30,)
    if kind is not GaussianMixture:
        save_model(model.with_names({0: "a", 1: "a"}), tmp_path / "model")
        np.testing.assert_array_equal(
            load_model(tmp_path / "model").labels_, np.asarray(labels) // 2
        )


@pytest.mark.parametrize("data", [LABELLED, LABELLED.chunk(y=5)])
def test_xarrays_coordinates_are_kept(data):
    data = data.transpose("band", "y", "x")
    labels = (model := KMeans(3)).fit_predict(open_data(data, feature_axis="band"))
    xr.testing.assert_equal(
        labels.coords.to_dataset(), LABELLED.coords.to_dataset().drop_vars("band")
    )
    assert model.feature_names_in_.tolist() == [*"abcde"]
    xr.testing.assert_equal(model.predict(data), labels)
    with pytest.raises(InputError, match="Did you mean 'band'"):
        model.predict(open_data(data, feature_axis="bands"))


@pytest.mark.draws
@pytest.mark.parametrize("path", ["x.nc", "x.zarr"])
def test_a_result_is_an_image_from_which_other_steps_go_on(daskclust, path):
    stored = LABELLED.to_dataset(name="cube")
    stored.to_netcdf(path) if path == "x.nc" else stored.to_zarr(path)
    daskclust("gmm", path, "-k", 3, "--probabilities", "--no-report", "-o", "out")
    labels = open_result("out").labels
    assert (labels.dims, labels["x"][0], ari(IMAGE.ravel(), np.ravel(labels))) == (
        ("y", "x"),
        100,
        1,
    )
    np.testing.assert_array_equal(read_zarr("out/probabilities.zarr").argmax(axis=2), labels)
    daskclust("kmeans", path, "--within", "out:1", "-k", 2, "--no-report", "-o", "parts")
    np.testing.assert_array_equal(read_zarr("parts/labels.zarr") >= 0, labels == 1)
    Path("names.csv").write_text("cluster,name\n0,a\n1,a")
    daskclust("name", "out", "names.csv", "--no-report", "-o", "named")
    np.testing.assert_array_equal(read_zarr("named/labels.zarr"), labels // 2)
    if path == "x.nc":
        assert open_result("out").figures["image"].axes[0].images[0].get_array().shape == (
            24,
            30,
            4,
        )


@pytest.mark.parametrize("form", ["f4", "i8"])
def test_a_parquet_column_of_lists_is_an_embedding(daskclust, form):
    rows = CUBE.reshape(-1, 5).astype(form)
    frame = pd.DataFrame({"title": "a", "score": np.arange(720) % 7 / 2, "vector": list(rows)})
    frame.at[5, "vector"] = None
    frame.to_parquet("x.parquet", row_group_size=300)
    found = read("x.parquet", "drop", where="score < 2")
    np.testing.assert_array_equal(found, rows[frame["score"] < 2])
    assert np.isnan(read("x.parquet", "drop")[5]).all()
    frame.at[700, "vector"] = rows[0, :3]
    frame.to_parquet("x.parquet")
    with pytest.raises(InputError, match="should all hold 5 numbers"):
        read("x.parquet", "drop")
