"""Steps that build on each other: within, names, sweeps, and what is not run again."""

import shutil
from pathlib import Path

import flowio
import numpy as np
import pandas as pd
import pytest
from samples import BLOBS, TRUTH, ari, read_zarr, save_fcs

from daskclust import InputError, KMeans, LEGClust, load_model, open_data, open_result, run

FILES = "data/*.csv"
BLOB_STEP = {"method": "kmeans", "name": "blobs", "n_clusters": 3, "columns": ["x", "y"]}
BLOB_STEP |= {"init": [[0, 0], [10, 0], [0, 10]]}
NAME_STEP = {"method": "name", "model": "blobs", "names": {0: "T cells", 1: "rest", 2: "rest"}}
PART_STEP = {"method": "legclust", "name": "parts", "within": "name:T cells", "columns": "z"}


def run_steps(*steps, **options):
    return run({"input": FILES, "steps": list(steps)}, "out", report=False, **options)


def test_each_row_gets_its_finest_name(table, daskclust):
    result = run_steps(BLOB_STEP, NAME_STEP, PART_STEP)
    expected = np.where(
        table["kind"] == "a", np.where(table["part"], "T cells.1", "T cells.0"), "rest"
    )
    np.testing.assert_array_equal(result["parts"].names, expected)
    np.testing.assert_array_equal(pd.read_csv("out/parts/labels.csv")["name"], expected)
    np.testing.assert_array_equal(result["parts"].labels < 0, expected == "rest")
    assert result["parts"].tables["clusters"]["share"].tolist() == [0.6, 0.4]

    shutil.move("out/parts", "parts")
    shutil.rmtree("out")
    Path("names.csv").write_text("cluster,name\n1,few")
    daskclust("name", "parts", "names.csv", "-o", "named")
    daskclust("cut", "named", "-k", 1, "-o", "whole")
    assert set(open_result("named").names.compute()) == {"T cells.0", "few", "rest"}
    assert set(open_result("whole").names.compute()) == {"T cells.0", "rest"}
    assert open_result("whole").tables["clusters"][["size", "share"]].values.tolist() == [[200, 1]]


def test_within_a_stored_result_from_the_command_line_and_from_python(table, daskclust):
    run_steps(BLOB_STEP)
    command = ("kmeans", "-k", 2, "--columns", "z", "-o", "parts", "--within")
    assert "no cluster '3'" in daskclust(*command, "out:3", FILES, code=2)
    assert "for other files" in daskclust(
        *command, "out:0", *(f"data/{n}.csv" for n in "1023"), code=2
    )
    daskclust(*command, "out:0,2", FILES)
    assert set(open_result("parts").names.compute()) == {"0+2.0", "0+2.1", "1"}
    labels = KMeans(2).fit_predict(open_data(table[["z"]], within="out:0,2"))
    assert ari(labels, read_zarr("parts/labels.zarr")) == 1
    with pytest.raises(InputError, match="labels for 600 rows"):
        KMeans(2).fit(open_data(table[["z"]][1:], within="out:0"))
    run_steps(BLOB_STEP | {"init": BLOB_STEP["init"][::-1]}, overwrite=True)
    assert "other input or parameters" in daskclust(*command, "out:0,2", FILES, code=2)


@pytest.mark.parametrize("method", ["gmm", "kmeans", "legclust"])
def test_equal_names_merge_and_reach_the_model_the_tables_and_the_exports(daskclust, method):
    save_fcs("a.fcs", BLOBS, ["B1-A", "R1-A"], ["CD3", "CD4"])
    daskclust(method, "a.fcs", "-k", 3, "-o", "out")
    template = pd.read_csv("out/names.csv").assign(name=["=1+1", "B cells", "=1+1"])
    template.to_csv("names.csv", index=False)
    daskclust("name", "out", "names.csv", "--fcs-copies", "-o", "named")
    daskclust("predict", "named", "a.fcs", "-o", "new")
    assert load_model("named").cluster_names_ == ["=1+1", "B cells"]
    for folder in ("named", "new"):
        result = open_result(folder)
        np.testing.assert_array_equal(result.labels, read_zarr("out/labels.zarr") % 2)
        for name in ("clusters", "abundance", "medians", "markers", "names"):
            assert set(result.tables[name]["name"]) == {"=1+1", "B cells"}
            assert '"=' not in Path(folder, f"{name}.csv").read_text()
    assert flowio.FlowData("named/fcs/a.fcs").text["cluster_1_name"] == "B cells"
    daskclust("name", "named", "named/names.csv", "-o", "same")
    assert load_model("same").cluster_names_ == ["=1+1", "B cells"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("cluster,name\n3,x", "the clusters are 0 to 2"),
        ("cluster,name\n-1,x", "Give a cluster's number"),
        ("cluster,name\n0,x\n0,y", "two names"),
        ("cluster,name\n0,", "names no cluster"),
        ("cluster,name,size\n0,x,7", "for another result"),
        ('cluster,name\n0,"x\n1,y', "Check its quotes"),
        ("0,x", "names the column 'cluster'"),
    ],
)
def test_bad_names_are_refused(table, daskclust, text, message):
    run_steps(BLOB_STEP)
    Path("names.csv").write_text(text)
    assert message in daskclust("name", "out", "names.csv", "-o", "named", code=2)


