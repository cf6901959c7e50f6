"""Tells whether files have changed, from what their file system records about them."""

import hashlib
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from daskclust.errors import ChangedInputError, shown
from daskclust.locations import ZARR_MARKS, at_once, files_in, is_listed_folder, is_remote

LARGEST_HASHED_BYTES = 2**28
_REMOTE_MARKS = (
    "size",
    "ETag",
    "etag",
    "md5Hash",
    "mtime",
    "LastModified",
    "Last-Modified",
    "created",
)


class Stamp(NamedTuple):
    """The state of a file, or of all the files in a folder, at one moment."""

    path: Path
    state: str

    @staticmethod
    def of(path: Path) -> Stamp:
        if is_remote(path):
            return Stamp(path, hash_of(remote_marks(path)))
        # Programs can restore a file's time of modification, but not that of its status.
        stats = map(Path.stat, files_in(path))
        return Stamp(path, hash_of([(s.st_size, s.st_mtime_ns, s.st_ctime_ns) for s in stats]))


def require_unchanged(stamps: Sequence[Stamp]) -> None:
    for stamp in stamps:
        if Stamp.of(stamp.path) != stamp:
            raise ChangedInputError(
                f"{stamp.path} has been changed or removed since it was opened. Open it again. "
                "To keep a lazy result, compute or store it while its files are as they were."
            )


def remote_marks(path: Any, keys: Sequence[str] = ()) -> dict[str, list[str]]:
    """What a server says about a file, or about each file of a folder and those at `keys` in it."""
    path.fs.invalidate_cache()
    if is_listed_folder(path):
        entries = path.fs.find(path.path, detail=True)
    elif path.exists():
        entries = {"": path.fs.info(path.path)}
    else:  # a web server need not show the folder of a Zarr store
        entries, keys = {}, [*ZARR_MARKS, *keys]
    entries |= zip(keys, at_once(_info, (path / key for key in keys)), strict=True)
    return {
        shown(name): [str(info.get(mark)) for mark in _REMOTE_MARKS]
        for name, info in entries.items()
    }


def _info(path: Any) -> dict[str, Any]:
    try:
        return path.fs.info(path.path)
    except FileNotFoundError:
        return {}


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def hash_of(description: Any) -> str:
    return hashlib.sha256(json.dumps(description, sort_keys=True).encode()).hexdigest()
