"""The cores and memory that this process may call its own. In a batch job, those are the job's."""

import os
import re
import time
from functools import lru_cache

import psutil
from dask.system import CPU_COUNT
from dask.utils import parse_bytes

from daskclust.runtime.limits import cgroup_limit, rlimit

# Slurm, PBS Pro, Torque, LSF and SGE.
_CORE_VARIABLES = ("SLURM_CPUS_PER_TASK", "NCPUS", "PBS_NUM_PPN", "LSB_DJOB_NUMPROC", "NSLOTS")
# PBS, LSF, and Grid Engine's two resources.
_MEMORY_VARIABLES = ("PBS_RESC_MEM", "LSB_CG_MEMLIMIT", "SGE_HGR_m_mem_free", "SGE_HGR_mem_free")
_JOB_VARIABLES = ("SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID", "SGE_TASK_ID", "OAR_JOB_ID")
# Nothing else runs in a job's memory, so it needs less margin than a shared machine.
SHARE_OF_JOB, SHARE_OF_MACHINE = 0.8, 0.5


def available_cores() -> int:
    given = next(filter(None, map(_number, _CORE_VARIABLES)), None)
    return min(given or _number("SLURM_CPUS_ON_NODE") // _tasks_here() or CPU_COUNT, CPU_COUNT)


def available_memory() -> int:
    """The default budget, in bytes."""
    granted = _granted_bytes()
    limit, free = _limit_and_free(int(time.monotonic()))
    if granted:
        return int(SHARE_OF_JOB * min(granted, limit))
    is_job = any(map(os.environ.get, _JOB_VARIABLES))
    share = SHARE_OF_JOB if is_job and limit <= free else SHARE_OF_MACHINE
    return int(share * min(limit, free))


def job_id() -> str | None:
    return os.environ.get("SLURM_JOB_ID") or os.environ.get("PBS_JOBID")


def _granted_bytes() -> int:
    """The memory of this process according to the batch system's variables, or 0."""
    tasks = _tasks_here()
    cores = _number("SLURM_CPUS_PER_TASK") or _number("SLURM_CPUS_ON_NODE") // tasks
    mebibytes = (
        _number("SLURM_MEM_PER_NODE") // tasks
        or _number("SLURM_MEM_PER_CPU") * cores
        or _number("DASKCLUST_JOB_MEMORY")  # few PBS sites say, so the submitted script does
    )
    return mebibytes * 2**20 or next(filter(None, map(_size, _MEMORY_VARIABLES)), 0)


@lru_cache(maxsize=1)
def _limit_and_free(_second: int) -> tuple[float, float]:
    """This process's part of each. Every pass asks, so an answer serves for a moment."""
    tasks = _tasks_here()
    return min(cgroup_limit() / tasks, rlimit()), psutil.virtual_memory().available / tasks


def _tasks_here() -> int:
    """How many ranks of an `srun` share this node. The variable looks like 4(x2),3."""
    counts = []
    for entry in os.environ.get("SLURM_STEP_TASKS_PER_NODE", "1").split(","):
        count, _, repeats = entry.rstrip(")").partition("(x")
        counts += [int(count)] * int(repeats or 1)
    return counts[min(_number("SLURM_NODEID"), len(counts) - 1)]


def _size(variable: str) -> int:
    """Bytes, from a value such as 4096, 0x1000, 4kb or 4.000K. All these units are binary."""
    if not (value := os.environ.get(variable, "").lower()):
        return 0
    try:
        if value.startswith("0x"):
            return int(value, 16)
        return int(parse_bytes(re.sub(r"(?<=\d)([kmgt])b?$", r"\1ib", value)))
    except ValueError:
        return 0


def _number(variable: str) -> int:
    value = os.environ.get(variable, "")
    return int(value) if value.isdecimal() else 0
