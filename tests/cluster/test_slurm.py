"""Against a real Slurm. Run them with: .ci/slurm pytest -n0 -m slurm"""

import subprocess
from pathlib import Path

import psutil
import pytest
from runs import COMMAND, assert_private, assert_same_labels, listening, reaches, start, wait_until

pytestmark = pytest.mark.slurm

WORKERS = "cluster: slurm\nworkers: 2\njob: {cores: 1, memory: 1GiB, walltime: 10m}\n"


def slurm(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()


def jobs():
    return slurm("squeue", "--noheader", "--format=%i")


def our_processes():
    """The namespace holds no other Python than these tests and their runs."""
    found = psutil.process_iter(["cmdline"])
    return [
        p
        for p in found
        if any(part.startswith("daskclust") for part in (p.info["cmdline"] or [])[:3])
    ]


@pytest.fixture(autouse=True)
def empty_queue():
    slurm("scancel", "--partition=test")
    wait_until(lambda: not jobs())


def test_worker_jobs_are_private_and_replaced(flow, daskclust):
    Path("c.yaml").write_text(WORKERS + "scratch: it's scratch")
    command = ("run", flow, "--config", "c.yaml", "-o", "out")
    driver = start(*command, "--set", "gmm.max_iter=1000000")
    wait_until(lambda: reaches("out", "gmm: EM") and len(listening(our_processes())) == 6)
    assert_private(our_processes(), n_servers=3)
    slurm("scancel", "--signal=KILL", "--full", lost := jobs()[0])
    wait_until(lambda: len(set(jobs()) - {lost}) == 2)
    driver.terminate()
    assert driver.wait(timeout=30) == 143
    wait_until(lambda: not jobs(), seconds=30)
    assert start(*command).wait() == 0
    assert_same_labels("out", flow.with_name("laptop"))


def test_worker_jobs_that_cannot_start_are_explained(flow, daskclust):
    Path("c.yaml").write_text(WORKERS.replace("10m", "10m, setup: [echo no such module, exit]"))
    command = ("run", flow, "--config", "c.yaml", "-o", "out")
    assert "no such module" in daskclust(*command, code=1)
    assert "refused" in daskclust(*command, "--set", "config.job.queue=absent", code=1)


@pytest.mark.parametrize("cluster", ["threads", "srun\nworkers: 2"])
def test_a_submitted_job_is_requeued_and_goes_on(flow, daskclust, cluster):
    driver = "{memory: 1GiB, walltime: 10m, setup: [set -euo pipefail]}"
    Path("c.yaml").write_text(f"cluster: {cluster}\ndriver: {driver}")
    output = "100% it's out"
    job = daskclust("submit", flow, "--config", "c.yaml", "-o", output).strip()
    wait_until(lambda: reaches(output, "gmm: start"))
    slurm("scancel", "--batch", "--signal=USR1", job)  # what Slurm sends before the time limit
    wait_until(lambda: not jobs())
    assert "Restarts=1" in slurm("scontrol", "show", "job", job)
    assert "Stopped by SIGUSR1" in Path(output, "job.log").read_text()
    assert daskclust("status", output).startswith("finished")
    assert_same_labels(output, flow.with_name("laptop"))


def test_all_ranks_of_an_srun(flow, daskclust):
    Path("c.yaml").write_text("cluster: srun")
    command = ["srun", "-n", "3", *COMMAND, "run", flow, "--config", "c.yaml", "-o", "out"]
    ranks = psutil.Popen([*command, "--set", "gmm.max_iter=1000000"])
    wait_until(lambda: reaches("out", "gmm: EM"))
    assert_private(our_processes(), n_servers=3)
    slurm("scancel", "--signal=TERM", *jobs())
    assert ranks.wait(timeout=30) == 143
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "Traceback" not in done.stderr
    assert_same_labels("out", flow.with_name("laptop"))
    assert not list(Path().glob(".daskclust*"))
