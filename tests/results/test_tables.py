import json
import subprocess
import sys
from collections import Counter
from pathlib import Path

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from samples import BLOBS, TRUTH, ari, read_table, read_zarr, save_csv, save_fcs

from daskclust.results.truth import rand_index


def test_several_files_get_centres_counts_and_labels(daskclust):
    angles = np.angle(np.exp(1j * (np.pi + BLOBS[:, 1] / 5)))
    table = np.c_[np.arange(600) / 4, angles, BLOBS[:, 0] / 5]
    header = "#! FIELDS time phi d\n#! SET min_phi -pi\n#! SET max_phi pi"
    for folder, rows in (("a", table[:300]), ("b", table[300:])):
        Path(folder).mkdir()
        np.savetxt(f"{folder}/COLVAR", rows, header=header, comments="")
    printed = daskclust(
        "kmeans", "*/COLVAR", "-k", 3, "--standardize", "--labels-per-file", "-o", "out"
    )
    assert "time (time)" in printed
    labels = read_zarr("out/labels.zarr")
    assert ari(TRUTH, labels) == 1
    for label, row in enumerate(read_table("out/clusters.csv")):
        own = table[labels == label]
        assert float(row["phi"]) == pytest.approx(np.angle(np.exp(1j * own[:, 1]).mean()))
        assert (float(row["d"]), int(row["size"])) == (pytest.approx(own[:, 2].mean()), 200)
        chosen = int(row["representative_row"]) + 300 * (row["representative_file"] == "b/COLVAR")
        assert (labels[chosen], table[chosen, 0]) == (label, float(row["representative_time"]))
        assert abs(table[chosen, 2] - float(row["d"])) < 0.1
    counts = pd.read_csv("out/counts.csv", index_col="file")
    assert counts.loc["b/COLVAR"].tolist() == np.bincount(labels[300:], minlength=3).tolist()
    rows = pd.read_csv("out/labels.csv")
    assert rows.iloc[301].tolist() == ["b/COLVAR", 1, labels[301], 75.25]
    assert pd.read_csv("out/labels/b_COLVAR.csv")["cluster"].tolist() == labels[300:].tolist()


def test_text_stays_text_in_a_spreadsheet(daskclust):
    names = ["=1+1", "@SUM(A1)", "-x", "+y", 'µ, "quoted"', "-5"]
    pd.DataFrame({"=name": names * 100, "=x": BLOBS[:, 0]}).to_csv("x.csv", index=False)
    daskclust("kmeans", "x.csv", "-k", 2, "-o", "out")
    found = [row["'=name"] for row in read_table("out/labels.csv")[:6]]
    assert found == ["'" + name for name in names[:4]] + names[4:]
    assert "'=x" in read_table("out/clusters.csv")[0]


def test_the_truth_is_compared_and_never_clustered(daskclust):
    save_csv("x.csv", np.c_[BLOBS, 1000 * (TRUTH > 0)], ["x", "y", "kind"])
    assert "kind (truth)" in daskclust("kmeans", "x.csv", "-k", 3, "--truth", "kind", "-o", "out")
    truth = json.loads(Path("out/summary.json").read_text())["truth"]
    assert truth["ari"] == pytest.approx(ari(TRUTH > 0, TRUTH))
    assert [sorted(row) for row in truth["counts"]] == [[0, 0, 0, 200], [0, 0, 200, 200]]


def test_the_rand_index_equals_scikit_learns():
    a, b = np.random.default_rng(0).integers(3, size=(2, 50)).cumsum(axis=0).tolist()
    assert rand_index(Counter(zip(a, b, strict=True)), set(a)) == pytest.approx(ari(a, b))


def test_a_dominant_column_is_named_with_the_cure(daskclust):
    save_csv("x.csv", BLOBS * [1, 1000])
    assert "lies in 'y'" in daskclust("legclust", "x.csv", "-o", "plain")
    assert "Warning" not in daskclust("legclust", "x.csv", "--standardize", "-o", "scaled")


def test_a_cut_has_full_tables_while_the_input_is_there(daskclust):
    save_csv("x.csv", BLOBS)
    daskclust("legclust", "x.csv", "--standardize", "-o", "out")
    daskclust("cut", "out", "-k", 1, "-o", "one")
    assert float(read_table("one/clusters.csv")[0]["y"]) == pytest.approx(BLOBS[:, 1].mean())


def test_predict_refuses_other_columns(daskclust):
    save_csv("x.csv", BLOBS), save_csv("new.csv", BLOBS, ["x", "z"])
    daskclust("kmeans", "x.csv", "-k", 3, "-o", "out")
    assert "no column 'y'" in daskclust("predict", "out", "new.csv", "-o", "p", code=2)
    assert "z (not chosen)" in daskclust("inspect", "new.csv", "--exclude", "z")


