"""What a store lacks is never clustered, and what its attributes say is applied."""

import asyncio
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import anndata
import dask.array as da
import h5py
import netCDF4
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import xarray
import zarr
from numcodecs import Blosc
from samples import BLOBS, read, save_zarr
from stores import mark_as_matlab, save_hdf5, save_virtual

from daskclust import InputError, open_data
from daskclust.inputs.formats.zarr_storage import missing_chunk

pytestmark = pytest.mark.filterwarnings("ignore:.*(zarr|Zarr)")


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def files_of(data, **options):
    return [file.name for file in open_data(data, **options).tables[0].files]


def test_linked_files_are_listed_however_deep():
    BLOBS[:300].tofile("raw.bin")
    with h5py.File("a.h5", "w") as file:
        file.create_dataset("x", (300, 2), "f8", external=[("raw.bin", 0, 4800)])
    Path("parts").mkdir()
    save_hdf5("parts/b.h5", BLOBS[300:]), save_hdf5("unused.h5", BLOBS)
    save_virtual("virtual.h5", {"a.h5": 300, "parts/b.h5": 300})
    with h5py.File("between.h5", "w") as file:
        file["group/x"] = h5py.ExternalLink("virtual.h5", "x")
    with h5py.File("top.h5", "w") as file:
        file["far"] = h5py.ExternalLink("between.h5", "group")
        file["near"], file["other"] = h5py.SoftLink("/far/x"), h5py.ExternalLink("unused.h5", "x")
    expected = ["top.h5", "between.h5", "virtual.h5", "a.h5", "raw.bin", "b.h5"]
    assert files_of("top.h5", array="near") == expected
    np.testing.assert_array_equal(read("top.h5", array="near"), BLOBS)
    with h5py.File("virtual.h5", locking=False) as file:
        assert files_of(file["x"]) == files_of(da.from_array(file["x"])) == expected[2:]


def test_zarrs_private_event_loop_serves_within_another_as_in_a_notebook():
    """This pins `zarr.core.sync`."""
    array = zarr.create_array({}, shape=(4, 2), dtype="f8", chunks=(2, 2))
    array[:2] = 1

    async def look():
        return missing_chunk(array)

    assert asyncio.run(look()) == "chunk c/1/0, which starts at row 2"


def test_a_zarr_object_tells_where_it_is_stored():
    array = zarr.open_array(save_zarr("x.zarr", BLOBS))
    assert files_of(array) == files_of(da.from_zarr(array) + 1) == ["x.zarr"]
    assert files_of(zarr.array(BLOBS)) == files_of(BLOBS) == []


def test_a_broken_link_does_not_leave_the_choice_to_another_array():
    with h5py.File("x.h5", "w") as file:
        file["values"], file["errors"] = h5py.ExternalLink("gone.h5", "x"), BLOBS
    with pytest.raises(InputError, match=r"links to gone\.h5, which is missing"):
        read("x.h5")
    np.testing.assert_array_equal(read("x.h5", array="errors"), BLOBS)


def write_half(path, **options):
    with h5py.File(path, "w") as file:
        file.create_dataset("x", (300, 2), "f8", **options)[:200] = BLOBS[300:500]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda: Path("b.h5").unlink(), r"the file b\.h5"),
        (lambda: h5py.File("b.h5", "w").close(), r"the array 'x' in .*b\.h5"),
        (lambda: save_hdf5("b.h5", BLOBS[:200]), "the end of 'x'"),
        (lambda: write_half("b.h5", chunks=(100, 2)), r"never written, as at index 200 .*b\.h5"),
        (lambda: save_virtual("v.h5", {"a.h5": 300}, 600), "never written, as at index 300"),
    ],
)
def test_a_virtual_data_set_needs_all_of_its_parts(spoil, message):
    save_hdf5("a.h5", BLOBS[:300]), save_hdf5("b.h5", BLOBS[300:])
    save_virtual("v.h5", {"a.h5": 300, "b.h5": 300})
    spoil()
    with pytest.raises(InputError, match=f"lacks .*{message}.*--sparse-store"):
        read("v.h5")


