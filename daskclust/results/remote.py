"""A result folder behind a URL. It is written on a local disk, and sent when it is whole."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from daskclust.data.scratch import scratch_parent
from daskclust.errors import shown
from daskclust.locations import (
    RECORD,
    SUMMARY,
    at_once,
    files_in,
    is_remote,
    remove_file,
    remove_tree,
    short_name,
)
from daskclust.results.folder import ResultFolder
from daskclust.results.record import Record, Seal
from daskclust.runtime.disk import local_folder


def result_folder(path: Path, *description: Any) -> ResultFolder:
    """It takes the fields of a `ResultFolder`."""
    return (_RemoteFolder if is_remote(path) else ResultFolder)(path, *description)


class _RemoteFolder(ResultFolder):
    """An object store has no locks. Only runs that share a scratch folder are kept apart."""

    @cached_property
    def local(self) -> Path:
        parent = scratch_parent()
        return (
            local_folder() if is_remote(parent) else parent
        ) / f".daskclust-upload-{short_name(self.path)}"

    @contextmanager
    def writing(self, overwrite: bool) -> Iterator[Path]:
        with _scrubbed():  # find out now, not after the fit, that it cannot be written
            (probe := self.path / ".daskclust-probe").write_bytes(b"")
            remove_file(probe)
        with super().writing(overwrite) as staging:
            yield staging

    def _move_into_place(self, new: Record) -> None:
        """The old result stays until the store is seen to hold all of the new one."""
        with _scrubbed(), self._sent_ahead(new.files) as copies:
            for name in self._claim(new):
                remove_tree(self.path / name)
            self._send(new.files, self.path, copies)
            for name in (RECORD, SUMMARY):
                self._send([name], self.path)

    @contextmanager
    def _sent_ahead(self, names: Sequence[str]) -> Iterator[Path | None]:
        """A hidden folder with the new files, unless there is no old result to protect."""
        if not self._owned():
            yield None
            return
        remove_tree(waiting := self.path / ".daskclust-upload")  # a killed run may have left it
        try:
            self._send(names, waiting)
            yield waiting
        finally:
            remove_tree(waiting)

    def _send(self, names: Sequence[str], folder: Any, copies: Path | None = None) -> None:
        """Put these of the result's files in a folder, and see that each has arrived whole."""
        files = (file for name in names for file in files_in(self._staging / name))
        keys = [file.relative_to(self._staging).as_posix() for file in files]
        at_once(partial(_send_file, self._staging, copies, folder), keys)
        folder.fs.invalidate_cache()
        for name in names:
            if Seal.of(self._staging / name).compare(folder / name) != "intact":
                raise OSError(f"{name} did not arrive whole. Run again to send it again.")


# fsspec's methods for several files would take a name such as o[1] for a pattern.
def _send_file(local: Path, copies: Any, folder: Any, name: str) -> None:
    """Copying within the store saves a second upload, but not every store can."""
    target = folder / name
    if not folder.fs.async_impl:  # the others are object stores, which have no folders
        target.parent.mkdir(parents=True, exist_ok=True)
    if copies:
        with suppress(NotImplementedError):
            return folder.fs.cp_file((copies / name).path, target.path)
    return folder.fs.put_file(str(local / name), target.path)


@contextmanager
def _scrubbed() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise OSError(shown(f"The result cannot be written there: {error}")) from None
