"""Every feature beside its fastest peer, or beside just reading its input, on untuned shapes.

Usage: python benchmarks/everything.py FOLDER [passes | spark | disk | calls | readers | commands]
It needs g++ and Armadillo, Java for Spark, and 4 GB in FOLDER.
"""

import os
import shutil
import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path

import anndata
import flowio
import h5py
import numpy as np
import pandas as pd
import peers
import pyarrow.csv
import pyarrow.parquet
import python_calamine
import scipy.io
import scipy.sparse
import zarr
from common import best_time, run_command, run_parts, write_populations
from sklearn import cluster, decomposition, mixture, preprocessing

from daskclust import GaussianMixture, KMeans, LEGClust, configure, open_data

PASS_SHAPES = [
    (100_000, 1, 2), (300_000, 3, 5), (100_000, 3, 500), (500_000, 7, 10), (100_000, 30, 20),
    (10_000, 200, 2), (5000, 2000, 2),
]  # fmt: skip


def blobs(n_rows, n_columns, k, spread=2.0):
    """`spread` is about half the distance between two centres."""
    rng = np.random.default_rng(0)
    means = rng.normal(size=(k, n_columns)) * spread * np.sqrt(2 / n_columns)
    return means[rng.integers(k, size=n_rows)] + rng.normal(size=(n_rows, n_columns))


def our_pass(data, means, covariance_type="full", long=5):
    options = {"covariance_type": covariance_type, "means_init": means, "tol": 0}
    return peers.per_pass(
        lambda n: GaussianMixture(len(means), max_iter=n, **options).fit(data), long=long, repeats=3
    )


def compare(targets, name, ours, theirs, target=None, peer="scikit-learn"):
    label = f"{name}: {1e3 * ours:,.1f} ms, {peer} {1e3 * theirs:,.1f} ms"
    if target:
        targets.at_least(label, theirs / ours, target)
    else:
        print(f"{label:72} {theirs / ours:9.3f}", flush=True)


def passes(targets):
    square = np.random.default_rng(0).normal(size=(3000, 3000))
    dgemm = 2 * 3000**3 / best_time(lambda: square @ square)
    for n, d, k in PASS_SHAPES:
        X = blobs(n, d, k)
        for kind in ("diag", "full"):
            ours = our_pass(X, X[:k], kind, long=41 if n * d * k < 10**7 else 5)
            # The other two take minutes on wide full covariances.
            is_quick = d <= 64 or kind == "diag"
            rivals = (peers.scikit_learn, *[peers.armadillo, peers.gmmx] * is_quick)
            theirs, peer = min((rival(X, k, kind), rival.__name__) for rival in rivals)
            compare(
                targets,
                f"pass, {n:,} x {d}, k={k}, {kind}",
                ours,
                theirs,
                5 if d <= 64 else 1,
                peer,
            )
        if d >= 16:
            share = 2 * n * k * (d + 1) * (d + 2) / ours / dgemm
            targets.at_least(f"  share of DGEMM's {dgemm / 1e9:.0f} GFLOP/s", share, 0.5)


def spark(targets):
    X = blobs(500_000, 7, 10)
    compare(
        targets,
        "pass, 500,000 x 7, k=10, full",
        our_pass(X, X[:10]),
        peers.spark(X, 10),
        5,
        "Spark",
    )


def disk(targets):
    X = blobs(8_000_000, 7, 10)
    in_memory = our_pass(X, X[:10])
    for name, options in {
        "8 MB chunks": {"chunks": (150_000, 7)},
        "uncompressed": {"chunks": (150_000, 7), "compressors": None},
        "100 kB chunks": {"chunks": (2000, 7)},
        "110 MB chunks": {"chunks": (2_000_000, 7)},
    }.items():
        with tempfile.TemporaryDirectory(dir=sys.argv[1]) as folder, configure(memory="1900MiB"):
            array = zarr.create_array(folder, data=X, **options)
            slower = max(in_memory, best_time(partial(array.__getitem__, ...), 2))
            ours = our_pass(folder, X[:10], long=3)
            compare(targets, f"pass over Zarr, {name}", ours, slower, 0.7, "read or pass")


