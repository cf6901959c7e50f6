"""Local paths and fsspec URLs, which the rest of the package treats alike."""

import glob
import hashlib
import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, cast
from uuid import uuid4

from daskclust.errors import InputError, did_you_mean, shown

WINE_EXAMPLE = "example:wine"
RESULT_MARKS = SUMMARY, RECORD = "summary.json", ".daskclust-files.json"  # of a result folder
LABELS, FINEST = "labels.zarr", "finest.zarr"  # its arrays that another run may start from
ZARR_MARKS = ("zarr.json", ".zarray", ".zgroup")
REQUESTS_AT_ONCE = 32
_HTTP_REFUSALS = (400, 401, 403, 405)


def locate(place: str | os.PathLike[str], **storage_options: Any) -> Path:
    """A local path, or an fsspec URL that acts as one."""
    if "://" not in str(place):
        return Path(os.path.expanduser(place))  # noqa: PTH111 - pathlib raises for an unknown user
    from upath import UPath  # noqa: PLC0415 - slow to import

    try:
        path = UPath(place, **storage_options)
        path.fs.invalidate_cache()  # fsspec would remember sizes and listings for ever
    except (ImportError, ValueError) as error:
        raise InputError(f"{place} cannot be opened: {error}") from None
    return Path(path.path) if path.protocol in ("file", "local") else cast(Path, path)


def locate_on(filesystem: Any, path: str) -> Path:
    """A path on an fsspec file system, with that system's storage options."""
    options = {k: v for k, v in filesystem.storage_options.items() if k != "asynchronous"}
    inner = getattr(filesystem, "sync_fs", None)  # Zarr wraps one that is not asynchronous
    return locate_on(inner, path) if inner else locate(filesystem.unstrip_protocol(path), **options)


def is_remote(path: Path) -> bool:
    return "://" in str(path)


def absolute(path: Path) -> Path:
    """As a worker in another folder finds it. A link keeps its name, which tells its format."""
    if is_remote(path) or str(path) == WINE_EXAMPLE:
        return path
    return path.parent.resolve() / path.name if path.is_symlink() else path.resolve()


def real(path: Path) -> Path:
    """The same for all names of one file."""
    return path if is_remote(path) else path.resolve()


def short_name(path: Path) -> str:
    """By which a later run finds what an earlier one has left for this path."""
    return hashlib.sha256(shown(real(path)).encode()).hexdigest()[:12]


def zarr_store(path: Any) -> Any:
    """What Zarr opens. A URL keeps its storage options, such as credentials."""
    if not is_remote(path):
        return path.resolve()
    from zarr.storage import FsspecStore  # noqa: PLC0415 - slow to import

    return FsspecStore.from_url(str(path), dict(path.storage_options), read_only=True)


def files_in(path: Path) -> list[Path]:
    """A local file itself, or all the files below a folder, in a fixed order."""
    tree = os.walk(path, followlinks=True)
    files = sorted(Path(top, name) for top, _, names in tree for name in names) or [path]
    return [file for file in files if file.is_file()]


@contextmanager
def unless_unlisted() -> Iterator[None]:
    """Give up if a server shows no listing, as it may do while it serves the files themselves."""
    try:
        yield
    except Exception as error:
        is_refusal = isinstance(error, FileNotFoundError | PermissionError | NotImplementedError)
        if not (is_refusal or getattr(error, "status", None) in _HTTP_REFUSALS):
            raise


def is_listed_folder(path: Path) -> bool:
    with unless_unlisted():
        return path.is_dir()
    return False


def remove_file(path: Any) -> None:
    """If it exists. For a URL, `unlink` would take a name such as o[1] for a pattern."""
    with suppress(FileNotFoundError):
        if is_remote(path):
            path.fs.rm_file(path.path)
        else:
            path.unlink()


def remove_tree(path: Any) -> None:
    """A folder with all that is in it, if it exists."""
    if not is_remote(path):
        shutil.rmtree(path, ignore_errors=True)
        return
    path.fs.invalidate_cache()
    entries = path.fs.find(path.path, withdirs=True, detail=True)
    folders = {name for name, entry in entries.items() if entry["type"] == "directory"}
    if any(map(glob.has_magic, files := sorted(entries.keys() - folders))):
        at_once(path.fs.rm_file, files)
    elif files:
        path.fs.rm(files)  # in few requests, but it takes a name such as o[1] for a pattern
    for folder in [] if path.fs.async_impl else sorted(folders, reverse=True):
        with suppress(OSError, ValueError):
            path.fs.rmdir(folder)


def names_in(folder: Any) -> list[str]:
    """Of the files and folders in it now. There are none if it does not exist."""
    with suppress(FileNotFoundError):
        if not is_remote(folder):
            return [entry.name for entry in folder.iterdir()]
        folder.fs.invalidate_cache()
        entries = folder.fs.ls(folder.path, detail=False)
        return [entry.rstrip("/").rpartition("/")[2] for entry in entries]
    return []


def write_whole(path: Any, content: bytes) -> None:
    """The file appears with all of its content, or not at all."""
    if is_remote(path) and path.fs.async_impl:  # an object store, which has no folders
        path.fs.pipe_file(path.path, content)
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    with (unfinished := path.with_name(uuid4().hex)).open("wb") as file:
        file.write(content)
    if is_remote(path):
        path.fs.mv(unfinished.path, path.path)
    else:
        unfinished.replace(path)


def at_once(request: Callable[..., Any], *arguments: Iterable[Any]) -> list[Any]:
    """Like `map`, for requests that mostly wait for a server."""
    with ThreadPoolExecutor(REQUESTS_AT_ONCE) as threads:
        return list(threads.map(request, *arguments))


def require_exists(path: Path) -> None:
    if not path.exists():
        neighbors = () if is_remote(path) else (entry.name for entry in path.parent.glob("*"))
        raise InputError(f"{path} does not exist. {did_you_mean(path.name, neighbors)}".strip())
