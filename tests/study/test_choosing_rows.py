"""where, samples and aliases."""

from pathlib import Path

import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pytest
from distributed import Client
from samples import BLOBS, read_zarr, save_csv

from daskclust import GaussianMixture, InputError, KMeans, LEGClust, open_data, open_result

FILES = "data/*.csv"


def chosen(data, **options):
    return ~np.isnan(open_data(data, **options).to_dask().compute()[:, 0])


@pytest.mark.parametrize(
    ("where", "query"),
    [
        ("x > 5", "x > 5"),
        (["x<=5", " y >= 1e-1 "], "x <= 5 and y >= 0.1"),
        ("'z' < -0.5", "z < -0.5"),
        ("kind == b", "kind == 'b'"),
        ('kind != "b"', "kind != 'b'"),
        ("kind in (a, c)", "kind != 'b'"),
        ("kind not in [a, c]", "kind == 'b'"),
        ("group = treated", "file >= 2"),
        (["dose > 1", "dose != 10", "x > 5"], "file == 2 and x > 5"),
    ],
)
def test_conditions_choose_what_pandas_chooses(table, where, query):
    found = chosen(FILES, columns=["x", "y"], where=where, samples="sheet.csv")
    np.testing.assert_array_equal(found, table.eval(query))


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("__import__('os').system('touch hacked')", "one comparison"),
        ("0 < x < 5", "one comparison"),
        ("x > 1 and y > 1", "one comparison"),
        ("x > y", "with a number"),
        ("x == big", "no row has the value 'big'"),
        ("kind != B", "Did you mean 'b'"),
        ("X > 1", "Did you mean 'x'"),
        ("group != treatd", "Did you mean 'treated'"),
        ("x > 1e9", "No row is left by x > 1e9"),
    ],
)
def test_a_bad_condition_is_explained(table, where, message):
    with pytest.raises(InputError, match=message):
        chosen(FILES, where=where, samples="sheet.csv")
    assert not Path("hacked").exists()


@pytest.mark.parametrize("form", [pd.DataFrame, pl.DataFrame])
def test_a_missing_value_meets_no_condition_and_float32_equals_its_decimal(form):
    dose = np.array([0.1, 0.2, np.nan], np.float32)
    frame = form(
        {"x": [1.0, 2, 3], "dose": dose, "tag": ["01", None, "1"], "ok": [False, True, False]}
    )
    for where, expected in (
        ("dose <= 0.1", [0]),
        ("dose != 0.1", [1]),
        ("tag != 01", [2]),
        ("ok == True", [1]),
    ):
        assert np.flatnonzero(chosen(frame, columns="x", where=where)).tolist() == expected


@pytest.mark.parametrize("least", [-1.5, 5])
@pytest.mark.parametrize("form", [np.array, lambda x: da.from_array(x, 70), "file"])
@pytest.mark.parametrize("kind", [GaussianMixture, KMeans, LEGClust])
def test_the_result_is_that_of_the_chosen_rows_alone(kind, form, least, tmp_path):
    rows, weights = BLOBS.copy(), np.arange(600) % 3 + 1.0
    is_chosen = rows[:, 0] > least
    rows[~is_chosen, 1], weights[~is_chosen] = np.inf, -1  # they are not even checked
    data = save_csv(tmp_path / "x.csv", rows) if form == "file" else form(rows)
    found, alone = kind(2, random_state=0), kind(2, random_state=0)
    opened = open_data(data, where=f"0 > {least}", standardize=True)
    labels = np.asarray(found.fit_predict(opened, sample_weight=weights))
    clean = open_data(rows[is_chosen], standardize=True)
    expected = alone.fit_predict(clean, sample_weight=weights[is_chosen])
    np.testing.assert_array_equal(labels[is_chosen], expected)
    assert (labels[~is_chosen] == -1).all()
    if kind is LEGClust:
        layers = np.asarray(found.layers_)
        np.testing.assert_array_equal(layers[is_chosen], np.flatnonzero(is_chosen)[alone.layers_])


