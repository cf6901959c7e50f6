"""Comma-separated UTF-8 text as input. It is parsed once, into scratch."""

import csv
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from daskclust.data.columns import ColumnChoice, column_positions
from daskclust.data.scratch import Scratch
from daskclust.data.source import Source, StoredSource
from daskclust.errors import InputError
from daskclust.runtime import progress
from daskclust.runtime.budget import MIB

# pyarrow parses this much at a time, and a line must fit in it.
LONGEST_LINE = MIB
# Parsed numbers take at most four times the room of their text.
LARGEST_IN_MEMORY = 4 * MIB


def open_csv(path: Path, columns: ColumnChoice) -> Source:
    """Parse only the chosen columns, so that the others may hold text."""
    first_row = _first_row(path)
    names = tuple(name.strip() for name in first_row) if _is_header(first_row) else None
    positions = column_positions(columns, names, len(first_row), str(path))
    if columns is None and names and names[0] == "" and len(names) > 1:
        positions = positions[1:]  # the row labels that pandas and R write

    size = path.stat().st_size
    most_rows = size // (len(first_row) + len(positions)) + 1
    scratch = Scratch.for_tasks(fits_in_memory=size <= LARGEST_IN_MEMORY)
    parsed = scratch.array((most_rows, len(positions)), np.float64)
    n_rows = 0
    for block in _parse(path, names, len(first_row), positions):
        parsed.write(n_rows, block)
        n_rows += len(block)
    if n_rows == 0:
        raise InputError(f"{path} has a header but no rows.")
    return StoredSource(
        shape=(n_rows, len(positions)),
        names=names and tuple(names[i] for i in positions),
        origin=str(path),
        read_rows=parsed.rows,
        positions=tuple(positions),
        full_width=len(first_row),
    )


def _first_row(path: Path) -> list[str]:
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            row = next(csv.reader(iter(lambda: file.readline(LONGEST_LINE), "")), [])
    except (UnicodeDecodeError, csv.Error) as error:
        raise InputError(f"{path} is not CSV text in UTF-8 ({error}). Save it as such.") from error
    if not row:
        raise InputError(f"{path} is empty or starts with a blank line.")
    if any(len(re.split("[;\t]", cell)) > 1 for cell in row) and len(row) == 1:
        raise InputError(f"{path} is not separated by commas. Save it as comma-separated text.")
    return row


def _is_header(row: Sequence[str]) -> bool:
    counts_columns = len(row) > 1 and list(row) == [str(i) for i in range(len(row))]
    return counts_columns or not all(map(_is_number, row))


def _is_number(cell: str) -> bool:
    try:
        float(cell)
    except ValueError:
        return False
    return True


def _parse(
    path: Path, names: tuple[str, ...] | None, width: int, positions: Sequence[int]
) -> Iterator[np.ndarray]:
    keys = [str(position) for position in positions]
    size = path.stat().st_size
    try:
        with pyarrow.csv.open_csv(
            path,
            read_options=pyarrow.csv.ReadOptions(
                column_names=[str(i) for i in range(width)],
                skip_rows_after_names=int(names is not None),
                block_size=LONGEST_LINE,
                use_threads=False,  # only then do its errors give the line
            ),
            convert_options=pyarrow.csv.ConvertOptions(
                include_columns=keys, column_types=dict.fromkeys(keys, pa.float64())
            ),
        ) as batches:
            for done, batch in enumerate(batches, 1):
                progress.report(done, size // LONGEST_LINE + 1)
                if len(batch):
                    yield batch.to_tensor(null_to_nan=True).to_numpy()
    except pa.ArrowInvalid as error:
        raise InputError(_explain(str(error), path, names)) from error


def _explain(message: str, path: Path, names: tuple[str, ...] | None) -> str:
    found = re.search(r"column #(\d+): Row #(\d+): .* invalid value (.*)", message, re.DOTALL)
    if not found:
        return f"{path} is not a clean comma-separated table. {message}"
    position, line, value = found.groups()
    column = repr(names[int(position)]) if names else position
    return (
        f"{path}, line {line}, column {column}: {value} is not a number. Correct it, or "
        "choose the numeric columns with --columns."
    )
