"""The command line: its start, each feature, and its memory and time on large inputs."""

import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import zarr
from common import best_time, large_folder, run_command, write_populations
from datasets import blobs

ROOT = Path(__file__).parents[2]
ON_PROCESSES = ("--config", ROOT / "configs/processes.yaml")


def run(out, *arguments, report=False):
    shutil.rmtree(out, ignore_errors=True)
    return run_command(*arguments, "--report" if report else "--no-report", "-o", out)


def run_peer(method, data, k):
    script, output = ROOT / "benchmarks/peers/script.py", data.with_name("labels.npy")
    return best_time(
        partial(subprocess.check_call, [sys.executable, script, method, data, str(k), output]), 1
    )


def start(targets):
    targets.at_most("--help, seconds", min(run_command("--help")[0] for _ in range(3)), 0.3)
    with large_folder() as folder:
        out, small = Path(folder, "out"), Path(folder, "small.csv")
        np.savetxt(small, blobs(300, 3, 3, spread=5), delimiter=",")
        for method, *more in (["gmm"], ["kmeans", "-k", 3], ["legclust"]):
            with patch.dict(os.environ, NUMBA_CACHE_DIR=f"{folder}/{method}"):
                first, *later = (run(out, method, small, *more)[0] for _ in range(4))
            peer = run_peer(*(("choice", small, 12) if method == "gmm" else (method, small, 3)))
            targets.at_most(f"{method}, first run, seconds", first, 20)
            targets.at_most(
                f"{method}, 300 rows, seconds (a script takes {peer:.1f})", min(later), 3
            )
        outs = [Path(folder, f"out{number}") for number in range(7)]
        with (
            patch.dict(os.environ, NUMBA_CACHE_DIR=f"{folder}/shared"),
            ThreadPoolExecutor(6) as pool,
        ):
            list(pool.map(lambda out: run(out, "gmm", small, "-k", 3), outs[1:]))
            run(outs[0], "gmm", small, "-k", 3)
        tables = {(out / "clusters.csv").read_text() for out in outs}
        targets.at_most(
            "different results of six runs that compile at once, and the next", len(tables), 1
        )


def features(targets):
    X = blobs(1_000_000, 3, 5, spread=6)
    gappy = np.where(np.random.default_rng(1).random(X.shape) < 0.02, np.nan, X)
    with large_folder() as name:
        folder = Path(name)
        plain, gaps, weighted = (folder / f"{each}.zarr" for each in ("plain", "gaps", "weighted"))
        for path, values in (
            (plain, X),
            (gaps, gappy),
            (weighted, np.c_[X, np.linspace(0, 1, len(X))]),
        ):
            zarr.create_array(path, data=values)
        cases = {
            "gmm": ("gmm", ["gmm", plain, "-k", 5]),
            "choice": ("choice", ["gmm", plain, "-k", "1..5"]),
            "merging": ("choice", ["gmm", plain]),
            "weights": ("gmm", ["gmm", weighted, "-k", 5, "--weights", 3]),
            "missing": ("gmm", ["gmm", gaps, "-k", 5, "--missing", "marginalize"]),
            "pca": ("gmm", ["gmm", plain, "-k", 5, "--standardize", "--pca", 2]),
            "kmeans": ("kmeans", ["kmeans", plain, "-k", 5]),
            "legclust": ("legclust", ["legclust", plain, "-k", 5]),
            "predict": (
                "read",
                ["predict", folder / "gmm", plain, "--probabilities", "--densities"],
            ),
            "cut": ("read", ["cut", folder / "legclust", "-k", 3]),
            "resolution": ("read", ["cut", folder / "legclust", "--resolution", 2]),
        }
        peers = {peer: run_peer(peer, plain, 5) for peer in {peer for peer, _ in cases.values()}}
        for case, (peer, command) in cases.items():
            run(folder / case, *command)  # it may have to compile
            for where, more, mebibytes in (("threads", (), 512), ("processes", ON_PROCESSES, 1536)):
                seconds, peak = run(folder / case, *command, *more, "--memory", f"{mebibytes}MiB")
                targets.beside(
                    f"{case} on {where}", seconds, peers[peer], peer=f"a script ({peer})"
                )
                targets.at_most("  peak MiB", peak, mebibytes)
        with_report, without = (
            run(folder / "gmm", *cases["gmm"][1], report=each)[0] for each in (True, False)
        )
        targets.beside("the report", with_report - without, peers["read"], peer="a script (read)")


def scale(targets):
    seconds = {}
    with large_folder() as folder:
        for n, d, k in ((10**7, 3, 7), (10**8, 3, 7), (50_000, 2000, 3)):
            rows = blobs(2**21, d, k, spread=5) if d == 3 else blobs(2000, d, k, spread=20)
            data, out = Path(folder, f"{n}.zarr"), Path(folder, "out")
            write_populations(
                data, n, lambda rng, size, rows=rows: (_jittered(rows[:size], rng), 0)
            )
            for method, *more in (
                ["gmm", "--covariance-type", "full" if d == 3 else "diag"],
                ["kmeans"],
            ):
                command = (method, data, "-k", k, *more)
                seconds[method, n], peak = run(out, *command, "--memory", "1GiB")
                targets.at_most(
                    f"{method}, {n:,} x {d} in {seconds[method, n]:.1f} s: peak MiB", peak, 1024
                )
            if n == 10**8:
                taken, peak = run(out, *command, "--memory", "2GiB", *ON_PROCESSES)
                targets.at_most(f"  on processes in {taken:.1f} s: peak MiB", peak, 2048)
                _evict(data)
                cold = run(out, *command, "--memory", "1GiB")[0]
                targets.beside("  from a cold file cache", cold, seconds[method, n], peer="warm")
            shutil.rmtree(data)
    for method in ("gmm", "kmeans"):
        growth = seconds[method, 10**8] / seconds[method, 10**7]
        targets.at_most(f"{method}: time for ten times the rows", growth, 13)


def _jittered(rows, rng):
    return rows + rng.normal(size=rows.shape[1]) / 100


def _evict(folder):
    for path in filter(Path.is_file, folder.rglob("*")):
        with path.open("rb") as file:
            os.fsync(file)
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
