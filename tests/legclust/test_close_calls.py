"""Data so near the limit of what can be told apart that the lack of one rule shows.

A single draw of such data can go either way, so most tests take the mean over several.
"""

import numpy as np
import pytest
from samples import ari
from scipy.signal import lfilter
from sklearn.datasets import make_circles

from daskclust import LEGClust
from daskclust.legclust.forest import Forest, join_components


def blobs(centers, sizes, spreads=1.0):
    """A function from a seed to rows and their clusters."""
    centers = np.array(centers, float)
    truth = np.repeat(np.arange(len(centers)), sizes)
    scales = np.broadcast_to(spreads, len(centers))[truth, None]

    def draw(seed):
        noise = np.random.default_rng(seed).normal(size=(len(truth), centers.shape[1]))
        return centers[truth] + scales * noise, truth

    return draw


def grid(side, size, gap):
    return blobs(gap * np.c_[divmod(np.arange(side**2), side)], size)


def corners(sizes, gap, n_columns):
    return blobs(gap / np.sqrt(2) * np.eye(len(sizes), n_columns), sizes)


def cloud_with_islands(n_rows, n_islands, size, spread, distance, n_columns):
    angles = 2 * np.pi * np.arange(1, n_islands + 1) / n_islands
    centers = np.zeros((n_islands + 1, n_columns))
    centers[1:, :2] = distance * np.c_[np.cos(angles), np.sin(angles)]
    return blobs(centers, [n_rows] + [size] * n_islands, [1] + [spread] * n_islands)


def core_in_a_shell(n_shell, n_core, spread, noise):
    """In six columns. No line shows a dip between the two."""

    def draw(seed):
        rng, truth = np.random.default_rng(seed), np.repeat([0, 1], [n_shell, n_core])
        X = rng.normal(size=(len(truth), 6))
        X[:n_shell] /= np.linalg.norm(X[:n_shell], axis=1, keepdims=True)
        X[n_shell:] *= spread
        return X + rng.normal(0, noise, X.shape), truth

    return draw


def mean_ari(draw, n_draws, n_clusters=None):
    draws = map(draw, range(n_draws))
    return np.mean([ari(truth, LEGClust(n_clusters).fit_predict(X)) for X, truth in draws])


def test_small_sparse_rings_are_found():
    """It takes the shared neighbours in an edge's weight, and the weakness of the split."""
    assert (
        mean_ari(lambda seed: make_circles(200, noise=0.05, factor=0.5, random_state=seed), 3) == 1
    )


def test_a_hundred_touching_blobs_are_found():
    """It takes elementary clusters, sizes by density, the order of splits, valleys and necks."""
    assert mean_ari(grid(10, 50, gap=5), 4) > 0.8


def test_early_layers_count_most_between_tiny_blobs():
    assert mean_ari(grid(5, 30, gap=5.3), 12) > 0.64


def test_rare_clusters_beside_a_large_one_in_noisy_columns():
    """It takes the radii in an edge's weight, 24 layers, the order of splits and both votes."""
    assert mean_ari(corners([1500] + [60] * 6, 6, 20), 4, n_clusters=7) > 0.9


def test_a_large_cluster_does_not_outvote_small_ones():
    assert mean_ari(corners([900, 60, 60], 5.7, 30), 3) > 0.9


def test_a_small_cluster_does_not_outvote_a_large_one():
    assert mean_ari(blobs([[0, 0], [2.5, 0]], [800, 100], [1, 0.2]), 5) > 0.86


def test_a_shallow_pass_parts_wide_clusters():
    assert mean_ari(blobs([[0, 0], [3.2, 0]], 10_000), 3) > 0.6


def test_the_grain_of_an_even_cloud_makes_no_clusters():
    for seed in range(4):
        rng = np.random.default_rng(seed)
        X = rng.uniform(size=(600, 2))[rng.integers(600, size=5000)]
        assert LEGClust().fit(X + rng.normal(0, 0.01, X.shape)).n_clusters_ == 1


