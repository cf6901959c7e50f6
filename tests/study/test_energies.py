"""Weights from a bias, and free energies."""

import numpy as np
import pytest
from samples import BLOBS, TRUTH, read_zarr, save_csv

from daskclust import InputError, LEGClust, open_data, open_result
from daskclust.results.energies import free_energies

KT = 2.494339  # kJ/mol at 300 K
ENERGIES = np.array([0, 5, 12.0])


@pytest.fixture
def frames(daskclust):
    """Three states that are sampled equally, in random order."""
    order = np.random.default_rng(0).permutation(600)
    bias = 4000 - ENERGIES[TRUTH]
    return save_csv("x.csv", np.c_[BLOBS, bias, bias / 4.184][order], ["x", "y", "V", "kcal"])


def energies_in(folder):
    return sorted(open_result(folder).tables["clusters"]["free_energy"])


@pytest.mark.parametrize("method", ["gmm", "kmeans", "legclust"])
def test_a_bias_gives_the_free_energies(frames, daskclust, method):
    options = ("--columns", "x,y", "--bias", "V", "--temperature", 300)
    assert "12.00 +- " in daskclust(method, frames, "-k", 3, *options, "-o", "out")
    assert energies_in("out") == pytest.approx(ENERGIES)


def test_predict_and_cut_take_weights_and_a_cut_keeps_them(frames, daskclust):
    daskclust("legclust", frames, "--columns", "x,y", "--temperature", 300, "-o", "plain")
    assert energies_in("plain") == [0, 0, 0]
    weights = ("--bias", "kcal", "--temperature", 300, "--energy-unit", "kcal/mol")
    daskclust("predict", "plain", frames, *weights, "-o", "predicted")
    daskclust("cut", "plain", "-k", 3, *weights, "-o", "cut")
    daskclust("cut", "cut", "-k", 3, "-o", "again")
    for folder in ("predicted", "cut", "again"):
        assert energies_in(folder) == pytest.approx(ENERGIES / 4.184)
        np.testing.assert_array_equal(*(read_zarr(f"{n}/labels.zarr") for n in (folder, "plain")))


def test_weights_give_legclusts_populations_and_centres_but_not_its_clusters():
    weights = np.random.default_rng(0).integers(3, size=600) * (1 + TRUTH)
    model, plain = LEGClust().fit(BLOBS, sample_weight=weights), LEGClust().fit(BLOBS)
    np.testing.assert_array_equal(model.labels_, plain.labels_)
    for cut in (model, model.with_clusters(2)):
        members = np.equal.outer(range(cut.n_clusters_), cut.labels_) * weights
        np.testing.assert_allclose(cut.populations_, members.sum(axis=1) / weights.sum())
        np.testing.assert_allclose(
            cut.cluster_centers_, members @ BLOBS / members.sum(axis=1)[:, None]
        )
    assert not hasattr(plain, "populations_")


@pytest.mark.parametrize("stay", [1, 100])
def test_the_error_is_the_scatter_between_runs_also_if_frames_are_correlated(stay):
    states = (np.random.default_rng(0).random((300, 20_000 // stay)) < 0.2).repeat(stay, axis=1)
    rare = states.reshape(300, 20, -1).sum(axis=2)
    errors = [free_energies(np.c_[1000 - each, each, 0 * each], KT)[1][1] for each in rare]
    assert np.mean(errors) / np.std(KT * np.log(rare.sum(axis=1))) == pytest.approx(1.15, abs=0.2)


def test_a_state_that_was_visited_once_is_pointed_out(daskclust):
    save_csv("x.csv", BLOBS[np.r_[:200, :200, 200:230, :200]] + np.linspace(0, 0.1, 630)[:, None])
    printed = daskclust("legclust", "x.csv", "-k", 2, "--temperature", 300, "-o", "out")
    assert "cluster 1 comes from a short stretch of time" in printed


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bias": "V"}, "needs the temperature"),
        ({"energy_unit": "eV"}, "needs the temperature"),
        ({"bias": "V", "weights": "w", "temperature": 300}, "either weights or bias"),
        ({"temperature": 0}, "greater than 0"),
    ],
)
def test_options_that_do_not_fit_together(options, message):
    with pytest.raises(InputError, match=message):
        open_data(BLOBS, **options)
