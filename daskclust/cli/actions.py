"""What the commands do: turn options into a workflow and a config, and run them."""

import json
import os
import sys
from collections.abc import Iterable
from contextlib import nullcontext
from importlib import import_module
from pathlib import Path
from typing import Any

import click

from daskclust.cli.display import printable, show_input, show_plan, show_result, show_status
from daskclust.cli.options import EXIT_FAILURE, EXIT_UNFINISHED
from daskclust.cli.progress import showing_progress
from daskclust.cluster.config import Config
from daskclust.cluster.ranks import as_rank
from daskclust.cluster.submit import job_script, submit
from daskclust.errors import InputError, shown
from daskclust.inputs.options import Preprocess
from daskclust.locations import locate
from daskclust.results.folder import REPORT, is_locked, read_summary
from daskclust.results.remote import result_folder
from daskclust.results.status import clear_status, current_status, note_refusal, queueing
from daskclust.runtime.settings import configure
from daskclust.validation import build
from daskclust.workflow.loader import load
from daskclust.workflow.overrides import override_value
from daskclust.workflow.reporting import redraw_report
from daskclust.workflow.runner import plan_workflow, run_workflow
from daskclust.workflow.schema import Input, Output, Workflow
from daskclust.workflow.scratch import scratch_parent

JOB_LOG = "job.log"
SUBMITTED_VARIABLE = "DASKCLUST_SUBMITTED"  # holds the folder of the status
_CONFIG = "config."


def run_file(path: Path, overwrite: bool, **given: Any) -> None:
    try:
        _run(_take_workflow(path, given), _take_config(given), overwrite)
    except (InputError, OSError) as error:
        if folder := os.environ.get(SUBMITTED_VARIABLE):
            note_refusal(Path(folder), error)
        raise


def check_file(path: Path, **given: Any) -> None:
    workflow, config = _take_workflow(path, given), _take_config(given)
    with showing_progress():
        plans = plan_workflow(workflow, config, announce=show_input)
    for plan in plans:
        show_plan(plan)
    click.echo(f"{path} is valid.")


def submit_file(
    path: Path, arguments: list[str], dry_run: bool, overwrite: bool, **given: Any
) -> None:
    workflow, config = _take_workflow(path, given), _take_config(given)
    folder = _local_folder(workflow.output.folder, config)
    if any("://" in each and shown(each) != each for each in arguments):
        raise InputError(
            "A job script would keep the credentials in this URL. Use the environment."
        )
    if workflow.input and not any(step.model_folder for step in workflow.steps):
        workflow.input.opened(workflow.preprocess).describe()  # to fail now, not after the queue
    marker = f"{SUBMITTED_VARIABLE}={folder}"
    command = ["env", marker, sys.executable, "-m", "daskclust", "run", *arguments]
    script = job_script(config, command, workflow.output.folder.name, folder / JOB_LOG)
    if dry_run:
        click.echo(script, nl=False)
        return
    if is_locked(folder):
        raise InputError(f"Another run is writing to {workflow.output.folder}. Wait for it.")
    with queueing(folder) as note_job:
        note_job(job := submit(config, script))
    click.echo(job)


def status(path: str, **given: Any) -> int:
    """Returns the exit code."""
    folder = locate(path)
    local = _local_folder(folder, _take_config(given))
    if found := current_status(local):
        show_status(found)
        return EXIT_UNFINISHED if found.state in ("queued", "running") else EXIT_FAILURE
    summary = read_summary(folder)
    click.echo("finished")
    if "steps" in summary or "cluster_sizes" in summary:  # and not a model alone
        show_result(summary, shown(folder))
    return 0


def inspect(**given: Any) -> None:
    source = build(Input, _take(given, Input.model_fields))
    show_input(source.opened(build(Preprocess, _take(given, list(given)))).describe(), in_full=True)


def report(path: str, figures: Path | None, ending: str | None, animate: Path | None) -> None:
    if ending and not figures:
        raise InputError("--format is that of the saved figures. Add --figures FOLDER.")
    if animate and animate.suffix.lower() != ".gif":
        raise InputError(f"The animation is a GIF, so {animate} should end in .gif.")
    folder, drawing = locate(path), import_module("daskclust.report.figures")
    redraw_report(folder)
    written = [
        folder / REPORT,
        *(drawing.save_figures(folder, figures, ending or "png") if figures else ()),
    ]
    if animate:
        drawing.save_animation(folder, animate)
        written.append(animate)
    click.echo("\n".join(f"Wrote {printable(shown(each))}" for each in written))


def schema(kind: str) -> None:
    click.echo(
        json.dumps((Workflow if kind == "workflow" else Config).model_json_schema(), indent=2)
    )


def run_step(method: str, overwrite: bool, **given: Any) -> None:
    """Each option goes to the section that has a key of its name, and the rest to the step."""
    config = _take_config(given)
    values = {
        "input": _take(given, Input.model_fields) or None,
        "preprocess": _take(given, Preprocess.model_fields),
        "output": _take_output(given),
        **_take(given, Workflow.model_fields),
        "steps": [{"method": method, **_take(given, list(given))}],
    }
    _run(build(Workflow, values), config, overwrite)


def _run(workflow: Workflow, config: Config, overwrite: bool) -> None:
    folder = workflow.output.folder
    in_ranks = config.cluster == "srun"
    with (
        as_rank(config, scratch_parent(folder, config)) if in_ranks else nullcontext(True) as drives
    ):
        if not drives:
            return
        with showing_progress():
            summary = run_workflow(workflow, config, overwrite, announce=show_input)
    if summary is None:
        clear_status(_local_folder(folder, config))
        click.echo(f"Nothing to do: {shown(folder)} holds this result already.")
    else:
        show_result(summary, shown(folder))


def _local_folder(output: Path, config: Config) -> Path:
    with configure(scratch=scratch_parent(output, config)):
        return result_folder(output, []).local.resolve()


def _take_workflow(path: Path, given: dict[str, Any]) -> Workflow:
    workflow = load(
        Workflow, path, [each for each in given["overrides"] if not each.startswith(_CONFIG)]
    )
    output = build(Output, dict(workflow.output) | _take_output(given))
    return workflow.model_copy(update={"output": output})


def _take_output(given: dict[str, Any]) -> dict[str, Any]:
    given["path"] = given.pop("output", None)
    return _take(given, Output.model_fields)


def _take_config(given: dict[str, Any]) -> Config:
    path, options = given.pop("config"), _take(given, Config.model_fields)
    changes = [
        each.removeprefix(_CONFIG)
        for each in given.pop("overrides", ())
        if each.startswith(_CONFIG)
    ]
    if path:
        return build(Config, _as_given(load(Config, path, changes)) | options)
    for change in changes:
        override_value(options, change)
    return build(Config, options)


def _as_given(config: Config) -> dict[str, Any]:
    values = {key: getattr(config, key) for key in config.model_fields_set}
    return values | ({"wait": f"{config.wait}s"} if config.wait else {})


def _take(given: dict[str, Any], keys: Iterable[str]) -> dict[str, Any]:
    """Remove these keys, and return those that have a value."""
    return {key: value for key in keys if (value := given.pop(key, None)) is not None}