@pytest.mark.parametrize(("n_bars", "size", "length", "seed"), [(30, 60, 5, 0), (20, 100, 10, 2)])
def test_beside_clean_gaps_a_thin_spot_is_no_border(n_bars, size, length, seed):
    truth = np.repeat(np.arange(n_bars), size)
    X = np.random.default_rng(seed).uniform(size=(len(truth), 2)) * [length, 1]
    X[:, 1] += 5 * truth
    assert ari(truth, LEGClust().fit_predict(X)) == 1


def test_a_tiny_cluster_with_little_border_is_found_in_noisy_columns():
    assert mean_ari(cloud_with_islands(5000, 3, 20, spread=1, distance=10, n_columns=8), 1) == 1


def test_a_split_that_cuts_no_edge_needs_no_dip():
    assert mean_ari(core_in_a_shell(3000, 60, spread=0.02, noise=0.01), 2) == 1


def test_a_narrow_neck_needs_no_dip():
    assert mean_ari(core_in_a_shell(1000, 1000, spread=0.1, noise=0.02), 4) > 0.99


def test_islands_below_the_least_size_are_found_although_edges_reach_them():
    draw = cloud_with_islands(40_000, 6, 35, spread=0.1, distance=4.5, n_columns=2)
    assert mean_ari(draw, 1) > 0.9


def test_dips_by_chance_do_not_cut_a_small_cloud():
    for seed in range(4):
        assert LEGClust().fit(np.random.default_rng(seed).uniform(size=(300, 6))).n_clusters_ == 1


def test_a_spike_does_not_outweigh_its_cluster():
    X, truth = blobs([[0, 0], [5, 0]], 300)(0)
    labels = LEGClust().fit_predict(np.r_[X, np.tile(X[0], (5000, 1))])
    assert ari(np.r_[truth, np.zeros(5000)], labels) > 0.95


def test_counts_show_the_valley_on_a_fine_lattice():
    X, truth = blobs([[0, 0], [4, 0]], 9000)(0)
    assert ari(truth, LEGClust().fit_predict(np.round(4 * X))) > 0.85


def test_visits_to_a_basin_are_one_cluster():
    """Without a window in time, the graph is a chain, which breaks between the visits."""
    truth = np.arange(12_000) // 1000 % 2
    shocks = np.random.default_rng(0).normal(size=(12_500, 10)) * np.sqrt(1 - 0.95**2)
    X = lfilter([1], [1, -0.95], shocks, axis=0)[500:]
    X[:, 0] += 5 * truth
    model = LEGClust().fit(X)
    assert model.n_clusters_ == 2
    assert ari(truth, model.labels_) > 0.95


def test_replicates_are_no_evidence_for_a_dip():
    """A few clumps may still part from the cloud, but it does not fall to pieces."""
    for seed in range(3):
        X, rng = np.random.default_rng(seed).normal(size=(3000, 10)), np.random.default_rng(1)
        X = X[rng.integers(3000, size=33_000)] + rng.normal(0, 0.02, (33_000, 10))
        assert np.mean(LEGClust().fit_predict(X) == 0) > 0.95


def test_a_small_part_joins_before_two_large_ones_that_lie_nearer():
    forest = Forest(np.empty((0, 4)), leaves=np.zeros(3), group_of_branch=np.arange(3))
    linkage = join_components(forest, [(1.0, 0, 1), (5.0, 1, 2)], np.array([1000, 1000, 10]))
    assert linkage[:, :2].tolist() == [[1, 2], [0, 3]]


def test_no_sign_decides_alone():
    """Without a bound, the tiny share of these islands would outweigh the other signs."""
    X, truth = cloud_with_islands(40_000, 3, 50, spread=0.3, distance=5, n_columns=5)(2)
    assert ari(truth, LEGClust().fit_predict(X)) > 0.9
