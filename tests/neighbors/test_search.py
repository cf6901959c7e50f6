import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from daskclust import LEGClust, configure
from daskclust.neighbors import choice
from daskclust.neighbors.batches import over_cells
from daskclust.neighbors.scan import Searched, scan_nearest
from daskclust.neighbors.tree import build_tree
from daskclust.neighbors.tree_search import search_across_groups, search_tree

WIDE = np.random.default_rng(0).normal(size=(4000, 12))


def brute_force(X, count):
    return np.argsort(cdist(X, X), axis=1)[:, 1 : count + 1]


@settings(max_examples=60)
@given(
    n_rows=st.integers(12, 900),
    n_columns=st.integers(1, 40),
    offset=st.sampled_from([0, 1e5]),
    apart=st.sampled_from([0, 5, 1e7]),
    scale=st.sampled_from([1, 1e-60, 1e60]),
    workers=st.integers(1, 4),
)
def test_neighbors_equal_brute_force(n_rows, n_columns, offset, apart, scale, workers):
    rng = np.random.default_rng(n_rows)
    X = rng.normal(size=(n_rows, n_columns)) + apart * rng.integers(3, size=(n_rows, 1))
    X = (X + offset) * scale
    with configure(workers=workers):
        layers = LEGClust(n_neighbors=9).fit(X).layers_
    np.testing.assert_array_equal(np.sort(layers), np.sort(brute_force(X, 9)))


@pytest.mark.parametrize("n_columns", [3, 12])
def test_new_rows_take_the_label_of_the_nearest_fitted_row(n_columns):
    X, new = np.random.default_rng(0).uniform(size=(2, 900, n_columns))
    model = LEGClust(12).fit(X)
    np.testing.assert_array_equal(model.predict(new), model.labels_[cdist(new, X).argmin(axis=1)])
    np.testing.assert_array_equal(model.predict(X), model.labels_)


def test_an_approximate_search_reports_its_true_recall():
    model = LEGClust(neighbors="approximate", n_neighbors=15).fit(WIDE)
    recall = (model.layers_[:, :, None] == brute_force(WIDE, 15)[:, None]).any(axis=2).mean()
    assert 0.95 <= recall < 0.99
    assert model.recall_ == pytest.approx(recall, abs=0.01)
    np.testing.assert_array_equal(model.predict(WIDE), model.labels_)


def test_auto_is_exact_while_that_is_affordable(monkeypatch):
    assert LEGClust().fit(WIDE).recall_ is None
    monkeypatch.setattr(choice, "AFFORDABLE", 1e6)
    assert LEGClust().fit(WIDE).recall_ >= 0.95
    assert LEGClust(neighbors="exact").fit(WIDE).recall_ is None


def test_only_an_approximate_search_depends_on_the_seed():
    for neighbors, same in (("exact", True), ("approximate", False)):
        a, b = (LEGClust(neighbors=neighbors, random_state=seed).fit(WIDE) for seed in (0, 1))
        assert np.array_equal(a.layers_, b.layers_) == same


@pytest.mark.parametrize("count", [1, 2, 15, 700])
def test_of_equally_near_points_the_lower_key_comes_first(count):
    rng = np.random.default_rng(0)
    lattice = rng.integers(3, size=(1500, 3)).astype(float)
    tree, order = build_tree(lattice, rng.permutation(1500).astype(float))
    points = lattice[order]
    squares = cdist(points, points, "sqeuclidean") + np.diag(np.full(1500, np.inf))
    expected = np.lexsort((np.broadcast_to(tree.keys, squares.shape), squares))[:, :count]
    found = search_tree(tree, points, count, tree.keys, tree.keys)
    np.testing.assert_array_equal(found.points, expected)
    np.testing.assert_array_equal(found.squares, np.take_along_axis(squares, expected, axis=1))


def test_both_searches_find_the_nearest_point_of_another_group():
    tree, order = build_tree(WIDE[:1001, :3], np.arange(1001.0))
    points = WIDE[order, :3]
    groups = np.digitize(points[:, 0], [-0.5, 1]).astype(float)
    expected = np.where(groups[:, None] == groups, np.inf, cdist(points, points)).argmin(axis=1)
    tagged = Searched(points, groups)
    for found in (search_across_groups(tree, groups), scan_nearest(tagged, tree.keys, tagged)):
        np.testing.assert_array_equal(found.points[:, 0], expected)


def test_a_pass_over_a_billion_points_has_few_tasks_and_misses_no_cell():
    cells = [(start, start + 50_000) for start in range(0, 10**9, 50_000)]
    tasks = over_cells(cells, tuple, finalize=list)
    assert 1000 < len(tasks.nodes) <= 2048
    assert [cell for task in tasks.compute() for cell in task] == cells
