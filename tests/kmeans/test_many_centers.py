"""Bundles of centres, the start in rounds, and momentum."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.datasets import make_blobs

from daskclust import KMeans
from daskclust.centers.blocks import assignment, nearest_with_squares
from daskclust.runtime.jit import readonly


@given(
    n_columns=st.integers(1, 20),
    k=st.integers(129, 600),
    apart=st.sampled_from([0, 10, 1e7]),
    scale=st.sampled_from([1, 1e-60, 1e60]),
)
def test_no_nearest_centre_is_passed_over(n_columns, k, apart, scale):
    rng = np.random.default_rng(k)
    rows = scale * (rng.normal(size=(3001, n_columns)) + apart * rng.integers(4, size=(3001, 1)))
    rows, centers, weights = readonly(rows[k:]), rows[:k], readonly(rng.random(3001 - k))
    exact = cdist(rows, centers, "sqeuclidean")
    labels, squares = nearest_with_squares(rows, centers)
    np.testing.assert_array_equal(labels, exact.argmin(axis=1))
    np.testing.assert_allclose(squares, exact.min(axis=1))
    found = assignment(centers, rows, weights)
    np.testing.assert_allclose(found.counts, np.bincount(labels, weights, k))


def test_a_tie_goes_to_the_first_centre_whatever_its_bundle():
    lattice = np.random.default_rng(0).integers(12, size=(4000, 3)).astype(float)
    rows, centers = readonly(lattice[300:]), lattice[:300]
    labels = nearest_with_squares(rows, centers)[0]
    np.testing.assert_array_equal(labels, cdist(rows, centers, "sqeuclidean").argmin(axis=1))


@pytest.mark.parametrize("seed", range(3))
def test_hundreds_of_blobs_get_a_centre_each(seed):
    X, truth = make_blobs(15_000, 10, centers=300, cluster_std=0.7, random_state=seed)
    labels = KMeans(300, random_state=seed).fit_predict(X)
    assert len({*zip(truth, labels, strict=True)}) == len({*labels}) == 300


@pytest.mark.filterwarnings("ignore:k-means had not")
def test_momentum_saves_passes_and_ends_at_a_fixed_point():
    X = np.random.default_rng(0).normal(size=(60_000, 4))
    model = KMeans(150, tol=0, random_state=0).fit(X)
    plain = KMeans(150, tol=0, init=KMeans(150, max_iter=1, random_state=0).fit(X).cluster_centers_)
    assert model.n_iter_ < 0.7 * plain.fit(X).n_iter_
    means = [X[model.labels_ == cluster].mean(axis=0) for cluster in range(150)]
    np.testing.assert_allclose(model.cluster_centers_, means, atol=1e-9)
