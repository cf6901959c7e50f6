"""A result folder behind a URL. It is written on a local disk, and sent when it is whole."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path

from daskclust.data.scratch import scratch_parent
from daskclust.errors import shown
from daskclust.locations import is_remote, short_name
from daskclust.results.folder import FORMAT_VERSION, SUMMARY, ResultFolder, read_contents

_CLAIM = ".daskclust-claim.json"


def result_folder(
    path: Path, files: Sequence[str], fingerprint: str | None = None, inputs: Sequence[Path] = ()
) -> ResultFolder:
    return (_RemoteFolder if is_remote(path) else ResultFolder)(path, files, fingerprint, inputs)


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

    def _move_into_place(self, files: list[str]) -> None:
        remote = self.path.fs  # type: ignore[attr-defined]
        with _scrubbed():
            old = self._owned()
            # If the upload is cut off, this tells the next run which files it may replace.
            claim = {"format_version": FORMAT_VERSION, "files": [*old, *files]}
            (self.path / _CLAIM).write_text(json.dumps(claim))
            for name in (SUMMARY, *old):
                with suppress(FileNotFoundError):
                    remote.rm(str(self.path / name), recursive=True)
            for name in (*files, SUMMARY):
                remote.put(str(self._staging / name), str(self.path / name), recursive=True)
            (self.path / _CLAIM).unlink()

    def _owned(self) -> list[str]:
        claim = read_contents(self.path / _CLAIM)
        return claim.files if claim else super()._owned()


@contextmanager
def _scrubbed() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise OSError(shown(f"The result cannot be written there: {error}")) from None
