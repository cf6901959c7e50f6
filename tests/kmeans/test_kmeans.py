import numpy as np
import pytest
from samples import BLOBS, CENTERS, TRUTH, ari
from sklearn import cluster
from sklearn.exceptions import ConvergenceWarning

from daskclust import KMeans


@pytest.mark.parametrize("n_columns", [1, 3, 17, 130])
def test_matches_scikit_learn_from_equal_starts(n_columns):
    X = np.random.default_rng(0).normal(size=(1001, n_columns))
    options = {"init": X[:6], "n_init": 1, "tol": 0}
    ours, theirs = KMeans(6, **options).fit(X), cluster.KMeans(6, **options).fit(X)
    np.testing.assert_array_equal(ours.labels_, theirs.labels_)
    np.testing.assert_allclose(ours.cluster_centers_, theirs.cluster_centers_, atol=1e-10)
    np.testing.assert_allclose(ours.transform(X), theirs.transform(X), atol=1e-6)
    assert ours.inertia_ == pytest.approx(theirs.inertia_)
    assert ours.score(X) == pytest.approx(theirs.score(X))


@pytest.mark.parametrize("init", ["k-means++", "random"])
def test_sorted_rows_are_seeded_from_all_parts(init):
    truth = np.repeat(np.arange(3), 30_000)
    X = CENTERS[truth] + np.random.default_rng(0).normal(size=(len(truth), 2)) / 2
    assert ari(truth, KMeans(3, init=init, random_state=0).fit_predict(X)) == 1


def test_an_empty_cluster_is_moved_to_the_data():
    model = KMeans(3, init=[[0, 0], [5, 5], [1e3, 1e3]]).fit(BLOBS)
    assert ari(TRUTH, model.labels_) == 1


def test_rare_distinct_rows_are_found():
    X = np.zeros((100_000, 1))
    X[[5, 70_001]] = [[1], [2]]
    assert sorted(np.bincount(KMeans(3, random_state=0).fit_predict(X))) == [1, 1, 99_998]


def test_running_out_of_passes_is_reported():
    with pytest.warns(ConvergenceWarning, match="after 1 passes"):
        KMeans(9, init=BLOBS[:9], max_iter=1).fit(BLOBS)


@pytest.mark.parametrize("n_columns", [1, 3, 8, 21, 131])
@pytest.mark.parametrize(("offset", "outlier"), [(0, 1), (1e9, 1), (0, 1e8), (0, 1e60)])
def test_the_float32_shortcut_never_changes_the_nearest_centre(n_columns, offset, outlier):
    rng = np.random.default_rng(0)
    centers = rng.normal(size=(7, n_columns))
    centers[0] *= outlier
    near_ties = (centers[1] + centers[2]) / 2 + 1e-6 * rng.normal(size=(300, n_columns))
    X = np.r_[rng.normal(size=(900, n_columns)), near_ties, [[1e45] * n_columns]] + offset
    model = KMeans(7, init=centers, max_iter=1, tol=0).fit(X[:900])
    model.cluster_centers_ = centers + offset
    squares = ((X[:, None] - model.cluster_centers_) ** 2).sum(axis=2)
    chosen = squares[np.arange(len(X)), model.predict(X)]
    np.testing.assert_allclose(chosen, squares.min(axis=1), rtol=1e-14)
    assert -model.score(X[:-1]) == pytest.approx(chosen[:-1].sum())
