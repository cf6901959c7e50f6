"""A result folder that is either complete or visibly not, and that spares the user's own files.

A new result is written to a staging folder inside it and moved into place when it is whole,
`summary.json` last. The summary lists the files that are ours to replace. So does a hidden record,
because workflow managers delete the summary before they run a command again.
"""

import json
import shutil
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Any

from daskclust.data.permissions import (
    Barrier,
    barriers_of,
    make_folder,
    restrict,
    restrict_contents,
)
from daskclust.errors import InputError, shown
from daskclust.locations import RECORD, SUMMARY, is_remote, real, remove_file
from daskclust.results.lock import locked
from daskclust.results.record import FORMAT_VERSION, Condition, Record, read_record

REPORT = "report.html"  # the one file that can be made again from the others

STEP_FINGERPRINT = "step_fingerprint"  # in a step's summary, of its definition and inputs

EMBEDDING = "embedding.csv"
_DRAWN = {REPORT, EMBEDDING}  # for a whole result, and part of no step
_STAGING, _KEPT = ".daskclust-staging", ".kept"


def write_summary(folder: Path, files: Sequence[str], summary: dict[str, Any]) -> None:
    """It lists those of the files that were written, and their record seals them."""
    files = [name for name in files if (folder / name).exists()]
    _write_record(folder, Record.of(folder, files, summary.get("fingerprint")))
    whole = {"format_version": FORMAT_VERSION, **summary, "files": files}
    _write_whole(folder / SUMMARY, _encoded(whole))


def read_summary(folder: Path) -> dict[str, Any]:
    if not read_record(folder / SUMMARY):
        raise InputError(f"{folder} holds no finished result. Name the output folder of a run.")
    return json.loads((folder / SUMMARY).read_bytes())


