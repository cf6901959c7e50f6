"""LEGClust on an ordinary Dask cluster: two workers of 1 GB, with Dask's default memory settings.

Usage: python benchmarks/legclust_workers.py FOLDER ROWS.npy   (it needs ten times their size there)
"""

import sys
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from common import Targets, large_folder
from distributed import Client, LocalCluster

from daskclust import LEGClust, configure, load_model, save_model

LIMIT = 10**9
PAUSE = 0.8  # the share of the limit at which Dask pauses a worker
PREDICTED_ROWS = 200_000


def take_peak():
    """This process's highest resident size in MB since the last call, mapped files included."""
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    Path("/proc/self/clear_refs").write_text("5")
    return int(status["VmHWM"].split()[0]) * 1024 / 1e6


@contextmanager
def measured(targets, client, name):
    started = time.perf_counter()
    yield
    name = f"{name} in {time.perf_counter() - started:.0f} s: a worker's peak MB"
    targets.at_most(name, max(client.run(take_peak).values()), PAUSE * LIMIT / 1e6)


def main(rows):
    targets, options = Targets(), {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        large_folder() as folder,
        configure(scratch=folder, memory="2GiB"),
        LocalCluster(n_workers=2, threads_per_worker=1, memory_limit=LIMIT, **options) as cluster,
        Client(cluster) as client,
    ):
        workers = set(client.nthreads())
        with measured(targets, client, "fit"):
            model = LEGClust().fit(rows)
        with measured(targets, client, "save with layers"):
            save_model(model, Path(folder, "model"), layers=True)
        np.save(known := Path(folder, "known.npy"), np.load(rows, mmap_mode="r")[:PREDICTED_ROWS])
        with measured(targets, client, "load and predict"):
            predicted = np.asarray(load_model(Path(folder, "model")).predict(known))
        agreeing = np.mean(predicted == np.asarray(model.labels_[:PREDICTED_ROWS]))
        targets.at_least(f"{model.n_clusters_} clusters: rows predicted as fitted", agreeing, 1)
        targets.at_most("workers lost", len(workers - set(client.nthreads())), 0)
    targets.finish()


if __name__ == "__main__":
    main(sys.argv[2])
