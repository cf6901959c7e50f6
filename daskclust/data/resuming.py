"""A scratch folder that outlives a run that is cut off, for the sake of its checkpoints."""

import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple
from uuid import uuid4

import psutil

from daskclust import __version__
from daskclust.data import checkpoints
from daskclust.data.scratch import PIN, Scratch, remove_unpinned, scratch_parent
from daskclust.errors import ChangedInputError, InputError
from daskclust.locations import is_remote, names_in, remove_file, remove_tree, write_whole
from daskclust.runtime.disk import writing_to
from daskclust.runtime.reach import require_writable
from daskclust.runtime.settings import configure
from daskclust.runtime.stopping import on_stop

_OWNER, _STOPPED, _CHECKPOINTS = "owner", "stopped", "checkpoints"


class _Owner(NamedTuple):
    """The run that last worked in a folder."""

    task: str  # its fingerprint and the version of the code
    host: str
    boot_time: str
    process: str
    start_time: str

    @staticmethod
    def of(fingerprint: str) -> _Owner:
        process = psutil.Process()
        marks = (socket.gethostname(), psutil.boot_time(), process.pid, process.create_time())
        return _Owner(f"{fingerprint} {__version__}", *map(str, marks))

    @property
    def is_running(self) -> bool:
        """As far as this machine can tell."""
        with suppress(psutil.Error):
            process = psutil.Process(int(self.process))
            is_same = abs(process.create_time() - float(self.start_time)) <= 2
            return is_same and process.status() != psutil.STATUS_ZOMBIE
        return False


@contextmanager
def resuming(folder: Path, fingerprint: str) -> Iterator[bool]:
    """Gives whether it resumes. Checkpoints of other input, parameters or code are removed."""
    with _checkpointing(folder, fingerprint, remove_tree) as resumes:
        yield resumes


@contextmanager
def resuming_fit(fingerprint: str) -> Iterator[None]:
    """The same in a folder of the scratch location, which lasts as long as the arrays in it."""
    parent, prefix = scratch_parent(), f"daskclust-resume-{fingerprint[:16]}-"
    if is_remote(parent):
        require_writable(parent)
    earlier = (parent / name for name in sorted(names_in(parent)) if name.startswith(prefix))
    left = (each for each in earlier if _can_resume(each, _Owner.of(fingerprint)))
    folder = next(left, parent / f"{prefix}{uuid4().hex}")
    with _checkpointing(folder, fingerprint, _unpin), configure(scratch=folder):
        write_whole(folder / PIN, b"")
        owner = Scratch.in_folder(folder)
        yield
    del owner


def _unpin(folder: Path) -> None:
    """Opened data may still read its copies there, also after a fit that was refused."""
    remove_tree(folder / _CHECKPOINTS)
    remove_file(folder / PIN)


@contextmanager
def _checkpointing(
    folder: Path, fingerprint: str, release: Callable[[Path], None]
) -> Iterator[bool]:
    """`release` gets the folder once there is nothing to resume."""
    if is_remote(folder):
        require_writable(folder)
    if not (resumes := _can_resume(folder, owner := _Owner.of(fingerprint))):
        _disown(folder, remove_tree)
    remove_unpinned(folder)
    with writing_to(folder):
        if not is_remote(folder):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        remove_file(folder / _STOPPED)
        write_whole(folder / _OWNER, "\n".join(owner).encode())
    try:
        with checkpoints.kept_in(folder / _CHECKPOINTS), on_stop(partial(_mark_stopped, folder)):
            yield resumes
    except BaseException as error:
        _mark_stopped(folder)
        # A slip such as too little memory must not cost the work of an earlier run.
        if isinstance(error, ChangedInputError) or (isinstance(error, InputError) and not resumes):
            _disown(folder, release)
        raise
    _disown(folder, release)


def _can_resume(folder: Path, new: _Owner) -> bool:
    """Local files are not flushed, so the machine that wrote them must have outlived its run."""
    try:
        old = _Owner(*(folder / _OWNER).read_text().split("\n"))
        is_same_boot = abs(float(old.boot_time) - float(new.boot_time)) <= 60
    except OSError, ValueError, TypeError:
        return False
    has_stopped, is_same_host = _STOPPED in names_in(folder), old.host == new.host
    if old.task != new.task or (is_same_host and old.is_running and not has_stopped):
        return False
    return is_remote(folder) or (is_same_boot if is_same_host else has_stopped)


def _mark_stopped(folder: Path) -> None:
    with suppress(Exception):  # it must not hide the error that stopped the run
        if (folder / _OWNER).exists():
            write_whole(folder / _STOPPED, b"")


def _disown(folder: Path, release: Callable[[Path], None]) -> None:
    remove_file(folder / _OWNER)  # first, so that no half of it is ever trusted
    release(folder)
