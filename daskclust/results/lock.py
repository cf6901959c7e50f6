"""The lock that lets one run at a time write to a result folder."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from daskclust.errors import InputError

_LOCK = ".daskclust-lock"


def is_locked(folder: Path) -> bool:
    """The system frees the lock of a process that is killed."""
    if not (folder / _LOCK).exists():
        return False
    try:
        with FileLock(folder / _LOCK, blocking=False):
            return False
    except Timeout:
        return True


@contextmanager
def locked(folder: Path, output: str) -> Iterator[None]:
    """Hold the lock of `folder`, which messages call `output`."""
    try:
        # `is_locked` holds it for an instant.
        lock = FileLock(folder / _LOCK).acquire(timeout=0.5)
    except Timeout:
        raise InputError(f"Another run is writing to {output}. Wait for it.") from None
    with lock:
        try:
            yield
        finally:
            with suppress(OSError):  # Windows cannot remove an open file
                (folder / _LOCK).unlink()
