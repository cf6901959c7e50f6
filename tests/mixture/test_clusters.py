"""Components that are merged into clusters."""

import numpy as np
import pytest
from samples import BLOBS, CENTERS, COVARIANCE_TYPES, TRUTH, ari

from daskclust import GaussianMixture, InputError, load_model, open_data, save_model
from daskclust.kmeans.sample import normalized
from daskclust.mixture.incomplete import imputed
from daskclust.mixture.merging import VALLEY_RATIO, ValleyData, merge_tree
from daskclust.mixture.model import Mixture, cluster_labels
from daskclust.mixture.valleys import Line, valley_ratio
from daskclust.runtime.jit import readonly

SKEWED_TRUTH = np.repeat(np.arange(3), 1000)
SKEWED = 2 * CENTERS[SKEWED_TRUTH] + np.random.default_rng(0).gamma(2, size=(3000, 2))


def merged(n_components, n_clusters="auto", **options):
    options = {"random_state": 0, "tol": 1e-3} | options
    return GaussianMixture(n_components, n_clusters=n_clusters, **options)


def tree_on_a_line(weights, means, deviations, values=None, step=0.0):
    """Of a mixture in one column, judged by these values or else by its own."""
    columns = (np.array(each, float)[:, None] for each in (means, np.square(deviations)))
    mixture = Mixture(np.array(weights) / sum(weights), *columns)
    if values is None:
        return merge_tree(mixture, ValleyData.drawn_from(mixture))
    sample = normalized(values[:, None], np.ones(len(values)))
    return merge_tree(mixture, ValleyData(sample, len(values), np.array([step])))


@pytest.fixture(scope="module")
def model():
    return merged(8).fit(SKEWED)


@pytest.mark.parametrize("covariance_type", COVARIANCE_TYPES)
def test_skewed_clusters_are_put_together(covariance_type):
    model = merged(8, covariance_type=covariance_type)
    assert ari(SKEWED_TRUTH, model.fit_predict(SKEWED)) > 0.99
    assert (model.n_components_, model.n_clusters_) == (8, 3)


def test_probabilities_are_summed_and_densities_are_unchanged(model):
    plain, clusters = merged(8, None).fit(SKEWED), model.cluster_of_component_
    assert plain.cluster_of_component_.tolist() == list(range(8))
    X = np.random.default_rng(0).uniform(-5, 30, (5000, 2))
    sums = plain.predict_proba(X) @ np.eye(3)[clusters]
    np.testing.assert_allclose(model.predict_proba(X), sums, atol=1e-12)
    np.testing.assert_array_equal(model.predict(X), sums.argmax(axis=1))
    np.testing.assert_array_equal(model.score_samples(X), plain.score_samples(X))
    assert model.bic(X) == plain.bic(X)


def test_the_most_probable_cluster_need_not_have_the_most_probable_component():
    components = Mixture(np.array([0.4, 0.3, 0.3]), np.zeros((3, 1)), np.ones((3, 1))).components()
    assert cluster_labels(components, np.array([0, 1, 1]), readonly(np.zeros((1, 1)))) == [1]


def test_samples_come_with_their_clusters(model):
    rows, clusters = model.sample(500)
    np.testing.assert_array_equal(model.predict(rows), clusters)


@pytest.mark.parametrize("n_clusters", [1, 2, 5, 8])
def test_a_cut_of_a_stored_model_equals_a_fit(model, n_clusters, tmp_path):
    save_model(model, tmp_path / "model")
    stored = load_model(tmp_path / "model")
    labels = stored.cut(n_clusters, SKEWED)
    np.testing.assert_array_equal(labels, merged(8, n_clusters).fit_predict(SKEWED))
    assert (labels.max() + 1, stored.n_clusters_) == (n_clusters, 3)


def test_a_model_without_merges_is_cut_by_its_own_density():
    plain = merged(8, None).fit(SKEWED)
    assert ari(SKEWED_TRUTH, plain.cut(3, SKEWED)) > 0.99
    assert (plain.n_clusters_, plain.merge_tree_) == (8, None)


def test_clusters_need_components(model):
    with pytest.raises(InputError, match="has 8 components"):
        model.with_clusters(9)
    with pytest.raises(InputError, match="make it 'auto'"):
        GaussianMixture(2, n_clusters=3).fit(BLOBS)
    with pytest.raises(InputError, match="n_clusters=0"):
        model.with_clusters(0)
    assert merged("2..4", 4).fit(BLOBS).n_clusters_ == 4
    assert ari(TRUTH, GaussianMixture(n_clusters=3, random_state=0).fit_predict(BLOBS)) == 1


def test_a_warm_start_keeps_the_merges():
    model = merged(8, warm_start=True).fit(SKEWED)
    before = model.cluster_of_component_
    model.set_params(max_iter=1, tol=0).fit(SKEWED[::100])
    np.testing.assert_array_equal(model.cluster_of_component_, before)
    assert model.set_params(warm_start=False).fit(SKEWED[:1000]).n_clusters_ < 3


def test_weights_make_and_fill_valleys():
    X = np.random.default_rng(0).uniform(-1, 1, (4000, 1))
    assert merged(4).fit(X).n_clusters_ == 1
    labels = merged(4).fit_predict(X, sample_weight=X[:, 0] ** 2 + 0.1)
    assert ari(X[:, 0] > 0, labels) > 0.7


