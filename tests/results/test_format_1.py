"""A result in format version 1, kept as it was written. Every later release must open it."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from samples import BLOBS, read_zarr

from daskclust import figures, load_model
from daskclust.workflow.steps import MixtureStep


@pytest.mark.parametrize("method", ["gmm", "kmeans", "legclust"])
def test_it_predicts_its_own_labels_and_is_drawn(method, tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("format_1.tar.gz"), tmp_path, filter="data")
    labels = read_zarr(tmp_path / method / "labels.zarr")
    assert np.bincount(labels).tolist() == [40, 40, 40]
    np.testing.assert_array_equal(load_model(tmp_path / method).predict(BLOBS[::5]), labels)
    assert "scatter" in figures(tmp_path / method)


def test_its_components_are_its_clusters_and_can_be_merged(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("format_1.tar.gz"), tmp_path, filter="data")
    model = load_model(tmp_path / "gmm")
    assert (model.n_clusters, model.cluster_of_component_.tolist()) == (None, [0, 1, 2])
    assert sorted(np.bincount(model.cut(2, BLOBS))) == [200, 400]


def test_a_mixture_without_merges_has_the_parameters_that_it_had(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("format_1.tar.gz"), tmp_path, filter="data")
    summary = json.loads((tmp_path / "gmm/summary.json").read_text())
    step = MixtureStep(method="gmm", n_components=3)
    assert step.settings(summary["seed"]) == summary["parameters"]
