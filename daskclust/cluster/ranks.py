"""All ranks of one `srun`: the first is scheduler and driver, and the others are workers."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from distributed import Client, Scheduler, SpecCluster

from daskclust.cluster.config import Config
from daskclust.cluster.keys import temporary_keys
from daskclust.cluster.network import scheduler_options, without_http_pages
from daskclust.cluster.worker import serve
from daskclust.errors import ClusterError, InputError
from daskclust.runtime import stopping
from daskclust.runtime.allocation import available_cores, available_memory

_ADDRESS = "address"


@contextmanager
def as_rank(config: Config, scratch_parent: Path) -> Iterator[bool]:
    """Gives True to the driver once all workers are there, and False to a worker that is done."""
    n_workers = int(os.environ.get("SLURM_STEP_NUM_TASKS", "0")) - 1
    if n_workers < 1 or config.workers not in (None, n_workers):
        raise InputError(
            "cluster: srun needs one task more than it has workers. Start it as "
            f"'srun -n {(config.workers or 3) + 1} daskclust ...', or with daskclust submit."
        )
    step = "-".join(
        os.environ.get(f"SLURM_{key}", "0") for key in ("JOB_ID", "STEP_ID", "RESTART_COUNT")
    )
    folder = scratch_parent / f".daskclust-ranks-{step}"
    if os.environ["SLURM_PROCID"] != "0":
        _work(config, folder)
        yield False
        return
    with temporary_keys(folder) as security:
        scheduler = {
            "cls": Scheduler,
            "options": scheduler_options(config) | {"security": security},
        }
        with (
            without_http_pages(bool(config.dashboard)),
            SpecCluster(
                scheduler=scheduler, security=security, silence_logs=logging.CRITICAL
            ) as cluster,
            Client(cluster, security=security) as client,
        ):
            (folder / "unfinished").write_text(cluster.scheduler_address)
            (folder / "unfinished").rename(folder / _ADDRESS)
            if not stopping.wait_for(lambda: len(client.nthreads()) >= n_workers, config.patience):
                raise ClusterError(
                    f"Only {len(client.nthreads())} of {n_workers} workers arrived. All nodes "
                    f"must see {scratch_parent}, and reach this one (interface)."
                )
            yield True


def _work(config: Config, folder: Path) -> None:
    if not stopping.wait_for((folder / _ADDRESS).exists, config.patience):
        raise ClusterError(
            f"The first rank's folder {folder} has not appeared. All nodes must see it."
        )
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    serve(
        (folder / _ADDRESS).read_text(),
        folder,
        nthreads=available_cores(),
        memory_limit=available_memory(),
        interface=config.interface,
        death_timeout=config.patience,
    )
