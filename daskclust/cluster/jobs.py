"""Workers as batch jobs, through dask-jobqueue."""

import logging
import math
import re
import shlex
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from pathlib import Path
from shutil import which
from typing import Any

import dask
from distributed import Client, Status

from daskclust.cluster import worker
from daskclust.cluster.config import Config, Job
from daskclust.cluster.keys import temporary_keys
from daskclust.cluster.network import scheduler_options, without_http_pages
from daskclust.errors import ClusterError, InputError
from daskclust.runtime import stopping
from daskclust.runtime.budget import MIB

_CLASS_NAMES = {"moab": "Moab", "htcondor": "HTCondor"}
_STATUS_COMMANDS = {"slurm": ["squeue", "--noheader", "--jobs"], "pbs": ["qstat"]}
_ACCOUNT_KEYS = {"lsf": "project", "sge": "project", "oar": "project"}
LOG_LINES = 8


@contextmanager
def worker_jobs(config: Config, scratch: Path) -> Iterator[Callable[[], str | None]]:
    """Gives a function that says why no worker will come, if that is known."""
    kind, count, folder = _cluster_class(config.cluster), config.workers or 1, scratch / "cluster"
    if not which(command := kind.job_cls.submit_command.split()[0]):
        raise InputError(
            f"{command} is not found, so {config.cluster} jobs cannot be submitted here."
        )

    class PrivateJob(kind.job_cls):  # type: ignore[name-defined]
        """The keys go by the environment, because dask-jobqueue does not quote their paths."""

        def __init__(self, *arguments: Any, security: Any, **options: Any) -> None:
            super().__init__(*arguments, **options)

        async def start(self) -> None:
            self.status = Status.failed  # if it is refused, the cluster can then still close
            await super().start()

    with (
        temporary_keys(folder) as security,
        without_http_pages(bool(config.dashboard)),
        dask.config.set({"distributed.deploy.lost-worker-timeout": "3s"}),
        kind(
            job_cls=PrivateJob,
            security=security,
            scheduler_options=scheduler_options(config),
            silence_logs=logging.CRITICAL,
            **_job_options(config, folder),
        ) as cluster,
        stopping.on_stop(cluster.close),
        Client(cluster, security=security),
    ):
        try:
            cluster.sync(_submit, cluster, count)
        except RuntimeError as error:
            # For LSF, dask-jobqueue discards the reason.
            reason = str(error).rpartition("stderr:")[2].strip() or "check the keys under job."
            raise ClusterError(f"The worker jobs were refused: {reason}") from None
        cluster.adapt(minimum=count, maximum=count)  # unlike `scale`, it replaces lost workers
        yield partial(_diagnose, cluster, config.cluster, folder)


def _cluster_class(system: str) -> Any:
    handler = signal.getsignal(signal.SIGINT)
    try:
        module = import_module("dask_jobqueue")
    except ImportError:
        raise InputError(
            "This cluster needs dask-jobqueue. Install daskclust with its extra [hpc]."
        ) from None
    signal.signal(signal.SIGINT, handler)  # the import has replaced it
    return getattr(module, f"{_CLASS_NAMES.get(system, system.upper())}Cluster")


def _job_options(config: Config, folder: Path) -> dict[str, Any]:
    job, system, place = config.job or Job(), config.cluster, shlex.quote(str(folder))
    options: dict[str, Any] = {
        "cores": job.cores,
        "processes": 1,
        "memory": f"{job.memory}B",
        "interface": config.interface,
        "job_name": "daskclust-worker",
        "python": shlex.quote(sys.executable),
        "worker_command": worker.__name__,
        "worker_extra_args": [],
        "job_extra_directives": [
            *(["--output=/dev/null"] if system == "slurm" else []),
            *job.directives,
        ],
        "job_script_prologue": [
            f'exec >>{place}/"worker-$(hostname)-$$.log" 2>&1',
            *job.setup,
            f"export {worker.KEYS_VARIABLE}={place}",
        ],
    }
    if system == "htcondor":
        if unknown := job.model_fields_set & {"walltime", "queue", "account"}:
            raise InputError(f"HTCondor takes no job.{unknown.pop()}. Use job.directives.")
        directives = {
            each.partition("=")[0].strip(): each.partition("=")[2].strip()
            for each in job.directives
        }
        return options | {"disk": "1GB", "job_extra_directives": directives}
    if system == "sge":
        options["job_extra_directives"] = [*_sge_directives(job), *job.directives]
    if system == "oar":  # each site names this property, and Dask's configuration can say how
        named = dask.config.get("jobqueue.oar.memory-per-core-property-name", None)
        options["memory_per_core_property_name"] = named or "memcore"
    walltime = job.clock_time[:-3] if system == "lsf" else job.clock_time
    account = _ACCOUNT_KEYS.get(system, "account")
    return options | {"walltime": walltime, "queue": job.queue, account: job.account}


def _sge_directives(job: Job) -> list[str]:
    """Sites differ in the names for cores and memory, so the job's own directives take over."""
    given, directives = " ".join(job.directives), ["-S /bin/bash"]
    if job.cores > 1 and "-pe" not in given.split():
        directives.append(f"-pe smp {job.cores}")
    if not re.search(r"(mem|rss)\w*=", given):
        # For each core. Not h_vmem, which would also count the files that a worker maps.
        directives.append(f"-l mem_free={math.ceil(job.memory / job.cores / MIB)}M")
    return directives


async def _submit(cluster: Any, count: int) -> None:
    cluster.scale(count)
    await cluster


def _diagnose(cluster: Any, system: str, folder: Path) -> str | None:
    jobs = [job.job_id for job in list(cluster.workers.values())]
    if (
        system not in _STATUS_COMMANDS
        or not jobs
        or not all(map(partial(_has_ended, system), jobs))
    ):
        return None
    if not (logs := sorted(folder.glob("*.log"), key=lambda log: log.stat().st_mtime)):
        return (
            f"The worker jobs ended without writing to {folder}. Name a --scratch folder that the "
            "compute nodes share with this machine."
        )
    tail = "\n".join(logs[-1].read_text(errors="replace").splitlines()[-LOG_LINES:])
    return (
        "The worker jobs have ended. Their nodes need daskclust, and a way to this machine "
        f"(interface). The last log ends:\n{tail}"
    )


def _has_ended(system: str, job_id: str | None) -> bool:
    if job_id is None:
        return False
    found = subprocess.run(
        [*_STATUS_COMMANDS[system], job_id], capture_output=True, text=True, check=False
    )
    # A batch system that does not answer says nothing about the job.
    is_forgotten = any(
        word in found.stderr.lower() for word in ("invalid job", "unknown job", "finished")
    )
    return is_forgotten or (found.returncode == 0 and not found.stdout.strip())
