import os
import socket
import subprocess
from contextlib import chdir
from pathlib import Path

import dask
import numpy as np
import pytest
from distributed import Client, LocalCluster
from runs import (
    assert_private,
    assert_same_labels,
    http_status,
    listening,
    reaches,
    start,
    wait_until,
)
from samples import REPOSITORY, save_zarr

from daskclust import GaussianMixture, InputError
from daskclust.cluster import jobs, watch
from daskclust.cluster.config import Config
from daskclust.cluster.start import activated
from daskclust.cluster.submit import job_script
from daskclust.data import planning
from daskclust.runtime import budget, schedulers

LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}


def test_threads_listen_on_no_socket(flow, daskclust):
    driver = start("run", flow, "-o", "out", "--set", "gmm.max_iter=1000000")
    wait_until(lambda: reaches("out", "gmm: EM"))
    found = listening([driver, *driver.children()])
    driver.terminate()
    assert (found, driver.wait()) == (set(), 143)


def test_local_processes_admit_nobody_without_their_key(flow, daskclust):
    config = ("--set", "config.cluster=processes", "--workers", 1)
    driver = start("run", flow, "-o", "out", *config, "--set", "gmm.max_iter=1000000")
    wait_until(lambda: reaches("out", "gmm"))
    assert_private([driver, *driver.children()], n_servers=3)  # scheduler, nanny and worker
    driver.terminate()
    driver.wait()


def test_a_local_worker_that_closes_itself_is_replaced(tmp_path):
    with (
        dask.config.set({"distributed.deploy.lost-worker-timeout": "0.1s"}),
        activated(Config(cluster="processes", workers=1), tmp_path, tmp_path),
    ):
        client = Client.current()
        (first,) = client.nthreads()
        client.retire_workers([first])
        wait_until(lambda: client.nthreads().keys() - {first})


def test_a_dashboard_is_served_on_request(tmp_path):
    config = Config(cluster="processes", workers=1, dashboard="127.0.0.1:0")
    with activated(config, tmp_path, tmp_path):
        address = Client.current().cluster.scheduler.http_server
        assert http_status((address.address, address.port), "/json/identity.json") == 200


def test_an_existing_cluster_by_its_file_and_what_it_may_lack(flow, daskclust, monkeypatch):
    Path("c.yaml").write_text("cluster: existing\nscheduler_file: s.json\nwait: 1s")
    command = ("run", flow, "--config", "c.yaml", "-o")
    assert "has not appeared" in daskclust(*command, "out", code=2)
    options = {"scheduler_kwargs": {"scheduler_file": "s.json"}, **LOOPBACK}
    with LocalCluster(n_workers=0, **options) as cluster:
        assert "No worker has come for 1 s" in daskclust(*command, "out", code=1)
        cluster.scale(1)
        cluster.wait_for_workers(1)
        daskclust(*command, "out")
        assert_same_labels("out", flow.with_name("laptop"))
        with monkeypatch.context() as patch:
            patch.setattr(watch, "__version__", "9")
            assert "Install version 9" in daskclust(*command, "other", code=2)


def test_tasks_are_sized_to_stay_below_the_pause_of_an_ordinary_worker():
    options = {"n_workers": 1, "processes": False, "protocol": "tcp://", **LOOPBACK}
    with LocalCluster(memory_limit="4GB", **options) as cluster, Client(cluster):
        shares = budget.current_budget()
    fixed = budget.PROCESS_BYTES + budget.LIBRARY_BYTES
    assert 2e9 < fixed + shares.task + shares.resident < 0.8 * 4e9 - shares.resident / 2
    with pytest.raises(InputError, match=r"stops it at 80%.*at least 560"):
        budget._worker_spare(512 * budget.MIB, 0.8)


def test_a_pass_sends_as_few_tasks_for_many_blocks_as_for_few(tmp_path, monkeypatch, on_disk):
    sizes, run = [], schedulers._run_on_cluster
    monkeypatch.setattr(planning, "TASK_BYTES", 1600)
    monkeypatch.setattr(
        schedulers, "_run_on_cluster", lambda *each: sizes.append(len(each[1])) or run(*each)
    )
    with LocalCluster(n_workers=1, **LOOPBACK) as cluster, Client(cluster):
        per_pass = []
        for n_rows in (1000, 10_000):
            X = np.random.default_rng(0).normal(size=(n_rows, 2))
            GaussianMixture(2, tol=0, max_iter=2).fit(save_zarr(tmp_path / f"{n_rows}.zarr", X))
            per_pass.append(sizes[-1])
    assert per_pass[0] == per_pass[1]


def test_a_pbs_job_quotes_its_paths_and_queues_itself_again(flow, daskclust, monkeypatch):
    """A script stands in for qsub."""
    Path("qsub").write_text('#!/bin/sh\necho "$@" >> calls\ncat > job.sh\necho 7.server')
    Path("qsub").chmod(0o755)
    monkeypatch.setenv("PATH", f"{Path.cwd()}:{os.environ['PATH']}")
    Path("c.yaml").write_text("driver: {system: pbs, walltime: 4s}")
    output = "a b;$(touch ran)"
    command = ("submit", flow, "--config", "c.yaml", "-o", output, "--set", "gmm.max_iter=1000000")
    assert daskclust(*command) == "7.server\n"
    assert "queued\n  job      7.server" in daskclust("status", output, code=3)
    assert Path("job.sh").read_text() == daskclust(*command, "--dry-run")
    Path("job.sh").rename("first.sh")
    assert (
        subprocess.run(["bash", "first.sh"], stdin=subprocess.DEVNULL, check=False).returncode
        == 138
    )
    assert "ROUND=1" in Path("calls").read_text()
    assert Path(output, "job.log").exists()
    assert not Path("ran").exists()


