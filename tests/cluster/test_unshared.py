"""Workers that have no folder in common with the driver, with an S3 server and without."""

import subprocess
import sys
from pathlib import Path

import dask
import dask.array as da
import numpy as np
import pandas as pd
import pytest
from distributed import Client
from remote import can_unshare, isolated_cluster, s3_server
from runs import reaches, start, wait_until
from samples import read_zarr, save_csv, save_fcs, save_zarr
from stores import save_hdf5

from daskclust import (
    GaussianMixture,
    InputError,
    KMeans,
    LEGClust,
    configure,
    load_model,
    open_data,
    save_model,
)
from daskclust.locations import locate, short_name

pytestmark = [
    pytest.mark.skipif(not can_unshare(), reason="needs mount namespaces"),
]

RNG = np.random.default_rng(0)
# The clusters overlap, so that the labels show any change in a fit.
X = (RNG.normal(size=(6000, 9)) + 4 * np.eye(9)[RNG.integers(3, size=6000)]).round(3)
WEIGHTS = RNG.uniform(0.5, 2, len(X))
NAMES = list("abcdefghi")
MODELS = {
    "gmm": "GaussianMixture(4, tol=0, max_iter=25, random_state=0)",
    "kmeans": "KMeans(12, tol=0, max_iter=25, random_state=0)",
    "legclust": "LEGClust(5)",
}
FLOW = """
input: {input}
preprocess: {{standardize: true}}
steps:
  - {{method: gmm, n_components: 4, tol: 0, max_iter: 25}}
  - {{method: kmeans, n_clusters: 12, tol: 0, max_iter: 25}}
  - {{method: legclust, n_clusters: 5}}
output: {{report: false}}
"""


def new_model(method):
    return eval(
        MODELS[method], {each.__name__: each for each in (GaussianMixture, KMeans, LEGClust)}
    )


def local_labels(method, data=X, **options):
    with configure(scratch=None), dask.config.set(scheduler="threads"):
        return np.asarray(new_model(method).fit_predict(data, **options))


@pytest.fixture(scope="module")
def s3():
    with s3_server() as store:
        yield store


@pytest.fixture(scope="module")
def address(s3, tmp_path_factory):
    with isolated_cluster(tmp_path_factory.getbasetemp()) as cluster:
        yield cluster.scheduler_address


