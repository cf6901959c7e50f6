"""Keeps what is made from an input from those who cannot read that input."""

import os
import stat
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from daskclust.locations import files_in, is_remote


class Barrier(NamedTuple):
    """A file, or a folder on the way to it, that is closed to some users."""

    folder: str | None  # None for a file
    group: int
    admits_group: bool
    admits_others: bool


# Who may read a URL cannot be told from here.
_OWNER_ONLY = Barrier(None, -1, admits_group=False, admits_others=False)


def barriers_of(paths: Iterable[Path]) -> list[Barrier]:
    """All that keeps users from reading these files and stores."""
    paths = list(paths)
    local = [path.resolve() for path in paths if not is_remote(path)]
    files = [file for path in local for file in files_in(path)]
    parents = {file.parent for file in files}
    folders = parents.union(*(parent.parents for parent in parents))
    found = {_barrier(each) for each in (*files, *folders)}
    closed = [each for each in found if not (each.admits_group and each.admits_others)]
    return closed if len(local) == len(paths) else [_OWNER_ONLY]


def restrict(path: Path, barriers: Sequence[Barrier], *, home: Path | None = None) -> None:
    """Close a file or a folder to all whom the barriers stop.

    A barrier above `home`, where the file is to stay, protects it as it is.
    """
    place = (home or path).resolve()
    passed = [each for each in barriers if not (each.folder and place.is_relative_to(each.folder))]
    if not passed:
        return
    status, closed = path.stat(), 0
    for each in passed:
        if not (each.admits_group if each.group == status.st_gid else each.admits_others):
            closed |= stat.S_IRWXG
        if not each.admits_others:
            closed |= stat.S_IRWXO
    with suppress(PermissionError):  # some file systems have no permissions to change
        path.chmod(stat.S_IMODE(status.st_mode) & ~closed)


def restrict_contents(folder: Path, barriers: Sequence[Barrier], home: Path) -> None:
    """The same for all that a folder holds."""
    for top, folders, files in os.walk(folder):
        for name in (*folders, *files):
            restrict(Path(top, name), barriers, home=home)


def make_folder(path: Path, barriers: Sequence[Barrier]) -> bool:
    """Returns whether it is new. One that exists is the user's, and stays as it is."""
    try:
        path.mkdir(parents=True)
    except FileExistsError:
        return False
    restrict(path, barriers)
    return True


def _barrier(path: Path) -> Barrier:
    status = path.stat()
    is_folder = stat.S_ISDIR(status.st_mode)
    group, others = (stat.S_IXGRP, stat.S_IXOTH) if is_folder else (stat.S_IRGRP, stat.S_IROTH)
    return Barrier(
        str(path) if is_folder else None,
        status.st_gid,
        admits_group=bool(status.st_mode & group),
        admits_others=bool(status.st_mode & others),
    )
