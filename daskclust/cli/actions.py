"""What the commands do: turn options into a workflow and a config, and run them."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import click

from daskclust.cli.display import show_plan, show_summary, showing_progress
from daskclust.workflow.config import Config
from daskclust.workflow.loader import build, load
from daskclust.workflow.runner import plan_workflow, run_workflow
from daskclust.workflow.schema import Input, Preprocess, Workflow


def run_file(path: Path, output: Path | None, overwrite: bool, **given: Any) -> None:
    workflow = load(Workflow, path)
    if output:
        workflow = workflow.model_copy(update={"output": output.expanduser()})
    _run(workflow, _take_config(given), overwrite)


def check_file(path: Path, **given: Any) -> None:
    workflow, config = load(Workflow, path), _take_config(given)
    with showing_progress():
        plans = plan_workflow(workflow, config)
    for plan in plans:
        show_plan(plan)
    click.echo(f"{path} is valid.")


def run_step(method: str, overwrite: bool, **given: Any) -> None:
    """Each option goes to the section that has a key of its name, and the rest to the step."""
    config = _take_config(given)
    values = {
        "input": _take(given, Input.model_fields) or None,
        "preprocess": _take(given, Preprocess.model_fields),
        **_take(given, Workflow.model_fields),
        "steps": [{"method": method, **_take(given, list(given))}],
    }
    _run(build(Workflow, values), config, overwrite)


def _run(workflow: Workflow, config: Config, overwrite: bool) -> None:
    with showing_progress():
        summaries = run_workflow(workflow, config, overwrite)
    if summaries is None:
        click.echo(f"Nothing to do: {workflow.output} holds this result already.")
        return
    for title, summary in summaries.items():
        show_summary(title, summary)
    click.echo(f"Wrote {workflow.output}")


def _take_config(given: dict[str, Any]) -> Config:
    path = given.pop("config")
    from_file = load(Config, path).model_dump(exclude_none=True) if path else {}
    return build(Config, from_file | _take(given, Config.model_fields))


def _take(given: dict[str, Any], keys: Iterable[str]) -> dict[str, Any]:
    """Remove these keys, and return those that have a value."""
    return {key: value for key in keys if (value := given.pop(key, None)) is not None}
