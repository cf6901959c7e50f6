"""Starts or joins what a config names, and sets the budget for it."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import dask
from distributed import Client, LocalCluster

from daskclust.cluster.config import BATCH_SYSTEMS, Config
from daskclust.cluster.jobs import worker_jobs
from daskclust.cluster.keys import Keys
from daskclust.cluster.network import scheduler_http, without_http_pages
from daskclust.cluster.watch import watching
from daskclust.cluster.worker import NO_MEMORY_POLICING
from daskclust.errors import InputError
from daskclust.locations import remove_tree
from daskclust.runtime import stopping
from daskclust.runtime.allocation import available_cores
from daskclust.runtime.budget import (
    SMALLEST_PROCESS_BYTES,
    active_client,
    memory_budget,
    require_processes,
)
from daskclust.runtime.settings import configure

CONNECT_SECONDS = 30


@contextmanager
def activated(config: Config, scratch: Path, local: Path) -> Iterator[None]:
    """`local` is a folder on a disk, for the keys and logs of worker jobs."""
    with ExitStack() as stack:
        # The default follows the free memory, so it is settled before any is used.
        memory = memory_budget() if config.memory is None else config.memory
        threads, diagnose = config.workers if config.cluster == "threads" else None, None
        if config.cluster == "processes":
            fitting = max(memory // SMALLEST_PROCESS_BYTES - 1, 1)
            workers = config.workers or min(available_cores(), fitting)
            require_processes(workers + 1, memory)
            memory //= workers + 1
            stack.enter_context(_local_processes(config, workers, memory))
        elif config.cluster == "existing":
            stack.enter_context(_connect(config))
        elif config.cluster in BATCH_SYSTEMS:
            if local != scratch:
                stack.callback(remove_tree, local)
            diagnose = stack.enter_context(worker_jobs(config, local))
        stack.enter_context(configure(memory=memory, workers=threads, scratch=scratch))
        if config.cluster != "threads" and (client := active_client()):
            stack.enter_context(watching(client, config.patience, diagnose))
        yield


@contextmanager
def _local_processes(config: Config, workers: int, memory_each: int) -> Iterator[None]:
    with (
        dask.config.set(NO_MEMORY_POLICING),
        without_http_pages(bool(config.dashboard)),
        LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            memory_limit=memory_each,
            host="127.0.0.1",
            dashboard_address=scheduler_http(config)["dashboard_address"],
            scheduler_kwargs=scheduler_http(config),
            security=Keys.temporary(),  # they reach the workers through pipes
            silence_logs=logging.CRITICAL,
        ) as cluster,
        stopping.on_stop(cluster.close),
        Client(cluster),
    ):
        # A nanny gives up on a worker that has closed itself, or that is slow to start again.
        cluster.adapt(minimum=workers, maximum=workers)
        yield


def _connect(config: Config) -> Client:
    place = config.address or config.scheduler_file
    if config.scheduler_file and not stopping.wait_for(
        config.scheduler_file.exists, config.patience
    ):
        raise InputError(f"The scheduler file {place} has not appeared. Start the cluster first.")
    file = config.scheduler_file and str(config.scheduler_file)
    try:
        return Client(
            config.address, scheduler_file=file, timeout=min(CONNECT_SECONDS, config.patience)
        )
    except (OSError, ValueError, TypeError) as error:
        raise InputError(
            f"No Dask scheduler answers at {place}. Check the address and, for tls://, the "
            "certificates in Dask's own configuration."
        ) from error
