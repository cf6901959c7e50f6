"""Builds workflows and configs from YAML or from options, and points at their mistakes."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError
from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, SequenceNode

from daskclust.data.inputs import require_exists
from daskclust.errors import InputError, did_you_mean, spelling_hint
from daskclust.estimator import complaint
from daskclust.workflow.sections import Section

S = TypeVar("S", bound=Section)
Location = Sequence[str | int]

LARGEST_FILE_BYTES = 2**20


def load(kind: type[S], path: Path) -> S:
    require_exists(path)
    if path.is_dir() or path.stat().st_size > LARGEST_FILE_BYTES:
        raise InputError(f"{path} is not a YAML file of at most {LARGEST_FILE_BYTES:,} bytes.")
    # The pure loader follows YAML 1.2, in which 1e-6 is a number and NO is text.
    yaml = YAML(typ="safe", pure=True)
    try:
        root, values = yaml.compose(path), yaml.load(path)
    except MarkedYAMLError as error:
        raise InputError(_excerpt(path, error.problem_mark, f"{error.problem}.")) from None
    except (YAMLError, ValueError, RecursionError) as error:
        raise InputError(f"{path} is not readable YAML: {error}") from None
    if not isinstance(values, dict):
        raise InputError(f"{path} should hold the keys {', '.join(kind.model_fields)}.")
    try:
        return kind.model_validate(values, context={"folder": path.parent})
    except ValidationError as error:
        location, message = _first_mistake(error)
        raise InputError(_excerpt(path, _mark(root, location), message)) from None


def build(kind: type[S], values: dict[str, Any]) -> S:
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        raise InputError(_first_mistake(error)[1]) from None


def _first_mistake(error: ValidationError) -> tuple[Location, str]:
    problem = error.errors()[0]
    location, context, message = problem["loc"], problem.get("ctx", {}), complaint(problem)
    match problem["type"]:
        case "mistake_at":
            location += (context["key"],)
        case "union_tag_invalid":
            location += ("method",)
            hint = spelling_hint(context["tag"], _quoted(context["expected_tags"]))
            message = f"Unknown method {context['tag']!r}. {hint}"
        case "union_tag_not_found" | "model_attributes_type":
            message = "Each step needs a method, as in '- method: gmm'"
        case "model_type":
            message = "Input should be indented lines of the form 'key: value'"
        case "missing":
            message = "This key is required"
        case _ if isinstance(problem["input"], str):
            message += f". {did_you_mean(problem['input'], _quoted(message))}".rstrip(". ")
    key = next((part for part in reversed(location) if isinstance(part, str)), location[-1])
    return location, f"{key}: {message}{'' if message[-1] in '.?' else '.'}"


def _quoted(text: str) -> list[str]:
    return re.findall("'([^']+)'", text)


def _mark(node: Node, location: Location) -> Any:
    """Where the deepest part of `location` that the file holds begins."""
    mark = node.start_mark
    for part in location:
        if isinstance(node, SequenceNode) and isinstance(part, int):
            node = node.value[part]
            mark = node.start_mark
        elif isinstance(node, MappingNode):
            for key, value in node.value:
                if key.value == str(part):
                    node, mark = value, key.start_mark
    return mark


def _excerpt(path: Path, mark: Any, message: str) -> str:
    lines = [*path.read_text(encoding="utf-8-sig", errors="replace").split("\n"), ""]
    line = lines[min(mark.line, len(lines) - 1)]
    return f"{path}, line {mark.line + 1}: {message}\n    {line}\n    {' ' * mark.column}^"