def test_a_source_that_is_open_is_not_called_damaged():
    save_hdf5("a.h5", BLOBS), save_virtual("v.h5", {"a.h5": 600})
    with h5py.File("a.h5"), pytest.raises(InputError, match="is open in this process"):
        read("v.h5")


def test_a_virtual_data_set_may_be_sparse_on_purpose():
    save_hdf5("a.h5", BLOBS[:300]), save_virtual("v.h5", {"a.h5": 300, "b.h5": 300})
    np.testing.assert_array_equal(read("v.h5", sparse_store=True), [*BLOBS[:300], *0 * BLOBS[300:]])


def test_virtual_data_sets_of_unlimited_length_are_read():
    for number in range(3):
        save_hdf5(f"part{number}.h5", BLOBS[200 * number :][:200], maxshape=(None, 2))
    endless, unlimited = h5py.h5s.UNLIMITED, {"maxshape": (None, 2)}
    with h5py.File("v.h5", "w") as file:
        layout = h5py.VirtualLayout((400, 2), "f8", **unlimited)
        for number in range(2):
            source = h5py.VirtualSource(f"part{number}.h5", "x", (200, 2), **unlimited)
            layout[number:endless:2] = source[:endless]
        file.create_virtual_dataset("woven", layout)
        space, settings = h5py.h5s.create_simple((600, 2), (endless, 2)), h5py.h5p.DATASET_CREATE
        space.select_hyperslab((0, 0), (endless, 1), (200, 1), (200, 2))
        settings = h5py.h5p.create(settings)
        settings.set_virtual(space, b"part%b.h5", b"x", h5py.h5s.create_simple((200, 2)))
        h5py.h5d.create(file.id, b"series", h5py.h5t.NATIVE_DOUBLE, space, settings)
    np.testing.assert_array_equal(read("v.h5", array="woven")[1::2], BLOBS[200:400])
    np.testing.assert_array_equal(read("v.h5", array="series"), BLOBS)
    assert files_of("v.h5", array="series")[1:] == ["part0.h5", "part1.h5", "part2.h5"]


@pytest.mark.parametrize(
    "options", [{"chunks": (100, 2)}, {"chunks": (100, 1), "compression": 4}, {"fillvalue": -9}]
)
def test_rows_that_were_never_written_are_refused(options):
    write_half("x.h5", **options)
    with h5py.File("x.h5") as file:
        for data in ("x.h5", file["x"], da.from_array(file["x"])):
            with pytest.raises(InputError, match=r"never written.*--sparse-store"):
                read(data)
    assert (read("x.h5", sparse_store=True)[200:] == options.get("fillvalue", 0)).all()


def test_storage_that_is_absent_or_short_is_refused():
    BLOBS[:500].tofile("raw.bin")
    with h5py.File("x.h5", "w") as file:
        file.create_dataset("blank", (600, 2), "f8")
        file.create_dataset("raw", (600, 2), "f8", external="raw.bin")
    with pytest.raises(InputError, match="never written, as at index 0"):
        read("x.h5", array="blank")
    with pytest.raises(InputError, match=r"lacks the last 1,600 bytes of .*raw\.bin"):
        read("x.h5", array="raw")


@pytest.mark.parametrize("index_location", ["start", "end"])
def test_a_chunk_that_its_shard_lacks_is_refused(index_location):
    shards = {"shape": (400, 2), "index_location": index_location}
    array = zarr.create_array("x.zarr", shape=(600, 2), dtype="f8", chunks=(50, 2), shards=shards)
    array[:550] = BLOBS[:550]
    with pytest.raises(InputError, match="chunk in shard c/1/0 that starts at row 550"):
        read("x.zarr")
    array[550:] = BLOBS[550:]
    np.testing.assert_array_equal(read("x.zarr"), BLOBS)
    Path("x.zarr/c/0/0").write_bytes(b"")
    with pytest.raises(InputError, match="chunk in shard c/0/0"):
        read("x.zarr")


