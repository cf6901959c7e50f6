"""A column is left out only where the whole file bears that out, and the user is told."""

import warnings

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from samples import read, read_table

from daskclust import GaussianMixture, InputError, KMeans, open_data
from daskclust.cli import actions
from daskclust.data import checkpoints
from daskclust.inputs import tally

RNG = np.random.default_rng(0)
N = 300
FRAME = pd.DataFrame(RNG.normal(size=(N, 2)).round(4), columns=["a", "b"])
ROW = np.arange(N)


def save(frame, path):
    writers = {".csv": frame.to_csv, ".parquet": frame.to_parquet, ".xlsx": frame.to_excel}
    writers[path.suffix](path, index=False)
    return path


@pytest.mark.parametrize("ending", [".csv", ".parquet", ".xlsx"])
@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("step", RNG.integers(20_000, size=N)),
        ("seq_id", RNG.integers(60, 101, size=N)),
        ("pct_id", 60 + ROW // 8),
        ("percentID", 100 - ROW // 8),
    ],
)
def test_whole_measurements_under_a_misleading_name_stop_the_run(tmp_path, ending, name, values):
    frame = FRAME.assign(**{name: values})
    path = save(frame, tmp_path / f"x{ending}")
    with pytest.raises(InputError, match=f"'{name}'.*--columns.*--exclude '{name}'"):
        read(path)
    np.testing.assert_array_equal(read(path, exclude=name), FRAME)
    np.testing.assert_array_equal(read(path, columns="*"), frame)