def test_awkward_identifying_columns_do_not_cost_the_result(daskclust):
    frame = pd.DataFrame({"x": BLOBS[:, 0], "y": BLOBS[:, 1], "Batch": TRUTH * 7})
    frame.to_csv("1.csv"), frame[["Batch", "y", "x"]].to_csv("2.csv")
    daskclust("kmeans", "1.csv", "2.csv", "-k", 3, "--exclude", "Batch", "-o", "text")
    assert list(pd.read_csv("text/labels.csv").iloc[-1][["column_0", "Batch"]]) == [599, 14]
    frame.assign(uuid=[b"\xff"] * 600).to_parquet("x.parquet")
    assert "uuid (annotation)" in daskclust("kmeans", "x.parquet", "-k", 3, "-o", "binary")


@pytest.mark.parametrize("dtype", [">f8", "f2", "u1"])
def test_a_truth_of_any_numeric_type(daskclust, dtype):
    np.save("x.npy", np.c_[BLOBS + 9, TRUTH].astype(dtype))
    daskclust("kmeans", "x.npy", "-k", 3, "--truth", 2, "-o", "out")
    assert json.loads(Path("out/summary.json").read_text())["truth"]["ari"] == 1


def test_plain_tables_are_written_without_importing_pandas(tmp_path):
    script = """
import sys, pathlib, numpy
from daskclust.results.spreadsheets import write_csv
gappy = numpy.ma.masked_equal([1, 2], 1)
swapped = numpy.array([0.5, numpy.nan], ">f8")
write_csv(pathlib.Path("x.csv"), [*"abc"], [[["x", "y"], swapped, gappy]])
assert "pandas" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert (tmp_path / "x.csv").read_text() == '"a","b","c"\n"x",0.5,\n"y",,2\n'


def save_hdf5(path, values):
    with h5py.File(path, "w") as file:
        file.create_dataset("x", data=values, compression="gzip")


@pytest.mark.parametrize("ending", ["fcs", "h5"])
def test_each_file_gives_its_own_truth(daskclust, on_disk, ending):
    for name, rows in (("a", slice(300)), ("b", slice(300, None))):
        if ending == "fcs":
            events = np.c_[BLOBS, TRUTH, np.arange(600)][rows]
            save_fcs(f"{name}.fcs", events, ["x", "y", "kind", "Time"])
        else:
            save_hdf5(f"{name}.h5", np.c_[BLOBS, TRUTH][rows])
    daskclust("kmeans", f"*.{ending}", "-k", 3, "--truth", 2, "--labels-per-file", "-o", "out")
    truth = json.loads(Path("out/summary.json").read_text())["truth"]
    assert (truth["classes"], truth["ari"]) == (["0", "1", "2"], 1)
    if ending == "fcs":
        assert pd.read_csv("out/labels/b.fcs.csv")["Time"].tolist() == [*range(300, 600)]


@pytest.mark.parametrize("form", [np.array, scipy.sparse.csr_matrix, scipy.sparse.csc_matrix])
@pytest.mark.parametrize("option", ["--exclude", "--truth"])
def test_a_gene_stands_beside_the_names_of_cells(daskclust, form, option):
    names = [f"c{i}" for i in range(600)]
    obs, var = pd.DataFrame(index=names), pd.DataFrame(index=["x", "XIST", "y"])
    anndata.AnnData(form(np.insert(BLOBS, 1, TRUTH, axis=1)), obs, var).write_h5ad("x.h5ad")
    daskclust("kmeans", "x.h5ad", "-k", 3, option, "XIST", "-o", "out")
    table = pd.read_csv("out/labels.csv")
    assert (table["cell"].tolist(), table["XIST"].tolist()) == (names, TRUTH.tolist())
    assert ari(TRUTH, table["cluster"]) == 1


@pytest.mark.parametrize("write", ["to_csv", "to_excel"])
def test_labels_line_up_with_a_dataframe_that_has_an_empty_row(daskclust, write):
    frame = pd.DataFrame({"name": [f"c{i}" for i in range(600)], "x": BLOBS[:, 0]})
    frame.iloc[[0, 250]] = None
    getattr(frame, write)(path := "x.csv" if write == "to_csv" else "x.xlsx", index=False)
    daskclust("kmeans", path, "-k", 2, "--missing", "drop", "-o", "out")
    table = pd.read_csv("out/labels.csv")
    assert table["name"].fillna("").tolist() == frame["name"].fillna("").tolist()
    assert np.flatnonzero(read_zarr("out/labels.zarr") < 0).tolist() == [0, 250]
