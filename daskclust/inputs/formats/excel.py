"""Excel workbooks. A sheet is handed to the text reader, which finds its table."""

import csv
import io
import re
import zipfile
from functools import partial, reduce
from pathlib import Path
from typing import Any

from python_calamine import CalamineWorkbook

from daskclust.inputs.formats.choice import choose_array
from daskclust.inputs.options import Reading
from daskclust.inputs.table import Table
from daskclust.inputs.text.reader import text_table
from daskclust.runtime.budget import current_budget

CELL_BYTES = 48


def open_excel(path: Path, origin: str, reading: Reading) -> Table:
    with path.open("rb") as file:
        needed = _bytes_to_read(zipfile.ZipFile(file))
        current_budget().require(f"Reading {origin}", driver=needed, remedy="save it as CSV")
        file.seek(0)
        book = CalamineWorkbook.from_filelike(file)
    sheets = {name: book.get_sheet_by_name(name) for name in book.sheet_names}
    shapes = {
        name: (sheet.height, sheet.width)
        for name, sheet in sheets.items()
        if name == reading.array or (sheet.height > 1 and _has_digits(sheet))
    }
    name = choose_array(shapes, reading.array, origin)
    text = io.StringIO()
    rows = sheets[name].to_python(skip_empty_area=False)
    write = partial(_as_text, reading.decimal or ".")
    csv.writer(text, delimiter="\t").writerows(map(write, row) for row in rows)
    as_text = reading.model_copy(update={"delimiter": "tab", "encoding": "utf-8"})
    table = text_table(partial(io.BytesIO, text.getvalue().encode()), origin, as_text)
    table.notes[:0] = [f"Read the sheet {name!r}."] * (len(sheets) > 1)
    return table


def _bytes_to_read(archive: zipfile.ZipFile) -> int:
    """A sheet is held as a full grid up to its farthest cell, however few are filled."""
    needed = 0
    for entry in archive.infolist():
        with archive.open(entry) as part:
            corner = re.search(rb'dimension ref="\w+:([A-Z]+)(\d+)"', part.read(4096))
        width = reduce(lambda n, letter: 26 * n + letter - 64, corner[1], 0) if corner else 0
        needed += max(2 * entry.file_size, CELL_BYTES * width * int(corner[2] if corner else 0))
    return needed


def _has_digits(sheet: Any) -> bool:
    return any(str(cell).lstrip("-")[:1].isdigit() for row in sheet.iter_rows() for cell in row)


def _as_text(decimal: str, cell: Any) -> str:
    return (
        repr(cell).removesuffix(".0").replace(".", decimal)
        if isinstance(cell, float)
        else str(cell)
    )
