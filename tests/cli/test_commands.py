import json
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest
from distributed import LocalCluster
from samples import BLOBS, REPOSITORY, TRUTH, ari, read_table, read_zarr, save_csv, save_zarr
from sklearn.datasets import load_wine

from daskclust import GaussianMixture, LEGClust, load_model

QUICKSTART = REPOSITORY / "workflows/quickstart.yaml"


@pytest.fixture(autouse=True)
def data(tmp_path):
    save_csv(tmp_path / "blobs.csv", BLOBS)


def summary(folder):
    return json.loads(Path(folder, "summary.json").read_text())


def test_quickstart_finds_the_cultivars(daskclust):
    daskclust("run", QUICKSTART, "-o", "out")
    wine = load_wine()
    for step in ("gmm", "legclust"):
        labels = read_zarr(f"out/{step}/labels.zarr")
        assert ari(wine.target, labels) > 0.7
        np.testing.assert_array_equal(load_model(f"out/{step}").predict(wine.data), labels)
        assert summary("out")["steps"][step]["cluster_sizes"] == np.bincount(labels).tolist()
    assert "out/gmm, out/legclust" in daskclust("predict", "out", "blobs.csv", "-o", "p", code=2)


def test_check_prints_the_plan_and_writes_nothing(daskclust):
    Path("flow.yaml").write_text("input: blobs.csv\nsteps: [{method: legclust}]\noutput: out")
    printed = daskclust("check", "flow.yaml", "--memory", "1GiB")
    assert all(part in printed for part in ("600", "x, y", "blocks", "of 1.00 GiB"))
    assert sorted(path.name for path in Path().iterdir()) == ["blobs.csv", "flow.yaml"]


@pytest.mark.parametrize("method", ["gmm", "kmeans", "legclust"])
@pytest.mark.parametrize("larger_than_memory", [False, True])
def test_fit_then_predict_after_the_input_is_gone(daskclust, method, larger_than_memory, request):
    if larger_than_memory:
        request.getfixturevalue("on_disk")
    table = np.c_[BLOBS[:, 0] * 1000, np.arange(600), BLOBS[:, 1]]
    save_csv("fit.csv", table, ["x", "row", "y"])
    daskclust(method, "fit.csv", "-k", 3, "--columns", "x,y", "--standardize", "-o", "out")
    labels = read_zarr("out/labels.zarr")
    assert labels.dtype == np.int32
    assert ari(TRUTH, labels) == 1
    Path("fit.csv").unlink()
    save_csv("new.csv", table[:250, ::-1], ["y", "row", "x"])
    daskclust("predict", "out", "new.csv", "-o", "new")
    np.testing.assert_array_equal(read_zarr("new/labels.zarr"), labels[:250])
    assert {path.name for path in Path().rglob(".*")} == {".daskclust-files.json"}


def test_the_command_line_equals_python(daskclust):
    options = ["--covariance-type", "diag", "--seed", 7, "--probabilities", "--densities"]
    daskclust("gmm", "blobs.csv", "-k", 4, *options, "-o", "out")
    model = GaussianMixture(4, covariance_type="diag", random_state=7).fit(BLOBS)
    np.testing.assert_allclose(read_zarr("out/probabilities.zarr"), model.predict_proba(BLOBS))
    np.testing.assert_allclose(read_zarr("out/log_densities.zarr"), model.score_samples(BLOBS))
    found = summary("out")
    assert found["scores"]["bic"] == pytest.approx(model.bic(BLOBS))
    assert GaussianMixture(**found["parameters"]).get_params() == model.get_params()
    assert found["seed"] == 7
    assert {"read", "EM", "labels"} <= set(found["seconds"])
    assert "numba" in found["versions"]


def test_a_stored_result_is_cut_after_the_input_is_gone(daskclust):
    printed = daskclust("legclust", "blobs.csv", "--neighbors", "approximate", "-o", "out")
    assert "plausible" in printed
    assert summary("out")["scores"]["recall"] >= 0.95
    Path("blobs.csv").unlink()
    daskclust("cut", "out", "-k", 5, "-o", "five")
    labels = read_zarr("five/labels.zarr")
    np.testing.assert_array_equal(labels, LEGClust(5, neighbors="approximate").fit_predict(BLOBS))
    assert [int(each["size"]) for each in read_table("five/clusters.csv")] == np.bincount(
        labels
    ).tolist()
    np.testing.assert_array_equal(load_model("five").predict(BLOBS), labels)
    assert "gives 1 to" in daskclust("cut", "out", "-k", 500, "-o", "many", code=2)


