"""A result folder behind a URL. It is written on a local disk, and sent when it is whole."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from daskclust.data.scratch import scratch_parent
from daskclust.errors import shown
from daskclust.locations import RECORD, SUMMARY, is_remote, short_name
from daskclust.results.folder import ResultFolder
from daskclust.results.record import Record


def result_folder(path: Path, *description: Any) -> ResultFolder:
    """It takes the fields of a `ResultFolder`."""
    return (_RemoteFolder if is_remote(path) else ResultFolder)(path, *description)


class _RemoteFolder(ResultFolder):
    """An object store has no locks. Only runs that share a scratch folder are kept apart."""

    @cached_property
    def local(self) -> Path:
        return scratch_parent() / f".daskclust-upload-{short_name(self.path)}"

    @contextmanager
    def writing(self, overwrite: bool) -> Iterator[Path]:
        with _scrubbed():  # find out now, not after the fit, that it cannot be written
            (probe := self.path / ".daskclust-probe").write_bytes(b"")
            probe.unlink()
        with super().writing(overwrite) as staging:
            yield staging

    def _move_into_place(self, new: Record) -> None:
        remote = self.path.fs  # type: ignore[attr-defined]
        with _scrubbed():
            for name in self._claim(new):
                with suppress(FileNotFoundError):
                    remote.rm(str(self.path / name), recursive=True)
            for name in (*new.files, RECORD, SUMMARY):
                remote.put(str(self._staging / name), str(self.path / name), recursive=True)


@contextmanager
def _scrubbed() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise OSError(shown(f"The result cannot be written there: {error}")) from None
