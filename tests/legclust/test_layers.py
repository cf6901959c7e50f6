import numpy as np
import pytest
from samples import BLOBS, references
from scipy.spatial.distance import cdist
from scipy.special import logsumexp

from daskclust import LEGClust, configure
from daskclust.errors import BudgetError


def information_potentials(X, layers, bandwidth):
    """Their logarithms, term by term. The entropy falls as they rise."""
    for row, neighbors in enumerate(layers):
        p = X[neighbors] - X[row]
        h = bandwidth or np.sqrt((p**2).sum(axis=1).mean()) / 2
        differences = (p[:, None] - p)[~np.eye(len(p), dtype=bool)]
        yield logsumexp(-cdist(p, differences, "sqeuclidean") / (4 * h * h), axis=1)


@pytest.mark.parametrize("case", references("legclust"))
def test_matches_the_matlab_program(case):
    parameters = {name: case[name] for name in ("n_neighbors", "min_connections", "bandwidth")}
    model = LEGClust(merge="pairwise", **parameters).fit(case["X"])
    np.testing.assert_array_equal(model.layers_, case["layers"])
    np.testing.assert_array_equal(model.labels_, case["labels"])


@pytest.mark.parametrize("bandwidth", ["local", "global", 0.5, 0.01])
def test_layers_follow_the_definition(bandwidth):
    X = np.random.default_rng(0).normal(size=(300, 3))
    by_rule = 2 * X.std(axis=0, ddof=1).mean() * (4 / (5 * 300)) ** (1 / 7)
    layers = LEGClust(n_neighbors=7, bandwidth=bandwidth).fit(X).layers_
    h = {"local": None, "global": by_rule}.get(bandwidth, bandwidth)
    assert np.diff(list(information_potentials(X, layers, h))).max() < 1e-9


@pytest.mark.parametrize("merge", ["dendrogram", "pairwise"])
def test_no_row_is_its_own_neighbor(merge):
    X = np.r_[BLOBS, np.tile(BLOBS[0], (50, 1))]
    layers = LEGClust(merge=merge).fit(X).layers_
    assert len(layers) == 650
    assert not (layers == np.arange(650)[:, None]).any()


def test_wide_rows_are_ranked_by_all_of_their_columns():
    X = np.random.default_rng(0).normal(size=(100, 75))
    layers = LEGClust(n_neighbors=7).fit(X).layers_
    assert np.diff(list(information_potentials(X, layers, None))).max() < 1e-9


def test_more_neighbors_than_the_budget_can_rank_are_refused():
    X = np.random.default_rng(0).normal(size=(1001, 2))
    with configure(memory="600MiB", workers=2), pytest.raises(BudgetError, match="n_neighbors"):
        LEGClust(n_neighbors=1000).fit(X)
