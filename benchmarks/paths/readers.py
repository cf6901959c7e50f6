"""Each format beside its own library, and each transform beside NumPy or scikit-learn."""

from functools import partial
from pathlib import Path

import anndata
import dask.array as da
import flowio
import h5py
import numpy as np
import pandas as pd
import pyarrow.csv
import pyarrow.parquet
import python_calamine
import scipy.io
import scipy.sparse
import zarr
from common import large_folder, side_by_side
from datasets import blobs
from sklearn import decomposition, preprocessing

from daskclust import open_data


def load(data, **options):
    return open_data(data, **options).rows("error").resident()


def readers(targets):
    X = blobs(1_000_000, 7, 5) + 20
    frame = pd.DataFrame(X, columns=[*"abcdefg"])

    def write_hdf5(path):
        with h5py.File(path, "w") as file:
            file.create_dataset("x", data=X, compression="gzip", compression_opts=1)

    def write_fcs(path):
        with path.open("wb") as file:
            flowio.create_fcs(file, (X * 1e4).ravel().tolist(), list(frame))

    def write_text(path, **options):
        pyarrow.csv.write_csv(
            pyarrow.table(frame.round(5)), path, pyarrow.csv.WriteOptions(**options)
        )

    sparse = anndata.AnnData(scipy.sparse.random(50_000, 500, 0.05, "csr", rng=0))
    formats = {
        "csv": (write_text, pyarrow.csv.read_csv),
        "xvg": (partial(write_text, delimiter=" ", include_header=False), np.loadtxt),
        "parquet": (frame.to_parquet, pyarrow.parquet.read_table),
        "npy": (lambda path: np.save(path, X), np.load),
        "zarr": (lambda path: zarr.create_array(path, data=X), lambda path: zarr.open(path)[:]),
        "h5": (write_hdf5, lambda path: h5py.File(path)["x"][:]),
        "h5ad": (sparse.write_h5ad, lambda path: anndata.read_h5ad(path).X.toarray()),
        "mat": (lambda path: scipy.io.savemat(path, {"X": X}), scipy.io.loadmat),
        "fcs": (write_fcs, lambda path: np.arcsinh(flowio.FlowData(path).as_array() / 150)),
        "xlsx": (
            frame[:20_000].to_excel,
            lambda p: python_calamine.load_workbook(p).get_sheet_by_index(0).to_python(),
        ),
    }
    with large_folder() as folder:
        for ending, (write, read) in formats.items():
            write(path := Path(folder, f"x.{ending}"))
            targets.beside(
                f"read .{ending}",
                *side_by_side(partial(load, path), partial(read, path)),
                peer="its library",
            )


def objects(targets):
    """Beside the plainest way to the same rows, and a test that they are finite."""
    X = blobs(1_000_000, 7, 5)
    for name, data, convert in (
        ("a pyarrow table", pyarrow.table([*X.T.copy()], [*"abcdefg"]), np.column_stack),
        ("a list of arrays", np.array_split(X, 50), np.concatenate),
        ("an AnnData object", anndata.AnnData(np.float32(X)), lambda each: np.float64(each.X)),
    ):
        times = side_by_side(partial(load, data), lambda f=convert, d=data: np.isfinite(f(d)).all())
        targets.beside(name, *times, peer="NumPy")
    with large_folder() as folder:
        zarr.create_array(folder, data=X)
        lazy = (lambda: open_data(folder).to_dask().compute(), da.from_zarr(folder).compute)
        targets.beside("to_dask", *side_by_side(*lazy), peer="Dask")


def embeddings(targets):
    """Rows that are not stored as a table's columns, beside the plainest way to them."""
    X = np.float32(blobs(250_000, 32, 5))
    lists = pyarrow.table({"x": pyarrow.FixedSizeListArray.from_arrays(X.ravel(), 32)})

    def read_lists(path):
        return pyarrow.parquet.read_table(path)["x"].combine_chunks().values.to_numpy()

    with large_folder() as folder:
        cube, planes, table = (Path(folder, each) for each in ("a.npy", "b.npy", "c.parquet"))
        np.save(cube, X.reshape(500, 500, 32))
        np.save(planes, X.T.reshape(32, 500, 500).copy())
        pyarrow.parquet.write_table(lists, table)
        for name, path, options, read in (
            ("a cube", cube, {}, np.load),
            ("a cube of planes", planes, {"feature_axis": 0}, lambda p: np.load(p).T.copy()),
            ("a column of lists", table, {}, read_lists),
        ):
            times = side_by_side(partial(load, path, **options), partial(read, path))
            targets.beside(name, *times, peer="its library")


def transforms(targets):
    X = blobs(1_000_000, 7, 5) + 20
    for options, theirs in (
        ({"standardize": True}, preprocessing.scale),
        ({"pca": 3}, decomposition.PCA(3).fit_transform),
        ({"log": "*"}, np.log),
        ({"log1p": True}, np.log1p),
        ({"normalize": "l2"}, preprocessing.normalize),
        ({"normalize": "snv"}, partial(preprocessing.scale, axis=1)),
        ({"top_variance": 3}, lambda X: X[:, X.var(axis=0).argsort()[-3:]]),
        ({"arcsinh": 5}, lambda X: np.arcsinh(X / 5)),
        ({"periodic_degrees": "*"}, lambda X: np.c_[np.cos(np.radians(X)), np.sin(np.radians(X))]),
    ):
        targets.beside(
            *options,
            *side_by_side(partial(load, X, **options), partial(theirs, X)),
            peer="NumPy or scikit-learn",
        )