def calls(targets):
    for n, d, k, form in [
        (200, 7, 3, "f8"), (10_000, 3, 5, "f8"), (100_000, 7, 10, "i4"), (100_000, 30, 8, "f4"),
        (1_000_000, 7, 10, "Fortran"), (10_000, 200, 4, "f8"),
    ]:  # fmt: skip
        X = 100 * blobs(n, d, k, spread=4)
        X = np.asfortranarray(X) if form == "Fortran" else X.astype(form)
        slowest = 0
        for name, ours, theirs in _calls(X, k):
            slowest = max(slowest, seconds := best_time(ours))
            if n > 200:
                compare(targets, f"{n:,} x {d} {form}, {name}", seconds, best_time(theirs, 2), 1)
        if n == 200:
            targets.at_most("200 x 7: the slowest call, in ms", 1e3 * slowest, 50)
    X = blobs(200_000, 7, 5, spread=4)
    gappy = np.where(np.random.default_rng(1).random(X.shape) < 0.02, np.nan, X)
    plain = best_time(partial(GaussianMixture(5, random_state=0).fit, X))
    for missing in ("drop", "marginalize"):
        ours = best_time(partial(GaussianMixture(5, missing=missing, random_state=0).fit, gappy), 1)
        compare(targets, f"200,000 x 7, {missing}", ours, plain, peer="without gaps")
    ours = best_time(partial(GaussianMixture("1..6", random_state=0).fit, X), 1)
    theirs = best_time(
        lambda: [mixture.GaussianMixture(k, random_state=0).fit(X).bic(X) for k in range(1, 7)], 1
    )
    compare(targets, "200,000 x 7, choice among 1..6", ours, theirs, 1)
    model = LEGClust().fit(X)
    compare(
        targets,
        "200,000 x 7, cut",
        best_time(partial(model.cut, 9)),
        best_time(X.sum),
        peer="a read",
    )


def _calls(X, k):
    """A peer's fit gets as many starts as it needs to be as good as ours."""
    weights = np.random.default_rng(0).uniform(size=len(X))
    for kind, peer_kind, methods in (
        (GaussianMixture, mixture.GaussianMixture, ("predict", "predict_proba", "score_samples")),
        (KMeans, cluster.KMeans, ("predict", "transform")),
    ):
        ours = kind(k, random_state=0).fit(X)
        goal = ours.score(X) - (1e-3 if kind is GaussianMixture else -1e-4 * ours.score(X))
        for n_init in (1, 3, 10):
            if (theirs := peer_kind(k, n_init=n_init, random_state=0).fit(X)).score(X) >= goal:
                break
        for method in ("fit", *methods):
            yield (
                f"{kind.method} {method}",
                *(partial(getattr(m, method), X) for m in (ours, theirs)),
            )
    yield "kmeans weighted", *(partial(m.fit, X, sample_weight=weights) for m in (ours, theirs))


