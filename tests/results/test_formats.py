"""A result in each format version, kept as it was written. Every later release must open them."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from samples import BLOBS, read_zarr

from daskclust import figures, load_model
from daskclust.results.record import FORMAT_VERSION
from daskclust.workflow.fit_steps import FIT_STEPS


def unpack(version, folder):
    archive = Path(__file__).with_name(f"format_{version}.tar.gz")
    shutil.unpack_archive(archive, folder, filter="data")


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
@pytest.mark.parametrize("method", ["gmm", "kmeans", "legclust"])
def test_it_predicts_its_own_labels_and_is_drawn(version, method, tmp_path):
    unpack(version, tmp_path)
    labels = read_zarr(tmp_path / method / "labels.zarr")
    assert np.bincount(labels).tolist() == [40, 40, 40]
    np.testing.assert_array_equal(load_model(tmp_path / method).predict(BLOBS[::5]), labels)
    assert "scatter" in figures(tmp_path / method)


def test_in_version_1_components_are_clusters_and_can_be_merged(tmp_path):
    unpack(1, tmp_path)
    model = load_model(tmp_path / "gmm")
    assert (model.n_clusters, model.cluster_of_component_.tolist()) == (None, [0, 1, 2])
    assert sorted(np.bincount(model.cut(2, BLOBS))) == [200, 400]


def test_a_mixture_without_merges_has_the_parameters_that_it_had(tmp_path):
    unpack(1, tmp_path)
    summary = json.loads((tmp_path / "gmm/summary.json").read_text())
    step = FIT_STEPS["gmm"](method="gmm", n_components=3)
    assert step.settings(summary["seed"]) == summary["parameters"]


def test_a_tree_of_version_1_is_cut_by_count_and_by_resolution(tmp_path):
    unpack(1, tmp_path)
    model = load_model(tmp_path / "legclust")
    np.testing.assert_array_equal(model.cut(3), model.labels_)
    np.testing.assert_array_equal(model.cut(resolution=1), model.labels_)


def test_in_version_2_a_mixture_keeps_its_merges(tmp_path):
    unpack(2, tmp_path)
    model = load_model(tmp_path / "gmm")
    assert (model.n_components_, model.n_clusters_) == (5, 3)


def test_in_version_2_an_index_may_have_buckets(tmp_path):
    unpack(2, tmp_path)
    model = load_model(tmp_path / "buckets")
    assert model.buckets_.of_cells.shape == (1, 2)
    np.testing.assert_array_equal(model.predict(BLOBS[::5]), model.labels_)
