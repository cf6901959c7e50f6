"""The bounded search and the contraction by cells, forced on for few rows."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.metrics import adjusted_rand_score

from daskclust import LEGClust, configure, load_model, save_model
from daskclust.legclust import agglomeration, neighborhoods, pieces
from daskclust.neighbors import bounded_search, buckets, choice
from daskclust.runtime import pages

rng = np.random.default_rng(0)
TRUTH = rng.permutation(np.repeat(range(5), [6000, 3000, 2000, 900, 100]))
X = (3 * rng.normal(size=(5, 20))[TRUTH] + rng.normal(size=(len(TRUTH), 20))).astype(np.float32)


@pytest.fixture(autouse=True)
def bounded(monkeypatch):
    monkeypatch.setattr(choice, "BOUNDED_ROWS", 0)
    monkeypatch.setattr(buckets, "BUCKET_ROWS", 24)


def test_it_finds_the_clusters_and_reports_its_low_recall():
    model = LEGClust().fit(X)
    assert adjusted_rand_score(TRUTH, model.labels_) == 1
    exact = np.argsort(cdist(X[::10], X), axis=1)[:, 1:25]
    recall = (model.layers_[::10, :, None] == exact[:, None]).any(axis=2).mean()
    assert recall < 0.8
    assert model.recall_ == pytest.approx(recall, abs=0.03)


def test_the_other_searches_keep_their_recall():
    assert LEGClust(neighbors="approximate").fit(X[:4000]).recall_ >= 0.95
    assert LEGClust(neighbors="exact").fit(X[:4000]).recall_ is None


def test_a_search_of_all_buckets_is_exact(monkeypatch):
    monkeypatch.setattr(bounded_search, "CELLS_VISITED", 100)
    monkeypatch.setattr(bounded_search, "BUCKETS_VISITED", 100)
    layers = LEGClust(n_neighbors=16).fit(X[:1500]).layers_
    exact = np.argsort(cdist(X[:1500], X[:1500]), axis=1)[:, 1:17]
    np.testing.assert_array_equal(np.sort(layers), np.sort(exact))


def test_a_row_whose_buckets_are_too_small_still_gets_all_its_neighbours(monkeypatch):
    monkeypatch.setattr(buckets, "BUCKET_ROWS", 2)
    layers = LEGClust().fit(X[:2000]).layers_
    assert all(len({row, *near}) == 25 for row, near in enumerate(layers.tolist()))


def test_the_driver_gets_far_fewer_clusters_than_rows(monkeypatch):
    sizes, merge = [], agglomeration._merge_rest

    def counted(parts, *rest):
        sizes.append(sum(part.survivors.shape[0] for part in parts))
        return merge(parts, *rest)

    monkeypatch.setattr(agglomeration, "_merge_rest", counted)
    LEGClust().fit(X)
    assert sum(sizes) < len(X) / 30


@pytest.mark.parametrize("seed", range(3))
def test_a_cloud_does_not_break_along_its_cells(seed):
    cloud = np.random.default_rng(seed).normal(size=(12_000, 15))
    assert LEGClust(random_state=seed).fit(cloud).n_clusters_ == 1


def test_an_island_below_the_usual_size_is_a_cluster():
    island = 6 + 0.5 * np.random.default_rng(1).normal(size=(60, 10))
    cloud = np.random.default_rng(2).normal(size=(100_000, 10))
    assert np.bincount(LEGClust().fit_predict(np.r_[cloud, island])).tolist() == [100_000, 60]


def test_a_piece_gives_up_the_points_that_few_neighbours_have_placed():
    inside = np.array([4, 2, 1, 1, 0, 0])  # of four neighbours
    neighbors = np.where(np.arange(4) < inside[:, None], 0, [-3, 6, 7, -1]).astype(np.int32)
    kept = pieces._without_rims(np.array([0, 0, 0, 1, 1, -1]), neighbors)
    assert kept.tolist() == [0, 0, -1, 1, -1, -1]


def test_a_sample_of_each_piece_gives_the_same_clusters_and_like_evidence(monkeypatch):
    whole = LEGClust().fit(X)
    monkeypatch.setattr(neighborhoods, "SAMPLED_POINTS", 12)
    sampled = LEGClust().fit(X)
    assert not np.array_equal(sampled.linkage_, whole.linkage_)
    np.testing.assert_array_equal(sampled.labels_, whole.labels_)
    assert sampled.cluster_counts_[5] == pytest.approx(whole.cluster_counts_[5], abs=0.1)


def test_more_clusters_than_pieces_can_be_asked_for():
    assert LEGClust(700).fit(X[:3000]).n_clusters_ == 700


def test_the_least_size_of_a_cluster_holds():
    assert np.bincount(LEGClust(min_cluster_size=500).fit_predict(X)).min() >= 500


@pytest.mark.parametrize("n_distinct", [1, 2, 30])
def test_few_distinct_rows(n_distinct):
    rows = np.repeat(X[:n_distinct], 100, axis=0)
    labels = LEGClust().fit_predict(rows).reshape(n_distinct, -1)
    assert (labels == labels[:, :1]).all()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_stored_model_finds_each_fitted_row(dtype, tmp_path):
    rows = X.astype(dtype)
    rows[-1] += 1e-9  # in float64, only this row needs the precision
    save_model(model := LEGClust(40).fit(rows), tmp_path / "out")
    assert model.tree_.points.dtype == dtype
    np.testing.assert_array_equal(load_model(tmp_path / "out").predict(rows), model.labels_)


def test_workers_files_and_windows_change_nothing(request, monkeypatch):
    with configure(workers=1):
        expected = LEGClust(30).fit(X)
    request.getfixturevalue("on_disk")
    monkeypatch.setattr(pages, "window_bytes", lambda: 2**17)
    with configure(workers=3):
        model = LEGClust(30).fit(X)
    np.testing.assert_array_equal(model.layers_, expected.layers_)
    np.testing.assert_array_equal(model.labels_, expected.labels_)


@pytest.mark.parametrize("scratch", ["scratch", "memory://scratch"])
def test_an_interrupted_fit_resumes_from_a_folder_or_a_url(scratch, on_disk, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    expected, cut = LEGClust().fit_predict(X), []
    # fsspec's store in memory is not safe for several threads that write.
    with configure(scratch=scratch, resume=True, workers=1):
        with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):  # noqa: PT012
            patch.setattr(pieces, "adopt_strays", lambda *_: 1 / 0)
            LEGClust().fit(X)
        monkeypatch.setattr(pieces, "components", cut.append)
        save_model(LEGClust().fit(X), "out")
    assert not cut
    np.testing.assert_array_equal(load_model("out").predict(X), expected)


def test_a_short_budget_runs_fewer_threads_instead_of_refusing():
    with configure(workers=64, memory="500MiB"):
        assert LEGClust(n_neighbors=200).fit(X[:6000]).n_clusters_ >= 4