@pytest.mark.parametrize("is_sparse", [False, True])
def test_a_blosc_chunk_that_lacks_its_last_bytes_is_refused(is_sparse):
    chunk = save_zarr(Path("x.zarr"), BLOBS, zarr_format=2, compressors=Blosc()) / "2.0"
    chunk.write_bytes(chunk.read_bytes()[:-3])
    with pytest.raises(InputError, match=r"2\.0 is cut short"):
        read("x.zarr", sparse_store=is_sparse)


INDEXES = ("var/_index/values", "obs/_index/values")


@pytest.mark.parametrize(
    ("lost", "options"),
    [
        *((key, {}) for key in ("X/data", "X/indices", "X/indptr", *INDEXES)),
        ("obs/weight", {"weights": "weight"}),
        ("obs/kind/codes", {"truth": "kind"}),
        ("obsm/protein/CD4", {"array": "protein"}),
    ],
)
def test_every_array_of_anndata_needs_its_chunks(lost, options):
    obs = pd.DataFrame({"weight": 2.0, "kind": pd.Categorical(["T", "B"] * 300)}).rename(str)
    protein = pd.DataFrame(BLOBS, obs.index, ["CD3", "CD4"])
    cells = anndata.AnnData(scipy.sparse.csr_matrix(BLOBS), obs, obsm={"protein": protein})
    cells.write_zarr("x.zarr")
    np.testing.assert_array_equal(read("x.zarr", **options), BLOBS)
    Path("x.zarr", lost, zarr.open_array(f"x.zarr/{lost}").metadata.encode_chunk_key((0,))).unlink()
    with pytest.raises(InputError, match=f"{lost} lacks chunk"):
        read("x.zarr", **options)


def test_parts_of_anndata_that_disagree_are_refused():
    anndata.AnnData(scipy.sparse.csr_matrix(BLOBS)).write_h5ad("whole.h5ad")
    for key in ("X/indices", "X/indptr", *INDEXES):
        with h5py.File(shutil.copy("whole.h5ad", "x.h5ad"), "r+") as file:
            file[key] = file.pop(key)[:-1]
        with pytest.raises(InputError, match="is damaged"):
            read("x.h5ad")


def test_matlab_73_is_read_sparse_and_needs_its_chunks():
    matrix = scipy.sparse.csc_array(np.where(BLOBS > 0, BLOBS, 0))
    with h5py.File("x.mat", "w", userblock_size=512) as file:
        group = file.create_group("S")
        group.update(data=matrix.data, ir=matrix.indices.astype("u8"))
        group["jc"], group.attrs["MATLAB_sparse"] = matrix.indptr.astype("u8"), np.uint64(600)
        file.create_dataset("D", (2, 600), "f8", chunks=(2, 100))[:, :500] = 1
        for node in file.values():
            node.attrs["MATLAB_class"] = np.bytes_("double")
    mark_as_matlab("x.mat")
    np.testing.assert_array_equal(read("x.mat", array="S"), matrix.toarray())
    with pytest.raises(InputError, match="never written"):
        read("x.mat", array="D")


@pytest.mark.parametrize("array", [None, "matrix", "matrix/data", "matrix/indices"])
@pytest.mark.parametrize(("extra", "message"), [("barcodes", "sparse"), ("note", "sparse")])
def test_the_parts_of_a_sparse_matrix_are_never_clustered(array, extra, message):
    matrix = scipy.sparse.csc_array(BLOBS)
    with h5py.File("x.h5", "w") as file:
        for name in ("data", "indices", "indptr", "shape"):
            file[f"matrix/{name}"] = getattr(matrix, name)
        file[f"matrix/{extra}"] = [b"AAAC", b"AAAG"]
    with pytest.raises(InputError, match=f"{message}.*not read") as refusal:
        read("x.h5", array=array)
    assert "--array" not in str(refusal.value)


def test_an_npy_file_must_be_as_long_as_it_says():
    np.save("x.npy", BLOBS)
    whole = Path("x.npy").read_bytes()
    for content, message in ((whole[:-8], "lacks 8 bytes"), (2 * whole, "goes on for")):
        Path("x.npy").write_bytes(content)
        with pytest.raises(InputError, match=message):
            read("x.npy")
    np.save("x.npy", BLOBS.astype(object))
    with pytest.raises(InputError, match="holds object values"):
        read("x.npy")


