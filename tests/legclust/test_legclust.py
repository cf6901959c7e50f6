import numpy as np
import pytest
from samples import BLOBS, TRUTH, ari
from sklearn.datasets import make_circles, make_moons

from daskclust import InputError, LEGClust


@pytest.mark.parametrize("seed", range(10))
def test_finds_two_moons_unaided(seed):
    X, truth = make_moons(1000, noise=0.05, random_state=seed)
    assert ari(truth, LEGClust().fit_predict(X)) == 1


def test_finds_two_rings_unaided():
    X, truth = make_circles(3000, noise=0.04, factor=0.5, random_state=0)
    assert ari(truth, LEGClust().fit_predict(X)) == 1


@pytest.mark.parametrize("n_clusters", [1, 2, 5, 40, 300, 600])
def test_gives_the_clusters_asked_for_largest_first(n_clusters):
    sizes = np.bincount(LEGClust(n_clusters).fit_predict(BLOBS))
    assert len(sizes) == n_clusters
    assert sizes.min() > 0
    assert (np.diff(sizes) <= 0).all()


@pytest.mark.parametrize("n_clusters", [None, 3, 11])
@pytest.mark.parametrize("X", [BLOBS, np.round(BLOBS * 2)], ids=["blobs", "lattice"])
def test_row_order_changes_nothing(n_clusters, X):
    order = np.random.default_rng(0).permutation(600)
    labels = LEGClust(n_clusters).fit_predict(X)
    np.testing.assert_array_equal(LEGClust(n_clusters).fit_predict(X[order]), labels[order])


@pytest.mark.parametrize("copies", [50, 100_000])
def test_copies_join_their_blob(copies):
    X = np.r_[BLOBS, np.tile(BLOBS[0], (copies, 1))]
    assert ari(np.r_[TRUTH, np.zeros(copies)], LEGClust(3).fit_predict(X)) == 1


def test_an_outlier_uses_up_no_cluster():
    labels = LEGClust(3).fit_predict(np.insert(BLOBS, 300, 1000, axis=0))
    assert len(labels) == 601
    assert ari(TRUTH, np.delete(labels, 300)) == 1


@pytest.mark.parametrize("merge", ["dendrogram", "pairwise"])
def test_equal_rows_are_one_cluster(merge):
    assert not LEGClust(merge=merge).fit_predict(np.ones((50, 2))).any()


def test_a_thousand_columns():
    X = np.random.default_rng(0).normal(size=(300, 1000)) + TRUTH[::2, None]
    assert ari(TRUTH[::2], LEGClust(3).fit_predict(X)) == 1


@pytest.mark.parametrize(
    "change", [{"bandwidth": 100.0}, {"n_neighbors": 6}, {"min_connections": 9}]
)
def test_parameters_shape_the_result(change):
    X = np.random.default_rng(0).uniform(size=(2000, 2))
    assert ari(LEGClust(8).fit_predict(X), LEGClust(8, **change).fit_predict(X)) < 0.9


def test_min_cluster_size_is_kept():
    assert np.bincount(LEGClust(6, min_cluster_size=40).fit_predict(BLOBS)).min() >= 40
    with pytest.raises(InputError, match="at most 3 clusters"):
        LEGClust(4, min_cluster_size=150).fit(BLOBS)
