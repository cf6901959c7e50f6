import gc
import shutil

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import zarr
from samples import BLOBS, TRUTH, ari, read, save_csv, save_zarr

from daskclust import GaussianMixture, InputError, KMeans, LEGClust, configure, open_data


def save_npy(path, values):
    np.save(path, values)
    return path


LAZY = da.from_array(BLOBS, chunks=100)
FORMS = {
    "list": lambda _: BLOBS.tolist(),
    "Fortran order": lambda _: np.asfortranarray(BLOBS),
    "dataframe": lambda _: pd.DataFrame(BLOBS),
    "Dask dataframe": lambda _: dd.from_pandas(pd.DataFrame(BLOBS), npartitions=4),
    "unknown chunk sizes": lambda _: LAZY[LAZY[:, 0] < 1e9],
    "chunked by column": lambda _: LAZY.rechunk((600, 1)),
    "empty chunks": lambda _: da.from_array(BLOBS, chunks=((0, 250, 0, 350, 0), (2,))),
    "Zarr": lambda folder: save_zarr(folder / "x.zarr", BLOBS, chunks=(77, 1)),
    "Zarr 2": lambda folder: save_zarr(folder / "x.zarr", BLOBS, zarr_format=2),
    "sharded Zarr": lambda folder: save_zarr(folder / "x.zarr", BLOBS, shards=(200, 2)),
    "open Zarr": lambda folder: zarr.open_array(save_zarr(folder / "x.zarr", BLOBS)),
    "npy": lambda folder: save_npy(folder / "x.npy", BLOBS),
    "big-endian npy": lambda folder: save_npy(folder / "x.npy", BLOBS.astype(">f8", order="F")),
    "CSV": lambda folder: str(save_csv(folder / "x.csv", BLOBS)),
    "CSV without a header": lambda folder: save_csv(folder / "x.csv", BLOBS, names=()),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_rows(form, tmp_path):
    data = FORMS[form](tmp_path)
    np.testing.assert_array_equal(read(data), BLOBS)
    for kind in (GaussianMixture, LEGClust):
        assert ari(TRUTH, kind(3).fit_predict(data)) == 1


@pytest.mark.parametrize("open_store", [str, zarr.open_array, lambda path: da.from_zarr(path) * 2])
def test_a_lost_chunk_is_named(open_store, tmp_path):
    path = save_zarr(tmp_path / "x.zarr", BLOBS)
    shutil.rmtree(path / "c/3")
    with pytest.raises(InputError, match=r"lacks chunk c/3/0.*row 300.*--sparse-store"):
        GaussianMixture(3).fit(open_store(path))
    assert not read(open_store(path), sparse_store=True)[300:400].any()


def test_a_damaged_chunk_is_located(tmp_path):
    path = save_zarr(tmp_path / "x.zarr", BLOBS)
    (path / "c/5/0").write_bytes(b"cut short")
    with pytest.raises(InputError, match=r"damaged chunk in rows .* to 599"):
        read(path)


@pytest.mark.parametrize("kind", [GaussianMixture, KMeans, LEGClust])
@pytest.mark.parametrize("value", [np.nan, np.inf, 1e200])
def test_an_unusable_value_is_located_in_the_first_pass(kind, value, on_disk):
    X, reads = BLOBS.copy(), []
    X[597, 1] = value
    lazy = da.from_array(X, chunks=100).map_blocks(lambda b: reads.append(1) or b, meta=X[:0])
    with pytest.raises(InputError, match=r"Row 597 .*column 1 "):
        kind(3).fit(lazy)
    assert len(reads) <= 6


def test_data_that_fits_is_read_once():
    reads = []
    GaussianMixture(3).fit(LAZY.map_blocks(lambda b: reads.append(1) or b, meta=BLOBS[:0]))
    assert len(reads) == 6


def test_scratch_lives_as_long_as_an_array_that_reads_it(tmp_path, on_disk):
    with configure(scratch=tmp_path):
        labels = LEGClust(3).fit_predict(LAZY)
    gc.collect()
    assert ari(TRUTH, labels) == 1
    del labels
    gc.collect()
    assert not list(tmp_path.iterdir())


STORAGE = {
    "default": {},
    "plain": {"compressors": None},
    "blosc": {"compressors": zarr.codecs.BloscCodec(shuffle="bitshuffle")},
    "gzip": {"compressors": zarr.codecs.GzipCodec()},
    "big-endian": {"serializer": zarr.codecs.BytesCodec(endian="big")},
    "dotted keys": {"chunk_key_encoding": {"name": "v2", "separator": "."}},
    "checksum": {"compressors": zarr.codecs.Crc32cCodec()},
    "version 2": {"zarr_format": 2},
    "version 2, by column": {"zarr_format": 2, "order": "F"},
    "version 2, plain": {"zarr_format": 2, "compressors": None},
}


@pytest.mark.parametrize("storage", STORAGE)
@pytest.mark.parametrize("dtype", ["f8", ">f4", "u1"])
@pytest.mark.parametrize(
    ("shape", "chunks"), [((250, 5), (70, 2)), ((250, 5), (300, 8)), ((250,), (70,))]
)
def test_every_way_of_storing_chunks(tmp_path, storage, dtype, shape, chunks):
    values = np.random.default_rng(0).uniform(1, 200, shape).astype(dtype)
    options = {"shape": shape, "chunks": chunks, "dtype": dtype, **STORAGE[storage]}
    array = zarr.open_group(
        tmp_path / "x.zarr", zarr_format=options.pop("zarr_format", 3)
    ).create_array("x", **options)
    array[...] = values
    source = open_data(tmp_path / "x.zarr").rows("error").source
    found = source.read([(0, 33), (33, 211), (211, 250)]).compute()
    np.testing.assert_array_equal(np.concatenate(found), values.reshape(250, -1))


@pytest.mark.parametrize("storage", STORAGE)
def test_a_chunk_that_is_cut_short_is_named(tmp_path, storage):
    path = save_zarr(tmp_path / "x.zarr", BLOBS, **STORAGE[storage])
    chunk = path / zarr.open_array(path).metadata.encode_chunk_key((2, 0))
    chunk.write_bytes(chunk.read_bytes()[:-800])
    with pytest.raises(InputError, match="damaged chunk"):
        KMeans(2).fit(path)
