"""Tells whether two runs have the same input and parameters."""

import hashlib
import json
import os
from pathlib import Path
from typing import Any

from daskclust.runtime.budget import MIB
from daskclust.workflow.schema import Workflow

# Larger inputs go by place, size and time of change, because reading them costs a pass.
LARGEST_HASHED_BYTES = 256 * MIB


def fingerprint(workflow: Workflow) -> str:
    source = workflow.input
    description = {
        "input": source and source.model_dump() | {"path": _identity(source.path)},
        "preprocess": workflow.preprocess.model_dump(),
        "steps": [
            [
                workflow.subfolder(step),
                step.method,
                step.settings(workflow.seed),
                step.files,
                [_identity(source) for source in step.sources],
            ]
            for step in workflow.steps
        ],
    }
    return hashlib.sha256(json.dumps(description, sort_keys=True).encode()).hexdigest()


def _identity(path: Path) -> Any:
    if not path.exists():  # a built-in example
        return str(path)
    tree = os.walk(path, followlinks=True)
    files = sorted(Path(top, name) for top, _, names in tree for name in names) or [path]
    stats = [file.stat() for file in files]
    if sum(stat.st_size for stat in stats) > LARGEST_HASHED_BYTES:
        return [str(path.resolve()), [(stat.st_size, stat.st_mtime_ns) for stat in stats]]
    return {str(file.relative_to(path)): _digest(file) for file in files if file.is_file()}


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
