"""A run's scratch folder. It outlives a run that is cut off, for the sake of its checkpoints."""

import shutil
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from daskclust import __version__
from daskclust.cluster.config import Config
from daskclust.data import checkpoints
from daskclust.data.scratch import remove_unpinned
from daskclust.errors import ChangedInputError, InputError
from daskclust.locations import is_remote, short_name
from daskclust.runtime.disk import writing_to

_OWNER, _CHECKPOINTS = "owner", "checkpoints"


def scratch_parent(output: Path, config: Config) -> Path:
    parent = config.scratch or (Path.cwd() if is_remote(output) else output.resolve().parent)
    return parent.resolve()


def scratch_folder(output: Path, config: Config) -> Path:
    return scratch_parent(output, config) / f".daskclust-scratch-{short_name(output)}"


@contextmanager
def resuming(folder: Path, fingerprint: str) -> Iterator[bool]:
    """Gives whether it resumes. Checkpoints of other input, parameters or code are removed."""
    owner, host = f"{fingerprint} {__version__}", socket.gethostname()
    found_owner, found_host, found_boot = "", "", "0"
    with suppress(OSError, ValueError):
        found_owner, found_host, found_boot = (folder / _OWNER).read_text().split("\n")
    # Scratch files are not flushed, so a machine that has gone down may have lost parts of them.
    has_restarted = found_host == host and abs(float(found_boot) - psutil.boot_time()) > 60
    if not (resumes := found_owner == owner and not has_restarted):
        _remove(folder)
    remove_unpinned(folder)
    with writing_to(folder):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        (folder / "new").write_text(f"{owner}\n{host}\n{psutil.boot_time()}")
    (folder / "new").replace(folder / _OWNER)
    try:
        with checkpoints.kept_in(folder / _CHECKPOINTS):
            yield resumes
    except InputError as error:
        # A slip such as too little memory must not cost the work of an earlier run.
        if isinstance(error, ChangedInputError) or not resumes:
            _remove(folder)
        raise
    _remove(folder)


def _remove(folder: Path) -> None:
    (folder / _OWNER).unlink(missing_ok=True)  # first, so that no half of it is ever trusted
    shutil.rmtree(folder, ignore_errors=True)
