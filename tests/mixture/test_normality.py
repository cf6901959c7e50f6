import numpy as np
import pytest
from samples import COVARIANCE_TYPES, ari

from daskclust import GaussianMixture
from daskclust.kmeans.sample import Sample
from daskclust.mixture import search
from daskclust.mixture.normality import normality_statistic

N = 4000


def passes(X, covariance=None):
    sample = Sample(X, np.full(len(X), 1 / len(X)))
    own = np.atleast_2d(np.cov(X.T, bias=True))
    return (
        normality_statistic(
            sample, own if covariance is None else covariance, covariance is None, 1
        )
        < 1
    )


@pytest.mark.parametrize("d", [1, 3, 40])
def test_gaussian_rows_pass(d):
    rng = np.random.default_rng(0)
    verdicts = [passes(1e6 + rng.normal(size=(N, d)) @ rng.normal(size=(d, d))) for _ in range(20)]
    assert sum(verdicts) >= 19


@pytest.mark.parametrize(
    "spoil",
    [
        lambda X, _: X + (np.arange(N) % 2)[:, None] * [2, -2, 0],
        lambda X, _: X + (np.arange(N) < 10)[:, None] * 6,
        lambda X, _: X * (1 + np.arange(N) % 2)[:, None],
        lambda X, rng: rng.uniform(size=X.shape),
    ],
    ids=["two clusters", "a rare cluster", "a core in a cloud", "a cube"],
)
def test_other_rows_fail(spoil):
    rng = np.random.default_rng(0)
    assert not passes(spoil(rng.normal(size=(N, 3)), rng))


def test_a_constrained_covariance_must_fit_as_well():
    X = np.random.default_rng(0).normal(size=(N, 3))
    assert passes(X, np.ones(1))
    assert not passes(X * [1.3, 1, 0.6], np.ones(1))
    assert not passes(X @ [[1, 0.7, 0], [0, 0.7, 0], [0, 0, 1]], np.ones(3))


@pytest.mark.parametrize("covariance_type", COVARIANCE_TYPES)
@pytest.mark.parametrize("n_init", [1, 2])
def test_a_right_first_start_is_the_only_one_unless_more_are_asked_for(
    monkeypatch, covariance_type, n_init
):
    views, partitions = [], search.partitions
    monkeypatch.setattr(search, "partitions", lambda *a, k: views.append(a[1]) or partitions(*a, k))
    truth = np.arange(N) % 3
    X = np.random.default_rng(1).normal(size=(N, 3)) + 12 * np.eye(3)[truth]
    model = GaussianMixture(3, covariance_type=covariance_type, n_init=n_init, random_state=0)
    assert ari(truth, model.fit_predict(X)) == 1
    assert len(views) == (0 if n_init == 1 else 6)


def test_very_wide_rows_are_searched_along_their_widest_axes():
    rng, truth = np.random.default_rng(0), np.arange(300) % 3
    X = rng.normal(size=(300, 400)) + rng.normal(size=(3, 400))[truth]
    X[:, 0] = 1000 * rng.normal(size=300)
    assert (
        ari(truth, GaussianMixture(3, covariance_type="diag", random_state=0).fit_predict(X)) == 1
    )


@pytest.mark.parametrize("covariance_type", COVARIANCE_TYPES)
def test_columns_that_are_constant_within_a_cluster(covariance_type):
    truth = np.arange(600) % 3
    noise = np.random.default_rng(0).normal(size=(600, 2))
    X = np.c_[30 * np.eye(3)[truth], noise, np.ones(600)]
    model = GaussianMixture(3, covariance_type=covariance_type, random_state=0)
    assert ari(truth, model.fit_predict(X)) == 1
