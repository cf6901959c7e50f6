"""How the memory budget is shared between running tasks, resident rows and the driver."""

import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import dask
import dask.threaded
from dask.base import get_scheduler
from dask.utils import format_bytes
from distributed import Client
from distributed.system import MEMORY_LIMIT

from daskclust.errors import BudgetError
from daskclust.runtime import context
from daskclust.runtime.allocation import available_cores, available_memory
from daskclust.runtime.settings import configure, current_settings

MIB = 2**20
SECONDS_KNOWN = 2
# The interpreter, the libraries and numba's compiler, before any data is read.
PROCESS_BYTES = 288 * MIB
# Their code, which is mapped from files. Only Dask's watch over a worker counts it.
LIBRARY_BYTES = 128 * MIB
SMALLEST_TASK_BYTES = 16 * MIB
SMALLEST_PROCESS_BYTES = PROCESS_BYTES + 2 * SMALLEST_TASK_BYTES


@dataclass(frozen=True)
class Budget:
    workers: int  # tasks that run at once
    task: int  # bytes for one running task
    resident: int  # bytes of rows that may stay in memory between passes, over all workers
    driver: int  # bytes for the driver's own arrays

    def require(self, purpose: str, *, task: int = 0, driver: int = 0, remedy: str = "") -> None:
        """Refuse work whose needs exceed the share of one task or of the driver."""
        for needed, share in ((task, self.task), (driver, self.driver)):
            if needed > share:
                raise BudgetError(
                    f"{purpose} needs {format_bytes(needed)}, but the memory budget leaves "
                    f"{format_bytes(share)} for it. Raise the budget (--memory, or "
                    f"daskclust.configure(memory=...)){remedy and ', or '}{remedy}."
                )


def active_scheduler() -> Callable[..., Any]:
    return context.current().scheduler or get_scheduler() or dask.threaded.get


def active_client() -> Client | None:
    owner = getattr(active_scheduler(), "__self__", None)
    return owner if isinstance(owner, Client) else None


def client_id() -> str | None:
    return client.id if (client := active_client()) else None


def memory_budget() -> int:
    """The budget in bytes: as configured, or a share of what the job or the machine has."""
    configured = current_settings().memory
    if configured is not None:
        return configured
    return available_memory()


def current_budget() -> Budget:
    """Running tasks get half of a process's spare memory, rows and driver a quarter each."""
    spare = _spare_bytes(memory_budget(), "The memory budget")
    if client := active_client():
        return _cluster_budget(_workers(client.id, int(time.monotonic() / SECONDS_KNOWN)), spare)
    workers = _threads(spare)
    return Budget(workers, task=spare // (2 * workers), resident=spare // 4, driver=spare // 4)


def room_for_tasks(needed: int) -> AbstractContextManager[None]:
    """Within this block, this process runs so few tasks at once that each has these bytes."""
    spare = _spare_bytes(memory_budget(), "The memory budget")
    if (fitting := max(spare // max(2 * needed, 1), 1)) >= _threads(spare):
        return nullcontext()
    return configure(workers=fitting)


def local_threads() -> int:
    """For work that this process does itself, also when it has a cluster."""
    return _threads(_spare_bytes(memory_budget(), "The memory budget"))


def _threads(spare: int) -> int:
    wanted = current_settings().workers or dask.config.get("num_workers", None)
    return min(wanted or available_cores(), spare // (2 * SMALLEST_TASK_BYTES))


@lru_cache(maxsize=1)
def _workers(client_id: str, _period: int) -> list[tuple[int, int]]:
    """The threads and spare bytes of each.

    Asking a large cluster costs more than a pass, so an answer serves for a while.
    """
    client = active_client()
    assert client
    while not (workers := client.scheduler_info(n_workers=-1)["workers"]):
        client.wait_for_workers(1)
    share = _policed_share(client_id)
    return [
        (each["nthreads"], _worker_spare(each["memory_limit"] or MEMORY_LIMIT, share))
        for each in workers.values()
    ]


@lru_cache(maxsize=1)
def _policed_share(_client_id: str) -> float | None:
    """The share of its memory limit at which Dask pauses or kills a worker, if it does."""
    client = active_client()
    assert client
    found = client.run(dask.config.get, "distributed.worker.memory", on_error="ignore")
    shares = (each[action] for each in found.values() for action in ("pause", "terminate"))
    return min(filter(None, shares), default=None)


def _worker_spare(limit: int, policed_share: float | None) -> int:
    if policed_share is None:
        return _spare_bytes(limit, "A worker's memory limit")
    # A worker that is paused while it holds nothing to free would never go on.
    if limit < (least := round((SMALLEST_PROCESS_BYTES + LIBRARY_BYTES) / policed_share)):
        raise BudgetError(
            f"A worker's memory limit is {format_bytes(limit)}, and Dask stops it at "
            f"{policed_share:.0%} of that. Give each worker at least {format_bytes(least)}."
        )
    return int(policed_share * limit) - LIBRARY_BYTES - PROCESS_BYTES


def _cluster_budget(threads_and_spare: list[tuple[int, int]], driver_spare: int) -> Budget:
    return Budget(
        workers=sum(threads for threads, _ in threads_and_spare),
        task=min(spare // (2 * threads) for threads, spare in threads_and_spare),
        resident=sum(spare // 4 for _, spare in threads_and_spare),
        driver=driver_spare // 2,
    )


def require_spare(purpose: str, needed: int, remedy: str) -> None:
    """Refuse work that would not fit even if this process did nothing else."""
    spare = _spare_bytes(memory_budget(), "The memory budget")
    Budget(workers=1, task=0, resident=0, driver=spare).require(
        purpose, driver=needed, remedy=remedy
    )


def require_processes(count: int, memory: int) -> None:
    if memory < count * SMALLEST_PROCESS_BYTES:
        raise BudgetError(
            f"{count} processes need at least {format_bytes(count * SMALLEST_PROCESS_BYTES)}, but "
            f"the memory budget is {format_bytes(memory)}. Raise it, or use fewer workers."
        )


def _spare_bytes(memory: int, what: str) -> int:
    if memory < SMALLEST_PROCESS_BYTES:
        raise BudgetError(
            f"{what} is {format_bytes(memory)}, but a process needs at least "
            f"{format_bytes(SMALLEST_PROCESS_BYTES)}. Raise it."
        )
    return memory - PROCESS_BYTES