@pytest.mark.parametrize("missing", ["drop", "marginalize"])
def test_rows_with_missing_values(missing):
    X = SKEWED.copy()
    X[::3, 0], X[0] = np.nan, np.nan
    model = merged(8, missing=missing).fit(X)
    labels, whole = model.predict(X), ~np.isnan(X[:, 0])
    assert (model.n_clusters_, labels[0]) == (3, -1)
    assert ari(SKEWED_TRUTH[whole], labels[whole]) > 0.99
    assert set(labels[2001::3]) == {labels[2002] if missing == "marginalize" else -1}


@pytest.mark.parametrize(
    ("covariance", "slope", "variance"), [([[1, 0.8], [0.8, 1]], 0.8, 0.36), ([1, 4], 0, 4)]
)
def test_missing_values_are_drawn_from_the_conditional_density(covariance, slope, variance):
    mixture = Mixture(
        np.full(2, 0.5), np.array([[50.0, 0], [0, 7]]), np.array([covariance] * 2, float)
    )
    block = np.tile([1.0, np.nan], (4000, 1))
    first, second = imputed(mixture.components(), block, np.random.default_rng(0)).T
    np.testing.assert_allclose(first, 1)
    assert (second.mean(), second.var()) == pytest.approx((7 + slope, variance), rel=0.06)


def test_touching_gaussians_stay_apart_unless_they_have_one_peak():
    assert tree_on_a_line([1, 1], [0, 2.8], [1, 1]).n_automatic == 2
    assert tree_on_a_line([1, 1], [0, 1.9], [1, 1]).n_automatic == 1
    assert tree_on_a_line([1, 1], [0, 0], [1, 3]).n_automatic == 1


@pytest.mark.parametrize(("dip", "n_clusters"), [(0.6, 1), (0.2, 2)])
def test_other_shapes_need_a_deeper_valley(dip, n_clusters):
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, 16_000)
    x = x[(np.abs(x) > 0.15) | (rng.random(len(x)) < dip)]
    assert tree_on_a_line([1, 1], [-0.5, 0.5], [0.3, 0.3], x).n_automatic == n_clusters


def test_dips_by_chance_are_no_valleys():
    draws = np.random.default_rng(0).uniform(-1, 1, (50, 60))
    line = Line(np.array([-0.5]), np.ones(1), np.full(2, 0.3))
    heights = [valley_ratio(line, x[:, None], np.ones(60), np.zeros(1)) for x in draws]
    assert np.mean(np.array(heights) < VALLEY_RATIO) < 0.1


def test_the_space_between_rounded_values_is_no_valley():
    counts = np.random.default_rng(0).poisson(2, 5000).astype(float)
    assert tree_on_a_line([4, 6], [0.7, 2.9], [0.6, 1.1], counts, step=1).n_automatic == 1


def test_a_ring_stays_apart_from_what_it_surrounds():
    rng, truth = np.random.default_rng(0), np.arange(2000) % 2
    places = (1 + 2 * truth) * np.exp(1j * rng.uniform(0, 2 * np.pi, 2000)) * rng.uniform(truth, 1)
    X = np.c_[places.real, places.imag] + rng.normal(0, 0.2, (2000, 2))
    assert ari(truth, merged(12).fit_predict(X)) > 0.99


def test_a_bridge_goes_to_the_cluster_that_it_overlaps_most():
    tree = tree_on_a_line([10, 10, 1], [0, 6, 3.8], [1, 1, 1.5])
    assert tree.cut(tree.n_automatic).tolist() == [0, 1, 1]


def test_a_count_is_spent_on_large_and_distant_groups():
    assert tree_on_a_line([500, 500, 1], [0, 8, 40], [1, 1, 1]).cut(2).tolist() == [0, 1, 1]
    assert tree_on_a_line([9, 10, 10], [-40, 0, 8], [1, 1, 1]).cut(2).tolist() == [0, 1, 1]


def test_the_units_of_columns_do_not_matter():
    mixing = np.array([[1, 1], [0, 1e3]])
    covariances = np.array([mixing.T @ mixing] * 2)
    mixture = Mixture(np.full(2, 0.5), np.array([[0, 0], [3.5, 0.5]]) @ mixing, covariances)
    assert merge_tree(mixture, ValleyData.drawn_from(mixture)).n_automatic == 2


@pytest.mark.parametrize("centers", [[[3, -1]], [[3, -1], [0.5, 2], [-1.5, -2]]])
def test_von_mises_basins(centers):
    truth = np.arange(1800) % len(centers)
    angles = np.random.default_rng(0).vonmises(np.array(centers, float)[truth], 10)
    model = merged(16)
    assert ari(truth, model.fit_predict(open_data(angles, periodic=[0, 1]))) > 0.98
    assert model.n_clusters_ == len(centers)


def test_a_derived_column_is_no_spike():
    X = 200 + BLOBS
    model = merged("1..4").fit(X := np.c_[X, np.sqrt(X.prod(axis=1))])
    assert ari(TRUTH, model.predict(X)) == 1
    assert all(each["spike_penalty"] < 1 for each in model.candidates_)


def test_a_repeated_value_and_a_few_repeated_rows_are_spikes():
    X = np.random.default_rng(0).normal(size=(600, 2))
    on_a_column = np.r_[X, X[:40] * [1, 0]]
    on_two_rows = np.r_[X, np.repeat([[0.1, 0.2], [0.5, 0.9]], 20, axis=0)]
    for rows in (on_a_column, on_two_rows):
        start = {"means_init": [[0, 0], rows[600:].mean(axis=0)], "weights_init": [0.9, 0.1]}
        precisions = [np.eye(2), np.linalg.inv(np.cov(rows[600:].T) + 1e-5 * np.eye(2))]
        model = GaussianMixture(2, precisions_init=precisions, **start).fit(rows)
        assert model.candidates_[0]["spike_penalty"] > 400
