"""A config: where a workflow runs, and with how much."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Literal, Self

import dask
from dask.system import CPU_COUNT
from distributed import Client, LocalCluster
from pydantic import model_validator

from daskclust.errors import InputError
from daskclust.runtime.budget import SMALLEST_PROCESS_BYTES, memory_budget, require_processes
from daskclust.runtime.settings import ByteSize, configure
from daskclust.validation import Count, FilePath, Section, mistake_at

CONNECT_SECONDS = 30
# Tasks are sized to fit already. Dask would count mapped scratch files, and pause or kill workers.
_NO_MEMORY_POLICING = {
    f"distributed.worker.memory.{action}": False
    for action in ("target", "spill", "pause", "terminate")
}


class Config(Section):
    cluster: Literal["threads", "processes", "existing"] = "threads"
    address: str | None = None
    workers: Count | None = None
    memory: ByteSize | None = None
    scratch: FilePath | None = None

    @model_validator(mode="after")
    def _require_fitting_keys(self) -> Self:
        if (self.cluster == "existing") != (self.address is not None):
            raise mistake_at("address", "An address goes with cluster: existing, and only with it.")
        if self.address and self.workers:
            raise mistake_at("workers", "An existing cluster has its own workers. Leave this out.")
        return self

    @contextmanager
    def activated(self, scratch: Path) -> Iterator[None]:
        with ExitStack() as stack:
            # The default follows the free memory, so it is settled before any is used.
            memory = memory_budget() if self.memory is None else self.memory
            if self.cluster == "processes":
                workers = self.workers or max(
                    min(CPU_COUNT, memory // SMALLEST_PROCESS_BYTES - 1), 1
                )
                require_processes(workers + 1, memory)
                memory //= workers + 1
                stack.enter_context(_local_processes(workers, memory))
            elif self.address:
                stack.enter_context(_connect(self.address))
            stack.enter_context(configure(memory=memory, workers=self.workers, scratch=scratch))
            yield


@contextmanager
def _local_processes(workers: int, memory_each: int) -> Iterator[None]:
    with (
        dask.config.set(_NO_MEMORY_POLICING),
        LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            memory_limit=memory_each,
            host="127.0.0.1",
            # Without an address of its own, the HTTP port opens on every interface.
            dashboard_address="127.0.0.1:0",
            worker_dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            silence_logs=logging.CRITICAL,
        ) as cluster,
        Client(cluster),
    ):
        yield


def _connect(address: str) -> Client:
    try:
        return Client(address, timeout=CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address}. Check the address.") from error