def readers(targets):
    X = blobs(1_000_000, 7, 5) + 20
    frame = pd.DataFrame(X, columns=[*"abcdefg"])

    def load(data, **options):
        return open_data(data, **options).rows("error").resident()

    def write_hdf5(path):
        with h5py.File(path, "w") as file:
            file.create_dataset("x", data=X, compression="gzip", compression_opts=1)

    def write_fcs(path):
        with path.open("wb") as file:
            flowio.create_fcs(file, (X * 1e4).ravel().tolist(), list(frame))

    def write_text(path, **options):
        pyarrow.csv.write_csv(
            pyarrow.table(frame.round(5)), path, pyarrow.csv.WriteOptions(**options)
        )

    sparse = anndata.AnnData(scipy.sparse.random(50_000, 500, 0.05, "csr", rng=0))
    formats = {
        "csv": (write_text, pyarrow.csv.read_csv),
        "xvg": (partial(write_text, delimiter=" ", include_header=False), np.loadtxt),
        "parquet": (frame.to_parquet, pyarrow.parquet.read_table),
        "npy": (lambda path: np.save(path, X), np.load),
        "zarr": (lambda path: zarr.create_array(path, data=X), lambda path: zarr.open(path)[:]),
        "h5": (write_hdf5, lambda path: h5py.File(path)["x"][:]),
        "h5ad": (sparse.write_h5ad, lambda path: anndata.read_h5ad(path).X.toarray()),
        "mat": (lambda path: scipy.io.savemat(path, {"X": X}), scipy.io.loadmat),
        "fcs": (write_fcs, lambda path: flowio.FlowData(path).as_array()),
        "xlsx": (
            frame[:20_000].to_excel,
            lambda p: python_calamine.load_workbook(p).get_sheet_by_index(0).to_python(),
        ),
    }
    with tempfile.TemporaryDirectory(dir=sys.argv[1]) as folder:
        for ending, (write, read) in formats.items():
            write(path := Path(folder, f"x.{ending}"))
            compare(
                targets,
                f"read .{ending}",
                best_time(partial(load, path)),
                best_time(partial(read, path)),
                peer="its library",
            )
    for options, theirs in (
        ({"standardize": True}, preprocessing.scale),
        ({"pca": 3}, decomposition.PCA(3).fit_transform),
        ({"log": "*"}, np.log),
        ({"arcsinh": 5}, lambda X: np.arcsinh(X / 5)),
        ({"periodic_degrees": "*"}, lambda X: np.c_[np.cos(np.radians(X)), np.sin(np.radians(X))]),
    ):
        compare(
            targets,
            *options,
            best_time(partial(load, X, **options)),
            best_time(partial(theirs, X)),
            peer="NumPy or scikit-learn",
        )


def commands(targets):
    targets.at_most("--help, seconds", min(run_command("--help")[0] for _ in range(3)), 0.3)
    with tempfile.TemporaryDirectory(dir=sys.argv[1]) as folder:
        out, small = Path(folder, "out"), Path(folder, "small.csv")

        def run(*arguments):
            shutil.rmtree(out, ignore_errors=True)
            return run_command(*arguments, "--no-report", "-o", out)

        np.savetxt(small, blobs(300, 3, 3, spread=5), delimiter=",")
        for method in (["gmm"], ["kmeans", "-k", 3], ["legclust"]):
            os.environ["NUMBA_CACHE_DIR"] = f"{folder}/{method[0]}"
            targets.at_most(f"{method[0]}, first run, seconds", run(*method, small)[0], 20)
            targets.at_most(f"{method[0]}, 300 rows, seconds", run(*method, small)[0], 3)
        del os.environ["NUMBA_CACHE_DIR"]
        seconds = {}
        for n, d, k in ((10**7, 3, 7), (10**8, 3, 7), (50_000, 2000, 3)):
            rows = blobs(2**21, d, k, spread=5) if d == 3 else blobs(2000, d, k, spread=20)
            write_populations(
                data := Path(folder, f"{n}.zarr"), n, lambda _, size, rows=rows: (rows[:size], 0)
            )
            command = (
                "gmm",
                data,
                "-k",
                k,
                "--covariance-type",
                "full" if d == 3 else "diag",
                "--memory",
                "1GiB",
            )
            seconds[n], peak = run(*command)
            targets.at_most(f"gmm, {n:,} x {d} in {seconds[n]:.1f} s: peak MiB", peak, 1024)
            if n == 10**7:
                on_processes, peak = run(
                    *command,
                    "--memory",
                    "2GiB",
                    "--config",
                    Path(__file__).parents[1] / "configs/processes.yaml",
                )
                targets.at_most(f"  on processes in {on_processes:.1f} s: peak MiB", peak, 2048)
            shutil.rmtree(data)
    targets.at_most("time for ten times the rows", seconds[10**8] / seconds[10**7], 13)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    run_parts(passes, spark, disk, calls, readers, commands)
