import gc
from decimal import Decimal

import anndata
import h5py
import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import scipy.io
import scipy.sparse
import xarray
import zarr
from samples import BLOBS, read, save_csv, save_fcs, save_zarr
from stores import mark_as_matlab

from daskclust import InputError, KMeans, configure, open_data
from daskclust.inputs.formats import deflated

FRAME = pd.DataFrame({"x": BLOBS[:, 0], "name": [f"c{i}" for i in range(600)], "y": BLOBS[:, 1]})


def hdf5(path, **options):
    with h5py.File(path, "w") as file:
        file.create_dataset("run/values", data=BLOBS, **options)
        file["run/time"] = np.arange(600)


def matlab_73(path):
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, values in (("X", BLOBS.T), ("truth", np.ones((1, 600)))):
            file.create_dataset(name, data=values, compression="gzip").attrs["MATLAB_class"] = (
                np.bytes_("double")
            )
    mark_as_matlab(path)


def cells(X=BLOBS):
    obs = pd.DataFrame({"kind": pd.Categorical(["T", "B"] * 300)}, index=FRAME["name"].to_numpy())
    return anndata.AnnData(
        X, obs, pd.DataFrame(index=["x", "y"]), obsm={"X_pca": BLOBS[:, ::-1].copy()}
    )


def labelled(path, **options):
    xarray.Dataset({"v": (("row", "column"), BLOBS)}, {"column": ["x", "y"]}).to_zarr(
        path, **options
    )


def workbook(path):
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"About": ["words", "only"]}).to_excel(book, sheet_name="notes", index=False)
        FRAME.to_excel(book, sheet_name="data", startrow=2, startcol=1)


WRITERS = {
    "named.parquet": lambda path: FRAME.to_parquet(path, row_group_size=70),
    "named.xlsx": workbook,
    "plain.h5": hdf5,
    "packed.hdf5": lambda path: hdf5(path, chunks=(77, 1), compression="gzip"),
    "five.mat": lambda path: scipy.io.savemat(path, {"X": BLOBS, "GT": np.ones(600), "s": "text"}),
    "sparse.mat": lambda path: scipy.io.savemat(path, {"X": scipy.sparse.csc_array(BLOBS)}),
    "seven.mat": matlab_73,
    "named.h5ad": lambda path: cells().write_h5ad(path),
    "named-csr.h5ad": lambda path: cells(scipy.sparse.csr_matrix(BLOBS)).write_h5ad(
        path, compression="gzip"
    ),
    "named-csc.h5ad": lambda path: cells(scipy.sparse.csc_matrix(BLOBS)).write_h5ad(path),
    "named-anndata.zarr": lambda path: cells(scipy.sparse.csr_matrix(BLOBS)).write_zarr(path),
    "named-xarray2.zarr": lambda path: labelled(path, zarr_format=2),
    "named-xarray3.zarr": lambda path: labelled(path, zarr_format=3),
    "group.zarr": lambda path: zarr.open_group(path).create_array("a/b", data=BLOBS),
    "plain.npy": lambda path: np.save(path, BLOBS),
    "plain.fcs": lambda path: save_fcs(path, BLOBS, ["x", "y"]),
}
pytestmark = pytest.mark.filterwarnings("ignore:.*(zarr|Zarr)")


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_rows(name, tmp_path):
    WRITERS[name](path := tmp_path / name)
    np.testing.assert_allclose(read(path), BLOBS, rtol=1e-7)
    column = "y" if name.startswith("named") else 1
    np.testing.assert_allclose(read(path, columns=column), BLOBS[:, 1:], rtol=1e-7)