def test_a_new_fit_or_cut_has_no_names():
    named = LEGClust().fit(BLOBS).with_names({0: "a", 1: "a"})
    assert (named.cluster_names_, named.n_clusters_) == (["a", "cluster 2"], 2)
    assert named.with_clusters(3).cluster_names_ is None
    assert named.fit(BLOBS).cluster_names_ is None
    assert ari(TRUTH, named.labels_) == 1


def test_predict_and_cut_name_an_earlier_step(table):
    fit = {"method": "legclust", "columns": ["x", "y"], "where": "group == control"}
    steps = [fit, {"method": "cut", "model": "legclust", "n_clusters": 2}]
    steps += [{"method": "predict", "model": "legclust", "where": "group == treated"}]
    steps += [{"method": "predict", "name": "one", "model": "cut", "input": "data/3.csv"}]
    flow = {"input": {"path": FILES, "samples": "sheet.csv"}, "steps": steps}
    result = run(flow, "out", report=False)
    labels = np.maximum(result["legclust"].labels, result["predict"].labels)
    assert ari(table["kind"], labels) == 1
    assert (sum(result["cut"].summary["cluster_sizes"]), len(result["one"].labels)) == (300, 150)
    resolved = result["one"].summary["workflow"]
    np.testing.assert_array_equal(run(resolved, "copy")["one"].labels, result["one"].labels)
    with pytest.raises(InputError, match="does not come before it"):
        run(flow | {"steps": steps[::-1]}, "other")


def test_a_model_from_an_earlier_step_keeps_its_own_columns(table):
    steps = [BLOB_STEP, {"method": "predict", "model": "blobs"}]
    result = run(
        {"input": {"path": FILES, "columns": ["z", "x"]}, "steps": steps}, "out", report=False
    )
    np.testing.assert_array_equal(result["predict"].labels, result["blobs"].labels)


def test_names_follow_a_change_in_their_results_sheet(table, daskclust):
    Path("names.csv").write_text("cluster,name\n0,first")
    for group in ("one", "other"):
        Path("sheet.csv").write_text("file,group\n" + "".join(f"{n},{group}\n" for n in range(4)))
        daskclust("kmeans", FILES, "-k", 3, "--samples", "sheet.csv", "-o", "out", "--overwrite")
        daskclust("name", "out", "names.csv", "-o", "named", "--overwrite")
        found = open_result("named").tables["abundance"]
        assert (set(found["group"]), set(found["file"])) == ({group}, set("0123"))


def test_only_steps_that_have_changed_run_again(table, monkeypatch):
    fits = []
    for kind in (KMeans, LEGClust):
        fit = kind._fit
        monkeypatch.setattr(kind, "_fit", lambda m, rows, f=fit: fits.append(type(m)) or f(m, rows))

    def fitted(*steps, **options):
        fits.clear()
        result = run_steps(*steps, **options)
        assert all(len(result[step].labels) == 600 for step in result.steps)
        return fits

    assert fitted(BLOB_STEP) == [KMeans]
    with pytest.raises(InputError, match="no cluster 'B cells'"):
        fitted(BLOB_STEP, NAME_STEP, PART_STEP, PART_STEP | {"name": "b", "within": "name:B cells"})
    assert fits == [LEGClust]
    assert fitted(BLOB_STEP, NAME_STEP, PART_STEP) == []
    edited = (BLOB_STEP, NAME_STEP, PART_STEP | {"n_clusters": 3})
    with pytest.raises(InputError, match="overwrite"):
        fitted(*edited)
    assert fitted(*edited, overwrite=True) == [LEGClust]
    renamed = NAME_STEP | {"names": {1: "T cells"}}
    assert fitted(BLOB_STEP, renamed, edited[2], overwrite=True) == [LEGClust]
    assert fitted(BLOB_STEP, renamed, edited[2], force=True) == [KMeans, LEGClust]
    assert fitted(BLOB_STEP, overwrite=True) == []
    pd.read_csv("data/0.csv")[::-1].to_csv("data/0.csv", index=False)
    assert fitted(BLOB_STEP, overwrite=True) == [KMeans]


def test_a_sweep_is_compared_in_one_table(table, daskclust):
    options = ("--sweep", "n_clusters=2..4", "--columns", "x,y", "--truth", "kind")
    assert "silhouette" in daskclust("kmeans", FILES, *options, "-o", "out")
    found = open_result("out").tables["sweep"]
    assert found["step"].tolist() == ["kmeans-2", "kmeans-3", "kmeans-4"]
    assert found["silhouette"].idxmax() == found["truth_ari"].idxmax() == 1
    assert found["inertia"].is_monotonic_decreasing
    labels = [read_zarr(f"out/{step}/labels.zarr") for step in found["step"]]
    assert found["ari_with_previous"][2] == pytest.approx(ari(*labels[1:]))
    daskclust("kmeans", FILES, "-k", 3, "--sweep", "pca=1,2", "--sweep", "seed=0,1", "-o", "two")
    assert load_model("two/kmeans-2-1").cluster_centers_.shape == (3, 2)
    daskclust("kmeans", FILES, "-k", 2, "--sweep", "where=z > 1,z < 1", "-o", "sides")
    assert open_result("sides").steps == ["kmeans-1", "kmeans-2"]
    for sweep, message in (("n_clusters=1,0", "In the sweep"), ("seed=0..999", "limit is 100")):
        count = () if "n_clusters" in sweep else ("-k", 2)
        assert message in daskclust("kmeans", FILES, *count, "--sweep", sweep, "-o", "bad", code=2)
