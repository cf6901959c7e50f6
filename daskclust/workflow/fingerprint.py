"""Tells whether two runs have the same input and parameters."""

import hashlib
import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from daskclust.errors import shown
from daskclust.locations import is_remote
from daskclust.runtime.budget import MIB
from daskclust.workflow.schema import Workflow

# Larger inputs go by place, size and time of change, because reading them costs a pass.
LARGEST_HASHED_BYTES = 256 * MIB
_REMOTE_MARKS = ("size", "ETag", "etag", "md5Hash", "mtime", "LastModified", "created")


def fingerprint(workflow: Workflow, input_fingerprint: str) -> str:
    return _hash(
        {
            "input": [
                workflow.input and workflow.input.model_dump(exclude={"path"}),
                input_fingerprint,
            ],
            "preprocess": workflow.preprocess.model_dump(),
            "output": workflow.output.model_dump(exclude={"path", "report"}),
            "steps": [
                [
                    workflow.subfolder(step),
                    step.method,
                    step.settings(workflow.seed),
                    step.files,
                    files_fingerprint(step.sources),
                ]
                for step in workflow.steps
            ],
        }
    )


def files_fingerprint(paths: Sequence[Path]) -> str:
    local = [file for path in paths if not is_remote(path) for file in _files_in(path)]
    stats = [file.stat() for file in local]
    contents: list[Any]
    if sum(stat.st_size for stat in stats) > LARGEST_HASHED_BYTES:
        contents = [
            (str(f.resolve()), s.st_size, s.st_mtime_ns) for f, s in zip(local, stats, strict=True)
        ]
    else:
        contents = [(file.name, _digest(file)) for file in local]
    return _hash(
        [contents, [_remote_marks(path) if is_remote(path) else path.name for path in paths]]
    )


def _files_in(path: Path) -> list[Path]:
    tree = os.walk(path, followlinks=True)
    files = sorted(Path(top, name) for top, _, names in tree for name in names) or [path]
    return [file for file in files if file.is_file()]


def _remote_marks(path: Any) -> Any:
    entries = (
        path.fs.find(path.path, detail=True) if path.is_dir() else {"": path.fs.info(path.path)}
    )
    return {
        shown(name): [str(info.get(mark)) for mark in _REMOTE_MARKS]
        for name, info in entries.items()
    }


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _hash(description: Any) -> str:
    return hashlib.sha256(json.dumps(description, sort_keys=True).encode()).hexdigest()
