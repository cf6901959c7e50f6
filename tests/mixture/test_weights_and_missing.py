import dask.array as da
import numpy as np
import pytest
from samples import BLOBS, CENTERS, COVARIANCE_TYPES, TRUTH, ari
from scipy.special import logsumexp
from scipy.stats import multivariate_normal

from daskclust import GaussianMixture, InputError, KMeans

COUNTS = np.random.default_rng(0).integers(4, size=600)
every_type = pytest.mark.parametrize("covariance_type", COVARIANCE_TYPES)


def with_missing(fraction):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 4)) @ rng.normal(size=(4, 4)) + 2 * np.tile(CENTERS, 2)[TRUTH]
    return np.where(rng.random(X.shape) < fraction, np.nan, X)


def naive_log_densities(X, weights, means, matrices):
    def of_row(row):
        seen = ~np.isnan(row)
        parts = zip(means[:, seen], matrices[:, seen][:, :, seen], strict=True)
        terms = [multivariate_normal.logpdf(row[seen], *p) if seen.any() else 0 for p in parts]
        return logsumexp(terms, b=weights)

    return np.array([of_row(row) for row in X])


@every_type
def test_counts_equal_repeated_rows(covariance_type):
    options = {"covariance_type": covariance_type, "means_init": CENTERS, "weight_type": "counts"}
    repeated = np.repeat(BLOBS, COUNTS, axis=0)
    expected = GaussianMixture(3, **options).fit(repeated)
    lazy = da.from_array(BLOBS, chunks=77), None, da.from_array(COUNTS, chunks=200)
    model = GaussianMixture(3, **options).fit(*lazy)
    for name in ("weights_", "means_", "covariances_", "lower_bound_"):
        np.testing.assert_allclose(getattr(model, name), getattr(expected, name), atol=1e-9)
    assert model.bic(BLOBS, COUNTS) == pytest.approx(expected.bic(repeated))


def test_kmeans_counts_equal_repeated_rows():
    model = KMeans(5, random_state=0).fit(BLOBS, sample_weight=COUNTS)
    expected = KMeans(5, random_state=0).fit(np.repeat(BLOBS, COUNTS, axis=0))
    np.testing.assert_allclose(model.cluster_centers_, expected.cluster_centers_)
    assert model.inertia_ == pytest.approx(expected.inertia_)


@pytest.mark.parametrize("scale", [1e-200, 1, 1e6])
def test_rescaling_importance_weights_changes_nothing(scale):
    model = GaussianMixture("2..5", random_state=0).fit(BLOBS, sample_weight=COUNTS * scale)
    assert model.n_components_ == 3
    assert model.bic(BLOBS, COUNTS * scale) == pytest.approx(model.bic(BLOBS, COUNTS))


def test_the_sample_follows_the_weights():
    X = np.random.default_rng(0).uniform(-50, 50, size=(700_000, 2))
    weights = np.zeros(len(X))
    X[-600:], weights[-600:] = BLOBS, 1
    assert ari(TRUTH, GaussianMixture(3).fit(X, sample_weight=weights).predict(BLOBS)) == 1


@pytest.mark.parametrize("kind", [GaussianMixture, KMeans])
@pytest.mark.parametrize(
    ("weights", "message"),
    [
        (COUNTS - 1, "negative"),
        (COUNTS * np.nan, "weight nan"),
        (COUNTS * 0, "zero"),
        (COUNTS[1:], "600"),
    ],
)
def test_bad_weights_are_refused(kind, weights, message):
    with pytest.raises(InputError, match=message):
        kind(3).fit(BLOBS, sample_weight=weights)


@pytest.mark.parametrize("kind", [GaussianMixture, KMeans])
def test_dropped_rows_are_left_out_and_labelled(kind):
    X = with_missing(0.1)
    X[100:300, 0] = np.nan
    complete = ~np.isnan(X).any(axis=1)
    model = kind(3, missing="drop", random_state=0)
    labels = model.fit_predict(da.from_array(X, chunks=50)).compute()
    expected = kind(3, random_state=0).fit(X[complete])
    assert (labels[~complete] == -1).all()
    np.testing.assert_array_equal(labels[complete], expected.predict(X[complete]))
    assert model.score(X) == pytest.approx(expected.score(X[complete]))


@every_type
def test_marginalizing_maximizes_the_likelihood_of_what_was_seen(covariance_type):
    X = with_missing(0.25)[::3]
    options = {"covariance_type": covariance_type, "tol": 1e-12, "random_state": 0}
    model = GaussianMixture(3, missing="marginalize", **options).fit(X)
    stored = model.covariances_
    if covariance_type in ("diag", "spherical"):
        stored = stored.reshape(3, -1, 1) * np.eye(4)
    expected = naive_log_densities(
        X, model.weights_, model.means_, np.broadcast_to(stored, (3, 4, 4))
    )
    np.testing.assert_allclose(model.score_samples(X), expected, atol=1e-9)
    is_whole = ~np.isnan(X).any(axis=1)
    assert ari(TRUTH[::3][is_whole], model.predict(X)[is_whole]) == 1

    best = model.score(X)
    for name in ("means_", "covariances_"):
        fitted = getattr(model, name)
        for factor in (0.999, 1.001):
            setattr(model, name, fitted * factor)
            assert model.score(X) < best
        setattr(model, name, fitted)


def test_nothing_to_fit_is_explained():
    X = np.c_[BLOBS, np.full(600, np.nan)]
    with pytest.raises(InputError, match="Every row"):
        GaussianMixture(missing="drop").fit(X)
    with pytest.raises(InputError, match="Column '2'"):
        GaussianMixture(missing="marginalize").fit(X)


def test_a_warm_start_takes_a_column_with_few_values():
    X = np.random.default_rng(0).normal(size=(100_000, 2))
    X[4:, 1] = np.nan
    model = GaussianMixture(
        missing="marginalize", warm_start=True, tol=0, max_iter=1, random_state=0
    )
    assert model.fit(X).lower_bound_ <= model.fit(X).lower_bound_
