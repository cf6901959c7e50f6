"""Merged components on the command line."""

import json
from pathlib import Path

import numpy as np
import pytest
from samples import CENTERS, ari, read_table, read_zarr, save_csv

from daskclust import figures, load_model

TRUTH = np.repeat(np.arange(3), 400)
SKEWED = 2 * CENTERS[TRUTH] + np.random.default_rng(0).gamma(2, size=(1200, 2))


@pytest.fixture(autouse=True)
def data(tmp_path):
    save_csv(tmp_path / "x.csv", SKEWED)


def labels(folder):
    return read_zarr(f"{folder}/labels.zarr")


@pytest.mark.draws
def test_without_a_count_all_outputs_are_of_clusters(daskclust):
    printed = daskclust("gmm", "x.csv", "--probabilities", "--tol", 1e-3, "-o", "out")
    summary, k = json.loads(Path("out/summary.json").read_text()), load_model("out").n_components_
    assert ari(TRUTH, labels("out")) > 0.99
    assert len(summary["scores"]["cluster_of_component"]) == k > summary["n_clusters"] == 3
    assert len(read_table("out/clusters.csv")) == 3
    np.testing.assert_array_equal(read_zarr("out/probabilities.zarr").argmax(1), labels("out"))
    assert f"from {k} components" in printed
    assert f"merged from {k} components" in Path("out/report.html").read_text()
    drawn = figures("out")
    ellipses = drawn["scatter"].axes[0].lines
    assert (len(ellipses), len({each.get_color() for each in ellipses})) == (k, 3)
    assert drawn["candidates"].axes[0].lines[-1].get_xdata() == [k]


def test_a_count_of_components_is_merged_only_on_request(daskclust):
    daskclust("gmm", "x.csv", "-k", 6, "-o", "six")
    daskclust("gmm", "x.csv", "-k", 6, "--clusters", "auto", "-o", "three")
    assert (labels("six").max(), labels("three").max()) == (5, 2)
    for command in (("predict", "three", "x.csv"), ("gmm", "x.csv", "--warm-start", "three")):
        daskclust(*command, "-o", command[0])
        np.testing.assert_array_equal(labels(command[0]), labels("three"))
    daskclust("gmm", "x.csv", "--warm-start", "six", "-o", "still")
    assert labels("still").max() == 5
    assert "at least as many" in daskclust(
        "gmm", "x.csv", "-k", 2, "--clusters", 3, "-o", "o", code=2
    )


@pytest.mark.draws
def test_a_stored_mixture_is_cut(daskclust):
    daskclust("gmm", "x.csv", "-k", 6, "--clusters", 4, "--no-report", "-o", "four")
    daskclust("cut", "four", "-k", 5, "-o", "five")
    np.testing.assert_array_equal(labels("five"), load_model("four").cut(5, SKEWED))
    assert len(read_table("five/clusters.csv")) == load_model("five").n_clusters_ == 5
    assert "merged from 6 components" in Path("five/report.html").read_text()
    assert "has 6 components" in daskclust("cut", "four", "-k", 7, "-o", "seven", code=2)
    Path("x.csv").unlink()
    assert "needs the rows" in daskclust("cut", "four", "-k", 5, "-o", "finer", code=2)
    daskclust("cut", "four", "-k", 3, "-o", "three")
    np.testing.assert_array_equal(labels("three"), load_model("three").predict(SKEWED))
    assert Path("three/report.html").exists()


def test_a_cut_keeps_the_weights(daskclust):
    save_csv("w.csv", np.c_[SKEWED, TRUTH + 1], ("x", "y", "w"))
    daskclust("gmm", "w.csv", "--weights", "w", "-k", 6, "-o", "six")
    daskclust("cut", "six", "-k", 3, "-o", "three")
    shares = sorted(float(row["weighted_share"]) for row in read_table("three/clusters.csv"))
    assert shares == pytest.approx([1 / 6, 2 / 6, 3 / 6], abs=0.01)
