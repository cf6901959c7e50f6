"""Inputs on which a single k-means start, or stopping on a small step, gives a wrong answer."""

import numpy as np
import pytest
from samples import BLOBS, COVARIANCE_TYPES, TRUTH, ari
from sklearn.datasets import load_wine

from daskclust import GaussianMixture

HALVES = np.repeat([0, 1], 300)
NOISY = np.random.default_rng(0).normal(size=(600, 2)) * [100, 1] + np.c_[0 * HALVES, 10 * HALVES]
TURNED = NOISY @ np.array([[1, 1], [-1, 1]]) / np.sqrt(2)


def overlapping(n_rows):
    rng = np.random.default_rng(0)
    return np.r_[
        rng.multivariate_normal([2, 4], [[5, 2], [2, 6]], 3 * n_rows // 4),
        rng.multivariate_normal([0, 0], [[4, 2], [2, 3]], n_rows // 4),
    ]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("X", [NOISY, TURNED], ids=["noisy column", "turned"])
def test_wide_noise_hides_no_clusters(X, seed):
    model = GaussianMixture("1..4", random_state=seed)
    assert ari(HALVES, model.fit_predict(X)) == 1


@pytest.mark.parametrize("shape", [(600, 30), (300, 80)])
def test_many_noisy_columns_hide_no_clusters(shape):
    truth = np.arange(shape[0]) % 3
    X = np.random.default_rng(0).normal(size=shape) + 2 * truth[:, None]
    assert ari(truth, GaussianMixture(3, random_state=0).fit_predict(X)) == 1


def test_overlapping_clusters_converge_for_real():
    X = overlapping(20_000)
    model = GaussianMixture(2, random_state=0).fit(X)
    np.testing.assert_allclose(sorted(model.weights_), [0.25, 0.75], atol=0.03)
    start = {
        f"{name}_init": getattr(model, f"{name}_") for name in ("weights", "means", "precisions")
    }
    assert GaussianMixture(2, tol=0, max_iter=500, **start).fit(X).score(X) < model.score(X) + 1e-6


@pytest.mark.parametrize("covariance_type", COVARIANCE_TYPES)
def test_acceleration_never_falls_and_saves_passes(covariance_type):
    X = overlapping(4000)
    options = {"covariance_type": covariance_type, "means_init": [[5, 0], [0, 5], [1, 1]]}
    fast = GaussianMixture(3, **options).fit(X)
    plain = GaussianMixture(3, tol=0, max_iter=2 * fast.n_iter_, **options).fit(X)
    assert np.diff(fast.lower_bounds_).min() > -1e-12
    assert fast.lower_bound_ > plain.lower_bound_


@pytest.mark.parametrize("n_columns", [2, 8])
def test_a_rare_cluster_is_found(n_columns):
    rng = np.random.default_rng(0)
    truth = rng.choice(3, 600_000, p=[0.7, 0.2995, 0.0005])
    X = rng.normal(size=(len(truth), n_columns))
    X[:, :2] += np.array([[0, 0], [9, 0], [0, 9]])[truth]
    model = GaussianMixture(3, random_state=0).fit(X)
    assert (model.predict(X[truth == 2]) == model.weights_.argmin()).mean() > 0.99
    assert model.weights_.min() == pytest.approx((truth == 2).mean(), rel=0.05)


def test_many_clusters_are_all_found():
    truth = np.arange(3000) % 30
    X = 6 * np.c_[divmod(truth, 6)] + np.random.default_rng(0).normal(size=(3000, 2))
    assert ari(truth, GaussianMixture(30, random_state=0).fit_predict(X)) > 0.98


@pytest.mark.parametrize(
    "X",
    [
        pytest.param(np.r_[BLOBS, np.tile(BLOBS[0], (50, 1))], id="repeated row"),
        pytest.param(np.round(BLOBS), id="rounded"),
        pytest.param(np.round(BLOBS / 1.5), id="coarsely rounded"),
    ],
)
@pytest.mark.parametrize("n_components", [3, "2..6"])
def test_spikes_do_not_win(X, n_components):
    model = GaussianMixture(n_components, random_state=0).fit(X)
    assert ari(TRUTH, model.predict(X[:600])) == 1


def test_choice_by_bic_and_icl():
    X = np.r_[overlapping(8000), BLOBS[:200] + 40]
    options = {"covariance_type": ["spherical", "full"], "random_state": 0}
    model = GaussianMixture(range(1, 5), **options).fit(X)
    assert (model.n_components_, model.covariance_type_, len(model.candidates_)) == (3, "full", 8)
    assert min(each["bic"] for each in model.candidates_) == pytest.approx(model.bic(X))
    assert GaussianMixture(range(1, 5), criterion="icl", random_state=0).fit(X).n_components_ == 2
    with pytest.warns(UserWarning, match="at the edge"):
        GaussianMixture([1, 2]).fit(X)


def test_a_warm_start_goes_on_where_the_fit_ended():
    X, options = overlapping(2000), {"means_init": [[5, 0], [0, 5]], "tol": 0}
    model = GaussianMixture(2, max_iter=5, warm_start=True, **options).fit(X).fit(X)
    np.testing.assert_allclose(
        model.means_, GaussianMixture(2, max_iter=10, **options).fit(X).means_
    )


@pytest.mark.parametrize("seed", range(5))
def test_rounding_does_not_hide_a_component_with_fewer_rows_than_columns(seed):
    X, cultivars = load_wine(return_X_y=True)
    assert ari(cultivars, GaussianMixture(3, random_state=seed).fit_predict(X)) > 0.7


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("n_components", [2, "1..4"])
def test_two_peaks_along_neither_a_column_nor_a_principal_axis(seed, n_components):
    rng = np.random.default_rng(seed)
    truth, X = rng.random(3000) < 0.5, rng.normal(size=(3000, 12))
    X[:, 0] = (X[:, 0] + 8 * truth) / 4
    model = GaussianMixture(n_components, random_state=0)
    assert ari(truth, model.fit_predict(X @ rng.normal(size=(12, 12)))) > 0.99


@pytest.mark.parametrize("covariance_type", COVARIANCE_TYPES)
@pytest.mark.parametrize("fill_value", [1e12, 9.97e36])
def test_a_row_of_fill_values_gets_a_component_of_its_own(covariance_type, fill_value):
    X = np.r_[BLOBS, [[fill_value] * 2]]
    labels = GaussianMixture(4, covariance_type=covariance_type, random_state=0).fit_predict(X)
    assert ari(np.r_[TRUTH, 3], labels) > 0.99
