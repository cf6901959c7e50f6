"""Sorts the options that a command was given into a workflow and a config."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from daskclust.cluster.config import Config
from daskclust.validation import build
from daskclust.workflow.loader import load
from daskclust.workflow.overrides import override_value
from daskclust.workflow.schema import Workflow
from daskclust.workflow.sections import Output

_CONFIG = "config."


def take_workflow(path: Path, given: dict[str, Any]) -> Workflow:
    workflow = load(
        Workflow, path, [each for each in given["overrides"] if not each.startswith(_CONFIG)]
    )
    output = build(Output, dict(workflow.output) | take_output(given))
    return workflow.model_copy(update={"output": output})


def take_output(given: dict[str, Any]) -> dict[str, Any]:
    given["path"] = given.pop("output", None)
    return take(given, Output.model_fields)


def take_config(given: dict[str, Any]) -> Config:
    path, options = given.pop("config"), take(given, Config.model_fields)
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


def take(given: dict[str, Any], keys: Iterable[str]) -> dict[str, Any]:
    """Remove these keys, and return those that have a value."""
    return {key: value for key in keys if (value := given.pop(key, None)) is not None}


def _as_given(config: Config) -> dict[str, Any]:
    values = {key: getattr(config, key) for key in config.model_fields_set}
    return values | ({"wait": f"{config.wait}s"} if config.wait else {})