def test_dropped_rows_among_chosen_ones_line_up_also_on_workers(tmp_path):
    rows = BLOBS.copy()
    rows[::7, 1] = np.nan
    is_kept, path = (rows[:, 0] < 5) & ~np.isnan(rows[:, 1]), save_csv(tmp_path / "x.csv", rows)
    expected = np.full(600, -1)
    expected[is_kept] = LEGClust().fit_predict(rows[is_kept])
    with Client(processes=False, n_workers=2, dashboard_address=None):
        labels = LEGClust(missing="drop").fit_predict(open_data(path, where="x < 5")).compute()
    np.testing.assert_array_equal(labels, expected)


@pytest.mark.parametrize("least", [-3, 5])
def test_a_bad_value_is_blamed_on_its_row_in_its_file(table, daskclust, least):
    frame = pd.read_csv("data/2.csv")
    frame.loc[row := frame.index[frame["x"] > 5][3], "y"] = np.nan
    frame.to_csv("data/2.csv", index=False)
    printed = daskclust("kmeans", FILES, "-k", 2, "--where", f"x > {least}", "-o", "out", code=2)
    assert f"Row {row} (counting from 0), column 'y' of data/2.csv" in printed


def test_rows_that_fail_are_in_no_share_and_no_comparison(table, daskclust):
    options = ("--columns", "x,y", "--where", "kind != c", "--truth", "kind")
    daskclust("gmm", FILES, "-k", 2, *options, "--probabilities", "-o", "out")
    result = open_result("out")
    assert (result.tables["clusters"]["share"].tolist(), result.scores["ari"]) == ([0.5, 0.5], 1)
    is_unknown = np.isnan(read_zarr("out/probabilities.zarr")).all(axis=1)
    np.testing.assert_array_equal(is_unknown, table["kind"] == "c")
    assert "saw only some rows (kind != c)" in daskclust("predict", "out", FILES, "-o", "all")


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda text: text.replace("3.csv,treated,10\n", ""), "data/3.csv is not in sheet.csv"),
        (lambda text: text + "\n9.csv,a,1", "'9.csv', which is not among the input"),
        (lambda text: text + "\n0,a,1", "twice"),
        (lambda text: text.replace("file", "sample"), "names the column 'file'"),
        (lambda text: text.replace("2.5", "2,5"), "more cells"),
    ],
)
def test_a_sheet_must_match_the_files(table, daskclust, edit, message):
    Path("sheet.csv").write_text(edit(Path("sheet.csv").read_text()))
    assert message in daskclust(
        "kmeans", FILES, "-k", 3, "--samples", "sheet.csv", "-o", "o", code=2
    )


@pytest.mark.parametrize(
    "save",
    [
        lambda sheet: sheet.to_csv("s.csv", sep=";", encoding="utf-8-sig", index=False),
        lambda sheet: sheet.to_csv("s.csv", sep="\t", encoding="utf-16", lineterminator="\r\n"),
        lambda sheet: sheet.rename(columns={"file": " File"}).to_csv("s.csv", encoding="cp1252"),
        lambda sheet: sheet.to_excel("s.xlsx", index=False),
    ],
)
def test_a_sheet_as_people_save_it(table, save):
    save(
        pd.DataFrame({"file": [f"{n}.csv" for n in range(4)], "who": ["Zoë", "a;b", "Zoë", "007"]})
    )
    found = chosen(FILES, samples=next(Path().glob("s.*")), where="who in Zoë, 007")
    np.testing.assert_array_equal(found, table["file"] != 1)


def test_an_alias_joins_spellings_and_stays_with_the_model(table, daskclust):
    daskclust("kmeans", FILES, "-k", 3, "-o", "clean")
    pd.read_csv("data/0.csv").rename(columns={"y": "why"}).to_csv("data/0.csv", index=False)
    command = ("kmeans", FILES, "-k", 3, "-o", "out", "--alias")
    assert "Did you mean 'why'" in daskclust(*command, "whyy=y", code=2)
    assert "'y' twice" in daskclust(*command, "x=y", code=2)
    daskclust(*command, "why=y")
    daskclust("predict", "out", FILES, "-o", "again")
    for result in ("out", "again"):
        np.testing.assert_array_equal(*(read_zarr(f"{n}/labels.zarr") for n in (result, "clean")))
