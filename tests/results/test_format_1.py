"""A result in format version 1, kept as it was written. Every later release must open it."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from samples import BLOBS, read_zarr

from daskclust import figures, load_model


@pytest.mark.parametrize("method", ["gmm", "kmeans", "legclust"])
def test_it_predicts_its_own_labels_and_is_drawn(method, tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("format_1.tar.gz"), tmp_path, filter="data")
    labels = read_zarr(tmp_path / method / "labels.zarr")
    assert np.bincount(labels).tolist() == [40, 40, 40]
    np.testing.assert_array_equal(load_model(tmp_path / method).predict(BLOBS[::5]), labels)
    assert "scatter" in figures(tmp_path / method)