@pytest.fixture
def unshared(address, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with Client(address) as client, configure(scratch=tmp_path / "scratch"):
        assert not any(client.run(Path.exists, tmp_path).values())
        yield client


def test_a_workflow_runs_from_s3_to_s3_and_resumes(s3, address, daskclust):
    s3.put(str(save_csv("x.csv", X)), "lab/cli/x.csv")
    Path("flow.yaml").write_text(FLOW.format(input="s3://lab/cli/x.csv"))
    daskclust("run", "flow.yaml", "-o", "laptop")
    Path("c.yaml").write_text(f"cluster: existing\naddress: {address}\nscratch: s3://lab/cli/tmp")
    command = ("run", "flow.yaml", "--config", "c.yaml", "-o", output := "s3://lab/cli/out")
    status = f".daskclust-upload-{short_name(output_path := locate(output))}"
    for stage, kept in [
        ("gmm: EM", "step gmm/pass 3.done"),
        ("kmeans: k-means", "step kmeans/pass 3.done"),
        ("legclust", "legclust/index.done"),
    ]:
        driver = start(*command)
        wait_until(lambda s=stage, k=kept: reaches(status, s) and _is_stored(s3, "lab/cli/tmp", k))
        driver.kill()
        driver.wait()
    parsed = s3.glob("lab/cli/tmp/*/checkpoints/*/file-*/ranges/*.done")
    assert len(parsed) == 1
    printed = start(*command, stderr=subprocess.PIPE).communicate()[1]
    assert ("gmm" in printed, "kmeans" in printed, "legclust: merge" in printed) == (0, 0, 1)
    s3.invalidate_cache()
    s3.get(output_path.path, "out", recursive=True)
    for step in MODELS:
        np.testing.assert_array_equal(
            *(read_zarr(f"{d}/{step}/labels.zarr") for d in ("out", "laptop"))
        )
    assert s3.find("lab/cli/tmp") == []


def _is_stored(s3, folder, ending):
    s3.invalidate_cache()
    return any(name.endswith(ending) for name in s3.find(folder))


SCRIPT = """
import logging, os, signal, sys
import numpy as np
from distributed import Client
from daskclust import *
from daskclust.data.rows import Rows
from daskclust.legclust import estimator

address, model, kills = sys.argv[1:]
owner, name, last = (estimator, "find_layers", 1) if "LEG" in model else (Rows, "reduce", 10)
original, calls = getattr(owner, name), []

def counted(*arguments):
    calls.append(1)
    if kills == "yes" and len(calls) == last:
        os.kill(os.getpid(), signal.SIGKILL)
    return original(*arguments)

setattr(owner, name, counted)
if kills == "no":
    estimator.build_index = lambda *_: sys.exit("The index is built again.")
Client(address)
configure(scratch="s3://lab/python/tmp", resume=True)
np.save("labels.npy", (fitted := eval(model)).fit_predict("s3://lab/python/x.npy"))
print(len(calls), getattr(fitted, "n_iter_", 0))
"""


@pytest.mark.parametrize("method", ["kmeans", "legclust"])
def test_a_fit_in_python_resumes_from_s3(s3, address, method, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("x.npy", X)
    s3.put("x.npy", "lab/python/x.npy")
    command = [sys.executable, "-c", SCRIPT, address, MODELS[method]]
    assert subprocess.run([*command, "yes"], check=False).returncode == -9
    calls, n_iter = map(int, subprocess.check_output([*command, "no"]).split())
    assert calls <= max(n_iter - 5, 1)
    np.testing.assert_array_equal(np.load("labels.npy"), local_labels(method))
    s3.invalidate_cache()
    assert s3.find("lab/python/tmp") == []


@pytest.mark.parametrize(
    ("method", "scratch"), [*((each, "scratch") for each in MODELS), ("kmeans", "s3://lab/scratch")]
)
def test_a_local_file_is_fitted_stored_and_predicted(unshared, method, scratch):
    expected = local_labels(method)
    with configure(scratch=scratch):
        model = new_model(method)
        np.testing.assert_array_equal(model.fit_predict(save_zarr("x.zarr", X)), expected)
        save_model(model, "model")
        np.testing.assert_array_equal(load_model("model").predict("x.zarr"), expected)


@pytest.mark.parametrize("scratch", ["scratch", "s3://lab/scratch"])
def test_every_format_reaches_the_workers(unshared, scratch):
    frame = pd.DataFrame(X[:500], columns=NAMES)
    np.save("x.npy", X[:500]), frame.to_parquet("x.parquet"), frame.to_excel("x.xlsx", index=False)
    save_csv("x.csv.gz", X[:500]), save_csv("x.csv", X[:500]), save_fcs("x.fcs", X[:500], NAMES)
    save_hdf5("x.h5", X[:500]), save_zarr("x.zarr", X[:500])
    with configure(scratch=scratch):
        for path in Path().glob("x.*"):
            rows = open_data(path).to_dask()
            np.testing.assert_allclose(rows.compute(), X[:500], rtol=1e-6)


@pytest.mark.parametrize("scratch", ["scratch", "s3://lab/scratch"])
@pytest.mark.parametrize("method", ["gmm", "kmeans"])
def test_weights_and_lazy_input_reach_the_workers(unshared, method, scratch):
    expected = local_labels(method, sample_weight=WEIGHTS)
    with configure(scratch=scratch):
        lazy = da.from_array(X / 2, (1000, 9)) * 2
        found = new_model(method).fit_predict(lazy, sample_weight=WEIGHTS)
        np.testing.assert_array_equal(found, expected)


def test_opened_data_serves_before_and_after_a_client(address, tmp_path):
    np.save(path := tmp_path / "x.npy", X)
    stored, lazy = open_data(path), open_data(da.from_array(X / 2, (1000, 9)) * 2)
    expected = local_labels("kmeans", stored)
    with Client(address), configure(scratch=tmp_path):
        for data in (stored, lazy):
            np.testing.assert_array_equal(new_model("kmeans").fit_predict(data), expected)
    np.testing.assert_array_equal(local_labels("kmeans", lazy), expected)


def test_the_command_line_needs_no_shared_storage(address, daskclust):
    pd.DataFrame(X, columns=NAMES).assign(kind=X.argmax(axis=1)).to_csv("x.csv", index=False)
    Path("flow.yaml").write_text(FLOW.format(input="{path: x.csv, truth: kind}"))
    Path("c.yaml").write_text(f"cluster: existing\naddress: {address}")
    for name, config in {"laptop": (), "out": ("--config", "c.yaml")}.items():
        daskclust("run", "flow.yaml", "-o", name, *config)
        daskclust("cut", f"{name}/legclust", "-k", 2, "-o", f"{name}-cut", *config)
        daskclust("predict", f"{name}/legclust", "x.csv", "-o", f"{name}-new", *config)
    for result in ("/gmm", "/kmeans", "/legclust", "-cut", "-new"):
        found, expected = (read_zarr(f"{name}{result}/labels.zarr") for name in ("out", "laptop"))
        np.testing.assert_array_equal(found, expected)


def test_scratch_that_cannot_be_written_is_blamed_and_not_the_input(unshared):
    with configure(scratch="s3://absent/tmp"), pytest.raises(InputError, match="scratch folder"):
        KMeans(2).fit(save_csv("x.csv", X))


def test_what_does_not_fit_is_refused_at_the_start(unshared):
    np.lib.format.open_memmap("large.npy", "w+", float, (20_000_000, 9))
    lazy = da.random.default_rng(0).normal(size=(20_000_000, 9)) + 1
    for model, data in [
        (KMeans(2), "large.npy"),
        (KMeans(2), lazy),
        (LEGClust(), da.ones((10**6, 9))),
    ]:
        with configure(memory="1GiB"), pytest.raises(InputError, match="share with --scratch"):
            model.fit(data)
