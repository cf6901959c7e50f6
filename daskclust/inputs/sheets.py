"""Small tables of text that people write by hand: sample sheets, and the names of clusters."""

import csv
import io
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import partial
from pathlib import Path, PurePath
from typing import Any

from daskclust.errors import InputError, shown, spelling_hint
from daskclust.inputs.files import explained
from daskclust.inputs.text.stream import TextStream, decoded, open_bytes
from daskclust.locations import absolute, require_exists

type Sheet = dict[str, list[str]]  # the cells of each column

FILE = "file"
LARGEST_BYTES = 2**24
_DEFUSED = re.compile(r"^'(?=\s*[-+=@\t\r])")


def read_sheet(path: Path, required: Sequence[str]) -> Sheet:
    """From delimited text or the first sheet of a workbook. Every cell stays text."""
    origin = shown(path)
    with explained(origin, "table"):
        require_exists(path)
        if path.is_dir() or path.stat().st_size > LARGEST_BYTES:
            raise InputError(f"{origin} should be a table of at most {LARGEST_BYTES >> 20} MiB.")
        is_workbook = path.suffix.lower() == ".xlsx"
        lines = _workbook_lines(path) if is_workbook else _text_lines(path, required[0])
    lines = [[as_typed(cell).strip() for cell in line] for line in lines]
    header, *rows = [line for line in lines if any(line)] or [[]]
    header = [name.casefold() if name.casefold() in required else name for name in header]
    for name in required:
        if name not in header:
            raise InputError(f"{origin} needs a first line that names the column {name!r}.")
    for row in rows:
        if any(row[len(header) :]):
            raise InputError(
                f"The line of {row[0]!r} in {origin} has more cells than the first line. Put "
                "double quotes around a cell with a comma in it."
            )
    if repeated := [name for name, times in Counter(header).items() if name and times > 1]:
        raise InputError(f"{origin} has several columns named {repeated[0]!r}. Rename one.")
    named = ((at, name) for at, name in enumerate(header) if name)
    return {name: ["".join(row[at : at + 1]) for row in rows] for at, name in named}


def as_typed(cell: str) -> str:
    """Without the apostrophe that keeps a spreadsheet from running it as a formula."""
    return _DEFUSED.sub("", cell)


def samples_of(files: Sequence[Path], given: Path | Sheet) -> Sheet:
    """The sheet with its lines in the order of the files. Each file has exactly one."""
    sheet = given if isinstance(given, dict) else read_sheet(given, [FILE])
    origin = "the sample sheet" if isinstance(given, dict) else shown(given)
    if not files:
        raise InputError("A sample sheet describes files, and this input is none. Leave it out.")
    known: dict[tuple[str, ...], list[int]] = defaultdict(list)
    for number, file in enumerate(files):
        for ending in _endings(file):
            known[ending].append(number)
    lines: dict[int, int] = {}
    for line, cell in enumerate(sheet[FILE]):
        parts = tuple(part for part in PurePath(cell.replace("\\", "/")).parts if part != "..")
        if len(found := known.get(parts, [])) > 1:
            raise InputError(f"{cell!r} in {origin} could be several files. Add its folder.")
        if not found:
            hint = spelling_hint(cell, (file.name for file in files))
            raise InputError(f"{origin} lists {cell!r}, which is not among the input. {hint}")
        if lines.setdefault(found[0], line) != line:
            raise InputError(f"{origin} lists {cell!r} twice. Give each file one line.")
    if unlisted := [file for number, file in enumerate(files) if number not in lines]:
        raise InputError(f"{unlisted[0]} is not in {origin}. List it there, or leave it out.")
    order = [lines[number] for number in range(len(files))]
    return {name: [cells[line] for line in order] for name, cells in sheet.items()}


def _endings(file: Path) -> set[tuple[str, ...]]:
    """A sheet may leave out the folders above a file, and its suffix."""
    *folders, name = PurePath(shown(absolute(file))).parts
    names = (name, PurePath(name).stem)
    return {(*folders[at:], each) for at in range(len(folders) + 1) for each in names}


def _text_lines(path: Path, first_column: str) -> list[list[str]]:
    """The delimiter is the one with which the first line has that column."""
    stream = TextStream.of(partial(open_bytes, path), shown(path), None)
    text = decoded(b"".join(stream.blocks())).lstrip("\r\n")
    for delimiter in ",;\t":
        read = partial(csv.reader, delimiter=delimiter, skipinitialspace=True)
        header = next(read(text.splitlines()[:1]), [])
        if first_column in (name.strip().casefold() for name in header):
            try:
                return list(read(io.StringIO(text, newline=None), strict=True))
            except csv.Error as error:
                raise InputError(
                    f"{path} is no readable table ({error}). Check its quotes."
                ) from None
    return []


def _workbook_lines(path: Path) -> list[list[str]]:
    from python_calamine import CalamineWorkbook  # noqa: PLC0415 - seldom needed

    with path.open("rb") as file:
        rows = CalamineWorkbook.from_filelike(file).get_sheet_by_index(0).to_python()
    return [list(map(_as_text, row)) for row in rows]


def _as_text(cell: Any) -> str:
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)
