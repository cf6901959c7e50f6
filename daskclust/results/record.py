"""The record of what a result folder holds, by which its files are known to be ours and whole."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

from pydantic import BaseModel, Field, ValidationError

from daskclust.data.stamps import LARGEST_HASHED_BYTES, file_digest
from daskclust.errors import InputError
from daskclust.locations import files_in, is_remote

FORMAT_VERSION = 2
_NAME = r"[^./\\:][^/\\:]*"

Condition = Literal["intact", "lost", "altered"]


class Seal(NamedTuple):
    """What a file or a Zarr store was like when it was written."""

    n_files: int
    n_bytes: int
    digest: str | None  # None where reading it would take long

    @staticmethod
    def of(path: Path) -> Seal:
        if is_remote(path):
            entries = path.fs.find(path.path, detail=True).values()  # type: ignore[attr-defined]
            return Seal(len(entries), sum(each["size"] for each in entries), None)
        # File managers and Snakemake put hidden files of their own into folders.
        files = [file for file in files_in(path) if file == path or not file.name.startswith(".")]
        n_bytes = sum(file.stat().st_size for file in files)
        if n_bytes > LARGEST_HASHED_BYTES:
            return Seal(len(files), n_bytes, None)
        digests = "".join(map(file_digest, files))
        return Seal(len(files), n_bytes, hashlib.sha256(digests.encode()).hexdigest())

    def compare(self, path: Path) -> Condition:
        now = Seal.of(path)
        if now.n_files < self.n_files:
            return "lost"
        is_same = now[:2] == self[:2] and now.digest in (self.digest, None)
        return "intact" if is_same else "altered"


class Record(BaseModel):
    """`summary.json` holds the same keys, except for the seals."""

    format_version: int
    files: list[Annotated[str, Field(pattern=f"^({_NAME}/)*{_NAME}$")]]
    fingerprint: str | None = None  # of the input and parameters
    seals: dict[str, Seal] = {}

    @staticmethod
    def of(folder: Path, files: Sequence[str], fingerprint: str | None) -> Record:
        seals = {name: Seal.of(folder / name) for name in files}
        return Record(
            format_version=FORMAT_VERSION, files=list(files), fingerprint=fingerprint, seals=seals
        )

    def condition(self, folder: Path, name: str) -> Condition:
        if not (folder / name).exists():
            return "lost"
        return self.seals[name].compare(folder / name) if name in self.seals else "intact"


def read_record(path: Path) -> Record | None:
    """None unless the file is a record or a summary of ours."""
    try:
        record = Record.model_validate_json(path.read_bytes())
    except FileNotFoundError, NotADirectoryError, ValidationError:
        return None
    require_known_format(record.format_version, path)
    return record


def require_known_format(version: int, path: Path) -> None:
    if version > FORMAT_VERSION:
        raise InputError(
            f"{path} has format version {version}, and this daskclust reads up to "
            f"{FORMAT_VERSION}. Upgrade daskclust."
        )
