"""Row norms, and the distances that rest on them."""

import numpy as np
import pytest
from samples import ari, read
from scipy.spatial.distance import cdist
from scipy.stats import zscore
from sklearn.preprocessing import normalize

from daskclust import LEGClust, load_model, open_data, save_model

RNG = np.random.default_rng(0)
KINDS = np.arange(450) % 3
SPECTRA = (RNG.random((3, 12))[KINDS] + RNG.normal(0, 0.03, (450, 12))) * RNG.lognormal(
    0, 1, (450, 1)
)


def test_each_norm():
    totals = SPECTRA.sum(axis=1, keepdims=True)
    expected = {"l2": normalize(SPECTRA), "snv": zscore(SPECTRA, axis=1)}
    for norm, rows in (expected | {"sum": SPECTRA / totals * np.median(totals)}).items():
        found = read(np.r_[SPECTRA, np.zeros((1, 12))], normalize=norm)
        np.testing.assert_allclose(found, np.r_[rows, np.zeros((1, 12))], atol=1e-12)


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "correlation"])
def test_exact_neighbours_are_those_of_brute_force(metric):
    model = LEGClust(metric=metric, neighbors="exact", n_neighbors=8).fit(SPECTRA)
    expected = np.argsort(cdist(SPECTRA, SPECTRA, metric), axis=1)[:, 1:9]
    np.testing.assert_array_equal(np.sort(model.layers_), np.sort(expected))


@pytest.mark.parametrize(("metric", "offset"), [("cosine", 0), ("correlation", 50)])
def test_a_stored_model_ignores_what_its_metric_does(metric, offset, tmp_path):
    model = LEGClust(metric=metric).fit(open_data(SPECTRA, where="0 > -1e9"))
    assert ari(KINDS, model.labels_) == 1
    save_model(model, tmp_path / "model")
    found = load_model(tmp_path / "model").predict(7 * SPECTRA + offset)
    np.testing.assert_array_equal(found, model.labels_)
