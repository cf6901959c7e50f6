"""Excel workbooks. A sheet is handed to the text reader, which finds its table."""

import io
import re
import zipfile
from functools import partial, reduce
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from python_calamine import CalamineWorkbook

from daskclust.errors import InputError
from daskclust.inputs.formats.choice import choose_array
from daskclust.inputs.options import Reading
from daskclust.inputs.table import Table, spans_of
from daskclust.inputs.text.block import is_comment
from daskclust.inputs.text.reader import text_table
from daskclust.runtime.budget import current_budget

CELL_BYTES = 48
LARGEST_WRITTEN_OUT = 1e16


def open_excel(path: Path, origin: str, reading: Reading) -> Table:
    with path.open("rb") as file:
        needed = _bytes_to_read(zipfile.ZipFile(file))
        current_budget().require(f"Reading {origin}", driver=needed, remedy="save it as CSV")
        file.seek(0)
        book = CalamineWorkbook.from_filelike(file)
    names = [reading.array] if reading.array in book.sheet_names else book.sheet_names
    sheets = {name: book.get_sheet_by_name(name, load_merged_cells=False) for name in names}
    shapes = {
        name: (sheet.height, sheet.width)
        for name, sheet in sheets.items()
        if name == reading.array or (sheet.height > 1 and (reading.smiles or _has_digits(sheet)))
    }
    name = choose_array(shapes, reading.array, origin)
    rows = sheets[name].to_python(skip_empty_area=False)
    if not rows:
        raise InputError(f"The sheet {name!r} of {origin} is empty.")
    pieces = (rows[start:stop] for start, stop in spans_of(len(rows), 16 * len(rows[0])))
    text = b"".join(_as_text(piece, reading.decimal or ".") for piece in pieces)
    as_text = reading.model_copy(update={"delimiter": "tab", "encoding": "utf-8"})
    table = text_table(partial(io.BytesIO, text), origin, as_text)
    if len(book.sheet_names) > 1:
        table.notes.insert(0, f"Read the sheet {name!r}.")
    return table


def _bytes_to_read(archive: zipfile.ZipFile) -> int:
    """A sheet is held as a full grid up to its farthest cell, however few are filled."""
    needed = 0
    for entry in archive.infolist():
        with archive.open(entry) as part:
            corner = re.search(rb'dimension ref="\w+:([A-Z]+)(\d+)"', part.read(4096))
        n_cells = _column_number(corner[1]) * int(corner[2]) if corner else 0
        needed += max(2 * entry.file_size, CELL_BYTES * n_cells)
    return needed


def _column_number(letters: bytes) -> int:
    return reduce(lambda number, letter: 26 * number + letter - ord("A") + 1, letters, 0)


def _has_digits(sheet: Any) -> bool:
    return any(str(cell).lstrip("-")[:1].isdigit() for row in sheet.iter_rows() for cell in row)


def _as_text(rows: list[list[Any]], decimal: str) -> bytes:
    """With tabs. pyarrow writes floats several times as fast as Python does."""
    cells = list(chain.from_iterable(rows))
    numbers = np.array([cell if type(cell) is float else 0.0 for cell in cells])
    words = [None if type(cell) is float else _quoted(str(cell)) for cell in cells]
    _quote_marked_names(words, rows)
    texts = pc.coalesce(pa.array(words, pa.string()), _numerals(numbers, decimal))
    lines = pc.binary_join(
        pa.ListArray.from_arrays(range(0, len(cells) + 1, len(rows[0])), texts), "\t"
    )
    return "".join((line or '""') + "\n" for line in lines.to_pylist()).encode()


def _quote_marked_names(words: list[str | None], rows: list[list[Any]]) -> None:
    """A sheet's row of numbers is never a comment, whatever its name begins with."""
    for number, row in enumerate(rows):
        name = words[at := number * len(row)]
        if name and is_comment(name) and any(type(cell) is float for cell in row):
            words[at] = f'"{name}"'


def _numerals(numbers: np.ndarray, decimal: str) -> pa.Array:
    """A whole number may be an ID, and so gets no exponent."""
    is_whole = (np.abs(numbers) < LARGEST_WRITTEN_OUT) & (numbers == np.trunc(numbers))
    wholes = pa.array(np.where(is_whole, numbers, 0).astype(np.int64), mask=~is_whole)
    others = pa.array(numbers, mask=is_whole).cast(pa.string())
    return pc.coalesce(wholes.cast(pa.string()), pc.replace_substring(others, ".", decimal))


def _quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"' if re.search('[\t\r\n"]', text) else text
