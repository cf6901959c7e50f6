"""LEGClust with input, scratch and output on S3, against the same in a shared folder.

Usage: python benchmarks/object_store.py FOLDER [ROWS]   (it needs Linux, and 25 GB in FOLDER)

Two workers of 1 GB have Dask's default memory settings. For S3, which is moto's server on this
machine, they do not see the driver's folder. Then the run on S3 is killed once and resumed.
"""

import subprocess
import sys
import time
from contextlib import chdir
from pathlib import Path

import numpy as np
import zarr
from common import Targets, large_folder, run_command
from cytometry_like import cytometry_like

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from remote import isolated_cluster, s3_server

CHUNK = (2**16, 30)
KILLED_AFTER = "layers/cells/20.done"  # a checkpoint in the middle of the search


def command(cluster, place, config):
    config.write_text(f"cluster: existing\naddress: {cluster.scheduler_address}\nmemory: 2GiB")
    options = ("--config", config, "--scratch", f"{place}/scratch", "--no-report", "--force")
    return ("legclust", f"{place}/rows.zarr", *options, "-o", f"{place}/out")


def labels(place):
    return zarr.open_array(f"{place}/out/labels.zarr", mode="r")[:]


def kill_midway(s3, arguments):
    driver = subprocess.Popen([sys.executable, "-m", "daskclust", *map(str, arguments)])
    while not s3.glob(f"lab/scratch/*/checkpoints/*/legclust/{KILLED_AFTER}"):
        assert driver.poll() is None
        time.sleep(3)
        s3.invalidate_cache()
    driver.kill()
    driver.wait()


def main(n_rows):
    targets = Targets()
    with large_folder() as name, chdir(name), s3_server() as s3:
        (shared := Path("shared").resolve()).mkdir()
        config = shared / "config.yaml"
        workers = {"memory": "1GB", "local": Path("local").resolve()}
        zarr.create_array(shared / "rows.zarr", data=cytometry_like(n_rows, 30)[0], chunks=CHUNK)
        s3.put(str(shared / "rows.zarr"), "lab/rows.zarr", recursive=True)
        with isolated_cluster(None, **workers) as cluster:
            in_folder, _ = run_command(*command(cluster, shared, config))
        expected = labels(shared)
        with isolated_cluster(shared, **workers) as cluster:
            on_s3, _ = run_command(*(arguments := command(cluster, "s3://lab", config)))
            times = f"{on_s3:.0f} s on S3, over {in_folder:.0f} s in a folder"
            targets.at_most(times, on_s3 / in_folder, 1.5)
            targets.at_most("labels that differ", np.sum(labels("s3://lab") != expected), 0)
            kill_midway(s3, arguments)
            resumed, _ = run_command(*arguments)
            differing = np.sum(labels("s3://lab") != expected)
            targets.at_most(f"the same after a kill, resumed in {resumed:.0f} s", differing, 0)
            targets.at_most("workers lost", 2 - len(cluster.scheduler.workers), 0)
    targets.finish()


if __name__ == "__main__":
    main(int(sys.argv[2]) if sys.argv[2:] else 5_000_000)
