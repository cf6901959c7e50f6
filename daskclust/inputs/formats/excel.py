"""Excel workbooks. A sheet is handed to the text reader, which finds its table."""

import csv
import io
import zipfile
from functools import partial
from pathlib import Path
from typing import Any

from python_calamine import CalamineWorkbook

from daskclust.inputs.formats.choice import choose_array
from daskclust.inputs.options import Reading
from daskclust.inputs.table import Table
from daskclust.inputs.text.reader import text_table
from daskclust.runtime.budget import current_budget


def open_excel(path: Path, origin: str, reading: Reading) -> Table:
    with path.open("rb") as file:
        unpacked = sum(entry.file_size for entry in zipfile.ZipFile(file).infolist())
        current_budget().require(f"Reading {origin}", driver=2 * unpacked, remedy="save it as CSV")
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


def _has_digits(sheet: Any) -> bool:
    return any(str(cell).lstrip("-")[:1].isdigit() for row in sheet.iter_rows() for cell in row)


def _as_text(decimal: str, cell: Any) -> str:
    return (
        repr(cell).removesuffix(".0").replace(".", decimal)
        if isinstance(cell, float)
        else str(cell)
    )
