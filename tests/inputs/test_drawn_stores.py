"""Stores of drawn layouts, sound or with one drawn defect, give right values or a refusal."""

from pathlib import Path
from tempfile import TemporaryDirectory

import anndata
import h5py
import netCDF4
import numpy as np
import pytest
import scipy.sparse
import zarr
from hypothesis import given
from hypothesis import strategies as st
from samples import read
from stores import save_hdf5, save_virtual

from daskclust import InputError

pytestmark = pytest.mark.filterwarnings("ignore:.*(zarr|Zarr)")


def one_of(draw, *choices):
    return draw(st.sampled_from(choices))


def chunks_of(draw, values):
    return tuple(draw(st.integers(1 + size // 4, size)) for size in values.shape)


# Each writer stores the first `n_written` rows, and may store the others too.
def write_zarr(draw, folder, values, n_written):
    version, chunks = one_of(draw, 2, 3), chunks_of(draw, values)
    other = {"order": "F"} if version == 2 else {"shards": (2 * chunks[0], chunks[1])}
    array = zarr.open_group(folder / "x.zarr", zarr_format=version).create_array(
        "x", shape=values.shape, dtype=values.dtype, chunks=chunks,
        compressors=one_of(draw, "auto", None), **one_of(draw, {}, other),
    )  # fmt: skip
    write_chunks(array, values, n_written)
    return folder / "x.zarr"


def write_chunks(array, values, n_written):
    """Only a whole chunk can be known to be absent."""
    stop = n_written if n_written == len(values) else n_written - n_written % array.chunks[0]
    array[:stop] = values[:stop]


def write_hdf5(draw, folder, values, n_written):
    options = one_of(draw, {}, {"compression": "gzip", "shuffle": True}, {"fillvalue": 111})
    with h5py.File(folder / "x.h5", "w") as file:
        chunks = chunks_of(draw, values)
        array = file.create_dataset("x", values.shape, values.dtype, chunks=chunks, **options)
        write_chunks(array, values, n_written)
    return folder / "x.h5"


def write_virtual(draw, folder, values, n_written):
    border = draw(st.integers(1, len(values) - 1))
    save_hdf5(folder / "a.h5", values[:n_written][:border])
    save_hdf5(folder / "b.h5", values[:n_written][border:])
    heights = {"a.h5": border, "b.h5": len(values) - border}
    return save_virtual(folder / "x.h5", heights, width=values.shape[1], dtype=values.dtype)


def write_netcdf(draw, folder, values, n_written):
    with netCDF4.Dataset(folder / "x.nc", "w") as file:
        axes = list(map(file.createDimension, ("row", "column"), values.shape, strict=True))
        variable = file.createVariable(
            "x", one_of(draw, "i2", "u4", "f4"), axes, fill_value=one_of(draw, None, 9999),
            chunksizes=one_of(draw, None, chunks_of(draw, values)),
        )  # fmt: skip
        variable.setncatts(one_of(draw, {}, {"scale_factor": 0.5}, {"add_offset": -7.0}))
        variable[:n_written] = values[:n_written]
    return folder / "x.nc"


def write_anndata(draw, folder, values, _):
    form = one_of(draw, np.asarray, scipy.sparse.csr_matrix, scipy.sparse.csc_matrix)
    cells = anndata.AnnData(form(values.astype("f4")))
    name, write = one_of(draw, ("x.h5ad", cells.write_h5ad), ("x.zarr", cells.write_zarr))
    write(folder / name)
    return folder / name


def write_npy(draw, folder, values, _):
    np.save(folder / "x.npy", values.copy(one_of(draw, "C", "F")))
    return folder / "x.npy"


@pytest.mark.parametrize(
    "write", [write_zarr, write_hdf5, write_virtual, write_netcdf, write_anndata, write_npy]
)
@given(data=st.data())
def test_a_drawn_store_gives_right_values_or_a_refusal(write, data):
    draw = data.draw
    shape = draw(st.integers(2, 30)), draw(st.integers(2, 5))
    dtype = one_of(draw, "<f8", ">f4", "<i2", "u1")
    values = np.random.default_rng(0).integers(1, 100, shape).astype(dtype)
    defect = one_of(draw, None, "unwritten", "lost", "cut")
    n_written = draw(st.integers(0, shape[0] - 1)) if defect == "unwritten" else shape[0]
    with TemporaryDirectory() as folder:
        path = write(draw, Path(folder), values, n_written)
        if defect in ("lost", "cut"):
            files = sorted(file for file in Path(folder).rglob("*") if file.is_file())
            content = (file := files[draw(st.integers(0, 999)) % len(files)]).read_bytes()
            file.unlink()
            if defect == "cut":
                file.write_bytes(content[: int(len(content) * draw(st.floats(0, 0.999)))])
        try:
            found = read(path)
        except InputError:
            assert defect
        else:
            np.testing.assert_array_equal(found, values)
