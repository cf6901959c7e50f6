"""Formats are known by their first bytes, and a failure names its true cause."""

import errno
import gzip
from pathlib import Path

import numpy as np
import pytest
import scipy.io
import scipy.sparse
from samples import BLOBS, read, save_csv, save_fcs
from stores import save_hdf5

from daskclust import InputError, open_data
from daskclust.inputs.formats import npy


def test_a_format_is_known_whatever_the_ending(tmp_path):
    save_fcs(tmp_path / "plate.B08", BLOBS, ["x", "y"]), save_hdf5(tmp_path / "run.nc4", BLOBS)
    save_csv(tmp_path / "names.txt", BLOBS, ["PAR1", "FCS3.0"])
    with (tmp_path / "values").open("wb") as file:
        np.save(file, BLOBS)
    for path in tmp_path.iterdir():
        np.testing.assert_allclose(read(path), BLOBS, rtol=1e-7)


def test_a_folder_gives_its_fcs_files_without_their_backups(tmp_path):
    for name in ("a.B08", "a.B09", "b.fcs", "b.fcs.bak", "b.fcs~"):
        save_fcs(tmp_path / name, BLOBS, ["x", "y"])
    save_csv(tmp_path / "wells.csv", BLOBS), (tmp_path / "done").touch()
    assert [file.name for file in open_data(tmp_path).files] == ["a.B08", "a.B09", "b.fcs"]


def test_matrix_market_is_never_read_as_text(tmp_path):
    scipy.io.mmwrite(tmp_path / "x.mtx", scipy.sparse.coo_array(BLOBS))
    (tmp_path / "matrix.mtx.gz").write_bytes(gzip.compress((tmp_path / "x.mtx").read_bytes()))
    for path in (tmp_path, *tmp_path.iterdir()):
        with pytest.raises(InputError, match="does not apply"):
            read(path, skip_rows=3, header=False)
        np.testing.assert_allclose(read(path)[:600], BLOBS)


def test_netcdf_3_is_called_by_its_name(tmp_path):
    with scipy.io.netcdf_file(tmp_path / "x.nc", "w") as file:
        file.createDimension("row", 3)
        file.createVariable("x", "f", ["row"])[:] = 1
    with pytest.raises(InputError, match=r"is a NetCDF-3 file.*nccopy"):
        read(tmp_path / "x.nc")


def test_a_compressed_binary_file_is_called_that(tmp_path):
    content = save_fcs(tmp_path / "x.fcs", BLOBS, ["x", "y"]).read_bytes()
    (tmp_path / "x.fcs.gz").write_bytes(gzip.compress(content))
    with pytest.raises(InputError, match="compressed FCS file"):
        read(tmp_path / "x.fcs.gz")


@pytest.fixture
def failing(tmp_path, monkeypatch):
    """Read a sound file with a reader that raises the given error."""
    np.save(path := tmp_path / "x.npy", BLOBS)

    def read_with(error):
        def fail(*_):
            raise error

        monkeypatch.setattr(npy, "matrix_table", fail)
        read(Path(path))

    return read_with


@pytest.mark.parametrize(
    "kind", [TypeError, AttributeError, KeyError, IndexError, ValueError, ZeroDivisionError]
)
def test_a_mistake_in_a_reader_surfaces_as_itself(kind, failing):
    with pytest.raises(kind) as raised:
        failing(mistake := kind("oops"))
    assert raised.value is mistake


@pytest.mark.parametrize(
    ("error", "cause"),
    [
        (PermissionError(errno.EACCES, "Permission denied"), "permission is denied"),
        (ConnectionResetError(errno.ECONNRESET, "Reset"), "request to its server failed"),
        (OSError(errno.EMFILE, "Too many open files"), "Too many open files"),
    ],
)
def test_a_lack_of_access_is_not_called_damage(error, cause, failing):
    with pytest.raises(InputError, match=cause) as raised:
        failing(error)
    assert "damaged" not in str(raised.value)
