"""How a run is doing, in a file of its result folder. It is gone once the run has succeeded."""

import os
import socket
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field, ValidationError

from daskclust.errors import InputError, shown
from daskclust.results.lock import is_locked
from daskclust.runtime import progress, stopping
from daskclust.runtime.allocation import job_id
from daskclust.runtime.context import Progress

STATUS = ".daskclust-status.json"
SECONDS_BETWEEN_WRITES = 1


class Status(BaseModel):
    state: Literal["queued", "running", "stopped", "failed", "killed"]
    reached: Progress = Progress()
    message: str = ""
    job: str | None = Field(default_factory=job_id)
    place: str = Field(default_factory=lambda: f"process {os.getpid()} on {socket.gethostname()}")
    updated: float = Field(default_factory=time.time)

    def write(self, folder: Path) -> None:
        with suppress(OSError):  # a full disk must not hide the error that it causes elsewhere
            (unfinished := folder / f"{STATUS}.new").write_text(self.model_dump_json())
            unfinished.replace(folder / STATUS)


def read_status(folder: Path) -> Status | None:
    with suppress(OSError, ValidationError):
        return Status.model_validate_json((folder / STATUS).read_bytes())
    return None


def current_status(folder: Path) -> Status | None:
    status = read_status(folder)
    if status and status.state == "running" and not is_locked(folder):
        status = read_status(folder)  # it may also have ended a moment ago
        if status and status.state == "running":
            status.state = "killed"
    return status


def clear_status(folder: Path) -> None:
    if not is_locked(folder):
        (folder / STATUS).unlink(missing_ok=True)


def note_refusal(folder: Path, error: Exception) -> None:
    """Nobody watches a submitted job, so even an error before its start is recorded."""
    status = read_status(folder)
    if not (is_locked(folder) or (status and status.state == "failed")):
        Status(state="failed", message=shown(error)).write(folder)


@contextmanager
def queueing(folder: Path) -> Iterator[Callable[[str], None]]:
    """Gives a function that records the job's id, unless the job has started already."""
    folder.mkdir(parents=True, exist_ok=True)
    (queued := Status(state="queued", job=None, place="")).write(folder)

    def note_job(job: str) -> None:
        if read_status(folder) == queued:
            Status(state="queued", job=job, place="").write(folder)

    try:
        yield note_job
    except BaseException:
        clear_status(folder)
        raise


@contextmanager
def reporting(folder: Path) -> Iterator[None]:
    was_empty, last = not any(folder.glob("[!.]*")), Status(state="running")
    last.write(folder)

    def update(event: Progress) -> None:
        nonlocal last
        is_new = event.stage != last.reached.stage
        if event.stage and (is_new or time.time() - last.updated > SECONDS_BETWEEN_WRITES):
            last = Status(state="running", reached=event)
            last.write(folder)

    def end(state: Literal["stopped", "failed"], message: str) -> None:
        Status(state=state, reached=last.reached, message=shown(message)).write(folder)

    try:
        with (
            progress.listening(update),
            stopping.on_stop(lambda: end("stopped", stopping.received())),
        ):
            yield
    except BaseException as error:
        end("failed", str(error) or type(error).__name__)
        if isinstance(error, InputError) and was_empty:  # a slip leaves no folder behind
            (folder / STATUS).unlink(missing_ok=True)
        raise
    (folder / STATUS).unlink(missing_ok=True)