def test_a_mixture_chooses_its_size_and_goes_on_from_a_stored_one(daskclust):
    assert "among 12 models" in daskclust("gmm", "blobs.csv", "--standardize", "-o", "out")
    assert summary("out")["n_clusters"] == 3
    options = ["-k", "1..2", "--covariance-type", "diag,tied"]
    assert "at the edge" in daskclust("gmm", "blobs.csv", *options, "-o", "few")
    save_csv("moved.csv", BLOBS[:, ::-1] + 1, ["y", "x"])
    daskclust("gmm", "moved.csv", "--warm-start", "out", "-o", "again")
    np.testing.assert_array_equal(read_zarr("again/labels.zarr"), read_zarr("out/labels.zarr"))
    before, after = load_model("out"), load_model("again")
    shift = (after.means_ - before.means_) * after.preprocessing_.scale
    np.testing.assert_allclose(shift, 1, atol=1e-4)


@pytest.mark.parametrize("method", ["gmm", "kmeans"])
def test_weights_come_from_a_column_and_gaps_are_dropped(daskclust, method):
    weights = np.random.default_rng(0).uniform(0.1, 3, 600)
    for option, column in (("--weights", weights), ("--log-weights", np.log(weights) + 900)):
        table = np.c_[BLOBS[:, 0], column, BLOBS[:, 1]]
        table[7, 0] = np.nan
        save_csv("w.csv", table, ["x", "w", "y"])
        daskclust(method, "w.csv", "-k", 1, option, "w", "--missing", "drop", "-o", option[2:])
        model = load_model(option[2:])
        center = model.means_ if method == "gmm" else model.cluster_centers_
        expected = np.average(BLOBS, axis=0, weights=weights * (np.arange(600) != 7))
        np.testing.assert_allclose(center[0], expected)
        assert np.flatnonzero(read_zarr(f"{option[2:]}/labels.zarr")).tolist() == [7]
    assert "Row 7" in daskclust(
        "predict", "weights", "w.csv", "--missing", "error", "-o", "p", code=2
    )


def test_a_finished_result_is_kept_and_another_needs_overwrite(daskclust):
    command = ("kmeans", "blobs.csv", "-k", 3, "-o", "out")
    daskclust(*command)
    assert "Nothing to do" in daskclust(*command, "--workers", 1)
    assert "--overwrite" in daskclust(*command, "--seed", 1, code=2)
    save_csv("blobs.csv", BLOBS[::-1])
    assert "--overwrite" in daskclust(*command, code=2)
    assert "Wrote" in daskclust(*command, "--overwrite")
    save_csv("blobs.csv", BLOBS * np.nan)
    daskclust(*command, "--overwrite", code=2)
    assert summary("out")["cluster_sizes"] == [200, 200, 200]


def test_a_run_never_replaces_what_it_reads(daskclust):
    daskclust("gmm", "blobs.csv", "-k", 3, "--probabilities", "-o", "out")
    for command in (("predict", "out", "blobs.csv"), ("legclust", "out/probabilities.zarr")):
        assert "which this run reads" in daskclust(*command, "-o", "out", "--overwrite", code=2)


def test_a_sparse_store_is_read_on_request(daskclust):
    save_zarr("x.zarr", np.r_[BLOBS, np.zeros((100, 2))])
    assert "lacks chunk" in daskclust("legclust", "x.zarr", "-o", "out", code=2)
    daskclust("legclust", "x.zarr", "--sparse-store", "--layers", "-o", "out")
    assert len(read_zarr("out/layers.zarr")) == 700


def test_warnings_reach_the_terminal_and_the_summary(daskclust):
    printed = daskclust("gmm", "blobs.csv", "-k", 7, "--max-iter", 1, "--tol", 1e-14, "-o", "out")
    assert "Warning: EM had not converged" in printed
    assert "not converged" in summary("out")["warnings"][0]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["blob.csv"], "Did you mean 'blobs.csv'"),
        (["blobs.csv", "--memory", "lots"], "such as 4GiB"),
        (["blobs.csv", "--memory", "10MiB"], "needs at least"),
        (["blobs.csv", "--columns", "x,z"], "no column 'z'"),
        (["blobs.csv", "--bandwidth", "locl"], "Did you mean 'local'"),
        (["blobs.csv", "-k", 601], "at least as many rows"),
        (["blobs.csv", "--seed", -1], "seed"),
    ],
)
def test_a_users_error_is_short_and_leaves_nothing(daskclust, arguments, message):
    last_line = daskclust("legclust", *arguments, "-o", "out", code=2).splitlines()[-1]
    assert last_line.startswith("Error: ")
    assert message in last_line
    assert [path.name for path in Path().iterdir()] == ["blobs.csv"]


