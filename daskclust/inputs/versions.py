"""Tells whether files are still those from which a stored result was made."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from daskclust.data.stamps import LARGEST_HASHED_BYTES, file_digest, hash_of, remote_marks
from daskclust.inputs.formats.zarr_storage import chunks_on_web
from daskclust.locations import files_in, is_remote


class FilesVersion(NamedTuple):
    """Small files go by their content. Large ones, which would cost a pass, go by their status."""

    fingerprint: str
    last_change: int | None  # of large files. Unlike the time of modification, it cannot be set

    @staticmethod
    def of(paths: Sequence[Path]) -> FilesVersion:
        local = [file for path in paths if not is_remote(path) for file in files_in(path)]
        names = [remote_marks(p, chunks_on_web(p)) if is_remote(p) else p.name for p in paths]
        stats = [file.stat() for file in local]
        if sum(stat.st_size for stat in stats) <= LARGEST_HASHED_BYTES:
            return FilesVersion(hash_of([[(f.name, file_digest(f)) for f in local], names]), None)
        marks = [
            (str(file.resolve()), stat.st_size, stat.st_mtime_ns)
            for file, stat in zip(local, stats, strict=True)
        ]
        return FilesVersion(hash_of([marks, names]), max(stat.st_ctime_ns for stat in stats))

    def is_that_of(self, origin: dict[str, Any]) -> bool:
        """Whether it agrees with all that a summary has recorded about its input."""
        return all(origin.get(key, value) == value for key, value in self._asdict().items())

    @property
    def key(self) -> str:
        return f"{self.fingerprint}{self.last_change or ''}"
