"""The driver as a batch job that queues itself again when its time runs out."""

import re
import shlex
import subprocess
from collections.abc import Sequence
from pathlib import Path
from shutil import which

from daskclust.cluster.config import BATCH_SYSTEMS, Config, DriverJob
from daskclust.errors import ClusterError, InputError
from daskclust.runtime.budget import MIB

# Slurm may send its warning up to a minute early.
WARNING_SECONDS = 60
OUT_OF_TIME = 138  # the exit code after SIGUSR1
# Whatever the user's setup has asked of the shell, it must outlive the run to queue it again.
_SURVIVE_ERRORS = "set +e; trap - ERR"
_SUBMIT_COMMANDS = {"slurm": ["sbatch", "--parsable"], "pbs": ["qsub"]}


def batch_system(config: Config) -> str:
    implied = {"srun": "slurm"}.get(config.cluster, config.cluster)
    system = config.driver.system or (implied if implied in BATCH_SYSTEMS else "slurm")
    if system not in _SUBMIT_COMMANDS or (config.cluster == "srun" and system != "slurm"):
        raise InputError(
            f"submit cannot write a {system} job for this config. "
            "Call daskclust run from a script of your own."
        )
    return system


def job_script(config: Config, command: Sequence[str], name: str, log: Path) -> str:
    if re.search(r"[\r\n\\]", str(log)):
        raise InputError(f"A batch system cannot write to {str(log)!r}. Choose a plainer folder.")
    write = _slurm_script if batch_system(config) == "slurm" else _pbs_script
    name = "daskclust-" + re.sub(r"[^A-Za-z0-9_.-]", "_", name)[:40]
    tasks = (config.workers or 3) + 1 if config.cluster == "srun" else 1
    enter = f"cd {shlex.quote(str(Path.cwd()))} || exit"
    setup = [enter, *config.driver.setup, _SURVIVE_ERRORS]
    lines = write(config.driver, tasks, name, log, setup, shlex.join(command))
    return "\n".join(["#!/bin/bash", *lines, ""])


def submit(config: Config, script: str) -> str:
    """Returns the job's id."""
    command = _SUBMIT_COMMANDS[batch_system(config)]
    if not which(command[0]):
        raise InputError(f"{command[0]} is not found. Submit from a login node, or use --dry-run.")
    done = subprocess.run(command, input=script, capture_output=True, text=True, check=False)
    if done.returncode:
        raise ClusterError(f"{command[0]} refused the job: {done.stderr.strip()}")
    return done.stdout.strip().split(";")[0]


def _slurm_script(
    job: DriverJob, tasks: int, name: str, log: Path, setup: list[str], command: str
) -> list[str]:
    memory = (
        f"--mem={job.memory // MIB}M"
        if tasks == 1
        else f"--mem-per-cpu={job.memory // MIB // job.cores}M"
    )
    directives = [
        f"--job-name={name}",
        f"--output={shlex.quote(str(log).replace('%', '%%'))}",
        "--open-mode=append",
        f"--ntasks={tasks}",
        f"--cpus-per-task={job.cores}",
        memory,
        f"--time={job.clock_time}",
        f"--signal=B:USR1@{_warning(job)}",
        "--requeue",
        *([f"--partition={job.queue}"] if job.queue else []),
        *([f"--account={job.account}"] if job.account else []),
        *job.directives,
    ]
    launcher = f"srun --cpus-per-task={job.cores} " if tasks > 1 else ""
    return [
        *(f"#SBATCH {each}" for each in directives),
        *setup,
        f"{launcher}{command} &",
        "run=$!",
        "trap 'kill -USR1 $run' USR1",
        "trap 'kill -TERM $run' TERM",
        "wait $run",
        "wait $run  # a signal ends the first wait early",
        "code=$?",
        f"if (( code == {OUT_OF_TIME} && ${{SLURM_RESTART_COUNT:-0}} < {job.requeues} )); then",
        '    scontrol requeue "$SLURM_JOB_ID"',
        "fi",
        "exit $code",
    ]


def _pbs_script(
    job: DriverJob, _: int, name: str, log: Path, setup: list[str], command: str
) -> list[str]:
    """PBS gives no warning, and lets no user requeue. The job times itself and submits a copy."""
    seconds = round(job.walltime) - _warning(job)
    directives = [
        f"-N {name}",
        "-j oe",
        "-o /dev/null",
        f"-l select=1:ncpus={job.cores}:mem={job.memory // MIB}mb",
        f"-l walltime={job.clock_time}",
        *([f"-q {job.queue}"] if job.queue else []),
        *([f"-A {job.account}"] if job.account else []),
        *job.directives,
    ]
    return [
        *(f"#PBS {each}" for each in directives),
        f"exec >>{shlex.quote(str(log))} 2>&1",
        'script=$(realpath "$0")',
        *setup,
        f"export DASKCLUST_JOB_MEMORY={job.memory // MIB}",
        f"timeout --foreground --preserve-status --signal=USR1 {seconds} {command}",
        "code=$?",
        f"if (( code == {OUT_OF_TIME} && ${{ROUND:-0}} < {job.requeues} )); then",
        '    qsub -v "ROUND=$((${ROUND:-0} + 1))" "$script"',
        "fi",
        "exit $code",
    ]


def _warning(job: DriverJob) -> int:
    return round(min(WARNING_SECONDS, job.walltime / 4))
