"""A run's scratch folder. It outlives a run that is cut off, for the sake of its checkpoints."""

import shutil
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import psutil

from daskclust import __version__
from daskclust.cluster.config import Config
from daskclust.data import checkpoints
from daskclust.data.scratch import remove_unpinned
from daskclust.errors import ChangedInputError, InputError
from daskclust.locations import is_remote, short_name
from daskclust.runtime.disk import writing_to
from daskclust.runtime.stopping import on_stop

_OWNER, _STOPPED, _CHECKPOINTS = "owner", "stopped", "checkpoints"


def scratch_parent(output: Path, config: Config) -> Path:
    parent = config.scratch or (Path.cwd() if is_remote(output) else output.resolve().parent)
    return parent.resolve()


def scratch_folder(output: Path, config: Config) -> Path:
    return scratch_parent(output, config) / f".daskclust-scratch-{short_name(output)}"


@contextmanager
def resuming(folder: Path, fingerprint: str) -> Iterator[bool]:
    """Gives whether it resumes. Checkpoints of other input, parameters or code are removed."""
    owner = f"{fingerprint} {__version__}"
    if not (resumes := _can_resume(folder, owner)):
        _remove(folder)
    remove_unpinned(folder)
    with writing_to(folder):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        (folder / _STOPPED).unlink(missing_ok=True)
        (folder / "new").write_text(f"{owner}\n{socket.gethostname()}\n{psutil.boot_time()}")
    (folder / "new").replace(folder / _OWNER)
    try:
        with checkpoints.kept_in(folder / _CHECKPOINTS), on_stop(partial(_mark_stopped, folder)):
            yield resumes
    except BaseException as error:
        _mark_stopped(folder)
        # A slip such as too little memory must not cost the work of an earlier run.
        if isinstance(error, ChangedInputError) or (isinstance(error, InputError) and not resumes):
            _remove(folder)
        raise
    _remove(folder)


def _can_resume(folder: Path, owner: str) -> bool:
    """Scratch files are not flushed, so the machine that wrote them must have outlived its run."""
    try:
        found_owner, host, boot_time = (folder / _OWNER).read_text().split("\n")
        is_same_boot = abs(float(boot_time) - psutil.boot_time()) <= 60
    except (OSError, ValueError):
        return False
    has_outlived = is_same_boot if host == socket.gethostname() else (folder / _STOPPED).exists()
    return found_owner == owner and has_outlived


def _mark_stopped(folder: Path) -> None:
    with suppress(OSError):  # it must not hide the error that stopped the run
        (folder / _STOPPED).touch()


def _remove(folder: Path) -> None:
    (folder / _OWNER).unlink(missing_ok=True)  # first, so that no half of it is ever trusted
    shutil.rmtree(folder, ignore_errors=True)
