"""Finds a table of text by the name of one of its columns."""

import csv
import re
from contextlib import suppress

from daskclust.errors import InputError, spelling_hint
from daskclust.inputs.options import Reading
from daskclust.inputs.text.block import DELIMITERS, Block, Line, is_comment, split
from daskclust.inputs.text.header import Header
from daskclust.inputs.text.numerals import fitting_numerals


def find_named_table(
    text: list[str], name: str, reading: Reading, origin: str
) -> tuple[Block, Header]:
    """The header is the first line with that name. For a position, it is the very first."""
    by_position = name.isdecimal()
    if by_position and reading.header is None:
        raise InputError(f"Say with --header or --no-header whether {origin} names its columns.")
    text = ["\n" if by_position and is_comment(line) else line for line in text]
    first = next((line for line in text if line.strip() and not is_comment(line)), "")
    delimiters = [DELIMITERS[reading.delimiter]] if reading.delimiter else [*DELIMITERS.values()]
    for delimiter in sorted(delimiters, key=lambda each: by_position and each not in first):
        with suppress(csv.Error):  # a long line that this delimiter does not divide
            lines = [line for line in split(text, delimiter) if any(line.cells)]
            if top := next((line for line in lines if by_position or name in line.cells), None):
                return _table(lines, top, delimiter, reading)
    hint = spelling_hint(name, re.findall(r'[^,;|"\t\r\n]+', first))
    raise InputError(f"{origin} has no column {name!r}. {hint}")


def _table(lines: list[Line], top: Line, delimiter: str, reading: Reading) -> tuple[Block, Header]:
    rows = [line for line in lines if line.start >= top.start and len(line.cells) == len(top.cells)]
    styles = fitting_numerals([cell for row in rows for cell in row.cells], reading.decimal)
    header = (
        Header(None, top.start) if reading.header is False else Header(top.cells, top.stop, top)
    )
    return Block(delimiter, styles, lines, rows), header
