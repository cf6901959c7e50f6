"""A weighted run shows weighted shares everywhere, with the rows beside them."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from samples import BLOBS, TRUTH, read_table, save_csv

from daskclust import GaussianMixture, KMeans, figures
from daskclust.report.findings import Findings

WEIGHTS = np.array([0.7, 0.272, 0.028])[TRUTH]


@pytest.mark.draws
def test_terminal_tables_summary_and_report_agree(daskclust):
    table = np.c_[BLOBS, np.log(WEIGHTS)]
    save_csv("a.csv", table[::2], "xyw"), save_csv("b.csv", table[1::2], "xyw")
    printed = daskclust("kmeans", "?.csv", "--log-weights", "w", "-k", 3, "-o", "out")
    expected = ["2.8%", "27.2%", "70.0%"]
    assert "weighted share" in printed
    assert sorted(re.findall(r" 200 +([\d.]+%)", printed)) == expected
    page = Path("out/report.html").read_text()
    assert "Weighted share" in page
    assert sorted(re.findall(r">200</td>\s*<td class=.number.>([\d.]+%)", page)) == expected
    summary = json.loads(Path("out/summary.json").read_text())
    shares = pytest.approx(summary["weighted_shares"])
    assert sorted(summary["weighted_shares"]) == pytest.approx([0.028, 0.272, 0.7])
    assert [float(row["weighted_share"]) for row in read_table("out/clusters.csv")] == shares
    for row in read_table("out/counts.csv"):
        assert [row[label] for label in "012"] == ["100"] * 3
        assert [float(row[f"weighted_share_{label}"]) for label in "012"] == shares
    found = Findings(Path("out"), Path("out"), summary)
    assert np.bincount(found.labels, found.shares).tolist() == shares
    assert found.profile.file_shares[0, :3].tolist() == shares


def test_an_axis_after_pca_has_its_share_of_all_the_variance(daskclust):
    X = np.random.default_rng(0).normal(size=(2000, 20)) * np.r_[2, 1.5, np.ones(18)]
    np.save("x.npy", X)
    daskclust("kmeans", "x.npy", "--pca", 3, "-k", 2, "--embedding", "pca", "-o", "out")
    variances = np.linalg.eigvalsh(np.cov(X.T))
    label = figures("out")["scatter"].axes[0].get_xlabel()
    assert f"({variances[-1] / variances.sum():.0%} of the variance)" in label


@pytest.mark.parametrize("kind", [GaussianMixture, KMeans])
def test_a_tiny_effective_size_is_pointed_out(kind, recwarn):
    weights = np.where(np.arange(600) % 200, 1e-9, 1)
    kind(3, random_state=0).fit(BLOBS, sample_weight=WEIGHTS)
    assert not recwarn
    with pytest.warns(UserWarning, match="600 rows count as about 3 "):
        kind(3, random_state=0).fit(BLOBS, sample_weight=weights)


def test_clusters_of_single_outliers_are_pointed_out():
    with pytest.warns(UserWarning, match="2 of the 3 clusters hold at most 1 "):
        KMeans(3, random_state=0).fit(np.r_[BLOBS, [[1e4, 0], [0, 1e4]]])


def test_spectra_are_advised_to_use_pca(daskclust):
    np.save("x.npy", np.random.default_rng(0).normal(size=(60, 1841)))
    printed = daskclust("gmm", "x.npy", "--memory", "8GiB", "-o", "out", code=2)
    assert "--pca" in printed
    assert "GiB" not in printed