def test_clusters_give_the_labels_of_threads(daskclust):
    daskclust("run", QUICKSTART, "-o", "threads")
    daskclust("run", QUICKSTART, "-o", "local", "--config", REPOSITORY / "configs/processes.yaml")
    with LocalCluster(n_workers=1, host="127.0.0.1", dashboard_address="127.0.0.1:0") as cluster:
        Path("ours.yaml").write_text(f"cluster: existing\naddress: {cluster.scheduler_address}")
        daskclust("run", QUICKSTART, "-o", "existing", "--config", "ours.yaml")
        assert cluster.scheduler.n_tasks > 0
    for labels in ("gmm/labels.zarr", "legclust/labels.zarr"):
        for folder in ("local", "existing"):
            assert (read_zarr(f"{folder}/{labels}") == read_zarr(f"threads/{labels}")).all()


def test_a_log_gets_plain_lines(tmp_path):
    command = [
        sys.executable,
        "-m",
        "daskclust",
        "gmm",
        "example:wine",
        "-k",
        "3",
        "-o",
        tmp_path / "o",
    ]
    log = subprocess.run(command, capture_output=True, check=True).stderr
    assert b"gmm: EM" in log
    assert b"\x1b" not in log
    assert b"\r" not in log


def test_help_imports_no_heavy_library():
    program = "import sys, daskclust.cli.commands; print({'numpy', 'dask'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"


def test_the_resolved_workflow_repeats_the_run(daskclust):
    Path("exp[1]").mkdir()
    Path("exp[1]/link.csv").symlink_to(Path("blobs.csv").rename("3fa9c1").resolve())
    step = "{method: gmm, n_components: 2, means_init: [[0, 0], [8, 8]]}"
    Path("exp[1]/flow.yaml").write_text(f"input: '*.csv'\nsteps: [{step}]\noutput: ../out")
    daskclust("run", "exp[1]/flow.yaml")
    Path("again.yaml").write_text(json.dumps(summary("out")["workflow"]))
    assert "Nothing to do" in daskclust("run", "again.yaml")


def test_results_are_not_mixed_with_each_other(daskclust):
    Path("flow.yaml").write_text("input: blobs.csv\nsteps: [{method: legclust}, {method: gmm}]")
    daskclust("run", "flow.yaml", "-o", "out", "--set", "gmm.n_components=3")
    assert "is a step of" in daskclust(
        "kmeans", "blobs.csv", "-k", 2, "-o", "out/gmm", "--overwrite", code=2
    )
    model = load_model("out/legclust")
    daskclust("run", "flow.yaml", "-o", "out", "--set", "gmm.n_components=2", "--overwrite")
    with pytest.raises(ValueError, match="changed or removed"):
        model.cut(2).compute()
    daskclust(
        "run", "flow.yaml", "-o", "out", "--set", "gmm.n_components=900", "--overwrite", code=2
    )
    assert "900 clusters" in daskclust("status", "out", code=1)


def test_counts_may_be_given_as_logarithms(daskclust):
    counts = np.r_[200, np.ones(599)]
    for option, column in (("weights", counts), ("log-weights", np.log(counts))):
        save_csv("w.csv", np.c_[BLOBS, column], [*"xyw"])
        daskclust(
            "gmm", "w.csv", "-k", 1, f"--{option}", "w", "--weight-type", "counts", "-o", option
        )
    assert summary("weights")["scores"]["bic"] == pytest.approx(
        summary("log-weights")["scores"]["bic"]
    )


@pytest.mark.parametrize("method", [["kmeans"], ["gmm", "--covariance-type", "diag"]])
def test_rows_too_wide_for_the_budget_are_refused_before_the_fit(daskclust, method):
    np.lib.format.open_memmap("x.npy", "w+", float, (300, 100_000))
    printed = daskclust(*method, "x.npy", "-k", 3, "--memory", "512MiB", "-o", "out", code=2)
    assert "100,000 columns needs" in printed
    assert "start" not in printed


def test_too_many_rows_are_refused_before_any_scratch_is_demanded(daskclust):
    with h5py.File("x.h5", "w") as file:
        file.create_dataset("X", (3 * 10**9, 3), float, chunks=(10**6, 3))
    printed = daskclust("legclust", "x.h5", "--sparse-store", "-o", "out", code=2)
    assert "the input has 3,000,000,000" in printed


def test_text_too_wide_for_the_budget_is_refused_before_it_is_parsed(daskclust):
    np.savetxt("x.csv", np.random.default_rng(0).random((3, 10_000)), "%.3f", ",")
    printed = daskclust("kmeans", "x.csv", "-k", 2, "--memory", "320MiB", "-o", "out", code=2)
    assert "10,000 columns needs" in printed
    assert " read\n" not in printed
