"""Packed bits, and the Tanimoto distance."""

import dask.array as da
import numpy as np
import pytest
from samples import ari, read, read_table, read_zarr
from scipy.spatial.distance import cdist

from daskclust import InputError, KMeans, LEGClust, configure, load_model, open_data, save_model
from daskclust.legclust import conductance
from daskclust.neighbors import buckets, choice

RNG = np.random.default_rng(0)
FAMILIES = np.arange(600) % 4
BITS = (RNG.random((4, 1024)) < 0.05)[FAMILIES] & (RNG.random((600, 1024)) < 0.8)
BITS |= RNG.random(BITS.shape) < 0.01
PACKED = np.packbits(BITS, axis=1)


def packed(values, **options):
    return open_data(values, packed_bits=True, **options)


@pytest.mark.parametrize(
    ("n_bits", "density"), [(166, 0.3), (512, 0.004), (2048, 0.03), (700, 0.6)]
)
def test_exact_neighbours_are_those_of_brute_force(n_bits, density):
    """Ties abound, so the distances are compared."""
    bits = np.unique(np.random.default_rng(0).random((400, n_bits)) < density, axis=0)
    distances = cdist(bits, bits, "jaccard")
    model = LEGClust(metric="tanimoto", neighbors="exact", n_neighbors=8)
    for given in (bits, packed(np.packbits(bits, axis=1))):
        found = np.take_along_axis(distances, model.fit(given).layers_, axis=1)
        np.testing.assert_allclose(np.sort(found), np.sort(distances)[:, 1:9], atol=1e-12)


def test_the_entropy_ranking_uses_the_same_distance():
    """It is the square of the Euclidean distance between these coordinates."""
    bits = np.random.default_rng(0).random((40, 20_000)) < 0.4
    values, axes = np.linalg.eigh(1 - cdist(bits, bits, "jaccard"))
    expected = LEGClust(n_neighbors=7).fit(axes * np.sqrt(values / 2)).layers_
    found = LEGClust(n_neighbors=7, metric="tanimoto").fit(bits).layers_
    np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("neighbors", ["auto", "approximate"])
def test_no_search_depends_on_chunks_or_workers(monkeypatch, tmp_path, on_disk, neighbors):
    monkeypatch.setattr(choice, "BOUNDED_ROWS", 100)
    monkeypatch.setattr(buckets, "BUCKET_ROWS", 32)
    model = LEGClust(neighbors=neighbors).fit(packed(PACKED))
    assert ari(FAMILIES, model.labels_) == 1
    with configure(workers=1):
        other = LEGClust(neighbors=neighbors).fit(packed(da.from_array(PACKED, (70, 50))))
    np.testing.assert_array_equal(other.layers_, model.layers_)
    save_model(model, tmp_path / "model")
    np.testing.assert_array_equal(load_model(tmp_path / "model").predict(PACKED), model.labels_)


def test_noise_is_one_cluster(monkeypatch):
    """In far more rows, chance splits cut as few shared neighbours as this allows."""
    monkeypatch.setattr(conductance, "EVEN_CONDUCTANCE", 0.2)
    bits = np.random.default_rng(0).random((1500, 2048)) < 0.025
    assert LEGClust().fit(packed(np.packbits(bits, axis=1))).n_clusters_ == 1


def test_other_methods_see_each_bit():
    gappy = np.r_[PACKED, np.full((1, 128), np.nan)]
    np.testing.assert_array_equal(read(gappy, "drop", packed_bits=True)[:-1], BITS)
    for options in ({"pca": 3}, {"normalize": "sum"}, {"top_variance": 20, "standardize": True}):
        expected = read(BITS, **options)
        np.testing.assert_allclose(read(PACKED, packed_bits=True, **options), expected, atol=1e-9)


@pytest.mark.draws
@pytest.mark.parametrize("options", [("--standardize",), ("--pca", 3)])
def test_their_results_are_whole(daskclust, options):
    np.save("x.npy", PACKED)
    printed = daskclust("kmeans", "x.npy", "--packed-bits", "-k", 4, *options, "-o", "out")
    assert "Warning" not in printed
    labels = read_zarr("out/labels.zarr")
    assert ari(FAMILIES, labels) == 1
    rows = [int(each["representative_row"]) for each in read_table("out/clusters.csv")]
    assert labels[rows].tolist() == [0, 1, 2, 3]


def test_fingerprints_are_not_numbers_unasked(daskclust):
    np.save("x.npy", PACKED)
    assert "--packed-bits" in daskclust("legclust", "x.npy", "-o", "out", code=2)
    daskclust("kmeans", "x.npy", "-k", 2, "--no-packed-bits", "-o", "out")
    with pytest.raises(InputError, match="look like fingerprints"):
        KMeans(2).fit(PACKED)


@pytest.mark.parametrize(
    "values",
    [
        BITS,
        BITS * 255,
        RNG.poisson(0.5, (60, 256)),
        RNG.poisson(RNG.lognormal(0, 2, 256), (60, 256)).clip(0, 255),
        RNG.integers(256, size=(60, 256)),
        RNG.normal(20, 60, (60, 256)).clip(0, 255),
    ],
    ids=range(6),
)
def test_other_bytes_are(values):
    np.testing.assert_array_equal(read(values.astype(np.uint8)), values.astype(np.uint8))


@pytest.mark.parametrize(
    ("options", "data", "message"),
    [
        ({"metric": "tanimoto"}, BITS / 2, "takes 0 and 1.*value 0.5"),
        ({}, packed(PACKED / 2), "from 0 to 255"),
        ({"metric": "cosine"}, packed(PACKED - 1.0), "from 0 to 255"),
        ({"bandwidth": "global"}, packed(PACKED), "rule for numbers"),
    ],
)
def test_what_are_no_bits_is_refused(options, data, message):
    with pytest.raises(InputError, match=message):
        LEGClust(**options).fit(data)
