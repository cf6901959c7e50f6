import dask.array as da
import numpy as np
import pytest
from samples import read_zarr

from daskclust import InputError, configure
from daskclust.results import arrays


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr(arrays, "CHUNK_BYTES", 1200)


@pytest.mark.parametrize("block_rows", [7, 500, 4000])
def test_blocks_that_straddle_chunks_are_all_written(block_rows, tmp_path):
    labels = np.random.default_rng(0).integers(-1, 5, size=4000, dtype=np.int32)
    with configure(workers=8):
        sizes = arrays.write_labels(tmp_path / "x", da.from_array(labels, chunks=block_rows))
    np.testing.assert_array_equal(read_zarr(tmp_path / "x"), labels)
    assert sizes == {label: (labels == label).sum() for label in range(-1, 5)}


@pytest.mark.parametrize("values", [np.full(900, -1), np.empty((0, 4)), np.empty((5, 0))])
def test_blank_arrays_are_read_back(values, tmp_path):
    arrays.write_array(tmp_path / "x", values)
    np.testing.assert_array_equal(arrays.read_array(tmp_path / "x"), values, strict=True)


@pytest.mark.parametrize("dtype", [np.int32, np.float64])
def test_a_flipped_bit_or_lost_chunk_is_noticed(dtype, tmp_path):
    arrays.write_array(
        tmp_path / "x", np.random.default_rng(0).integers(2**31, size=900).astype(dtype)
    )
    chunk = tmp_path / "x/c/1"
    content = bytearray(chunk.read_bytes())
    content[100] ^= 1
    chunk.write_bytes(content)
    with pytest.raises(InputError, match="damaged"):
        arrays.read_array(tmp_path / "x")
    chunk.unlink()
    with pytest.raises(InputError, match="lacks chunk c/1"):
        arrays.read_array(tmp_path / "x")