@pytest.mark.parametrize("ending", [".csv", ".parquet"])
def test_ordinary_labels_and_counters_are_left_out_unaided(tmp_path, ending):
    labels = {
        "ID": RNG.permutation(N) * 7,
        "tube_id": ROW % 3,
        "strain_id": np.repeat(RNG.permutation(N // 3), 3),
        "patient_id": RNG.integers(20, size=N),
        "fraction_id": ROW + 1,
        "date": RNG.choice([20260105, 20260211, 20251230], N),
        "index": RNG.permutation(N),
        "step": ROW % 100 * 500,
        "frame": ROW // 4,
        "time": ROW % 50 / 10,
        "n": ROW + 1,
    }
    path = save(FRAME.assign(**labels), tmp_path / f"x{ending}")
    np.testing.assert_array_equal(read(path), FRAME)


def test_the_index_of_frames_that_were_joined_and_shuffled_is_left_out(tmp_path):
    (frame := pd.concat([FRAME, FRAME]).sample(frac=1, random_state=0)).to_csv(tmp_path / "x.csv")
    np.testing.assert_array_equal(read(tmp_path / "x.csv"), frame)


def long_table(name, head, rest):
    """Its first 6,000 rows are more than a reader looks at."""
    return pd.DataFrame({"a": RNG.normal(size=len(head) + len(rest)), name: [*head, *rest]})


LATER = RNG.integers(100, size=14_000)


@pytest.mark.parametrize(
    ("name", "head", "rest", "cause"),
    [
        ("x", [None] * 6000, LATER + 0.5, "is empty in the first rows"),
        ("x", ["pending"] * 6000, LATER + 0.5, "holds text in the first rows"),
        ("x", range(6000), LATER, "counts the first rows"),
        ("x", range(6000), range(6000), "counts the first rows"),
        ("time", np.arange(6000) / 2, LATER, "rises like a time"),
        ("cell_id", range(6000), LATER + 0.5, "has the name of an ID"),
    ],
    ids=["blank", "text", "count", "grid", "time", "ID"],
)
def test_later_rows_can_overturn_a_guess(tmp_path, name, head, rest, cause):
    path = save(long_table(name, head, rest), tmp_path / "x.csv")
    with checkpoints.kept_in(tmp_path / "checkpoints"):
        for _ in ("first run", "resumed run"):
            with pytest.raises(InputError, match=f"{cause}.*--exclude"):
                read(path)


@pytest.mark.parametrize(
    ("name", "head", "rest"),
    [
        ("remarks", [None] * 6000, ["redo", "spilt", "2", "odd µ", None]),
        ("id", range(6000), ["QC-1", "6001b"]),
        ("sample", ["A1"] * 6000, ["17", "18"]),
    ],
)
def test_later_rows_that_fit_a_guess_are_no_obstacle(tmp_path, name, head, rest):
    frame = long_table(name, head, rest)
    np.testing.assert_array_equal(read(save(frame, tmp_path / "x.csv")), frame[["a"]])


def test_every_file_must_bear_out_a_guess(tmp_path):
    first = save(FRAME.assign(n=ROW), tmp_path / "1.csv")
    second = save(FRAME.assign(n=RNG.permutation(N))[["n", "b", "a"]], tmp_path / "2.csv")
    with pytest.raises(InputError, match=r"'n' of .*2.csv counts the first rows"):
        read([first, second])


def test_a_tally_does_not_depend_on_its_blocks():
    values = np.r_[RNG.permutation(200_000), RNG.integers(100, size=20_000)].astype(float)
    for n_values, is_unique in ((200_000, True), (220_000, False)):
        whole, pieced = tally.tally_of(values[:n_values]), tally.Tally()
        for block in np.array_split(values[:n_values], 7):
            pieced.add(block)
        assert whole.is_unique == pieced.is_unique == is_unique
        assert whole.n_erratic_falls == pieced.n_erratic_falls
        assert whole.n_uneven_rises == pieced.n_uneven_rises


@pytest.mark.parametrize("ending", [".csv", ".parquet"])
def test_cellprofiler_bookkeeping_is_left_out(tmp_path, ending):
    extras = {
        "ImageNumber": ROW // 20 + 1,
        "ObjectNumber": ROW % 20 + 1,
        "Metadata_Site": ROW % 7,
        "Number_Object_Number": ROW % 20 + 1,
        "Parent_Nuclei": RNG.integers(20, size=N),
    }
    frame = FRAME.assign(**extras, Children_Spots_Count=ROW % 3)
    found = open_data(save(frame, tmp_path / f"x{ending}")).describe()
    assert found["columns"] == ["a", "b", "Children_Spots_Count"]
    assert found["left_out"] == {"metadata": list(extras)}


def test_hive_partitions_are_columns_that_are_not_clustered(daskclust, tmp_path):
    frame = FRAME.assign(site=np.where(ROW < 100, "a b", "c"), dose=ROW // 150)
    frame.to_parquet(tmp_path / "set", partition_cols=["site", "dose"])
    printed = daskclust("kmeans", "set", "-k", 2, "-o", "out")
    assert "site, dose (partition)" in printed
    assert "2: a, b" in printed
    rows = read_table(tmp_path / "out/labels.csv")
    assert [row["site"] for row in rows] == frame["site"].tolist()
    assert [int(row["dose"]) for row in rows] == frame["dose"].tolist()


def test_parquet_with_repeated_names_and_an_empty_column(tmp_path):
    arrays = [[1.5, 2.5], [3.5, 4.5], pa.array([None, None], pa.float64()), [5.5, 6.5]]
    pq.write_table(pa.table(arrays, ["x", "y", "z", "x"]), path := tmp_path / "x.parquet")
    assert read(path).tolist() == [[1.5, 3.5, 5.5], [2.5, 4.5, 6.5]]
    assert read(path, columns=[3, 1]).tolist() == [[5.5, 3.5], [6.5, 4.5]]


def warnings_of(call):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        call()
    return [each for each in caught if each.category is UserWarning]


@pytest.mark.parametrize("model", [KMeans(2), GaussianMixture(2)], ids=type)
def test_python_gets_one_warning_of_all_guesses(saved, model):
    head = "#! FIELDS time phi d r.bias\n#! SET min_phi -pi\n#! SET max_phi pi\n"
    rows = "".join(f"{at} {a} {b} 0\n" for at, (a, b) in enumerate(FRAME.to_numpy()))
    path = saved(head + rows, "COLVAR")
    (warning,) = warnings_of(lambda: model.fit_predict(path))
    assert str(warning.message) == (
        "Left out 'time' (time). Left out 'r.bias' (bias). Applied period 2π to 'phi'."
    )
    assert warning.filename == __file__
    assert not warnings_of(lambda: model.predict(path))
    told = open_data(path, exclude=["time", "*.bias"], periodic="phi", standardize=True)
    assert not warnings_of(lambda: model.fit(told))
    assert not warnings_of(lambda: model.fit(FRAME))


def test_the_command_line_does_not_repeat_its_guesses(daskclust, tmp_path):
    printed = daskclust(
        "kmeans", save(FRAME.assign(id=ROW), tmp_path / "x.csv"), "-k", 2, "-o", "o"
    )
    assert "id (ID)" in printed
    assert "Warning" not in printed


def test_inspect_checks_its_guesses_or_says_that_it_has_not(daskclust, tmp_path, monkeypatch):
    path = save(long_table("x", [None] * 6000, LATER), tmp_path / "x.csv")
    assert "has numbers further on" in daskclust("inspect", path, code=2)
    monkeypatch.setattr(actions, "LARGEST_INSPECTED_BYTES", 1000)
    assert "Only the first rows" in daskclust("inspect", path)
    assert "Only the first rows" not in daskclust("inspect", path, "--exclude", "x")