def steps_of(summary: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """The summaries of a result's steps, by the prefix of their files."""
    steps = summary.get("steps")
    return {f"{title}/": each for title, each in steps.items()} if steps else {"": summary}


@dataclass
class ResultFolder:
    path: Path
    files: Sequence[str]  # what the new result may hold besides its summary
    fingerprint: str | None = None  # of the input and parameters
    inputs: Sequence[Path] = ()  # what the run reads, and so must not replace
    barriers: Sequence[Barrier] = ()  # that the rows lay behind
    steps: Collection[str] = ()  # the fingerprints of the new result's steps

    def __post_init__(self) -> None:
        if self.path.is_file():
            raise InputError(f"{self.path} is a file. Name a folder for the output.")
        whole = _record_of(self.path.parent) if self.files else None
        if whole and f"{self.path.name}/{SUMMARY}" in whole.files and self.path.exists():
            raise InputError(
                f"{self.path} is a step of the result in {self.path.parent}. "
                "Name that, or another folder."
            )

    def is_finished(self) -> bool:
        """Whether it already holds this very result, intact."""
        return self._is_same(read_record(self.path / SUMMARY)) and _is_intact(self.path)

    def require_replaceable(self, overwrite: bool) -> None:
        ours = self._owned()
        self._require_apart_from_inputs([*ours, *self.files])
        for name in (*self.files, SUMMARY):
            target = self.path / name
            in_the_way = target.parent if target.parent.is_file() else target
            if name not in ours and (in_the_way.exists() or in_the_way.is_symlink()):
                raise InputError(
                    f"{in_the_way} is not part of a daskclust result in {self.path}, so it is "
                    "never replaced. Move it, or choose another output folder."
                )
        if ours and not overwrite and (reason := self._reason_to_keep(ours)):
            raise InputError(
                f"{reason}. Choose another folder, or replace the result with --overwrite "
                "(from Python, overwrite=True)."
            )

    @contextmanager
    def writing(self, overwrite: bool) -> Iterator[Path]:
        """Lock the folder and give the place to write the files. End by calling `publish`.

        That place still holds the finished steps of a run that did not end.
        """
        with self._locked():
            self._tidy_staging()
            self.require_replaceable(overwrite)
            self._staging.mkdir(exist_ok=True)
            restrict(self._staging, self.barriers)
            try:
                yield self._staging
            finally:
                self._tidy_staging()

    def keep_steps(
        self, wanted: Mapping[str, str], published: bool, staged: bool
    ) -> dict[str, dict[str, Any]]:
        """Stage the finished steps that have the wanted fingerprints, and discard the others.

        Both that and the summaries which it returns are by subfolder.
        """
        found = self._published_steps() if published else []
        if staged:
            found += [
                (e.parent, read_summary(e.parent)) for e in self._staging.glob(f"*/{SUMMARY}")
            ]
        finished = {summary.get(STEP_FINGERPRINT): (at, summary) for at, summary in found}
        kept = {place: finished[each] for place, each in wanted.items() if each in finished}
        _remove(aside := self._staging / _KEPT)
        for place, (folder, summary) in kept.items():
            for name in (
                set(summary["files"]) & {n.removeprefix(place) for n in self.files} - _DRAWN
            ):
                _duplicate(folder / name, aside / place / name)
        for entry in self._staging.glob("[!.]*"):
            _remove(entry)
        for entry in aside.glob("*"):
            entry.rename(self._staging / entry.name)
        return {place: summary for place, (_, summary) in kept.items()}

    def _published_steps(self) -> list[tuple[Path, dict[str, Any]]]:
        """Those that are wanted and intact, each with its folder."""
        record = _record_of(self.path)
        return [
            (self.path / place, summary)
            for place, summary in _steps_in(self.path).items()
            if record and summary.get(STEP_FINGERPRINT) in self.steps
            if all(
                record.condition(self.path, place + name) == "intact"
                for name in summary["files"]
                if name != REPORT
            )
        ]

    def publish(self, summary: dict[str, Any]) -> None:
        self.require_replaceable(overwrite=True)  # the user may have added files meanwhile
        write_summary(self._staging, self.files, {**summary, "fingerprint": self.fingerprint})
        self._tidy_staging()

    def add(self, name: str, content: bytes) -> None:
        """Give a finished result another file, or write one of its own again."""
        with self._locked():
            summary, record = read_summary(self.path), _record_of(self.path)
            assert record
            if name not in summary["files"] and (self.path / name).exists():
                raise InputError(f"{self.path / name} is not part of this result. Move it first.")
            record.files = summary["files"] = list(dict.fromkeys([*summary["files"], name]))
            record.seals.pop(name, None)
            barriers = barriers_of([self.path / SUMMARY])
            _write_record(self.path, record, barriers)
            _write_whole(self.path / SUMMARY, _encoded(summary), barriers)
            _write_whole(self.path / name, content, barriers)

    @property
    def local(self) -> Path:
        """Where the lock, the status and the unfinished result are."""
        return self.path

    @property
    def _staging(self) -> Path:
        return self.local / _STAGING

    def _owned(self) -> set[str]:
        """Without a summary, a file that has changed may be a new one of the user's own."""
        if summary := read_record(self.path / SUMMARY):
            return {*summary.files, SUMMARY}
        conditions = _conditions(self.path).items()
        ours = {n for n, found in conditions if found != "altered" and (self.path / n).exists()}
        return ours | {SUMMARY} if ours and _is_broken_json(self.path / SUMMARY) else ours

    def _reason_to_keep(self, ours: set[str]) -> str | None:
        record = _record_of(self.path)
        if record and not record.seals and SUMMARY not in ours:  # it was cut off half moved
            return None
        old = [summary.get(STEP_FINGERPRINT) for summary in _steps_in(self.path).values()]
        loses_nothing = old and all(each in self.steps for each in old)
        if not (self._is_same(record) or loses_nothing):
            return f"{self.path} holds the result of other input or parameters"
        altered = (name for name, found in _conditions(self.path).items() if found == "altered")
        name = next((name for name in altered if name != REPORT), None)
        return name and f"{self.path / name} has been edited or damaged since it was written"

    def _is_same(self, found: Record | None) -> bool:
        return bool(found and self.fingerprint and found.fingerprint == self.fingerprint)

    def _require_apart_from_inputs(self, names: Sequence[str]) -> None:
        folder = PurePath(shown(real(self.path)))
        targets = {folder / name for name in names}
        for source in (PurePath(shown(real(path))) for path in self.inputs):
            if folder.is_relative_to(source) or not targets.isdisjoint([source, *source.parents]):
                raise InputError(
                    f"Writing to {self.path} would change {source}, which this run reads. "
                    "Choose another output folder, or read a copy that lies elsewhere."
                )

    @contextmanager
    def _locked(self) -> Iterator[None]:
        is_new = make_folder(self.local, self.barriers)  # a status may quote the input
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
        if new := read_record(self._staging / SUMMARY):
            self._move_into_place(new)
        folders = [] if new else [each.parent for each in self._staging.glob(f"*/{SUMMARY}")]
        if not (steps := set(filter(_is_intact, folders))):
            _remove(self._staging)
        for entry in set(self._staging.glob("[!.]*")) - steps:
            _remove(entry)

    def _move_into_place(self, new: Record) -> None:
        restrict_contents(self._staging, self.barriers, home=self.path)
        if (self._staging / RECORD).exists():
            kept = {name for name in new.files if not (self._staging / name).exists()}
            # In this order, a step's summary goes before the files that it vouches for.
            for name in sorted(self._claim(new) - kept, key=lambda n: not n.endswith(SUMMARY)):
                _remove(self.path / name)
                for parent in Path(name).parents[:-1]:
                    _remove_if_empty(self.path / parent)
        for name in (*new.files, RECORD, SUMMARY):
            if (self._staging / name).exists():
                for parent in reversed(Path(name).parents[:-1]):
                    make_folder(self.path / parent, self.barriers)
                (self._staging / name).replace(self.path / name)

    def _claim(self, new: Record) -> set[str]:
        """Record the old and the new files as ours, in case the move is cut off.

        Returns the old ones.
        """
        old = self._owned() - {SUMMARY}
        claim = Record(format_version=FORMAT_VERSION, files=sorted({*old, *new.files}))
        _write_record(self.path, claim)
        remove_file(self.path / SUMMARY)
        return old


def _record_of(folder: Path) -> Record | None:
    """With the seals, unless the summary is that of another result than the record."""
    summary, record = read_record(folder / SUMMARY), read_record(folder / RECORD)
    if summary and not (record and record.seals and record.fingerprint == summary.fingerprint):
        return summary
    return record


def _steps_in(folder: Path) -> dict[str, dict[str, Any]]:
    return steps_of(read_summary(folder)) if read_record(folder / SUMMARY) else {}


def _duplicate(source: Path, target: Path) -> None:
    """A file, or all in a folder. Hard links take no room, but not every disk has them."""
    target.parent.mkdir(parents=True, exist_ok=True)
    if source.is_dir():
        for entry in source.iterdir():
            _duplicate(entry, target / entry.name)
        return
    if not is_remote(source):
        with suppress(OSError):
            target.hardlink_to(source)
            return
    with source.open("rb") as old, target.open("wb") as new:
        shutil.copyfileobj(old, new)


def _conditions(folder: Path) -> dict[str, Condition]:
    record = _record_of(folder)
    return {name: record.condition(folder, name) for name in record.files} if record else {}


def _is_intact(folder: Path) -> bool:
    return all(found == "intact" for name, found in _conditions(folder).items() if name != REPORT)


def _is_broken_json(path: Path) -> bool:
    try:
        json.loads(path.read_bytes())
    except (FileNotFoundError, ValueError) as error:
        return isinstance(error, ValueError)
    return False


def _encoded(summary: dict[str, Any]) -> bytes:
    return json.dumps(summary, indent=2).encode() + b"\n"


def _write_record(folder: Path, record: Record, barriers: Sequence[Barrier] = ()) -> None:
    _write_whole(folder / RECORD, record.model_dump_json().encode(), barriers)


def _write_whole(path: Path, content: bytes, barriers: Sequence[Barrier] = ()) -> None:
    """An object store shows a file only once it is whole. On a disk that takes a renaming."""
    if is_remote(path):
        path.write_bytes(content)
        return
    (unfinished := path.with_name(f".{path.name}")).touch()
    restrict(unfinished, barriers)
    unfinished.write_bytes(content)
    unfinished.replace(path)


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()
