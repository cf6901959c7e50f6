"""Programs that are written for scikit-learn's KMeans."""

import numpy as np
import pytest
from samples import BLOBS, CENTERS, TRUTH, ari
from sklearn import cluster
from sklearn.exceptions import ConvergenceWarning

from daskclust import InputError, KMeans, load_model, save_model


@pytest.mark.parametrize("option", [{"algorithm": "elkan"}, {"copy_x": False}, {"verbose": 2}])
def test_these_change_neither_the_result_nor_what_is_stored(option):
    X = BLOBS.copy()
    plain, other = (KMeans(5, random_state=0, **each).fit(X) for each in ({}, option))
    np.testing.assert_array_equal(plain.cluster_centers_, other.cluster_centers_)
    np.testing.assert_array_equal(X, BLOBS)
    assert plain._plain_parameters() == other._plain_parameters()


@pytest.mark.parametrize(("init", "count"), [("random", 10), ("k-means++", 1)])
def test_the_automatic_number_of_starts(init, count):
    automatic, named = (
        KMeans(9, init=init, n_init=each, random_state=0).fit(BLOBS) for each in ("auto", count)
    )
    np.testing.assert_array_equal(automatic.cluster_centers_, named.cluster_centers_)


def test_a_function_gets_the_rows_in_order_and_gives_the_start():
    def first_rows(X, k, random_state):
        np.testing.assert_array_equal(X, BLOBS)
        assert isinstance(random_state, np.random.RandomState)
        return X[:k]

    called, given = (KMeans(4, init=init).fit(BLOBS) for init in (first_rows, BLOBS[:4]))
    np.testing.assert_array_equal(called.cluster_centers_, given.cluster_centers_)


def test_the_best_of_a_function_s_starts_is_kept(tmp_path):
    poor = np.array([CENTERS[0], CENTERS[0] + 0.1, CENTERS[1:].mean(axis=0)])
    starts = [poor] * 4 + [CENTERS] + [poor] * 5
    model = KMeans(3, init=lambda *_, random_state: starts.pop(), n_init="auto").fit(BLOBS)
    assert not starts
    np.testing.assert_array_equal(model.labels_, TRUTH)
    save_model(model, tmp_path)
    np.testing.assert_array_equal(load_model(tmp_path).predict(BLOBS), TRUTH)


@pytest.mark.parametrize(
    ("centers", "message"), [(BLOBS[:2], r"shape \(3, 2\)"), (CENTERS * np.nan, "not finite")]
)
def test_a_function_s_result_is_checked(centers, message):
    with pytest.raises(InputError, match=message):
        KMeans(3, init=lambda *_, random_state: centers).fit(BLOBS)


def test_several_starts_from_given_centres_are_pointed_out():
    with pytest.warns(RuntimeWarning, match="one start"):
        assert ari(TRUTH, KMeans(3, init=CENTERS, n_init=5).fit_predict(BLOBS)) == 1


@pytest.mark.parametrize("offset", [0, 1e6])
def test_without_a_tolerance_it_stops_when_no_row_moves(offset):
    X = np.random.default_rng(0).normal(size=(900, 3)) + offset
    ours, theirs = (kind(5, init=X[:5], tol=0).fit(X) for kind in (KMeans, cluster.KMeans))
    assert ours.converged_
    assert ours.n_iter_ == theirs.n_iter_


def test_an_empty_cluster_takes_its_row_from_another():
    X, weights = np.array([[0.0], [1], [2], [9]]), [1, 1, 1, 3]
    model = KMeans(2, init=[[1], [100]], max_iter=1, tol=0).fit(X, sample_weight=weights)
    np.testing.assert_allclose(model.cluster_centers_, [[1], [9]])


def test_too_few_distinct_rows_are_repeated_as_centres():
    X = np.repeat([[0.0, 1.0], [2.0, 3.0]], 500, axis=0)
    with pytest.warns(ConvergenceWarning, match="only 2 distinct rows"):
        model = KMeans(3).fit(X)
    assert model.cluster_centers_.tolist() == [[0, 1], [2, 3], [0, 1]]
    assert model.transform(X).shape == (1000, 3)
    assert np.bincount(model.labels_).tolist() == [500, 500]
    assert model._n_labels == 2
