"""AnnData, dataframes and lists, as objects and as files."""

import anndata
import dask.array as da
import netCDF4
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
import zarr
from samples import BLOBS, TRUTH, ari, read, save_zarr

from daskclust import InputError, KMeans, open_data

pytestmark = pytest.mark.filterwarnings("ignore:.*(zarr|Zarr)")
WEIGHTS = np.arange(600) % 3 + 1


def cells(X=BLOBS):
    obs = pd.DataFrame({"kind": pd.Categorical(np.array(["B", "T", "NK"])[TRUTH]), "w": WEIGHTS})
    obs = obs.assign(count=pd.array(WEIGHTS, "Int64")).rename("c{}".format)
    protein = pd.DataFrame(2 * BLOBS, obs.index, ["CD3", "CD4"]).assign(panel="first")
    obsm = {"X_pca": BLOBS[:, ::-1].copy(), "protein": protein}
    data = anndata.AnnData(X, obs, pd.DataFrame(index=["x", "y"]), obsm=obsm, layers={"less": -X})
    data.raw = data.copy()
    return data


def saved(data, path):
    (data.write_zarr if path.suffix == ".zarr" else data.write_h5ad)(path)
    return path


SPARSE = scipy.sparse.csr_matrix(BLOBS)
FORMS = {
    "dense": lambda _: cells(),
    "CSR": lambda _: cells(SPARSE),
    "CSC": lambda _: cells(SPARSE.tocsc()),
    "Dask": lambda _: cells(da.from_array(BLOBS, chunks=250)),
    "view": lambda _: cells(SPARSE)[np.arange(600)],
    "backed": lambda folder: anndata.read_h5ad(saved(cells(), folder / "x.h5ad"), "r"),
    "backed CSR": lambda folder: anndata.read_h5ad(saved(cells(SPARSE), folder / "x.h5ad"), "r+"),
    "h5ad": lambda folder: saved(cells(SPARSE.tocsc()), folder / "x.h5ad"),
    "Zarr": lambda folder: saved(cells(), folder / "x.zarr"),
}


@pytest.mark.parametrize("form", FORMS)
def test_anndata_is_the_same_in_every_form(form, tmp_path):
    data = FORMS[form](tmp_path)
    arrays = {None: BLOBS, "raw": BLOBS, "less": -BLOBS, "protein": 2 * BLOBS}
    for array, expected in arrays.items():
        np.testing.assert_array_equal(read(data, array=array), expected)
    assert open_data(data, array="protein").layout.names == ["CD3", "CD4"]
    for weights in ("w", "count"):
        opened = open_data(data, columns="y", weights=weights, truth="kind")
        rows = opened.rows("error")
        np.testing.assert_array_equal(rows.take(np.arange(600)), BLOBS[:, 1:])
        np.testing.assert_array_equal(rows.weights.view(), WEIGHTS)
    ((kinds,),) = opened.tables[0].cells([opened.truth_column])
    assert ari(TRUTH, kinds) == 1
    model = KMeans(3, random_state=0).fit(open_data(data, array="X_pca"))
    assert ari(TRUTH, model.predict(data)) == 1


def test_labels_of_anndata_in_memory_are_in_memory():
    labels = KMeans(3, random_state=0).fit_predict(open_data(cells(SPARSE), weights="w"))
    assert isinstance(labels, np.ndarray)
    assert ari(TRUTH, labels) == 1


@pytest.mark.parametrize("frame", [pl.DataFrame, pa.table, pa.record_batch])
def test_an_arrow_frame_may_have_a_text_column(frame):
    data = frame({"x": [1.5, None], "name": ["a", "b"], "y": [3, 4]})
    np.testing.assert_array_equal(read(data, "drop", exclude="name"), [[1.5, 3], [np.nan, 4]])
    with pytest.raises(InputError, match=r"'name' .* holds text"):
        read(data)


def test_a_list_of_arrays_is_one_data_set(tmp_path):
    frame = pd.DataFrame(BLOBS, columns=["x", "y"])
    stored = zarr.open_array(save_zarr(tmp_path / "x.zarr", BLOBS[250:]))
    for parts in (
        [BLOBS[:300], BLOBS[300:]],
        (BLOBS[:1], da.from_array(BLOBS[1:250], chunks=(70, 1)), stored),
        [frame[:7], frame[7:][["y", "x"]]],
        list(BLOBS),
    ):
        np.testing.assert_array_equal(read(parts), BLOBS)
    with pytest.raises(InputError, match="Item 1 of the list has 1 columns"):
        read([BLOBS, BLOBS[:, :1]])


def test_a_netcdf_variable_keeps_its_gaps():
    with netCDF4.Dataset("x", "w", diskless=True) as file:
        variable = file.createVariable("x", "f4", [file.createDimension(name, 2) for name in "ab"])
        variable[0] = 1
        np.testing.assert_array_equal(read(variable, "drop"), [[1, 1], [np.nan, np.nan]])


def test_zarr_weights_may_be_sparse(tmp_path):
    values = np.where(np.arange(600) < 100, 0.0, WEIGHTS)
    weights = zarr.open_array(save_zarr(tmp_path / "w.zarr", values, chunks=(100,)))
    model = KMeans(3, random_state=0)
    expected = model.fit(BLOBS, sample_weight=values).inertia_
    with pytest.raises(InputError, match="sparse_store=True"):
        model.fit(BLOBS, sample_weight=weights)
    for X, given in (
        (open_data(BLOBS, sparse_store=True), weights),
        (BLOBS, open_data(weights, sparse_store=True)),
    ):
        assert model.fit(X, sample_weight=given).inertia_ == expected


@pytest.mark.filterwarnings("error::UserWarning")
def test_annotations_are_no_guesses():
    assert ari(TRUTH, KMeans(3, random_state=0).fit(cells()).labels_) == 1
    with pytest.warns(UserWarning, match=r"^Left out 'panel' \(text\)\.$"):
        KMeans(3).fit(open_data(cells(), array="protein"))


def test_a_dataframe_may_repeat_a_name():
    np.testing.assert_array_equal(read(pd.DataFrame(BLOBS, columns=["x", "x"])), BLOBS)


@pytest.mark.parametrize(
    ("data", "remedy"),
    [
        (pl.DataFrame(BLOBS).lazy(), "collect"),
        (zarr.group(), "one of its arrays"),
        ({"x": BLOBS}, "one of its arrays"),
    ],
    ids=["LazyFrame", "Group", "dict"],
)
def test_a_container_is_told_from_its_contents(data, remedy):
    with pytest.raises(InputError, match=f"{type(data).__name__} is neither.*{remedy}"):
        KMeans(3).fit(data)
