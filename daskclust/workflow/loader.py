"""Builds workflows and configs from YAML, and points at their mistakes."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, SequenceNode

from daskclust.errors import InputError
from daskclust.locations import require_exists
from daskclust.validation import Place, Section, first_mistake
from daskclust.workflow.overrides import override_value

LARGEST_FILE_BYTES = 2**18
DEEPEST, MOST_VALUES = 16, 100_000


def load[S: Section](kind: type[S], path: Path, overrides: Sequence[str] = ()) -> S:
    """Each override is written as key=value, with dots between nested keys."""
    require_exists(path)
    if path.is_dir() or path.stat().st_size > LARGEST_FILE_BYTES:
        raise InputError(f"{path} is not a YAML file of at most {LARGEST_FILE_BYTES:,} bytes.")
    # The pure loader follows YAML 1.2, in which 1e-6 is a number and NO is text.
    yaml = YAML(typ="safe", pure=True)
    try:
        _require_plain(path, root := yaml.compose(path))
        values = yaml.load(path)
    except InputError:
        raise
    except MarkedYAMLError as error:
        raise InputError(_excerpt(path, error.problem_mark, f"{error.problem}.")) from None
    except (YAMLError, ValueError, RecursionError) as error:
        raise InputError(f"{path} is not readable YAML: {error}") from None
    if not isinstance(values, dict):
        raise InputError(f"{path} should hold the keys {', '.join(kind.model_fields)}.")
    changed = {override_value(values, each): each for each in overrides}
    try:
        return kind.model_validate(values, context={"folder": path.parent})
    except ValidationError as error:
        location, message = first_mistake(error)
        for place, override in changed.items():
            if place[-1] in location and place[0] == location[0]:
                raise InputError(f"--set {override}: {message}") from None
        raise InputError(_excerpt(path, _mark(root, location), message)) from None


def _require_plain(path: Path, root: Node) -> None:
    """Aliases of aliases can stand for billions of values in a few lines."""
    pending, count = [(root, 0)], 0
    while pending:
        node, depth = pending.pop()
        count += 1
        if depth > DEEPEST or count > MOST_VALUES:
            raise InputError(
                f"{path} nests over {DEEPEST} deep, or holds over {MOST_VALUES:,} values with its "
                "aliases written out. Simplify it."
            )
        if isinstance(node, MappingNode):
            pending += [(each, depth + 1) for pair in node.value for each in pair]
        elif isinstance(node, SequenceNode):
            pending += [(each, depth + 1) for each in node.value]


def _mark(node: Node, location: Place) -> Any:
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
