"""The cores and memory that this process may call its own. In a batch job, those are the job's."""

import os
import time
from functools import lru_cache

import psutil
from dask.system import CPU_COUNT
from distributed.system import MEMORY_LIMIT

# Slurm, PBS Pro, Torque, LSF and SGE.
_CORE_VARIABLES = ("SLURM_CPUS_PER_TASK", "NCPUS", "PBS_NUM_PPN", "LSB_DJOB_NUMPROC", "NSLOTS")
# Nothing else runs in a job's memory, so it needs less margin than a shared machine.
SHARE_OF_JOB, SHARE_OF_MACHINE = 0.8, 0.5


def available_cores() -> int:
    given = next(filter(None, map(_number, _CORE_VARIABLES)), None)
    return min(given or _number("SLURM_CPUS_ON_NODE") // _tasks_here() or CPU_COUNT, CPU_COUNT)


def available_memory() -> int:
    """The default budget, in bytes."""
    tasks = _tasks_here()
    cores = _number("SLURM_CPUS_PER_TASK") or _number("SLURM_CPUS_ON_NODE") // tasks
    mebibytes = (
        _number("SLURM_MEM_PER_NODE") // tasks
        or _number("SLURM_MEM_PER_CPU") * cores
        or _number("DASKCLUST_JOB_MEMORY")  # PBS does not say, so the submitted script does
    )
    if mebibytes:
        return int(SHARE_OF_JOB * mebibytes * 2**20)
    return int(SHARE_OF_MACHINE * _free_bytes(int(time.monotonic())) / tasks)


def job_id() -> str | None:
    return os.environ.get("SLURM_JOB_ID") or os.environ.get("PBS_JOBID")


@lru_cache(maxsize=1)
def _free_bytes(_second: int) -> int:
    """Every pass asks, so an answer serves for a moment."""
    return min(psutil.virtual_memory().available, MEMORY_LIMIT)


def _tasks_here() -> int:
    """How many ranks of an `srun` share this node. The variable looks like 4(x2),3."""
    counts = []
    for entry in os.environ.get("SLURM_STEP_TASKS_PER_NODE", "1").split(","):
        count, _, repeats = entry.rstrip(")").partition("(x")
        counts += [int(count)] * int(repeats or 1)
    return counts[min(_number("SLURM_NODEID"), len(counts) - 1)]


def _number(variable: str) -> int:
    value = os.environ.get(variable, "")
    return int(value) if value.isdecimal() else 0
