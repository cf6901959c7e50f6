"""The other files that an HDF5 file draws on: external links, virtual data sets and raw storage."""

import math
import os
from collections.abc import Iterator
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any, NamedTuple

import h5py
from h5py import h5s

from daskclust.errors import InputError
from daskclust.inputs.files import explained
from daskclust.locations import absolute

MOST_STEPS = 16  # links can form a loop


class VirtualPart(NamedTuple):
    """A region of a virtual data set, and the array that supplies it."""

    region: h5s.SpaceID
    file_name: str
    path: Path | None  # None if that file is not found
    key: str
    selection: h5s.SpaceID


def open_file(source: Any) -> h5py.File:
    """Many cluster file systems have no locks. But a file that the user holds open has them on."""
    try:
        return h5py.File(source, "r", locking=False)
    except OSError:
        return h5py.File(source, "r")


def all_linked_files(path: Path) -> list[Path]:
    """Of every array in a file. A broken link is left to the reader, who may not need it."""

    def below(group: h5py.Group, steps: int) -> Iterator[Path]:
        for name in group:
            is_own = isinstance(group.get(name, getlink=True), h5py.HardLink)
            if is_own and isinstance(group[name], h5py.Group) and steps < MOST_STEPS:
                yield from below(group[name], steps + 1)
            else:
                with suppress(InputError):
                    yield from linked_files(group, name, str(path))

    with open_file(path) as file:
        return list(below(file, 0))


def linked_files(group: h5py.Group, key: str, origin: str, steps: int = 0) -> Iterator[Path]:
    """Those on the way to `key`, and those that hold the values at or below it."""
    if steps > MOST_STEPS:
        raise InputError(f"{origin} has links that lead in a circle, through {key!r}.")
    name, _, rest = key.strip("/").partition("/")
    group = group.file if key.startswith("/") else group
    link = group.get(name, getlink=True) if name else None
    if not name:
        for member in group:
            yield from linked_files(group, member, origin, steps + 1)
    elif link is None:
        raise InputError(f"{origin} refers to {name!r} in {group.file.filename}, which lacks it.")
    elif isinstance(link, h5py.SoftLink):
        yield from linked_files(group, f"{link.path}/{rest}", origin, steps + 1)
    elif isinstance(link, h5py.ExternalLink):
        if not (path := _find(link.filename, group, "HDF5_EXT_PREFIX", origin)):
            raise InputError(f"{origin} links to {link.filename}, which is missing. Restore it.")
        yield path
        with explained(str(path), "HDF5 file"), open_file(path) as file:
            yield from linked_files(file, f"{link.path}/{rest}", origin, steps + 1)
    elif isinstance(node := group[name], h5py.Group):
        yield from linked_files(node, rest, origin, steps)
    elif isinstance(node, h5py.Dataset):
        yield from _files_of_values(node, origin, steps)


def files_of(array: h5py.Dataset, origin: str) -> list[Path]:
    """All that hold the values of an open array. There are none if its file is in memory."""
    if not (own := Path(array.file.filename)).is_file():
        return []
    return [absolute(own), *_files_of_values(array, origin, 0)]


def virtual_parts(array: h5py.Dataset, origin: str) -> Iterator[VirtualPart]:
    for region, file_name, key, selection in array.virtual_sources():
        is_series = "%b" in file_name + key  # each block has a source, which bears its number
        whole = within(region, array.shape)
        for number, block in enumerate(_blocks(whole, region) if is_series else [whole]):
            name, inner = (_numbered(each, number) for each in (file_name, key))
            path = _find(name, array, "HDF5_VDS_PREFIX", origin)
            yield VirtualPart(block, name, path, inner, selection)


def raw_files(array: h5py.Dataset, origin: str) -> Iterator[tuple[Path, int]]:
    """Each file of an array's external storage, with the size that it needs to have."""
    remaining = array.nbytes
    for name, offset, size in array.external or ():
        _require_local(name, array, origin)
        if used := min(size, remaining):
            prefix = os.fsdecode(array.id.get_access_plist().get_efile_prefix())
            yield Path(prefix, name).resolve(), offset + used
        remaining -= used


def within(selection: h5s.SpaceID, shape: tuple[int, ...]) -> h5s.SpaceID:
    """The part of a selection that an array of this shape has. The selection may be unlimited."""
    space = h5s.create_simple(shape)
    if selection.get_select_type() != h5s.SEL_ALL:
        space.select_copy(selection)
        space.select_hyperslab((0,) * len(shape), shape, op=h5s.SELECT_AND)
    return space


def _blocks(whole: h5s.SpaceID, pattern: h5s.SpaceID) -> Iterator[h5s.SpaceID]:
    """The repeats of a pattern along its unlimited axis."""
    start, stride, count, _ = pattern.get_regular_hyperslab()
    axis = count.index(h5s.UNLIMITED)
    for number in range(math.ceil((whole.shape[axis] - start[axis]) / stride[axis])):
        corner, sides = [0] * len(start), list(whole.shape)
        corner[axis], sides[axis] = start[axis] + number * stride[axis], stride[axis]
        block = whole.copy()
        block.select_hyperslab(tuple(corner), tuple(sides), op=h5s.SELECT_AND)
        yield block


def _numbered(name: str, number: int) -> str:
    return "%".join(piece.replace("%b", str(number)) for piece in name.split("%%"))


def _files_of_values(array: h5py.Dataset, origin: str, steps: int) -> Iterator[Path]:
    yield from (path for path, _ in raw_files(array, origin) if path.exists())
    parts = virtual_parts(array, origin) if array.is_virtual else ()
    for path, key in dict.fromkeys((part.path, part.key) for part in parts if part.path):
        if path != Path(array.file.filename):
            yield path
        with explained(str(path), "HDF5 file"), opened_beside(array, path) as file:
            if key in file:
                yield from linked_files(file, key, origin, steps + 1)


def opened_beside(array: h5py.Dataset, path: Path) -> Any:
    """A context with the file at `path`, which may be the array's own."""
    return nullcontext(array.file) if path == Path(array.file.filename) else open_file(path)


def _find(name: str, holder: h5py.HLObject, variable: str, origin: str) -> Path | None:
    """In the order in which HDF5 looks. The environment variable may list folders to try."""
    own, given = Path(holder.file.filename), Path(name)
    if name == ".":
        return own
    _require_local(name, holder, origin)
    listed = os.environ.get(variable, "").replace("${ORIGIN}", str(own.parent)).split(os.pathsep)
    folders = [*map(Path, filter(None, listed)), own.parent, Path(), own.resolve().parent]
    places = [folder / (given.name if given.is_absolute() else name) for folder in folders]
    places = [given, *places] if given.is_absolute() else places
    return next((absolute(place) for place in places if place.is_file()), None)


def _require_local(name: str, holder: h5py.HLObject, origin: str) -> None:
    if holder.file.driver == "fileobj":
        raise InputError(
            f"{origin} keeps values in {name}, and HDF5 cannot follow a link from a URL. "
            "Download the files into one folder."
        )
