"""The default cores and memory, on a node of 64 GiB that is imitated."""

import os
import subprocess
import sys
from types import SimpleNamespace

import pytest

from daskclust.runtime import allocation, limits

MIB, GIB = 2**20, 2**30


@pytest.fixture
def node(tmp_path, monkeypatch):
    def enter(variables, cgroups="", files=()):
        monkeypatch.setattr(os, "environ", variables)
        (tmp_path / "own").write_text(cgroups)
        for name, limit in dict(files).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{limit}\n")

    free = SimpleNamespace(available=64 * GIB)
    monkeypatch.setattr(allocation.psutil, "virtual_memory", lambda: free)
    monkeypatch.setattr(allocation, "CPU_COUNT", 128)
    monkeypatch.setattr(allocation, "_limit_and_free", allocation._limit_and_free.__wrapped__)
    monkeypatch.setattr(limits, "OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(limits, "CGROUP_ROOT", tmp_path)
    return enter


@pytest.mark.parametrize(
    ("variables", "cores", "mebibytes"),
    [
        ({"SLURM_CPUS_PER_TASK": "3", "SLURM_MEM_PER_NODE": "1000"}, 3, 800),
        ({"SLURM_CPUS_ON_NODE": "4", "SLURM_MEM_PER_CPU": "500"}, 4, 1600),
        (
            {
                "SLURM_CPUS_ON_NODE": "8",
                "SLURM_MEM_PER_NODE": "4000",
                "SLURM_STEP_TASKS_PER_NODE": "5(x2),4",
                "SLURM_NODEID": "2",
            },
            2,
            800,
        ),
        ({"NCPUS": "6", "DASKCLUST_JOB_MEMORY": "2000"}, 6, 1600),
        ({"NCPUS": "6", "PBS_RESC_MEM": str(2000 * MIB)}, 6, 1600),
        ({"PBS_NUM_PPN": "2", "PBS_RESC_MEM": "2000mb"}, 2, 1600),
        ({"LSB_DJOB_NUMPROC": "5", "LSB_CG_MEMLIMIT": hex(5 * GIB)}, 5, 4096),
        ({"NSLOTS": "4", "SGE_HGR_m_mem_free": "2.500G"}, 4, 2048),
        ({"PBS_JOBID": "7", "PBS_RESC_MEM": "plenty"}, 128, 32768),
    ],
)
def test_the_defaults_are_the_allocations(node, variables, cores, mebibytes):
    node(variables)
    assert (allocation.available_cores(), allocation.available_memory()) == (cores, mebibytes * MIB)


@pytest.mark.parametrize(
    ("cgroups", "files"),
    [
        ("0::/pbs/7/task", {"pbs/7/task/memory.max": "max", "pbs/7/memory.max": 5 * GIB}),
        ("0::/lsf/7", {"lsf/7/memory.high": 5 * GIB, "lsf/8/memory.max": GIB}),
        ("0::/seen/from/the/host", {"memory.max": 5 * GIB}),
        (
            "5:cpu:/other\n4:memory:/sge/7\n0::/",
            {
                "memory/memory.limit_in_bytes": 2**63 - 4096,
                "memory/sge/7/memory.limit_in_bytes": 5 * GIB,
                "memory/other/memory.limit_in_bytes": GIB,
            },
        ),
    ],
)
@pytest.mark.parametrize(("variables", "gibibytes"), [({"LSB_JOBID": "7"}, 4), ({}, 2.5)])
def test_the_budget_follows_the_own_cgroup(node, cgroups, files, variables, gibibytes):
    node(variables, cgroups, files)
    assert allocation.available_memory() == gibibytes * GIB


def test_the_budget_follows_ulimit():
    program = "from daskclust.runtime.allocation import *; print(available_memory())"
    script = f'ulimit -S -m {1000 * 1024}; exec "$0" -c "{program}"'
    variables = os.environ | {"PBS_JOBID": "7"}
    printed = subprocess.check_output(["bash", "-c", script, sys.executable], env=variables)
    assert int(printed) == 800 * MIB
