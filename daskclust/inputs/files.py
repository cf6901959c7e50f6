"""From paths, patterns and URLs to tables."""

import errno
import glob
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path

from natsort import natsorted

from daskclust.errors import InputError, shown
from daskclust.inputs.options import Reading
from daskclust.inputs.table import Table
from daskclust.locations import WINE_EXAMPLE, absolute, is_remote, real, require_exists

# Readers are imported when they are needed, because their libraries are slow to import.
# A file with any other ending is taken for text.
_READERS = {
    "zarr": ((".zarr",), "formats.groups", "open_zarr"),
    "HDF5": ((".h5", ".hdf5", ".hdf", ".h5ad", ".nc"), "formats.groups", "open_hdf5"),
    ".npy": ((".npy",), "formats.npy", "open_npy"),
    "Parquet": ((".parquet", ".pq"), "formats.parquet", "open_parquet"),
    "MATLAB": ((".mat",), "formats.matlab", "open_matlab"),
    "FCS": ((".fcs", ".lmd"), "formats.fcs.reader", "open_fcs"),
    "Excel": ((".xlsx", ".xlsm"), "formats.excel", "open_excel"),
    "text": ((), "text.reader", "open_text"),
}
# The options that only some formats take.
_TAKEN_BY = {
    "array": ("zarr", "HDF5", "MATLAB", "Excel"),
    "fcs": ("FCS",),
    **dict.fromkeys(("delimiter", "encoding"), ("text",)),
    **dict.fromkeys(("decimal", "header", "skip_rows"), ("text", "Excel")),
}
_ZARR_MARKS = ("zarr.json", ".zarray", ".zgroup")


def find_files(places: Sequence[Path]) -> list[Path]:
    """A list keeps its order. What a pattern or a folder holds is sorted as people count."""
    files = [file for place in places for file in _expand(place)]
    twice, times = Counter(str(real(file)) for file in files).most_common(1)[0]
    if times > 1:
        raise InputError(f"{twice} is given twice. Name each file once.")
    return files


def open_files(files: Sequence[Path], reading: Reading) -> list[Table]:
    formats = [_format_of(file) for file in files]
    for option in _TAKEN_BY:
        if getattr(reading, option) is not None and not any(takes(file, option) for file in files):
            flag = "--" + option.replace("_", "-")
            raise InputError(f"{flag} does not apply to {files[0]}. Leave it out.")
    tables = []
    for file, kind in zip(files, formats, strict=True):
        _, module, function = _READERS[kind]
        reader = getattr(import_module(f"daskclust.inputs.{module}"), function)
        with explained(shown(file), f"{kind} file"):
            if not is_remote(file) and file.is_file() and file.stat().st_size == 0:
                raise InputError(f"{file} is empty.")
            table = reader(absolute(file), shown(file), reading)
        table.files.insert(0, absolute(file))
        tables.append(table)
    if "FCS" in formats:
        with explained(shown(files[0]), "FCS file"):
            import_module("daskclust.inputs.formats.fcs.reader").settle_states(tables)
    return tables


def takes(file: Path, option: str) -> bool:
    return _format_of(file) in _TAKEN_BY[option]


@contextmanager
def explained(origin: str, kind: str = "file") -> Iterator[None]:
    """Each library has errors of its own for a damaged file, and they may quote its URL."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise  # from scratch, not from the file
        raise InputError(
            f"{origin} cannot be read: it is damaged, cut short, out of reach or no {kind} "
            f"({str(error) or type(error).__name__})."
        ) from None


def _expand(place: Path) -> list[Path]:
    if str(place) == WINE_EXAMPLE:
        return [place]
    with explained(shown(place)):
        if glob.has_magic(shown(place)) and not place.exists():
            return _sorted(_matches(place), f"No file matches {place}.")
        require_exists(place)
        if not place.is_dir() or _format_of(place) == "zarr":
            return [place]
        endings = (*_READERS["Parquet"][0], *_READERS["FCS"][0])
        return _sorted(
            [file for file in _contents(place) if file.suffix.lower() in endings],
            f"{place} is a folder, but no Zarr store, and holds no Parquet or FCS files. "
            f"Name its files, as in '{place}/*.csv'.",
        )


def _contents(folder: Path) -> Iterator[Path]:
    """Without hidden or temporary files, and without results, which may hold FCS copies."""
    for entry in folder.glob("[!._]*"):
        if not entry.is_dir():
            yield entry
        elif not (entry / "summary.json").exists():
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


def _format_of(path: Path) -> str:
    if path.is_dir() and any((path / mark).exists() for mark in _ZARR_MARKS):
        return "zarr"
    ending = Path(shown(path)).suffix.lower()
    return next((kind for kind, (endings, *_) in _READERS.items() if ending in endings), "text")
