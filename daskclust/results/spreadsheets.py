"""CSV files for the user's own tools, in which text stays text."""

import codecs
import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from daskclust.results.arrow import as_arrow

MOST_SPREADSHEET_ROWS = 2**20 - 1

_COMMA, _NEWLINE, _QUOTE, _NOTHING = as_arrow([",", "\n", '"', ""])
_FORMULA = r"^\s*[-+=@\t\r]"
_NUMBER = r"^[-+]?[0-9]*\.?[0-9]+([eE][-+]?[0-9]+)?$"


def write_csv(path: Path, names: Sequence[str], batches: Iterable[Sequence[Any]]) -> None:
    """Each batch holds the columns in the order of their names. A matrix stands for several."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        is_ascii = _write(file, _joined(_cells(_distinct(names)), len(names), _COMMA))
        for batch in batches:
            columns = (each for each in batch if getattr(each, "shape", ())[1:] != (0,))
            lines = pc.binary_join_element_wise(*map(_cells, columns), _COMMA)
            is_ascii &= _write(file, lines)
    if not is_ascii:  # Excel needs the mark to read UTF-8, and some other tools trip over it
        plain = path.rename(path.with_name(f".{path.name}"))
        with plain.open("rb") as source, path.open("wb") as target:
            target.write(codecs.BOM_UTF8)
            shutil.copyfileobj(source, target)
        plain.unlink()


def _write(file: BinaryIO, lines: pa.Array) -> bool:
    """Returns whether all was ASCII."""
    if len(lines) == 0:
        return True
    file.write(text := _joined(lines, len(lines), _NEWLINE)[0].as_buffer().to_pybytes())
    file.write(b"\n")
    return text.isascii()


def _cells(values: Any) -> pa.Array:
    """As they are written. pyarrow's own writer takes kilobytes for each of 100,000 columns."""
    if getattr(values, "ndim", 1) == 2:
        return _joined(_cells(values.ravel()), values.shape[1], _COMMA)
    array = as_arrow(values)
    texts = array.cast(pa.string())
    texts = texts.combine_chunks() if isinstance(texts, pa.ChunkedArray) else texts
    if not (pa.types.is_integer(array.type) or pa.types.is_floating(array.type)):
        escaped = pc.replace_substring(_defused(texts), '"', '""')
        texts = pc.binary_join_element_wise(_QUOTE, escaped, _QUOTE, _NOTHING)
    return pc.coalesce(texts, _NOTHING)


def _joined(texts: pa.Array, count: int, separator: pa.Scalar) -> pa.Array:
    """Each run of `count` texts as one."""
    offsets = as_arrow(np.arange(0, len(texts) + 1, count, dtype=np.int32))
    return pc.binary_join(pa.ListArray.from_arrays(offsets, texts), separator)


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
