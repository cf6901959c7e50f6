"""Each rule of the default merge and cut, with data that needs it."""

import numpy as np
import pytest
from samples import BLOBS, CENTERS, TRUTH, ari, read_zarr
from scipy.signal import lfilter

from daskclust import InputError, LEGClust, configure
from daskclust.legclust import hierarchy
from daskclust.legclust.cluster_graph import cluster_graph
from daskclust.legclust.dendrogram import clusters_of_groups
from daskclust.legclust.evidence import small_sides
from daskclust.legclust.ordering import ClusterGraph, convincing_first, split_gains


def noisy_blobs(sizes, gap, n_columns=30, seed=0):
    truth = np.repeat(np.arange(len(sizes)), sizes)
    X = np.random.default_rng(seed).normal(size=(len(truth), n_columns))
    return X + gap / np.sqrt(2) * np.eye(n_columns)[truth], truth


def time_series(n_rows, visits):
    shocks = np.random.default_rng(0).normal(size=(n_rows + 500, 20)) * np.sqrt(1 - 0.98**2)
    truth = np.arange(n_rows) * visits // n_rows % 2
    return lfilter([1], [1, -0.98], shocks, axis=0)[500:] + 8 * np.eye(20)[0] * truth[
        :, None
    ], truth


def test_a_valley_in_many_noisy_columns_is_found():
    X, truth = noisy_blobs([2000, 1000, 700, 500], gap=5)
    model = LEGClust().fit(X)
    assert (model.n_neighbors_, model.n_clusters_) == (24, 4)
    assert ari(truth, model.labels_) > 0.8


@pytest.mark.parametrize("n_columns", [3, 5, 20, 50, 200])
@pytest.mark.parametrize("kind", ["normal", "uniform", "exponential"])
def test_a_noisy_cloud_is_one_cluster(kind, n_columns):
    X = getattr(np.random.default_rng(0), kind)(size=(2000, n_columns))
    assert LEGClust().fit(X).n_clusters_ == 1


@pytest.mark.parametrize("n_clusters", [None, 3])
@pytest.mark.parametrize(("size", "n_layers"), [(100, 6), (400, 15)])
def test_thin_curves_side_by_side_stay_apart(size, n_layers, n_clusters):
    along, truth = np.tile(np.linspace(0, 1, size), 3), np.repeat(np.arange(3), size)
    angle = 2.4 * np.pi * along + 2 * np.pi * truth / 3
    X = (3 + 11 * along)[:, None] * np.c_[np.cos(angle), np.sin(angle)]
    model = LEGClust(n_clusters).fit(X)
    assert (model.n_neighbors_, ari(truth, model.labels_)) == (n_layers, 1)


def test_narrow_gaps_cut_an_evenly_sampled_line():
    truth = np.repeat(np.arange(4), 150)
    assert ari(truth, LEGClust().fit_predict((np.arange(600.0) + 3 * truth)[:, None])) == 1


def test_chance_gaps_do_not_cut_a_thin_ring():
    angle = np.random.default_rng(0).uniform(0, 2 * np.pi, 5000)
    assert LEGClust().fit(np.c_[np.cos(angle), np.sin(angle)]).n_clusters_ == 1


@pytest.mark.parametrize(("gap", "least"), [(20, 1), (9, 0.9)])
def test_many_small_clusters_are_found(gap, least):
    truth = np.repeat(np.arange(1600), 50)
    X = gap * np.c_[divmod(truth, 40)] + np.random.default_rng(0).normal(size=(len(truth), 2))
    assert ari(truth, LEGClust().fit_predict(X)) >= least


def test_an_island_uses_up_no_cluster():
    X, truth = noisy_blobs([3000, 3000, 40], gap=5, n_columns=3)
    X[truth == 2] += [0, 0, 10]
    model = LEGClust().fit(X)
    assert model.n_clusters_ == 3
    assert ari(truth[:6000], model.cut(2)[:6000]) > 0.9


