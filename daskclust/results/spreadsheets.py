"""CSV files for the user's own tools, in which text stays text."""

import codecs
import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from daskclust.results.arrow import as_arrow

MOST_SPREADSHEET_ROWS = 2**20 - 1

_FORMULA = r"^\s*[-+=@\t\r]"
_NUMBER = r"^[-+]?[0-9]*\.?[0-9]+([eE][-+]?[0-9]+)?$"


def write_csv(path: Path, names: Sequence[str], batches: Iterable[Sequence[Any]]) -> None:
    """Each batch holds a column for each name."""
    path.parent.mkdir(parents=True, exist_ok=True)
    header = _defused(as_arrow(_distinct(names))).to_pylist()
    with path.open("wb") as file:
        is_ascii = _write(file, [pa.nulls(0)] * len(header), header, with_header=True)
        for batch in batches:
            is_ascii &= _write(file, list(map(_column, batch)), header, with_header=False)
    if not is_ascii:  # Excel needs the mark to read UTF-8, and some other tools trip over it
        plain = path.rename(path.with_name(f".{path.name}"))
        with plain.open("rb") as source, path.open("wb") as target:
            target.write(codecs.BOM_UTF8)
            shutil.copyfileobj(source, target)
        plain.unlink()


def _write(file: Any, columns: list[pa.Array], names: list[str], with_header: bool) -> bool:
    """Returns whether all was ASCII."""
    table, text = pa.Table.from_arrays(columns, names), pa.BufferOutputStream()
    pyarrow.csv.write_csv(table, text, pyarrow.csv.WriteOptions(include_header=with_header))
    file.write(written := text.getvalue().to_pybytes())
    return written.isascii()


def _column(cells: Any) -> pa.Array:
    array = as_arrow(cells)
    is_number = pa.types.is_integer(array.type) or pa.types.is_floating(array.type)
    return array if is_number else _defused(array.cast(pa.string()))


def _defused(cells: pa.Array) -> pa.Array:
    """A spreadsheet runs a cell that begins like a formula, unless an apostrophe precedes it."""
    is_suspect = pc.match_substring_regex(cells, _FORMULA)
    if not pc.any(is_suspect).as_py():
        return cells
    is_formula = pc.and_not(is_suspect, pc.match_substring_regex(cells, _NUMBER))
    return pc.if_else(is_formula, pc.binary_join_element_wise("'", cells, ""), cells)


def _distinct(names: Sequence[str]) -> list[str]:
    seen: dict[str, None] = {}
    for name in names:
        while name in seen:
            name += "_"  # noqa: PLW2901
        seen[name] = None
    return list(seen)
