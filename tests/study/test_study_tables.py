"""Abundances, medians and markers, and what the run points out."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from samples import BLOBS, read_zarr, save_csv
from sklearn.datasets import make_circles
from sklearn.metrics import silhouette_score

from daskclust import KMeans, open_result, save_model
from daskclust.results import medians

FILES = "data/*.csv"


def test_abundances_carry_the_sheet_as_text(table, daskclust):
    Path("sheet.csv").write_text("file,id\n0,007\n1,NA\n2,=A1\n3,")
    options = ("--columns", "x,y", "--samples", "sheet.csv", "--where", "z < 10")
    daskclust("kmeans", FILES, "-k", 3, *options, "-o", "out")
    found, labels = open_result("out").tables["abundance"], read_zarr("out/labels.zarr")
    counts = pd.crosstab(table["file"][labels >= 0], labels[labels >= 0])
    assert found["count"].tolist() == counts.to_numpy().ravel().tolist()
    np.testing.assert_allclose(found.groupby("file")["share"].sum(), 1)
    assert found["id"][::3].tolist() == ["007", "NA", "=A1", ""]
    assert "'=A1" in Path("out/abundance.csv").read_text()


@pytest.fixture
def awkward(daskclust):
    rng, n = np.random.default_rng(0), 30_000
    frame = pd.DataFrame({"x": rng.normal(9 * (np.arange(n) % 3))})
    frame["skewed"] = rng.lognormal(0, 3, n) - 1
    frame["zeros"] = rng.exponential(size=n) * (rng.random(n) < 0.3)
    frame["counts"] = rng.poisson(7, n)
    frame["gap"] = np.arange(n) // 3 % 2 * 100 + rng.random(n)
    frame["offset"] = 5e9 + rng.normal(size=n)
    frame["wild"] = np.where(rng.random(n) < 0.01, 1e12, rng.normal(size=n))
    frame["holes"] = np.where(rng.random(n) < 0.5, np.nan, rng.normal(size=n))
    files = np.searchsorted([7, 7, 20_000], np.arange(n), side="right")
    for number in range(4):
        frame[files == number].to_parquet(f"{number}.parquet")
    return frame, files


def test_medians_of_every_numeric_column_are_numpys(awkward, daskclust, monkeypatch):
    frame, files = awkward
    daskclust("kmeans", "*.parquet", "-k", 3, "--columns", "x", "-o", "out")
    result, labels = open_result("out"), read_zarr("out/labels.zarr")
    for name, keys in (("medians", [labels]), ("medians_by_file", [files, labels])):
        found = result.tables[name].dropna(subset="x")[frame.columns]
        errors = np.abs(found - frame.groupby(keys).median().to_numpy()).max()
        assert (errors <= 0.005 * (frame.max() - frame.min())).all()
        assert (errors[["zeros", "counts"]] < 1e-11).all()
        assert (errors[["x", "skewed", "offset", "holes"]] < 0.01).all()
        assert errors["wild"] < 1
    monkeypatch.setattr(medians, "LARGEST_HISTOGRAM_BYTES", 2 * 24 * medians.BINS)
    daskclust("kmeans", "*.parquet", "-k", 3, "--columns", "x", "--workers", 1, "-o", "passes")
    for name, table in open_result("passes").tables.items():
        pd.testing.assert_frame_equal(table, result.tables[name], rtol=1e-5, atol=1e-5)


def test_the_median_of_angles_is_circular_and_weights_count(daskclust):
    degrees = np.array([170, 175, 179, -178, -171, -160, -150.0])
    save_csv("x.csv", np.c_[degrees, [1, 1, 1, 1, 1, 9, 1]], ["phi", "w"])
    command = ("kmeans", "x.csv", "-k", 1, "--columns", "phi", "--periodic-degrees", "phi")
    for options, expected in (((), -178), (("--weights", "w"), -160)):
        daskclust(*command, *options, "-o", "out", "--overwrite")
        assert open_result("out").tables["medians"]["phi"][0] == pytest.approx(expected)


def test_an_unclustered_column_that_cannot_be_read_costs_only_its_median(daskclust):
    frame = pd.DataFrame(BLOBS.repeat(20, axis=0), columns=["x", "y"]).assign(good=2.5, bad="1.5")
    frame.loc[11_000, ["bad", "good"]] = "<LOD", np.inf
    frame.to_csv("x.csv", index=False)
    assert "lack the column 'bad'" in daskclust(
        "kmeans", "x.csv", "-k", 3, "--columns", "x,y", "-o", "o"
    )
    assert open_result("o").tables["medians"]["good"].tolist() == [2.5] * 3


def test_the_silhouette_is_scikit_learns(table, daskclust):
    daskclust("kmeans", FILES, "-k", 3, "--columns", "x,y", "-o", "out")
    result = open_result("out")
    expected = silhouette_score(table[["x", "y"]], result.labels.compute())
    assert result.scores["silhouette"] == pytest.approx(expected)


def test_markers_are_ranked_by_cohens_d(table, daskclust):
    daskclust("kmeans", FILES, "-k", 3, "--columns", "x,y", "--standardize", "-o", "out")
    labels, markers = read_zarr("out/labels.zarr"), open_result("out").tables["markers"]
    for label, own in markers.groupby("cluster"):
        a, b = (table.loc[side, ["x", "y", "z"]] for side in (labels == label, labels != label))
        expected = (a.mean() - b.mean()) / np.sqrt((a.var(ddof=0) + b.var(ddof=0)) / 2)
        expected = expected.sort_values(key=abs, ascending=False)
        assert own["column"].tolist() == expected.index.tolist()
        np.testing.assert_allclose(own["effect_size"], expected)
        assert own["clustered"].tolist() == (expected.index != "z").tolist()


@pytest.mark.parametrize(
    ("shifted", "remark"),
    [([], None), ([0], "comes from 0.csv"), ([2, 3], "comes from the files with group = treated")],
)
def test_a_cluster_from_one_file_or_batch_is_pointed_out(table, daskclust, shifted, remark):
    for number in shifted:
        frame = pd.read_csv(f"data/{number}.csv")
        frame.loc[:40, ["x", "y"]] = np.random.default_rng(number).normal(30, size=(41, 2))
        frame.to_csv(f"data/{number}.csv", index=False)
    printed = daskclust("legclust", FILES, "--columns", "x,y", "--samples", "sheet.csv", "-o", "o")
    assert printed.count("comes from") == bool(remark)
    assert (remark or "") in printed


@pytest.mark.parametrize("method", ["gmm", "kmeans", "legclust"])
def test_predict_finds_rows_that_the_model_has_not_seen(daskclust, method):
    rng = np.random.default_rng(0)
    fitted, usual, odd = (
        rng.normal(size=(900, 12)) + 8 * np.eye(12)[np.arange(900) % 3] for _ in "abc"
    )
    odd[:90, 7] += 12
    for name, rows in (("fitted", fitted), ("usual", usual), ("odd", odd)):
        np.save(f"{name}.npy", rows)
    daskclust(method, "fitted.npy", "-k", 3, "-o", "model")
    command = ("predict", "model", "usual.npy", "odd.npy", "-o")
    assert "of odd.npy lies outside" in daskclust(*command, "plain")
    daskclust(*command, "noise", "--noise")
    flags, plain = read_zarr("plain/outside.zarr") == 1, read_zarr("plain/labels.zarr")
    assert (flags[900:990].all(), flags.sum() < 95, plain.min()) == (True, True, 0)
    np.testing.assert_array_equal(read_zarr("noise/labels.zarr"), np.where(flags, -1, plain))
    tables = open_result("noise").tables
    assert tables["outside"]["outside"].tolist() == [flags[:900].sum(), flags[900:].sum()]
    assert tables["abundance"]["count"].sum() == 1800 - flags.sum()


def test_the_middle_of_a_ring_is_outside_and_a_model_alone_cannot_tell(daskclust):
    rows, ring = make_circles(2000, noise=0.02, random_state=0)
    np.save("ring.npy", rows[ring == 0]), np.save("new.npy", [[0, 0], [0.7, 0.7], [2, 0]])
    daskclust("legclust", "ring.npy", "-k", 1, "-o", "model")
    daskclust("predict", "model", "new.npy", "--noise", "-o", "out")
    assert read_zarr("out/labels.zarr").tolist() == [-1, 0, -1]
    save_model(KMeans(2).fit(rows), "bare")
    assert "sample of the fitted" in daskclust(
        "predict", "bare", "new.npy", "--noise", "-o", "p", code=2
    )