@pytest.mark.parametrize("visits", [1, 2, 12])
def test_rows_that_follow_each_other_make_no_clusters(visits):
    X, truth = time_series(12_000, visits)
    assert ari(truth, LEGClust().fit_predict(X)) == 1


@pytest.mark.parametrize("X", [noisy_blobs([900, 600, 300], 5)[0], time_series(6000, 4)[0]])
def test_the_rules_do_not_depend_on_the_workers(X, on_disk):
    found = []
    for workers in (1, 3):
        with configure(workers=workers):
            found.append(LEGClust().fit(X))
    np.testing.assert_array_equal(found[0].labels_, found[1].labels_)
    np.testing.assert_allclose(found[0].dendrogram_.scores, found[1].dendrogram_.scores)


def test_a_weak_split_is_carried_by_strong_ones_below_it():
    linkage = np.array([[0, 1], [2, 3], [5, 6], [7, 4]])
    gains = split_gains(linkage, np.array([0.9, -0.5, -0.3, 1.0]), np.full(4, -1))
    np.testing.assert_allclose(gains, [0.3, -0.5, 0.3, 1.0])


def test_specks_above_a_convincing_split_do_not_hide_it():
    linkage = np.array([[0, 1, 1, 2], [2, 4, 2, 3], [3, 5, 3, 4]], float)
    gains = split_gains(linkage, np.array([0.8, -1, -0.9]), np.array([-1, 2, 3]))
    np.testing.assert_allclose(gains, [0.8, -1, -0.9])
    # The two large clusters are far better connected than either is to a speck.
    graph = ClusterGraph([900, 900, 1, 1], [{1: 1e20, 2: 1}, {0: 1e20, 3: 1}, {0: 1}, {1: 1}])
    ordered = convincing_first(linkage, gains > 0, lambda clusters: graph)
    assert clusters_of_groups(ordered[:2], 4).tolist() == [0, 1, 0, 1]


def test_clumps_of_outliers_do_not_hide_clusters_that_touch():
    rng, truth = np.random.default_rng(0), np.repeat([0, 1], 15_000)
    X = rng.normal(size=(len(truth), 30)) + 3.2 * np.eye(30)[truth]
    clumps = np.repeat(0.8 * X[:20], 100, axis=0) + 0.56 * rng.normal(size=(2000, 30))
    assert ari(truth, LEGClust().fit_predict(np.r_[X, clumps])[: len(X)]) > 0.9


def test_chance_sides_of_a_few_percent_do_not_hide_a_split():
    points = np.array([500, 500, 40, 40, 40, 40])
    linkage = np.array([[0, 1], [2, 6], [3, 7], [4, 8], [5, 9]])
    gains = split_gains(linkage, np.array([0.8, -1, -1, -1, -1]), small_sides(linkage, points))
    np.testing.assert_allclose(gains, [0.8, -1, -1, -1, -1])


@pytest.mark.parametrize("distance", [1, 1.3])
def test_clumps_with_faint_edges_do_not_use_up_a_given_count(distance):
    rng, truth = np.random.default_rng(0), np.repeat([0, 1], 3000)
    X = rng.normal(size=(len(truth), 30)) + 3.2 * np.eye(30)[truth]
    clumps = np.repeat(distance * X[::600], 60, axis=0) + 0.5 * rng.normal(size=(600, 30))
    assert ari(truth, LEGClust(2).fit_predict(np.r_[X, clumps])[: len(X)]) > 0.9


def test_a_higher_resolution_is_finer_and_needs_no_new_search():
    X = noisy_blobs([1000] * 4, gap=4.5)[0]
    model, resolutions = LEGClust().fit(X), (0.01, 0.5, 1, 2, 100)
    counts = [model.with_clusters(resolution=each).n_clusters_ for each in resolutions]
    assert counts == sorted(counts)
    assert counts[0] < counts[2] == model.n_clusters_ < counts[-1]
    np.testing.assert_array_equal(model.cut(resolution=100), model.cut(counts[-1]))
    np.testing.assert_array_equal(
        model.cut(resolution=100), LEGClust(resolution=100).fit_predict(X)
    )


