"""Each kernel beside plain NumPy. test_processors.py repeats this at other vector widths."""

from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

from daskclust import GaussianMixture, KMeans, LEGClust
from daskclust.legclust.entropy import rank_by_entropy
from daskclust.neighbors.found import Neighbors
from daskclust.neighbors.scan import Searched, scan_nearest
from daskclust.neighbors.tree import build_tree
from daskclust.neighbors.tree_search import search_tree

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

# Rows, columns and clusters that are no multiples of a vector, and one that fills them exactly.
SHAPES = [(67, 1, 2), (131, 3, 1), (263, 7, 5), (521, 13, 3), (512, 16, 4), (777, 35, 2)]


def blobs(n, d, k, apart=1.0):
    rng = np.random.default_rng(n)
    centers = apart * rng.normal(size=(k, d))
    return centers[np.arange(n) % k] + rng.normal(size=(n, d)), centers


def squared_distances(a, b):
    return ((a[:, None] - b) ** 2).sum(axis=2)


def expectation(X, weights, means, covariances):
    """The log density of each row, and the responsibilities."""
    offsets = X[:, None] - means
    squares = np.einsum("nka,kab,nkb->nk", offsets, np.linalg.inv(covariances), offsets)
    joint = np.log(weights) - (squares + np.linalg.slogdet(2 * np.pi * covariances)[1]) / 2
    log_densities = np.logaddexp.reduce(joint, axis=1)
    return log_densities, np.exp(joint - log_densities[:, None])


def maximization(X, responsibilities, kind):
    """Weights, means and covariances, which are full matrices of whatever kind."""
    counts, identity = responsibilities.sum(axis=0), np.eye(X.shape[1])
    weights, means = counts / counts.sum(), responsibilities.T @ X / counts[:, None]
    offsets = X[:, None] - means
    full = np.einsum("nk,nka,nkb->kab", responsibilities / counts, offsets, offsets)
    constrained = {
        "full": full,
        "tied": np.broadcast_to(np.tensordot(weights, full, 1), full.shape),
        "diag": full * identity,
        "spherical": np.einsum("kaa,bc->kbc", full, identity) / X.shape[1],
    }
    return weights, means, constrained[kind]


def as_stored(matrices, kind):
    diagonals = matrices.diagonal(axis1=1, axis2=2)
    forms = {"full": matrices, "tied": matrices[0], "diag": diagonals, "spherical": diagonals[:, 0]}
    return forms[kind]


def check_em_step(X, k, kind):
    weights, means, covariances = maximization(X, np.eye(k)[np.arange(len(X)) % k], kind)
    start = {"weights_init": weights, "means_init": means + 0.1}
    start["precisions_init"] = as_stored(np.linalg.inv(covariances), kind)
    model = GaussianMixture(k, covariance_type=kind, max_iter=1, reg_covar=0, **start).fit(X)

    log_densities, responsibilities = expectation(X, weights, means + 0.1, covariances)
    assert_allclose(model.lower_bounds_[0], log_densities.mean(), rtol=1e-10)
    weights, means, covariances = maximization(X, responsibilities, kind)
    assert_allclose(model.weights_, weights, rtol=1e-9)
    assert_allclose(model.means_, means, atol=1e-9)
    assert_allclose(model.covariances_, as_stored(covariances, kind), atol=1e-9)

    log_densities, responsibilities = expectation(X, weights, means, covariances)
    assert_allclose(model.score_samples(X), log_densities, rtol=1e-9)
    assert_allclose(model.predict_proba(X), responsibilities, atol=1e-9)
    assert_array_equal(model.predict(X), responsibilities.argmax(axis=1))


@pytest.mark.parametrize("kind", ["full", "tied", "diag", "spherical"])
def test_an_em_step_and_the_densities(kind):
    """Far apart, components skip each other's rows."""
    for (n, d, k), apart in product(SHAPES, (1, 30)):
        check_em_step(blobs(n, d, k, apart)[0], k, kind)


@pytest.mark.parametrize("kind", ["diag", "spherical"])
def test_an_em_step_on_rows_so_wide_that_tiles_are_short(kind):
    check_em_step(blobs(83, 301, 2)[0], 2, kind)


