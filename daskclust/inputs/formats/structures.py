"""SMILES and SD files, as tables with a row for each molecule."""

import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import batched, islice
from pathlib import Path

import numpy as np

from daskclust.data.source import Source
from daskclust.errors import InputError
from daskclust.inputs.copies import copy_stream, source_of
from daskclust.inputs.guesses import numeric_column
from daskclust.inputs.molecules import with_fingerprints
from daskclust.inputs.options import Reading
from daskclust.inputs.table import Cells, Column, Table
from daskclust.inputs.text.numerals import MISSING
from daskclust.inputs.text.stream import LONGEST_LINE, TextStream, decoded, open_bytes

HEAD_RECORDS, BATCH_RECORDS = 100, 2000
_STRUCTURE, _NAME = "\nstructure", "\nname"  # keys that no field of a file can have
_SMILES_LINE = re.compile(r" *(\S*)(?:\s+\|[^|]*\|)?(.*)")  # ChemAxon extends it between bars
_FIELD = re.compile(r"^>[^<\n]*<([^\n]+)>[^\n]*\n((?:[^\n]+\n)*)", re.MULTILINE)

type Record = tuple[int, dict[str, str]]  # its first line, counting from 1, and its cells
type Lines = Iterable[tuple[int, str]]


def open_smiles(path: Path, origin: str, reading: Reading) -> Table:
    table = _table(path, origin, reading, _smiles_records, Column("smiles", "text", False))
    return with_fingerprints(table, 0)


def open_sdf(path: Path, origin: str, reading: Reading) -> Table:
    table = _table(path, origin, reading, _sd_records, Column("molfile", "annotation", False))
    (molecules := with_fingerprints(table, 0)).kept_options.clear()  # no table has that column
    return molecules


def _table(
    path: Path,
    origin: str,
    reading: Reading,
    parse: Callable[[Lines], Iterator[Record]],
    structure: Column,
) -> Table:
    """Its columns are the structure, the name, and the fields of the first records."""
    stream = TextStream.of(partial(open_bytes, path), origin, reading.encoding)
    records = partial(_records, parse, stream)
    head = [cells for _, cells in islice(records(), HEAD_RECORDS)]
    if not (keys := list(dict.fromkeys(key for cells in head for key in cells))):
        raise InputError(f"{origin} holds no molecules.")
    name = Column("title" if "name" in keys else "name", "text", is_numeric=False)
    fields = (_field_column(key, [cells.get(key, "") for cells in head]) for key in keys[2:])
    columns = [structure, name, *fields]
    return _Structures(origin=origin, columns=columns, keys=keys, records=records)


def _field_column(name: str, texts: list[str]) -> Column:
    try:
        return numeric_column(name, 1, list(map(_number, texts)))
    except ValueError:
        return Column(name, "text", is_numeric=False)


def _number(text: str) -> float:
    return math.nan if text in MISSING else float(text)


@dataclass(kw_only=True)
class _Structures(Table):
    keys: list[str]
    records: Callable[[], Iterator[Record]]

    def numbers(self, positions: Sequence[int]) -> Source:
        blocks = (
            np.transpose([list(map(_number, each)) for each in cells])
            for cells in self.cells(positions)
        )
        try:
            return source_of(copy_stream(blocks, len(positions)), self.origin)
        except ValueError as error:
            raise InputError(
                f"A field of {self.origin} is no number further on ({error})."
            ) from None

    def cells(self, positions: Sequence[int]) -> Iterator[Cells]:
        for batch in batched(self.records(), BATCH_RECORDS, strict=False):
            yield [[cells.get(self.keys[at], "") for _, cells in batch] for at in positions]

    def place_of(self, row: int, cell: str) -> str:
        return f"line {next(islice(self.records(), row, None))[0]}"


def _records(parse: Callable[[Lines], Iterator[Record]], stream: TextStream) -> Iterator[Record]:
    texts = (decoded(block).removesuffix("\n") for block in stream.blocks())
    return parse(enumerate((line.rstrip("\r") for text in texts for line in text.split("\n")), 1))


def _smiles_records(lines: Lines) -> Iterator[Record]:
    """No SMILES has the word that a header has."""
    filled = (each for each in lines if each[1].strip() and not each[1].lstrip().startswith("#"))
    for place, (number, line) in enumerate(filled):
        _, smiles, name, _ = _SMILES_LINE.split(line, maxsplit=1)
        if place or not re.fullmatch(r"(?i)\w*smiles?", smiles):
            yield number, {_STRUCTURE: smiles, _NAME: name.strip()}


def _sd_records(lines: Lines) -> Iterator[Record]:
    first, text = 1, ""
    for number, line in lines:
        if line.rstrip() == "$$$$":
            yield first, _sd_cells(text)
            first, text = number + 1, ""
        elif len(text) < LONGEST_LINE:  # a file of another kind may never end a record
            text += f"{line}\n"
    if text.strip():
        yield first, _sd_cells(text)


def _sd_cells(text: str) -> dict[str, str]:
    molfile, end, rest = text.partition("\nM  END")
    fields = {name: value.strip() for name, value in _FIELD.findall(rest)}
    return {_STRUCTURE: f"{molfile}{end}\n", _NAME: text.partition("\n")[0].strip(), **fields}