def test_a_stored_result_is_cut_at_a_resolution(daskclust):
    np.save("x.npy", BLOBS)
    daskclust("legclust", "x.npy", "-o", "out")
    daskclust("legclust", "x.npy", "--resolution", 200, "-o", "fitted")
    daskclust("cut", "out", "--resolution", 200, "-o", "cut")
    assert read_zarr("cut/labels.zarr").max() > 2
    np.testing.assert_array_equal(read_zarr("cut/labels.zarr"), read_zarr("fitted/labels.zarr"))
    assert "either" in daskclust("cut", "out", "-o", "none", code=2)


@pytest.mark.parametrize("other", [{"n_clusters": 3}, {"merge": "pairwise"}])
def test_a_resolution_is_never_ignored(other):
    with pytest.raises(InputError, match="resolution"):
        LEGClust(resolution=2, **other).fit(BLOBS)


def test_replicates_do_not_hide_the_dimension():
    X, truth = noisy_blobs([2400, 1600], gap=6, n_columns=7)
    drawn = np.random.default_rng(0).integers(len(X), size=40_000)
    model = LEGClust().fit(X[drawn] + np.random.default_rng(1).normal(0, 0.02, (40_000, 7)))
    assert model.n_neighbors_ == 24
    assert ari(truth[drawn], model.labels_) > 0.9


def test_border_votes_mend_the_borders_of_every_cut():
    X = np.random.default_rng(0).uniform(size=(20_000, 2))
    labels = (model := LEGClust(25).fit(X)).labels_
    agreeing = (labels[model.layers_] == labels[:, None]).mean(axis=1)
    assert (agreeing < 0.3).mean() < 0.0008  # 0.001 without votes


def test_the_vote_among_clusters_mends_borders_in_noisy_columns():
    X, truth = noisy_blobs([2000] * 3, gap=5)
    model = LEGClust().fit(X)
    assert ari(truth, model.labels_) > 0.94
    np.testing.assert_array_equal(model.dendrogram_.group_rows, np.bincount(model.group_of_row_))


@pytest.mark.parametrize("size", [8, 12, 20])
def test_rows_that_are_sorted_by_small_clusters_are_no_time_series(size):
    rng, truth = np.random.default_rng(0), np.repeat(np.arange(100), size)
    X = 10 * rng.normal(size=(100, 10))[truth] + rng.normal(size=(len(truth), 10))
    order = rng.permutation(len(X))
    labels = LEGClust(100).fit_predict(X)
    np.testing.assert_array_equal(LEGClust(100).fit_predict(X[order]), labels[order])
    assert ari(truth, labels) > 0.9


def test_a_distant_row_that_repeats_often_is_no_noise():
    X = np.r_[BLOBS, np.tile([40.0, 40.0], (16, 1)), [[-40.0, -40.0]]]
    labels = LEGClust(3, noise=True, min_cluster_size=50).fit_predict(X)
    assert (labels[600:-1] >= 0).all()
    assert labels[-1] == -1


def test_clusters_that_have_lost_all_links_still_join(monkeypatch):
    """Votes can move the only points that joined two groups."""
    monkeypatch.setattr(hierarchy, "cluster_graph", lambda *given, gaps: cluster_graph(*given, []))
    model = LEGClust().fit(BLOBS + 100 * CENTERS[TRUTH])
    assert ari(TRUTH, model.labels_) == 1
    assert model.linkage_[-1, 3] == len(model.linkage_) + 1


@pytest.mark.parametrize("noise", [1e-13, 0.01])
def test_replicates_are_no_clusters(noise):
    rng = np.random.default_rng(0)
    rows = rng.normal(8 * np.eye(10)[TRUTH])
    assert (
        ari(np.tile(TRUTH, 3), LEGClust().fit_predict(rng.normal(np.tile(rows, (3, 1)), noise)))
        == 1
    )
