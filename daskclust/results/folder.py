"""A result folder that is either complete or visibly not, and that spares the user's own files.

A new result is written to a staging folder inside it and moved into place when it is whole,
`summary.json` last. The summary lists the files that are ours to replace.
"""

import json
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Annotated, Any

from pydantic import BaseModel, Field, ValidationError

from daskclust.errors import InputError, shown
from daskclust.locations import is_remote, real
from daskclust.results.lock import locked

FORMAT_VERSION = 1
SUMMARY = "summary.json"
REPORT = "report.html"  # the one file that can be made again from the others
_NAME = r"[^./\\:][^/\\:]*"

_STAGING = ".daskclust-staging"
_REPLACED = ".replaced.json"


class _Contents(BaseModel):
    """The part of a summary that says what the folder holds."""

    format_version: int
    files: list[Annotated[str, Field(pattern=f"^({_NAME}/)*{_NAME}$")]]
    fingerprint: str | None = None


def require_known_format(version: int, path: Path) -> None:
    if version > FORMAT_VERSION:
        raise InputError(
            f"{path} has format version {version}, and this daskclust reads up to "
            f"{FORMAT_VERSION}. Upgrade daskclust."
        )


def write_summary(folder: Path, files: Sequence[str], summary: dict[str, Any]) -> None:
    """It lists those of the files that were written."""
    files = [name for name in files if (folder / name).exists()]
    whole = {"format_version": FORMAT_VERSION, **summary, "files": files}
    _write_whole(folder / SUMMARY, _encoded(whole))


def _encoded(summary: dict[str, Any]) -> bytes:
    return json.dumps(summary, indent=2).encode() + b"\n"


def _write_whole(path: Path, content: bytes) -> None:
    """An object store shows a file only once it is whole. On a disk that takes a renaming."""
    unfinished = path if is_remote(path) else path.with_name(f".{path.name}")
    unfinished.write_bytes(content)
    if unfinished != path:
        unfinished.replace(path)


def read_summary(folder: Path) -> dict[str, Any]:
    if not read_contents(folder / SUMMARY):
        raise InputError(f"{folder} holds no finished result. Name the output folder of a run.")
    return json.loads((folder / SUMMARY).read_bytes())