@pytest.mark.parametrize("setup", ["set -euo pipefail", "trap 'exit 1' ERR"])
@pytest.mark.parametrize(("system", "requeue"), [("slurm", "scontrol"), ("pbs", "qsub")])
@pytest.mark.parametrize("code", [138, 1])
def test_a_strict_setup_does_not_keep_a_job_from_requeueing(tmp_path, system, requeue, setup, code):
    """A shell function stands in for the batch system's command."""
    driver = {"system": system, "setup": [setup, f"{requeue}() {{ touch requeued; }}"]}
    command = ["sh", "-c", f"exit {code}"]
    with chdir(tmp_path):
        script = job_script(Config(driver=driver), command, "name", tmp_path / "log")
    (tmp_path / "job.sh").write_text(script)
    variables = {"PATH": os.defpath, "SLURM_JOB_ID": "7"}
    done = subprocess.run(["bash", tmp_path / "job.sh"], env=variables, check=False)
    assert (done.returncode, (tmp_path / "requeued").exists()) == (code, code == 138)


def worker_script(system, **job):
    config = Config(cluster=system, job={"cores": 4, "memory": "8GiB", **job})
    options = jobs._job_options(config, Path("keys"))
    return jobs._cluster_class(system).job_cls("tls://a:1", name="0", **options).job_script()


@pytest.mark.parametrize(
    ("system", "requests"),
    [
        ("slurm", ["--cpus-per-task=4", "--mem=8G"]),
        ("pbs", ["ncpus=4:mem=8192MB"]),
        ("moab", ["ncpus=4:mem=8192MB"]),
        ("lsf", ["-n 4", "-M 8589935"]),
        ("sge", ["-pe smp 4", "-l mem_free=2048M"]),
        ("oar", ["/core=4", "-p memcore>=2048"]),
        ("htcondor", ["DaskWorkerCores = 4", f"DaskWorkerMemory = {8 * 2**30}"]),
    ],
)
def test_worker_jobs_request_the_cores_and_memory(system, requests):
    script = worker_script(system)
    assert [each for each in requests if each not in script] == []


def test_a_site_has_its_own_names_for_cores_and_memory():
    script = worker_script("sge", directives=["-pe threads 4", "-l h_rss=2G"])
    assert ("-pe smp" in script, "mem_free" in script, "-pe threads 4" in script) == (0, 0, 1)
    with dask.config.set({"jobqueue.oar.memory-per-core-property-name": "mem_core"}):
        assert "-p mem_core>=2048" in worker_script("oar")


@pytest.mark.parametrize("name", ["slurm", "pbs", "srun"])
def test_the_shipped_configs_plan_and_make_scripts(flow, daskclust, name):
    config = ("--config", REPOSITORY / f"configs/{name}.yaml")
    assert "is valid" in daskclust("check", flow, *config)
    script = daskclust("submit", flow, *config, "-o", "out", "--dry-run")
    subprocess.run(["bash", "-n"], input=script, text=True, check=True)
    assert not Path("out").exists()


def test_no_scheduler_answers(flow, daskclust):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        Path("c.yaml").write_text(
            f"cluster: existing\naddress: 127.0.0.1:{unused.getsockname()[1]}\nwait: 1s"
        )
        assert "No Dask scheduler answers" in daskclust(
            "run", flow, "--config", "c.yaml", "-o", "o", code=2
        )


def test_values_are_overridden(flow, daskclust):
    printed = daskclust("check", flow, "--set", "input.columns=[0, 2]", "--set", "config.workers=1")
    assert "2: 0, 2" in printed
    assert "1 at a time" in printed
    for override, message in [
        ("gmm.tol=-1", "--set gmm.tol=-1: tol"),
        ("steps.gmn.tol=1", "Did you mean 'gmm'"),
        ("sead=1", "Did you mean 'seed'"),
        ("seed", "key=value"),
    ]:
        assert message in daskclust("check", flow, "--set", override, code=2)


@pytest.mark.parametrize("system", ["pbs", "lsf", "sge", "oar", "moab", "htcondor"])
def test_other_batch_systems_are_asked_for_workers(flow, daskclust, monkeypatch, system):
    """Scripts that refuse every job stand in for their commands."""
    for name in ("qsub", "bsub", "oarsub", "msub", "condor_submit", "lsid"):
        Path(name).write_text("#!/bin/sh\necho version 10.1\necho closed today >&2\nexit 1")
        Path(name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{Path.cwd()}:{os.environ['PATH']}")
    Path("c.yaml").write_text(f"cluster: {system}\ninterface: lo")
    reason = "check the keys" if system == "lsf" else "closed today"
    assert f"refused: {reason}" in daskclust("run", flow, "--config", "c.yaml", "-o", "out", code=1)
