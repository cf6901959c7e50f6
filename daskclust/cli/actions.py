"""What the commands do: turn options into a workflow and a config, and run them."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import click

from daskclust.cli.display import show_input, show_plan, show_result
from daskclust.cli.progress import showing_progress
from daskclust.errors import shown
from daskclust.inputs.options import Preprocess
from daskclust.validation import build
from daskclust.workflow.config import Config
from daskclust.workflow.loader import load
from daskclust.workflow.runner import plan_workflow, run_workflow
from daskclust.workflow.schema import Input, Output, Workflow


def run_file(path: Path, overwrite: bool, **given: Any) -> None:
    workflow = load(Workflow, path)
    output = build(Output, dict(workflow.output) | _take_output(given))
    _run(workflow.model_copy(update={"output": output}), _take_config(given), overwrite)


def check_file(path: Path, **given: Any) -> None:
    workflow, config = load(Workflow, path), _take_config(given)
    with showing_progress():
        plans = plan_workflow(workflow, config, announce=show_input)
    for plan in plans:
        show_plan(plan)
    click.echo(f"{path} is valid.")


def inspect(**given: Any) -> None:
    source = build(Input, _take(given, Input.model_fields))
    show_input(source.opened(build(Preprocess, _take(given, list(given)))).describe(), in_full=True)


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
    with showing_progress():
        summary = run_workflow(workflow, config, overwrite, announce=show_input)
    if summary is None:
        click.echo(f"Nothing to do: {shown(workflow.output.path)} holds this result already.")
    else:
        show_result(summary, shown(workflow.output.path))


def _take_output(given: dict[str, Any]) -> dict[str, Any]:
    given["path"] = given.pop("output")
    return _take(given, Output.model_fields)


def _take_config(given: dict[str, Any]) -> Config:
    path = given.pop("config")
    from_file = dict(load(Config, path)) if path else {}
    return build(Config, from_file | _take(given, Config.model_fields))


def _take(given: dict[str, Any], keys: Iterable[str]) -> dict[str, Any]:
    """Remove these keys, and return those that have a value."""
    return {key: value for key in keys if (value := given.pop(key, None)) is not None}
