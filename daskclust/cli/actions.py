"""What the commands do."""

import json
import os
from contextlib import nullcontext
from importlib import import_module
from pathlib import Path
from typing import Any

import click

from daskclust.cli.batch import SUBMITTED_VARIABLE, local_folder
from daskclust.cli.display import show_input, show_plan, show_result
from daskclust.cli.given import take, take_config, take_output, take_workflow
from daskclust.cluster.config import Config
from daskclust.cluster.ranks import as_rank
from daskclust.errors import InputError, printable, shown
from daskclust.inputs.options import PreprocessOptions
from daskclust.locations import locate
from daskclust.results.folder import REPORT
from daskclust.results.status import clear_status, note_refusal
from daskclust.runtime.display import showing_progress
from daskclust.validation import build
from daskclust.workflow.reporting import redraw_report
from daskclust.workflow.runner import plan_workflow, run_workflow
from daskclust.workflow.schema import Workflow
from daskclust.workflow.scratch import local_parent
from daskclust.workflow.sections import Input

LARGEST_INSPECTED_BYTES = 2**26  # about a second of parsing


def run_file(path: Path, overwrite: bool, force: bool, **given: Any) -> None:
    try:
        _run(take_workflow(path, given), take_config(given), overwrite, force)
    except (InputError, OSError) as error:
        if folder := os.environ.get(SUBMITTED_VARIABLE):
            note_refusal(Path(folder), error)
        raise


def check_file(path: Path, **given: Any) -> None:
    workflow, config = take_workflow(path, given), take_config(given)
    with showing_progress():
        plans = plan_workflow(workflow, config, announce=show_input)
    for plan in plans:
        show_plan(plan)
    for step, *_ in workflow.variants:
        if earlier := [each.text for each in step.references if each.is_step]:
            click.echo(f"{step.title}: planned after {' and '.join(earlier)}")
    click.echo(f"{path} is valid.")


def inspect(**given: Any) -> None:
    source = build(Input, take(given, Input.model_fields))
    data = source.opened(build(PreprocessOptions, take(given, list(given))))
    show_input(data.describe(), in_full=True)
    if not data.has_guesses:
        return
    if sum(file.stat().st_size for file in data.files) > LARGEST_INSPECTED_BYTES:
        click.echo("Only the first rows were seen. A run checks what is left out against all rows.")
        return
    with showing_progress():
        data.check_guesses()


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


def run_step(method: str, overwrite: bool, force: bool, **given: Any) -> None:
    """Each option goes to the section that has a key of its name, and the rest to the step."""
    config = take_config(given)
    values = {
        "input": take(given, Input.model_fields) if "path" in given else None,
        "preprocess": take(given, PreprocessOptions.model_fields),
        "output": take_output(given),
        **take(given, Workflow.model_fields),
        "steps": [{"method": method, **take(given, list(given))}],
    }
    _run(build(Workflow, values), config, overwrite, force)


def _run(workflow: Workflow, config: Config, overwrite: bool, force: bool) -> None:
    folder = workflow.output.folder
    in_ranks = config.cluster == "srun"
    with as_rank(config, local_parent(folder, config)) if in_ranks else nullcontext(True) as drives:
        if not drives:
            return
        with showing_progress():
            summary = run_workflow(workflow, config, show_input, overwrite=overwrite, force=force)
    if summary is None:
        clear_status(local_folder(folder, config))
        click.echo(f"Nothing to do: {shown(folder)} holds this result already.")
    else:
        show_result(summary, shown(folder))
