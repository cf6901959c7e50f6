"""A result folder behind a URL. It is written on a local disk, and sent when it is whole."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from daskclust.data.scratch import scratch_parent
from daskclust.errors import shown
from daskclust.locations import is_remote
from daskclust.results.folder import SUMMARY, ResultFolder, read_contents

_CLAIM = ".daskclust-claim.json"


def result_folder(
    path: Path, files: Sequence[str], fingerprint: str | None = None, inputs: Sequence[Path] = ()
) -> ResultFolder:
    return (_RemoteFolder if is_remote(path) else ResultFolder)(path, files, fingerprint, inputs)


@dataclass
class _RemoteFolder(ResultFolder):
    @contextmanager
    def writing(self, overwrite: bool) -> Iterator[Path]:
        """An object store has no locks, so two runs into one URL are not kept apart."""
        self.require_replaceable(overwrite)
        with _scrubbed():  # find out now, not after the fit, that it cannot be written
            (probe := self.path / ".daskclust-probe").parent.mkdir(parents=True, exist_ok=True)
            probe.write_bytes(b"")
            probe.unlink()
        scratch_parent().mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix="daskclust-result-", dir=scratch_parent()) as local:
            self._local = Path(local)
            yield self._local

    def publish(self, summary: dict[str, Any]) -> None:
        super().publish(summary)
        new, remote = read_contents(self._local / SUMMARY), self.path.fs  # type: ignore[attr-defined]
        assert new
        with _scrubbed():
            old = self._owned()
            # If the upload is cut off, this tells the next run which files it may replace.
            claim = new.model_copy(update={"files": [*old, *new.files], "fingerprint": None})
            (self.path / _CLAIM).write_text(claim.model_dump_json())
            for name in (SUMMARY, *old):
                with suppress(FileNotFoundError):
                    remote.rm(str(self.path / name), recursive=True)
            for name in (*new.files, SUMMARY):
                remote.put(str(self._local / name), str(self.path / name), recursive=True)
            (self.path / _CLAIM).unlink()

    @property
    def _staging(self) -> Path:
        return self._local

    def _owned(self) -> list[str]:
        claim = read_contents(self.path / _CLAIM)
        return claim.files if claim else super()._owned()


@contextmanager
def _scrubbed() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise OSError(shown(f"The result cannot be written there: {error}")) from None