def test_a_step_of_lloyds_iteration():
    """Beside a distant centre, float32 cannot tell the others apart. Wide rows do without it."""
    for (n, d, k), distant in product([*SHAPES, (333, 9, 19), (71, 203, 3)], (0, 1e5)):
        X, weights = blobs(n, d, k)[0], np.linspace(1, 2, n)
        X[0] += distant
        model = KMeans(k, init=X[:k], max_iter=1).fit(X, sample_weight=weights)
        members = np.eye(k)[squared_distances(X, X[:k]).argmin(axis=1)].T * weights
        centers = members @ X / members.sum(axis=1, keepdims=True)
        assert_allclose(model.cluster_centers_, centers, atol=1e-9)
        squares = squared_distances(X, centers)
        assert_array_equal(model.predict(X), squares.argmin(axis=1))
        assert_allclose(model.transform(X) ** 2, squares, atol=1e-9)
        assert_allclose(model.score(X), -squares.min(axis=1).sum(), rtol=1e-9)


def nearest_others(X, count):
    squares = squared_distances(X, X) + np.diag(np.full(len(X), np.inf))
    points = squares.argsort(axis=1)[:, :count]
    return Neighbors(points.astype(np.int32), np.take_along_axis(squares, points, axis=1))


def check_neighbors(found, expected):
    assert_array_equal(found.points, expected.points)
    assert_allclose(found.squares, expected.squares, rtol=1e-12)


def test_the_tree_and_the_scan():
    for n, d, k in SHAPES:
        X = blobs(n, d, k)[0]
        tree, order = build_tree(X, np.arange(float(n)))
        X, keys = X[order], tree.keys
        for count in (1, 13, n - 1):
            check_neighbors(search_tree(tree, X, count, keys, keys), nearest_others(X, count))
        check_neighbors(
            scan_nearest(Searched(X, keys), keys, Searched(X, keys)), nearest_others(X, 1)
        )


def test_the_scan_of_bits():
    rng = np.random.default_rng(0)
    for n, n_bits, density in ((67, 512, 0.5), (131, 2048, 0.02), (263, 1536, 0.001)):
        bits, keys = rng.random((n, n_bits)) < density, np.arange(float(n))
        points = Searched(np.packbits(bits, axis=1).view(np.uint32), keys)
        distances = cdist(bits, bits, "jaccard") + np.diag(np.full(n, np.inf))
        nearest = distances.argsort(axis=1, kind="stable")[:, :8]
        expected = Neighbors(nearest, np.take_along_axis(distances, nearest, axis=1))
        check_neighbors(scan_nearest(points, keys, points, 8), expected)


def check_ranking(X, layers, bandwidth):
    """Each row's layers are its nearest neighbours, by falling information potential."""
    m = layers.shape[1]
    assert_array_equal(np.sort(layers), np.sort(nearest_others(X, m).points))
    for vectors in X[layers] - X[:, None]:
        differences = (vectors[:, None] - vectors)[~np.eye(m, dtype=bool)]
        exponents = -squared_distances(vectors, differences) / (4 * bandwidth**2)
        assert np.diff(np.logaddexp.reduce(exponents, axis=1)).max() < 1e-8


def test_the_ranking_by_entropy():
    """A tiny bandwidth has a kernel of its own."""
    for (n, d, k), m, bandwidth in product(SHAPES, (2, 5, 8, 13), (3.0, 0.05)):
        X = blobs(n // 4, d, k)[0]
        layers = rank_by_entropy(X, nearest_others(X, m), np.full(len(X), bandwidth))
        check_ranking(X, layers, bandwidth)


@pytest.mark.parametrize("d", [3, 13], ids=["tree", "scan"])
def test_a_whole_legclust_fit(d):
    for options in ({}, {"n_neighbors": 11, "bandwidth": 1.0}):
        X = blobs(1203, d, 3, apart=30)[0]
        model = LEGClust(**options).fit(X)
        assert_array_equal(model.labels_, np.resize(model.labels_[:3], len(X)))
        assert len(set(model.labels_)) == 3
        assert_array_equal(model.predict(X + 1e-9), model.labels_)
        if options:
            check_ranking(X, model.layers_, 1.0)
