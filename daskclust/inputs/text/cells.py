"""Turns the lines of a block, once they are all rows, into numbers or strings."""

import csv
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from daskclust.inputs.tally import WORD
from daskclust.inputs.text.numerals import MISSING, Numerals
from daskclust.inputs.text.stream import as_utf8, decoded

# pyarrow's reader takes several KiB and microseconds for each column that it reads of a block.
MOST_COLUMNS_APART = 2000


@dataclass(frozen=True)
class CellReader:
    """Its methods raise `pyarrow.ArrowInvalid` for a line of another width, or a bad number."""

    delimiter: str
    numerals: Numerals
    width: int

    def plain_numbers(
        self, block: bytes, positions: Sequence[int], audited: Mapping[int, bool]
    ) -> tuple[np.ndarray, np.ndarray]:
        """As `numbers`, in one call of pyarrow. `audited` tells which columns may hold words."""
        if len(positions) + len(audited) > MOST_COLUMNS_APART:
            return self.numbers(block, positions, list(audited))
        kinds = {at: pa.string() if is_text else pa.float64() for at, is_text in audited.items()}
        table = self._table(block, kinds | dict.fromkeys(positions, pa.float64()))
        others = np.empty((len(audited), len(table)))
        for values, position in zip(others, audited, strict=True):
            values[:] = self._numbers_or_words(table[str(position)])
        return _matrix(table.select(list(map(str, positions)))), others.T

    def numbers(
        self, block: bytes, positions: Sequence[int], audited: Sequence[int]
    ) -> tuple[np.ndarray, np.ndarray]:
        """Two matrices. In that of the audited columns, a word is no error but `WORD`."""
        cells = self._column_after_column(block, [*positions, *audited])
        n_rows = len(cells) // (len(positions) + len(audited))
        values = _vector(self._converted(cells[: n_rows * len(positions)]))
        others = self._numbers_or_words(cells[n_rows * len(positions) :])
        return values.reshape(len(positions), n_rows).T, others.reshape(len(audited), n_rows).T

    def texts(self, block: bytes, positions: Sequence[int]) -> pa.Table:
        table = self._table(as_utf8(block), dict.fromkeys(positions, pa.string()), nulls=False)
        columns = list(map(pc.utf8_trim_whitespace, table.columns))
        return pa.Table.from_arrays(columns, table.column_names)

    def _column_after_column(self, block: bytes, positions: Sequence[int]) -> pa.ChunkedArray:
        if len(positions) <= MOST_COLUMNS_APART:
            table = self._table(as_utf8(block), dict.fromkeys(positions, pa.string()))
            chunks = [chunk for at in positions for chunk in table[str(at)].chunks]
            return pa.chunked_array(chunks, pa.string())
        lines = csv.reader(decoded(block).split("\n"), delimiter=self.delimiter)
        rows = [pa.array(cells, pa.string()) for cells in lines if cells]
        if any(len(row) != self.width for row in rows):
            raise pa.ArrowInvalid("a row of another width")
        places = np.add.outer(positions, self.width * np.arange(len(rows)))
        return pa.chunked_array(rows, pa.string()).take(places.ravel())

    def _table(
        self, block: bytes, kinds: Mapping[int, pa.DataType], nulls: bool = True
    ) -> pa.Table:
        types = {str(position): kind for position, kind in kinds.items()}
        return pyarrow.csv.read_csv(
            pa.BufferReader(block or b"\n"),
            pyarrow.csv.ReadOptions(
                column_names=list(map(str, range(self.width))),
                block_size=len(block) + 2,
                use_threads=False,
            ),
            pyarrow.csv.ParseOptions(
                delimiter=self.delimiter, quote_char='"' if b'"' in block else False
            ),
            pyarrow.csv.ConvertOptions(
                check_utf8=False,
                include_columns=list(types),
                column_types=types,
                null_values=MISSING,
                strings_can_be_null=nulls,
                decimal_point=self.numerals.decimal,
            ),
        )

    def _converted(self, cells: pa.ChunkedArray) -> pa.ChunkedArray:
        if self.numerals.decimal == "." and not self.numerals.grouping:
            with suppress(pa.ArrowInvalid):
                return cells.cast(pa.float64())
        cells = pc.utf8_trim_whitespace(cells)
        cells = pc.if_else(pc.is_in(cells, pa.array(MISSING)), None, cells)
        if pc.all(pc.match_substring_regex(cells, f"^{self.numerals.pattern}$")).as_py() is False:
            raise pa.ArrowInvalid("not a number")
        for old, new in self.numerals.replacements.items():
            cells = pc.replace_substring(cells, chr(old), new)
        return cells.cast(pa.float64())

    def _numbers_or_words(self, cells: pa.ChunkedArray) -> np.ndarray:
        if cells.type == pa.float64():
            return _vector(cells)
        # Digits, signs and spaces sort before letters, so most columns of names need no search.
        if (pc.min(cells.cast(pa.binary())).as_py() or b"")[:1].isalpha():
            return np.where(_vector(cells.is_valid().cast(pa.float64())), WORD, np.nan)
        is_value = pc.match_substring_regex(cells, rf"^\s*(?:{self.numerals.pattern}|NA|)\s*$")
        flags = _vector(is_value.cast(pa.float64()))
        values = np.where(flags == 0, WORD, np.nan)
        if (flags == 1).any():
            values[flags == 1] = _vector(self._converted(cells.filter(is_value)))
        return values


def _matrix(table: pa.Table) -> np.ndarray:
    if len(table) == 0:
        return np.empty((0, table.num_columns))
    return table.combine_chunks().to_batches()[0].to_tensor(null_to_nan=True).to_numpy()


def _vector(numbers: pa.ChunkedArray) -> np.ndarray:
    """Unlike `to_numpy`, this does not import pandas."""
    return _matrix(pa.Table.from_arrays([numbers], ["0"]))[:, 0]
