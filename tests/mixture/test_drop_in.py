"""Programs that are written for scikit-learn's GaussianMixture."""

import warnings

import numpy as np
import pytest
from samples import BLOBS, CENTERS, TRUTH, ari
from sklearn import mixture
from sklearn.exceptions import ConvergenceWarning, NotFittedError

from daskclust import GaussianMixture, InputError, load_model, save_model

TYPES = ["full", "tied", "diag", "spherical"]
STARTS = ["kmeans", "k-means++", "random", "random_from_data"]


def start(init_params, **options):
    options = {"max_iter": 0, "random_state": 0} | options
    return GaussianMixture(3, init_params=init_params, **options).fit(BLOBS)


@pytest.mark.parametrize("init_params", STARTS)
def test_each_kind_of_start_leads_to_the_blobs(init_params):
    assert ari(TRUTH, start(init_params, max_iter=500, n_init=8).predict(BLOBS)) == 1


def test_each_kind_of_start_is_what_it_says():
    for seeding in ("k-means++", "random_from_data"):
        assert all((mean == BLOBS).all(axis=1).any() for mean in start(seeding).means_)
    assert np.abs(start("random").means_ - BLOBS.mean(axis=0)).max() < 1
    assert ari(TRUTH, start("kmeans").predict(BLOBS)) == 1


def test_without_iterations_the_model_is_its_start():
    given = {"means_init": CENTERS + 1, "precisions_init": [1, 2, 4]}
    with warnings.catch_warnings(action="error"):
        model = start(None, covariance_type="spherical", **given)
    np.testing.assert_array_equal(model.means_, CENTERS + 1)
    np.testing.assert_allclose(model.precisions_, [1, 2, 4])
    assert (model.n_iter_, model.lower_bound_, model.converged_) == (0, -np.inf, False)


@pytest.mark.draws
def test_starts_are_compared_stored_and_drawn_without_iterations(daskclust):
    np.save("x.npy", BLOBS)
    printed = daskclust("gmm", "x.npy", "-k", "1..4", "--max-iter", 0, "-o", "out")
    assert "could not be drawn" not in printed
    assert (load_model("out").n_components_, load_model("out").n_iter_) == (3, 0)


@pytest.mark.parametrize("kind", TYPES)
@pytest.mark.parametrize("spread", ["covariances_", "precisions_", "precisions_cholesky_"])
def test_attributes_that_are_set_by_hand_are_a_model(kind, spread):
    theirs = mixture.GaussianMixture(3, covariance_type=kind, random_state=0).fit(BLOBS)
    ours = GaussianMixture(3, covariance_type=kind)
    for name in (spread, "weights_", "means_"):
        with pytest.raises(NotFittedError):
            ours.predict(BLOBS)
        setattr(ours, name, getattr(theirs, name).tolist())
    np.testing.assert_array_equal(ours.predict(BLOBS), theirs.predict(BLOBS))
    np.testing.assert_allclose(ours.score_samples(BLOBS), theirs.score_samples(BLOBS))
    np.testing.assert_allclose(ours.covariances_, theirs.covariances_)
    assert ours.bic(BLOBS) == pytest.approx(theirs.bic(BLOBS))
    assert ours.sample(7)[0].shape == (7, 2)


def by_hand(**options):
    model = GaussianMixture(3, covariance_type="spherical", **options)
    model.weights_, model.means_, model.covariances_ = np.full(3, 1 / 3), CENTERS, np.ones(3)
    return model


def test_such_a_model_is_stored_merged_and_fitted_further(tmp_path):
    save_model(by_hand(), tmp_path)
    np.testing.assert_array_equal(load_model(tmp_path).predict(BLOBS), TRUTH)
    assert by_hand().with_clusters(2).n_clusters_ == 2
    model = by_hand(warm_start=True)
    model.converged_, model.n_iter_, model.lower_bound_ = True, 99, 0.0
    np.testing.assert_array_equal(model.fit_predict(BLOBS), TRUTH)
    assert (model.n_iter_, model.lower_bound_) == (
        len(model.lower_bounds_),
        model.lower_bounds_[-1],
    )


def test_shapes_that_do_not_agree_are_refused():
    with pytest.raises(InputError, match="expecting 2 features"):
        by_hand().predict(BLOBS[:, :1])
    model = GaussianMixture(3).fit(BLOBS)
    model.weights_ = np.array([0.5, 0.5])
    with pytest.raises(InputError, match="covariances_ should have shape"):
        model.predict(BLOBS)
    model.means_, model.covariances_ = model.means_[:2], model.covariances_[:2]
    assert model.predict_proba(BLOBS).shape == (600, 2)
    model.means_ = model.means_[:, :1]
    with pytest.raises(InputError, match="means_ should have shape"):
        model.predict(BLOBS)


def test_a_last_step_that_collapses_a_component_is_not_taken():
    options = {"means_init": BLOBS[:2], "precisions_init": [1e12, 1], "reg_covar": 0}
    model = GaussianMixture(2, covariance_type="spherical", max_iter=1, **options)
    with pytest.warns(ConvergenceWarning):
        assert np.isfinite(model.fit(BLOBS).score(BLOBS))
    with pytest.raises(InputError, match="collapsed"):
        model.set_params(max_iter=5).fit(BLOBS)
