"""Settles from the first lines of a text where its rows begin and what its columns are."""

import re
from collections.abc import Collection, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from daskclust.errors import InputError
from daskclust.inputs.guesses import GUESSING_ROWS, numeric_column, with_cellprofiler_roles
from daskclust.inputs.options import Reading
from daskclust.inputs.table import Column
from daskclust.inputs.text import simulation
from daskclust.inputs.text.block import Block, find_block, is_comment
from daskclust.inputs.text.comments import CHANGED_HEADER, Comments, name_shapes
from daskclust.inputs.text.header import Header, find_header
from daskclust.inputs.text.named import find_named_table
from daskclust.inputs.text.numerals import MISSING, Numerals, holds_numbers

_VECTORS_AS_CELLS = dict.fromkeys(simulation.VECTOR_MARKS, " ")


class TextLayout(NamedTuple):
    block: Block
    header: Header
    columns: list[Column]
    comments: Comments
    is_trajectory: bool
    has_vectors: bool


def find_layout(text: list[str], reading: Reading, origin: str) -> TextLayout:
    if reading.smiles:
        return _layout_of_molecules(text, reading, origin)
    layout = _layout(text, reading, origin)
    if marked := _marked_first_rows(text, layout):
        return _layout(text, reading, origin, marked)
    return layout


def _layout(
    text: list[str], reading: Reading, origin: str, marked_rows: Collection[int] = ()
) -> TextLayout:
    is_colvars = simulation.is_colvars(text, origin)
    lines = [line.translate(_VECTORS_AS_CELLS) for line in text] if is_colvars else text
    block = find_block(lines, reading, origin, marked_rows)
    preamble = lines[: block.rows[0].start]
    is_xvg = bool(re.search(r"(?i)\.xvg(\.\w+)?$", origin)) or any(map(_is_grace, preamble))
    is_plumed = any(line.startswith(simulation.FIELDS) for line in preamble)
    is_trajectory = is_colvars or is_plumed or is_xvg
    declared = _declared(preamble, origin) if is_trajectory else {}
    has_no_names = is_colvars or is_plumed or any(map(_is_grace, preamble))
    header = find_header(lines, block, False if has_no_names else reading.header, origin)
    cells = _cells_by_column(block, header, origin)
    if is_colvars:
        columns = simulation.colvars_columns(text, block.width, origin)
    elif is_plumed:
        columns = simulation.plumed_columns(declared, block.width, origin)
    else:
        columns = _guessed_columns(header, block.numerals, cells)
        if is_xvg:
            x_values = np.fromiter(_values(block.numerals, cells[0]), float)
            columns = simulation.xvg_columns(preamble, declared, columns, x_values, cells[-1])
    shapes = name_shapes(() if columns[0].is_numeric else cells[0][:GUESSING_ROWS])
    names_in_comment = header.names if header.names and not header.line else ()
    comments = Comments(
        block.delimiter, columns, shapes, names_in_comment, declared if is_trajectory else None
    )
    return TextLayout(block, header, columns, comments, is_trajectory, has_vectors=is_colvars)


def _layout_of_molecules(text: list[str], reading: Reading, origin: str) -> TextLayout:
    """It need hold no number, so it is found by the name of its column of SMILES."""
    block, header = find_named_table(text, reading.smiles or "", reading, origin)
    cells = _cells_by_column(block, header, origin)
    columns = _guessed_columns(header, block.numerals, cells)
    comments = Comments(block.delimiter, columns, frozenset(), (), None)
    return TextLayout(block, header, columns, comments, is_trajectory=False, has_vectors=False)


def _marked_first_rows(text: list[str], layout: TextLayout) -> list[int]:
    """Rows at the top of a table without a header, which were first taken for comments."""
    if layout.header.names or layout.columns[0].role == "feature":
        return []
    found = []
    for number in reversed(range(layout.header.first_line)):
        if is_comment(line := text[number]) and layout.comments.kind(line) != "comment":
            found.append(number)
        elif line.strip():
            break
    return found


def _is_grace(line: str) -> bool:
    return bool(re.match(r"@(TYPE| *(title|[xy]axis|s\d+|legend|view|with|target)) ", line))


def _declared(preamble: Sequence[str], origin: str) -> dict[str, str]:
    declared: dict[str, str] = {}
    for number, line in enumerate(preamble):
        subject, value = simulation.declaration(line) or ("", "")
        if declared.setdefault(subject, value) != value:
            raise InputError(f"{origin}, line {number + 1}: {CHANGED_HEADER.format(subject)}.")
    return declared


def _cells_by_column(block: Block, header: Header, origin: str) -> list[Sequence[str]]:
    rows = [
        line.cells
        for line in block.lines
        if line.start >= header.first_line and len(line.cells) == block.width
    ]
    if not rows:
        raise InputError(f"{origin} has a header but no rows.")
    return list(zip(*rows, strict=True))


def _guessed_columns(
    header: Header, numerals: Numerals, cells: list[Sequence[str]]
) -> list[Column]:
    names: Sequence[str | None] = header.names or (None,) * len(cells)
    columns = map(partial(_guessed_column, numerals), names, range(len(cells)), cells, strict=True)
    return with_cellprofiler_roles(list(columns))


def _guessed_column(
    numerals: Numerals, name: str | None, position: int, cells: Sequence[str]
) -> Column:
    if holds_numbers(cells, numerals):
        return numeric_column(name, position, _values(numerals, cells))
    if MISSING.issuperset(cells):
        return Column(name, "empty", guess="blank")
    return Column(name, "text", is_numeric=False, guess="words")


def _values(numerals: Numerals, cells: Sequence[str]) -> Iterator[float]:
    return map(numerals.value, filter(numerals.is_number, cells[:GUESSING_ROWS]))
