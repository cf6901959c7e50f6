import numpy as np
import pytest
from samples import BLOBS, CENTERS, COVARIANCE_TYPES, TRUTH, ari, references
from sklearn import mixture
from sklearn.exceptions import ConvergenceWarning

from daskclust import GaussianMixture, InputError, configure
from daskclust.runtime import tiles

every_type = pytest.mark.parametrize("covariance_type", COVARIANCE_TYPES)


def variances(model):
    if model.covariance_type in ("full", "tied"):
        return np.diagonal(model.covariances_, axis1=-2, axis2=-1)
    return model.covariances_


@pytest.mark.parametrize("case", references("gmm"))
def test_matches_the_matlab_program(case):
    X, start = np.array(case["X"]), case["means_init"]
    options = {"covariance_type": "spherical", "reg_covar": 0, "tol": 0}
    model = GaussianMixture(len(start), means_init=start, max_iter=case["n_iter"], **options).fit(X)
    for name, key in (("means_", "means"), ("covariances_", "variances"), ("weights_", "weights")):
        np.testing.assert_allclose(getattr(model, name), case[key], rtol=0, atol=1e-8)
    scores = [*model.lower_bounds_[:-1], model.score(X)]
    np.testing.assert_allclose(np.multiply(scores, -len(X)), case["negative_log_likelihood"])


@every_type
@pytest.mark.parametrize("shape", [(1, 2), (3, 4), (9, 3), (21, 5)])
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_matches_scikit_learn_from_equal_starts(covariance_type, shape):
    (d, k), rng = shape, np.random.default_rng(0)
    X = rng.normal(size=(1003, d)) @ rng.normal(size=(d, d)) + rng.integers(3, size=(1003, 1))
    start = mixture.GaussianMixture(k, covariance_type=covariance_type, max_iter=1, random_state=0)
    start.fit(X)
    options = {
        "covariance_type": covariance_type,
        "weights_init": start.weights_,
        "means_init": start.means_,
        "precisions_init": start.precisions_,
        "tol": 0,
        "max_iter": 7,
        "reg_covar": 1e-3,
    }
    ours, theirs = (
        GaussianMixture(k, **options).fit(X),
        mixture.GaussianMixture(k, **options).fit(X),
    )
    for name in ("weights_", "means_", "covariances_", "precisions_", "precisions_cholesky_"):
        np.testing.assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-8)
    np.testing.assert_allclose(ours.lower_bounds_, theirs.lower_bounds_, atol=1e-10)
    assert ours.n_iter_ == 7
    for name in ("predict", "predict_proba", "score_samples", "score", "bic", "aic"):
        np.testing.assert_allclose(getattr(ours, name)(X), getattr(theirs, name)(X), atol=1e-8)


@every_type
@pytest.mark.parametrize(
    "X",
    [
        pytest.param(np.float32(BLOBS + 1e5), id="far from the origin"),
        pytest.param(BLOBS + CENTERS[TRUTH] * 1e6, id="far from each other"),
    ],
)
def test_far_clusters_keep_their_variance(covariance_type, X):
    model = GaussianMixture(3, covariance_type=covariance_type, random_state=0)
    assert ari(TRUTH, model.fit_predict(X)) == 1
    np.testing.assert_allclose(variances(model), 1, atol=0.25)


@every_type
@pytest.mark.parametrize("scale", [1e-10, 1e-4, 1e8])
def test_covariances_follow_the_scale(covariance_type, scale):
    plain, scaled = (
        GaussianMixture(3, covariance_type=covariance_type, random_state=0).fit(BLOBS * factor)
        for factor in (1, scale)
    )
    np.testing.assert_array_equal(scaled.predict(BLOBS * scale), plain.predict(BLOBS))
    np.testing.assert_allclose(scaled.covariances_ / scale**2, plain.covariances_, rtol=1e-6)


@every_type
def test_samples_have_the_fitted_moments(covariance_type):
    model = GaussianMixture(3, covariance_type=covariance_type, random_state=0).fit(BLOBS * [1, 3])
    rows, components = model.sample(30_000)
    again = GaussianMixture(3, covariance_type=covariance_type, means_init=model.means_).fit(rows)
    assert ari(components, again.predict(rows)) > 0.95
    np.testing.assert_allclose(variances(again), variances(model), rtol=0.06)


def test_a_distant_row_gets_finite_results():
    model = GaussianMixture(3, random_state=0).fit(BLOBS)
    assert model.predict_proba([[1e9, 0]]).sum() == 1
    assert np.isfinite(model.score_samples([[1e9, 0]])).all()


def test_the_best_start_supplies_every_attribute():
    X = np.random.default_rng(0).uniform(size=(400, 2))
    model = GaussianMixture(6, n_init=5, random_state=0)
    labels = model.fit_predict(X)
    assert model.converged_
    assert model.lower_bound_ == pytest.approx(model.score(X), abs=1e-12)
    assert model.candidates_[0]["n_iter"] == model.n_iter_
    np.testing.assert_array_equal(labels, model.predict_proba(X).argmax(axis=1))


def test_running_out_of_passes_is_reported():
    with pytest.warns(ConvergenceWarning, match="after 2 passes"):
        model = GaussianMixture(8, max_iter=2, means_init=BLOBS[:8]).fit(BLOBS)
    assert not model.converged_


def test_a_collapse_without_regularization_is_explained():
    with pytest.raises(InputError, match="reg_covar"):
        GaussianMixture(1, reg_covar=0).fit(np.c_[BLOBS, np.zeros(600)])


def test_a_thousand_columns():
    X = np.random.default_rng(0).normal(size=(300, 1000)) + TRUTH[::2, None]
    model = GaussianMixture(3, random_state=0)
    assert ari(TRUTH[::2], model.fit_predict(X)) == 1
    assert np.isfinite(model.score_samples(X)).all()
    with configure(memory="400MiB"), pytest.raises(InputError, match="--pca"):
        model.fit(X)


@every_type
def test_short_tiles_give_the_same_fit(covariance_type, monkeypatch):
    model = GaussianMixture(
        3, covariance_type=covariance_type, means_init=CENTERS, tol=0, max_iter=5
    )
    expected = model.fit(BLOBS).covariances_, model.predict_proba(BLOBS)
    monkeypatch.setattr(tiles, "TILE_VALUES", 1)
    np.testing.assert_allclose(model.fit(BLOBS).covariances_, expected[0])
    np.testing.assert_allclose(model.predict_proba(BLOBS), expected[1], atol=1e-12)