@pytest.mark.parametrize("name", [name for name in WRITERS if not name.endswith(".zarr")])
@pytest.mark.parametrize("damage", ["empty", "truncated", "wrong format"])
def test_a_damaged_file_is_named(name, damage, tmp_path):
    WRITERS[name](path := tmp_path / name)
    whole = path.read_bytes()
    path.write_bytes(
        {"empty": b"", "truncated": whole[: len(whole) // 2]}.get(damage, b"a,b\n1,2\n" * 40)
    )
    with pytest.raises(InputError, match=name):
        read(path)


@pytest.mark.parametrize("name", WRITERS)
def test_a_copy_in_scratch_gives_the_same_rows(name, tmp_path, on_disk):
    WRITERS[name](path := tmp_path / name)
    np.testing.assert_allclose(read(path), BLOBS, rtol=1e-7)


def test_the_copies_of_all_files_share_their_room_in_memory(tmp_path):
    values = np.random.default_rng(0).integers(10, size=(60_000, 2)) / 2
    frame = pd.DataFrame(values, columns=["x", "y"])
    frame.to_parquet(tmp_path / "x0.parquet"), frame.to_parquet(tmp_path / "x1.parquet")
    pd.concat([frame] * 6).to_csv(tmp_path / "x2.csv", index=False)
    gc.collect()
    with configure(memory="368MiB", scratch=(scratch := tmp_path / "scratch")):  # room for 5 MiB
        rows = open_data(tmp_path / "x*").rows("error")
        assert [file.stat().st_size for file in scratch.glob("*/*")] == [6 * values.nbytes]
        found = np.concatenate(rows.blocks(rows.plan(None)).compute())
    np.testing.assert_array_equal(found, np.tile(values, (8, 1)))


@pytest.mark.parametrize("dtype", ["<f8", ">f4", "<i2", "u1"])
@pytest.mark.parametrize("options", [{}, {"shuffle": True}, {"fletcher32": True}])
def test_deflated_chunks_are_read_as_h5py_reads_them(dtype, options, tmp_path, monkeypatch):
    monkeypatch.setattr(deflated, "SMALLEST_CHUNK_BYTES", 0)
    with h5py.File(tmp_path / "x.h5", "w") as file:
        array = file.create_dataset(
            "x", (50, 7), dtype, chunks=(8, 3), compression="gzip", fillvalue=9, **options
        )
        array[:30] = np.arange(210).reshape(30, 7)
        array.id.write_direct_chunk((40, 0), np.ones((8, 3), dtype).tobytes(), filter_mask=3)
        for box in (np.s_[0:50, 0:7], np.s_[5:43, 2:7], np.s_[9:10, 4:5]):
            np.testing.assert_array_equal(deflated.read_box(array, box), array[box])


def test_a_damaged_hdf5_chunk_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(deflated, "SMALLEST_CHUNK_BYTES", 0)
    hdf5(path := tmp_path / "x.h5", chunks=(300, 2), compression="gzip")
    with h5py.File(path, "r+") as file:
        stored = file["run/values"].id.read_direct_chunk((300, 0))[1]
        file["run/values"].id.write_direct_chunk((300, 0), stored[:99] + b"\0\1" + stored[101:])
    with pytest.raises(InputError, match=r"x\.h5 cannot be read"):
        read(path)


def test_an_hdf5_file_may_be_open_already(tmp_path):
    hdf5(path := tmp_path / "x.h5")
    with h5py.File(path):
        np.testing.assert_array_equal(read(path), BLOBS)


def test_parquet_columns_of_mixed_types_keep_their_values(tmp_path):
    columns = {
        "a": pa.array([2**24 + 1, None], pa.int32()),
        "b": pa.array([0.5, 1.5], pa.float32()),
        "c": pa.array([True, None]),
        "d": pa.array([Decimal("1.25"), Decimal("-7.00")]),
        "e": pa.array([2**63, 1], pa.uint64()),
        "f": pa.array([-3, None], pa.int8()),
    }
    pq.write_table(pa.table(columns), path := tmp_path / "x.parquet")
    for names in ("a", "f", "ba", "ef", "fb", "abcdef"):
        expected = np.array([columns[name].to_pylist() for name in names], float).T
        np.testing.assert_array_equal(read(path, "drop", columns=list(names)), expected)


@pytest.mark.parametrize("decimal", [".", ","])
def test_the_cells_of_a_workbook_keep_their_form(decimal, tmp_path):
    names, ids = ['say "a"\tb', "two\nlines", "v1.0"], [123456789012345, 7, 0]
    frame = pd.DataFrame({"name": names, "id": ids, "x": [1e-7, -2.5, 1e20]})
    frame.to_excel(path := tmp_path / "x.xlsx", index=False)
    assert read(path, decimal=decimal)[:, 0].tolist() == frame["x"].tolist()
    (cells,) = open_data(path, decimal=decimal).tables[0].cells([0, 1])
    assert [column.to_pylist() for column in cells] == [names, list(map(str, ids))]


def test_several_arrays_are_listed(tmp_path):
    scipy.io.savemat(path := tmp_path / "x.mat", {"train": BLOBS, "test": BLOBS[:9]})
    with pytest.raises(InputError, match=r"train \(600 x 2\), test \(9 x 2\).*--array 'train'"):
        read(path)
    with pytest.raises(InputError, match="Did you mean 'test'"):
        read(path, array="tset")
    np.testing.assert_array_equal(read(path, array="test"), BLOBS[:9])


def test_an_obsm_entry_in_both_layouts(tmp_path):
    cells().write_h5ad(tmp_path / "new.h5ad")
    with h5py.File(tmp_path / "old.h5ad", "w") as file:
        file["X"], file["var"] = BLOBS, np.array([(b"x",), (b"y",)], [("index", "S1")])
        file["obs"] = np.zeros(600, [("index", "S1")])
        file["obsm"] = np.array([(row,) for row in BLOBS[:, ::-1]], [("X_pca", "f8", 2)])
    for name in ("new.h5ad", "old.h5ad"):
        np.testing.assert_array_equal(read(tmp_path / name, array="X_pca"), BLOBS[:, ::-1])


@pytest.mark.parametrize("zarr_format", [2, 3])
def test_packed_integers_are_unpacked(zarr_format, tmp_path):
    values = np.where(np.eye(600, 2), np.nan, BLOBS)
    packing = {"dtype": "i2", "scale_factor": 0.01, "add_offset": 5, "_FillValue": -9999}
    dataset = xarray.Dataset({"v": (("row", "column"), values)})
    dataset.to_zarr(tmp_path / "x.zarr", encoding={"v": packing}, zarr_format=zarr_format)
    np.testing.assert_allclose(read(tmp_path / "x.zarr", "drop"), values, atol=0.005)


def test_every_declared_gap_is_missing(tmp_path):
    with h5py.File(tmp_path / "x.nc", "w") as file:
        file["x"] = np.array([[-1], [-2], [-3], [4]], "i2")
        file["x"].attrs.update(_FillValue=[-1], missing_value=[-2, -3])
    np.testing.assert_array_equal(read(tmp_path / "x.nc", "drop")[:, 0], [np.nan] * 3 + [4])


def test_files_join_in_natural_order_by_column_name(tmp_path):
    save_csv(tmp_path / "run10.csv", BLOBS[450:, ::-1], ["y", "x"])
    save_csv(tmp_path / "run2.csv", BLOBS[7:450])
    FRAME[:7].to_parquet(tmp_path / "run1.parquet")
    np.testing.assert_array_equal(read(tmp_path / "run*"), BLOBS)
    np.testing.assert_array_equal(
        read([tmp_path / "run10.csv", tmp_path / "run1.parquet"])[-1], BLOBS[6, ::-1]
    )
    for names, message in (
        (["x", "z"], "run3.csv has no column 'y'"),
        ([*"xyz"], "has the column 'z'"),
    ):
        save_csv(tmp_path / "run3.csv", np.full((2, len(names)), 0.5), names)
        with pytest.raises(InputError, match=message):
            read(tmp_path / "run*")
    with pytest.raises(InputError, match="given twice"):
        read([tmp_path / "run2.csv", tmp_path / "run2*"])


def test_a_gap_is_located_in_its_own_file(tmp_path):
    save_zarr(tmp_path / "a.zarr", BLOBS)
    np.save(tmp_path / "b.npy", np.where(np.eye(600, 2, -4), np.nan, BLOBS))
    with pytest.raises(InputError, match=r"Row 4 .*column 0 of .*b.npy"):
        read(tmp_path / "*")


def test_a_folder_of_parquet_files_is_one_data_set(tmp_path):
    for part in range(3):
        FRAME[200 * part : 200 * part + 200].to_parquet(tmp_path / f"part-{part}.parquet")
    (tmp_path / "_SUCCESS").touch()
    assert open_data(tmp_path).file_sizes == [200] * 3


def test_predict_reads_the_array_of_the_fit(tmp_path):
    cells().write_h5ad(path := tmp_path / "x.h5ad")
    model = KMeans(3).fit(open_data(path, array="X_pca"))
    np.testing.assert_array_equal(model.predict(path), model.labels_)


def test_a_workbook_with_a_far_cell_is_refused_before_it_is_read(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = 1
    book.save(tmp_path / "x.xlsx")
    with pytest.raises(InputError, match="save it as CSV"):
        read(tmp_path / "x.xlsx")


def test_wide_parquet_is_read_a_few_columns_at_a_time(tmp_path):
    X = np.random.default_rng(0).normal(size=(3000, 300))
    pd.DataFrame(X).rename(columns=str).assign(cell_id=range(len(X))).to_parquet(
        tmp_path / "x.parquet"
    )
    with configure(memory="320MiB", workers=1):
        data = open_data(tmp_path / "x.parquet")
        assert data.tables[0].at_once < 100
        np.testing.assert_array_equal(data.rows("error").take(np.arange(len(X))), X)
