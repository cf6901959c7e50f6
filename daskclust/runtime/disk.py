"""The disks that are written to, and which of them is full.

The system's own error names no path when a write fails.
"""

import errno
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from distributed import get_worker

SCRATCH_REMEDY = "name a larger disk with --scratch or daskclust.configure(scratch=...)"
SHARED_REMEDY = (
    "name a folder or a URL that all workers share with --scratch or "
    "daskclust.configure(scratch=...)"
)
LOCAL_REMEDY = "name a larger disk with TMPDIR, or a worker's --local-directory"


def local_folder() -> Path:
    """For files that only this process needs."""
    with suppress(ValueError):  # this is no worker
        return Path(get_worker().local_directory)
    return Path(tempfile.gettempdir())


class FullDiskError(OSError):
    """A disk or a quota is used up. The same command succeeds once there is room."""

    def __str__(self) -> str:
        return str(self.strerror)


@contextmanager
def writing_to(folder: Path, remedy: str = SCRATCH_REMEDY) -> Iterator[None]:
    """If the block runs out of room, blame this folder, unless an inner block has blamed one."""
    try:
        yield
    except FullDiskError:
        raise
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        place = Path(error.filename).parent if error.filename else folder
        message = f"{error.strerror} in {place}. Make room there, or {remedy}."
        raise FullDiskError(error.errno, message) from None
