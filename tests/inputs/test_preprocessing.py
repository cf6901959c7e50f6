import dask.array as da
import numpy as np
import pytest
from samples import BLOBS, ari, read
from sklearn.decomposition import PCA

from daskclust import (
    GaussianMixture,
    InputError,
    KMeans,
    LEGClust,
    load_model,
    open_data,
    save_model,
)
from daskclust.data import moments

HALVES = np.repeat([0, 1], 300)
ANGLES = np.angle(np.exp(1j * np.random.default_rng(0).normal(np.where(HALVES, 1, np.pi), 0.2)))[
    :, None
]
WIDE = BLOBS @ np.random.default_rng(0).normal(size=(2, 40)) + np.random.default_rng(1).normal(
    size=(600, 40)
)


@pytest.mark.parametrize("kind", [GaussianMixture, KMeans, LEGClust])
def test_angles_wrap_around(kind):
    for data in (
        open_data(ANGLES, periodic=0),
        open_data(np.degrees(ANGLES) % 360, periodic_degrees=0),
    ):
        assert ari(HALVES, kind(2, random_state=0).fit_predict(data)) == 1


@pytest.mark.parametrize("widest_exact", [2048, 10])
def test_pca_matches_scikit_learn(widest_exact, monkeypatch):
    monkeypatch.setattr(moments, "WIDEST_EXACT", widest_exact)
    found = read(da.from_array(WIDE + 1e6, chunks=(77, 9)), pca=2)
    np.testing.assert_allclose(np.abs(found), np.abs(PCA(2).fit_transform(WIDE)), atol=1e-6)


def test_a_stored_model_repeats_and_undoes_every_transform(tmp_path):
    X = np.c_[np.exp(BLOBS[:, 0]), BLOBS[:, 1], ANGLES]
    options = {"log": 0, "arcsinh": {1: 5}, "periodic": 2, "standardize": True, "pca": 4}
    labels = (model := GaussianMixture(3)).fit_predict(open_data(X, **options))
    save_model(model, tmp_path / "m")
    stored = load_model(tmp_path / "m")
    np.testing.assert_array_equal(stored.predict(X[:250]), labels[:250])
    np.testing.assert_array_equal(stored.predict(open_data(X, **options)), labels)
    with pytest.raises(InputError, match="other preprocessing"):
        stored.predict(open_data(X, standardize=True))
    np.testing.assert_allclose(stored.preprocessing_.invert(read(X, **options)), X, atol=1e-7)
    np.testing.assert_allclose(
        read(X[:, :2], log=0, arcsinh=5), np.c_[BLOBS[:, 0], np.arcsinh(X[:, 1] / 5)]
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"log": "*"}, "Row .*column .* no logarithm"),
        ({"periodic": 0}, "--periodic-degrees"),
        ({"pca": 3}, "only 2 columns"),
        ({"pca": 1, "missing": "marginalize"}, "PCA needs whole rows"),
        ({"log": 0, "periodic": 0}, "two transforms"),
        ({"columns": 0, "log": 1}, "not clustered"),
        ({"standardise": True}, "Unknown key"),
    ],
)
def test_an_unfit_transform_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        read(BLOBS * 10, **options)
