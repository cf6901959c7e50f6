import dask.array as da
import numpy as np
import pytest
from samples import BLOBS, CENTERS, TRUTH, ari
from scipy.cluster.hierarchy import fcluster, is_valid_linkage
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
    with pytest.raises(InputError, match="at most 3 connected"):
        LEGClust(4, min_cluster_size=150).fit(BLOBS)


@pytest.mark.parametrize("shape", [(2000, 2), (2000, 8), (300_000, 3), (50_000, 6)])
def test_one_cloud_is_one_cluster(shape):
    assert LEGClust().fit(np.random.default_rng(0).normal(size=shape)).n_clusters_ == 1


def test_touching_blobs_are_counted():
    rng = np.random.default_rng(0)
    truth = rng.integers(25, size=20_000)
    X = 4.5 * np.c_[divmod(truth, 5)] + rng.normal(size=(20_000, 2))
    model = LEGClust().fit(X)
    assert model.n_clusters_ == next(iter(model.cluster_counts_)) == 25
    assert ari(truth, model.labels_) > 0.85


def test_repeats_on_a_lattice_carry_the_density():
    rng = np.random.default_rng(0)
    truth = rng.integers(3, size=200_000)
    X = np.round(3 * (CENTERS[truth] * 0.6 + rng.normal(size=(200_000, 2))))
    assert ari(truth, LEGClust().fit_predict(X)) > 0.97


@pytest.mark.parametrize("n_clusters", [None, 2])
def test_a_rare_separate_cluster_survives(n_clusters):
    X = np.random.default_rng(0).normal(size=(300_000, 2))
    X[:150] = X[:150] / 4 + [8, 0]
    assert np.flatnonzero(LEGClust(n_clusters).fit_predict(X)).tolist() == list(range(150))


@pytest.mark.parametrize("n_clusters", [1, 2, 7])
def test_a_cut_equals_a_fit_and_scipys_cut(n_clusters):
    model = LEGClust().fit(BLOBS)
    labels = model.cut(n_clusters)
    np.testing.assert_array_equal(labels, LEGClust(n_clusters).fit_predict(BLOBS))
    assert ari(TRUTH, model.labels_) == 1
    assert is_valid_linkage(model.linkage_)
    assert ari(fcluster(model.linkage_, n_clusters, "maxclust")[model.group_of_row_], labels) == 1


def test_an_impossible_cut_is_explained():
    with pytest.raises(InputError, match=r"gives 1 to \d+ clusters, not 500"):
        LEGClust().fit(BLOBS).cut(500)
    with pytest.raises(InputError, match="no dendrogram"):
        LEGClust(merge="pairwise").fit(BLOBS).cut(2)


def test_noise_is_labelled_on_request():
    scattered = np.random.default_rng(0).uniform(20, 60, size=(8, 2))
    X = np.r_[BLOBS, scattered]
    assert LEGClust(3).fit_predict(X).min() == 0
    model = LEGClust(3, noise=True).fit(X)
    assert (model.labels_[600:] == -1).all()
    assert (model.labels_[:600] == -1).mean() < 0.05
    np.testing.assert_array_equal(model.cut(2) == -1, model.labels_ == -1)
    assert model.predict([[0, 0], [-30, 0]]).tolist() == [model.labels_[0], -1]


@pytest.mark.parametrize("merge", ["dendrogram", "pairwise"])
@pytest.mark.parametrize("lazy", [False, True])
def test_rows_with_gaps_are_dropped_on_request(merge, lazy):
    X = BLOBS.copy()
    X[::7, 0] = X[100:350, 1] = np.nan
    kept = np.flatnonzero(~np.isnan(X).any(axis=1))
    expected = LEGClust(merge=merge).fit(X[kept])
    model = LEGClust(merge=merge, missing="drop").fit(da.from_array(X, chunks=50) if lazy else X)
    labels = np.asarray(model.labels_)
    np.testing.assert_array_equal(labels[kept], expected.labels_)
    np.testing.assert_array_equal(np.asarray(model.layers_)[kept], kept[expected.layers_])
    assert set(np.delete(labels, kept)) == set(np.delete(model.predict(X), kept)) == {-1}


@pytest.mark.parametrize("n_columns", [2, 40])
def test_separate_parts_join_across_the_narrowest_gap_first(n_columns):
    part = np.repeat(np.arange(4), 100)
    X = np.random.default_rng(0).normal(size=(400, n_columns))
    X[:, 0] += np.array([0, 100, 500, 700])[part]
    model = LEGClust(4).fit(X)
    assert ari(np.array([0, 0, 1, 2])[part], model.cut(3)) == 1
    assert ari(part // 2, model.cut(2)) == 1