NAN = np.nan
CONVENTIONS = [
    ("f4", {}, [1, 2, 3], [1, 2, 3, NAN]),
    ("i2", {}, [1, 2, 3], [1, 2, 3, NAN]),
    ("u1", {}, [0, 255, 254, 1], [0, 255, 254, 1]),
    ("f8", {"valid_range": [0, 9]}, [-999, 0, 9, 10], [NAN, 0, 9, NAN]),
    ("i4", {"valid_min": 1}, [0, 1, 2], [NAN, 1, 2, NAN]),
    ("f4", {"valid_max": 0.1, "missing_value": -1e20}, [0.1, 1, -1e20, 0], [0.1, NAN, NAN, 0]),
    ("i1", {"_Unsigned": "true"}, [-28, 1, -127, -1], [228, 1, 129, 255]),
    ("i4", {"_Unsigned": "true", "_FillValue": -1}, [-2, 1, -1], [2**32 - 2, 1, NAN, NAN]),
    ("i2", {"_Unsigned": "true", "valid_range": [1, -6]}, [0, 1, -6, -5], [NAN, 1, 65530, NAN]),
    (">i2", {"scale_factor": 0.5, "add_offset": 1, "valid_max": 4}, [-2, 4, 5], [0, 3, NAN, NAN]),
    ("i2", {"scale_factor": 0.5, "valid_range": [0.0, 2.5]}, [-1, 0, 5, 6], [NAN, 0, 2.5, NAN]),
]


@pytest.mark.filterwarnings("ignore:.*(cast|endian)")
@pytest.mark.parametrize("chunks", [None, (1,)])
@pytest.mark.parametrize(("dtype", "attributes", "stored", "meant"), CONVENTIONS)
def test_netcdf_conventions_are_applied(dtype, attributes, stored, meant, chunks):
    with netCDF4.Dataset("x.nc", "w") as file:
        variable = file.createVariable(
            "x", dtype, file.createDimension("row", 4), chunksizes=chunks,
            fill_value=attributes.get("_FillValue"), endian="big" if ">" in dtype else "native",
        )  # fmt: skip
        variable[: len(stored)] = stored
        variable.setncatts({k: v for k, v in attributes.items() if k != "_FillValue"})
    np.testing.assert_allclose(read("x.nc", "drop")[:, 0], meant, rtol=1e-7)


def test_conventions_are_applied_to_zarr_by_many_threads_at_once():
    stored = np.arange(1200, dtype="i4").reshape(600, 2)
    attributes = {"valid_max": 999, "scale_factor": 2.0}
    dataset = xarray.Dataset({"x": (("row", "column"), stored, attributes)})
    dataset.to_zarr("x.zarr", encoding={"x": {"chunks": (100, 2)}})
    source = open_data("x.zarr").outline.source
    with ThreadPoolExecutor(8) as threads:
        found = np.concatenate(
            list(threads.map(source.read_rows, range(0, 600, 5), range(5, 601, 5)))
        )
    np.testing.assert_array_equal(found, np.where(stored > 999, NAN, 2 * stored))


def test_packed_integers_without_a_fill_value_use_their_whole_range():
    save_zarr("x.zarr", np.array([[1, 65535]], "u2"), attributes={"scale_factor": 2})
    assert read("x.zarr").tolist() == [[2, 131070]]


def test_variables_called_obs_and_var_are_no_anndata():
    with h5py.File("x.nc", "w") as file:
        file["obs"], file["var"], file["type"] = BLOBS, BLOBS[:, 0], np.dtype("i2")
    np.testing.assert_array_equal(read("x.nc"), BLOBS)


def test_gaps_are_missing_in_a_variable_that_is_not_filled_beforehand():
    with netCDF4.Dataset("x.nc", "w") as file:
        variable = file.createVariable("x", "f4", file.createDimension("row", 2), fill_value=False)
        variable[:] = np.ma.array([1, 2], mask=[True, False])
    np.testing.assert_array_equal(read("x.nc", "drop")[:, 0], [NAN, 2])
