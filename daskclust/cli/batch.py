"""The commands for runs that nobody watches: submit and status."""

import sys
from pathlib import Path
from typing import Any

import click

from daskclust.cli.display import show_result, show_status
from daskclust.cli.given import take_config, take_workflow
from daskclust.cli.options import EXIT_FAILURE, EXIT_UNFINISHED
from daskclust.cluster.config import Config
from daskclust.cluster.submit import job_script, submit
from daskclust.data.permissions import barriers_of, make_folder
from daskclust.errors import InputError, shown
from daskclust.locations import locate
from daskclust.results.folder import read_summary
from daskclust.results.lock import is_locked
from daskclust.results.remote import result_folder
from daskclust.results.status import current_status, queueing
from daskclust.runtime.settings import configure
from daskclust.workflow.jobs import jobs_of, read_paths
from daskclust.workflow.scratch import local_parent

JOB_LOG = "job.log"
SUBMITTED_VARIABLE = "DASKCLUST_SUBMITTED"  # holds the folder of the status


def submit_file(
    path: Path, arguments: list[str], dry_run: bool, overwrite: bool, force: bool, **given: Any
) -> None:
    workflow, config = take_workflow(path, given), take_config(given)
    folder = local_folder(workflow.output.folder, config)
    if any("://" in each and shown(each) != each for each in arguments):
        raise InputError(
            "A job script would keep the credentials in this URL. Use the environment."
        )
    jobs = jobs_of(workflow)
    for data in (job.opened for job in jobs if not job.step.basis):
        data.check_options()  # to fail now, not after the queue
    marker = f"{SUBMITTED_VARIABLE}={folder}"
    command = ["env", marker, sys.executable, "-m", "daskclust", "run", *arguments]
    script = job_script(config, command, workflow.output.folder.name, folder / JOB_LOG)
    if dry_run:
        click.echo(script, nl=False)
        return
    if is_locked(folder):
        raise InputError(f"Another run is writing to {workflow.output.folder}. Wait for it.")
    # The job's log will name columns, and may quote values.
    make_folder(folder, barriers_of(read_paths(jobs)))
    with queueing(folder) as note_job:
        note_job(job := submit(config, script))
    click.echo(job)


def status(path: str, **given: Any) -> int:
    """Returns the exit code."""
    folder = locate(path)
    local = local_folder(folder, take_config(given))
    if found := current_status(local):
        show_status(found)
        return EXIT_UNFINISHED if found.state in ("queued", "running") else EXIT_FAILURE
    summary = read_summary(folder)
    click.echo("finished")
    if "steps" in summary or "cluster_sizes" in summary:  # and not a model alone
        show_result(summary, shown(folder))
    return 0


def local_folder(output: Path, config: Config) -> Path:
    with configure(scratch=local_parent(output, config)):
        return result_folder(output, []).local.resolve()
