"""From paths, patterns and URLs to tables."""

import glob
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from pkgutil import resolve_name

from natsort import natsorted

from daskclust.errors import InputError, shown
from daskclust.inputs.diagnosis import diagnose
from daskclust.inputs.formats.recognition import (
    FCS,
    FORMATS,
    MATRIX_MARKET,
    PARQUET,
    TEXT,
    Format,
    format_by_ending,
    format_of,
    is_zarr,
    require_reader,
)
from daskclust.inputs.molecules import with_smiles
from daskclust.inputs.options import Reading
from daskclust.inputs.table import Table
from daskclust.locations import (
    RESULT_MARKS,
    WINE_EXAMPLE,
    absolute,
    is_remote,
    real,
    require_exists,
)

_FORMAT_OPTIONS = sorted({option for each in FORMATS for option in each.options})


def find_files(places: Sequence[Path]) -> list[Path]:
    """A list keeps its order. What a pattern or a folder holds is sorted as people count."""
    files = [file for place in places for file in _expand(place)]
    twice, times = Counter(str(real(file)) for file in files).most_common(1)[0]
    if times > 1:
        raise InputError(f"{twice} is given twice. Name each file once.")
    return files


def open_files(files: Sequence[Path], reading: Reading) -> list[Table]:
    formats = list(map(_format_of, files))
    readers = list(map(require_reader, files, formats, strict=True))
    for option in _FORMAT_OPTIONS:
        if getattr(reading, option) is not None and all(option not in f.options for f in formats):
            flag = "--" + option.replace("_", "-")
            raise InputError(f"{flag} does not apply to {files[0]}. Leave it out.")
    tables = []
    for file, found, reader in zip(files, formats, readers, strict=True):
        open_table, path = resolve_name(f"daskclust.inputs.{reader}"), absolute(file)
        with explained(shown(file), f"{found.name} file"):
            table = open_table(path, shown(file), reading)
        if reading.smiles and "smiles" in found.options:
            table = with_smiles(table, reading.smiles)
        table.files = table.files or [path]
        tables.append(table)
    if FCS in formats:
        with explained(shown(files[0]), "FCS file"):
            import_module("daskclust.inputs.formats.fcs.reader").settle_states(tables)
    if reading.topology:
        import_module("daskclust.inputs.formats.trajectories").share_reference(tables)
    return tables


def with_links(files: Sequence[Path]) -> list[Path]:
    """The files, and all those that they link to. It opens no table."""
    local = [file for file in files if not is_remote(file) and str(file) != WINE_EXAMPLE]
    linked = []
    for file in local:
        if (found := _format_of(file)).links:
            with explained(shown(file), f"{found.name} file"):
                linked += resolve_name(f"daskclust.inputs.{found.links}")(absolute(file))
    return list(dict.fromkeys([*files, *linked]))


def is_loaded_whole(file: Path) -> bool:
    return _format_of(file).is_loaded_whole


def takes(file: Path, option: str) -> bool:
    """Whether a model's option holds for it. An array of a store is no column of a Parquet file."""
    found = None if str(file) == WINE_EXAMPLE else _format_of(file)
    return bool(found and (found, option) != (PARQUET, "array") and option in found.options)


@contextmanager
def explained(origin: str, kind: str = "file of its kind") -> Iterator[None]:
    """Name the file and the cause if it cannot be read. A mistake in the program passes through."""
    try:
        yield
    except Exception as error:
        if cause := diagnose(error, kind):  # without the traceback, which may quote a password
            raise InputError(f"{origin} cannot be read: {cause}.") from None
        raise


def _format_of(file: Path) -> Format:
    with explained(shown(file)):
        return format_of(file)


def _expand(place: Path) -> list[Path]:
    if str(place) == WINE_EXAMPLE:
        return [place]
    with explained(shown(place)):
        if glob.has_magic(shown(place)) and not place.exists():
            return _sorted(_matches(place), f"No file matches {place}.")
        if is_zarr(place):
            return [place]
        if is_remote(place):
            place.stat()  # unlike `exists`, it tells a missing file from a failed request
        require_exists(place)
        return _data_files(place) if place.is_dir() else [place]


def _data_files(folder: Path) -> list[Path]:
    formats = {file: _format_in_folder(file) for file in _contents(folder)}
    files = [file for file, found in formats.items() if found in (PARQUET, FCS)]
    files = files or [file for file, found in formats.items() if found is MATRIX_MARKET]
    return _sorted(
        files,
        f"{folder} is a folder, but no Zarr store, and holds no Parquet, FCS or 10x files. "
        f"Name its files, as in '{folder}/*.csv'.",
    )


def _format_in_folder(file: Path) -> Format:
    """A copy that was set aside, such as a.fcs.bak or a.fcs~, does not count."""
    if (found := format_by_ending(file.name)) is not TEXT:
        return found
    is_set_aside = file.name.endswith("~") or format_by_ending(file.stem) is not TEXT
    return (
        TEXT if is_set_aside or not (file.is_file() and file.stat().st_size) else _format_of(file)
    )


def _contents(folder: Path) -> Iterator[Path]:
    """Without hidden or temporary files, and without results, which may hold FCS copies."""
    for entry in folder.iterdir():
        if entry.name.startswith((".", "_")):
            continue
        if not entry.is_dir():
            yield entry
        elif not any((entry / mark).exists() for mark in RESULT_MARKS):
            yield from _contents(entry)


def _matches(pattern: Path) -> list[Path]:
    if not is_remote(pattern):
        return list(map(Path, glob.glob(str(pattern), recursive=True)))  # noqa: PTH207
    root = next(parent for parent in pattern.parents if not glob.has_magic(str(parent)))
    return list(root.glob(str(pattern).removeprefix(str(root)).lstrip("/")))


def _sorted(files: list[Path], complaint: str) -> list[Path]:
    if not files:
        raise InputError(complaint)
    return natsorted(files, key=str)