@dataclass
class ResultFolder:
    path: Path
    files: Sequence[str]  # what the new result may hold besides its summary
    fingerprint: str | None = None  # of the input and parameters
    inputs: Sequence[Path] = ()  # what the run reads, and so must not replace

    def __post_init__(self) -> None:
        if self.path.is_file():
            raise InputError(f"{self.path} is a file. Name a folder for the output.")
        whole = read_contents(self.path.parent / SUMMARY) if self.files else None
        if whole and f"{self.path.name}/{SUMMARY}" in whole.files:
            raise InputError(
                f"{self.path} is a step of the result in {self.path.parent}. "
                "Name that, or another folder."
            )

    def is_finished(self) -> bool:
        """Whether it already holds this very result."""
        found = read_contents(self.path / SUMMARY)
        needed = set(found.files if found else ()) - {REPORT}
        return self._is_same(found) and all((self.path / name).exists() for name in needed)

    def require_replaceable(self, overwrite: bool) -> None:
        found = read_contents(self.path / SUMMARY)
        ours = {*self._owned(), SUMMARY} if found else set(self._owned())
        self._require_apart_from_inputs([*ours, *self.files])
        for name in (*self.files, SUMMARY):
            target = self.path / name
            in_the_way = target.parent if target.parent.is_file() else target
            if name not in ours and (in_the_way.exists() or in_the_way.is_symlink()):
                raise InputError(
                    f"{in_the_way} is not part of a daskclust result in {self.path}, so it is "
                    "never replaced. Move it, or choose another output folder."
                )
        if found and not (overwrite or self._is_same(found)):
            raise InputError(
                f"{self.path} holds the result of other input or parameters. Choose another "
                "folder, or replace it with --overwrite (from Python, overwrite=True)."
            )

    @contextmanager
    def writing(self, overwrite: bool) -> Iterator[Path]:
        """Lock the folder and give the place to write the files. End by calling `publish`.

        That place still holds the finished steps of an earlier run of the same workflow.
        """
        with self._locked():
            self._tidy_staging()
            self.require_replaceable(overwrite)
            if not (self.fingerprint and (self._staging / f".{self.fingerprint}").exists()):
                _remove(self._staging)
            self._staging.mkdir(exist_ok=True)
            try:
                (self._staging / f".{self.fingerprint}").touch()
                yield self._staging
            finally:
                self._tidy_staging()

    def discard_steps(self) -> None:
        for step in self._staging.glob("[!.]*"):
            _remove(step)

    def publish(self, summary: dict[str, Any]) -> None:
        self.require_replaceable(overwrite=True)  # the user may have added files meanwhile
        write_summary(self._staging, self.files, {**summary, "fingerprint": self.fingerprint})
        self._tidy_staging()

    def add(self, name: str, content: bytes) -> None:
        """Give a finished result another file, or write one of its own again."""
        with self._locked():
            summary = read_summary(self.path)
            if name not in summary["files"] and (self.path / name).exists():
                raise InputError(f"{self.path / name} is not part of this result. Move it first.")
            summary["files"] = list(dict.fromkeys([*summary["files"], name]))
            _write_whole(self.path / SUMMARY, _encoded(summary))
            _write_whole(self.path / name, content)

    @property
    def local(self) -> Path:
        """Where the lock, the status and the unfinished result are."""
        return self.path

    @property
    def _staging(self) -> Path:
        return self.local / _STAGING

    def _owned(self) -> list[str]:
        found = read_contents(self.path / SUMMARY)
        return found.files if found else []

    def _is_same(self, found: _Contents | None) -> bool:
        return bool(found and self.fingerprint and found.fingerprint == self.fingerprint)

    def _require_apart_from_inputs(self, names: Sequence[str]) -> None:
        folder = PurePath(shown(real(self.path)))
        targets = {folder / name for name in names}
        for source in (PurePath(shown(real(path))) for path in self.inputs):
            if folder.is_relative_to(source) or targets & {source, *source.parents}:
                raise InputError(
                    f"Writing to {self.path} would change {source}, which this run reads. "
                    "Choose another output folder."
                )

    @contextmanager
    def _locked(self) -> Iterator[None]:
        is_new = not self.local.exists()
        self.local.mkdir(parents=True, exist_ok=True)
        try:
            with locked(self.local, shown(self.path)):
                yield
        finally:
            if is_new or self.local != self.path:
                _remove_if_empty(self.local)

    def _tidy_staging(self) -> None:
        """Move a whole result into place, also one that a killed run left half moved.

        Of an unfinished one, only the finished steps stay.
        """
        if new := read_contents(self._staging / SUMMARY):
            self._move_into_place(new.files)
        steps = [] if new else [each.parent for each in self._staging.glob(f"*/{SUMMARY}")]
        if not steps:
            _remove(self._staging)
        for entry in set(self._staging.glob("[!.]*")) - set(steps):
            _remove(entry)

    def _move_into_place(self, files: list[str]) -> None:
        with suppress(FileNotFoundError):
            (self.path / SUMMARY).replace(self._staging / _REPLACED)
        old = read_contents(self._staging / _REPLACED)
        # In reverse, a step's summary goes before the files that it vouches for.
        for name in reversed(old.files if old else []):
            if name not in files or (self._staging / name).exists():
                _remove(self.path / name)
                for parent in Path(name).parents[:-1]:
                    _remove_if_empty(self.path / parent)
        for name in (*files, SUMMARY):
            if (self._staging / name).exists():
                (self.path / name).parent.mkdir(parents=True, exist_ok=True)
                (self._staging / name).replace(self.path / name)


def read_contents(summary: Path) -> _Contents | None:
    """None unless the file is a summary of ours."""
    try:
        contents = _Contents.model_validate_json(summary.read_bytes())
    except (FileNotFoundError, NotADirectoryError, ValidationError):
        return None
    require_known_format(contents.format_version, summary)
    return contents


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()
