"""Labels beside the input's own rows: labels.csv, a file of labels for each input, FCS copies."""

import re
from collections.abc import Iterator, Sequence
from itertools import accumulate
from pathlib import Path, PurePath
from typing import Any

import numpy as np
import zarr

from daskclust.errors import ChangedInputError
from daskclust.inputs.columns import label_of
from daskclust.inputs.dataset import Dataset
from daskclust.inputs.features import matching
from daskclust.inputs.files import explained
from daskclust.inputs.table import IDENTIFYING_ROLES, Cells, spans_of
from daskclust.results.spreadsheets import MOST_SPREADSHEET_ROWS, write_csv

LABELS_CSV = "labels.csv"


def short_names(origins: Sequence[str], separator: str) -> list[str]:
    """Inputs of one name in different folders are told apart by those folders."""
    paths = [PurePath(origin).parts for origin in origins]
    for depth in range(1, max(map(len, paths), default=1) + 1):
        if len(set(names := [separator.join(parts[-depth:]) for parts in paths])) == len(paths):
            break
    return names


def per_file_names(origins: Sequence[str], folder: str, ending: str) -> list[str]:
    names = short_names(origins, "_")
    names = [re.sub(r"[/\\:]", "_", name).lstrip(".").removesuffix(ending) for name in names]
    if len({name.casefold() for name in names}) < len(names):
        names = [f"{number}_{name}" for number, name in enumerate(names)]
    return [f"{folder}/{name}{ending}" for name in names]


def labelled_cells(
    data: Dataset, labels: zarr.Array, file: int, positions: Sequence[int]
) -> Iterator[tuple[np.ndarray, np.ndarray, Cells]]:
    """The row numbers in one file, the labels, and the cells of the first file's `positions`."""
    table, first, row = data.tables[file], sum(data.file_sizes[:file]), 0
    with explained(table.origin):
        if positions:
            batches = (
                (len(c[0]), c) for c in table.cells(matching(data.tables[0], table, positions))
            )
        else:
            batches = ((stop - start, []) for start, stop in spans_of(data.file_sizes[file], 1))
        for count, cells in batches:
            yield np.arange(row, row + count), labels[first + row : first + row + count], cells
            row += count
    if row != data.file_sizes[file]:
        raise ChangedInputError(
            f"{table.origin} changed while it was being read. Run again when it is whole."
        )


def write_label_table(folder: Path, data: Dataset, labels: zarr.Array) -> None:
    if labels.shape[0] <= MOST_SPREADSHEET_ROWS and all(t.has_records for t in data.tables):
        _write_labels(folder / LABELS_CSV, data, labels, range(len(data.tables)))


def write_labels_per_file(
    folder: Path, names: Sequence[str], data: Dataset, labels: zarr.Array
) -> None:
    for file, name in enumerate(names):
        _write_labels(folder / name, data, labels, [file])


def write_fcs_copies(folder: Path, names: Sequence[str], data: Dataset, labels: zarr.Array) -> None:
    starts = list(accumulate(data.file_sizes, initial=0))
    tables: list[Any] = data.tables
    for table, name, start, stop in zip(tables, names, starts, starts[1:], strict=False):
        (folder / name).parent.mkdir(exist_ok=True)
        table.write_copy(folder / name, labels[start:stop])


def _write_labels(path: Path, data: Dataset, labels: zarr.Array, files: Sequence[int]) -> None:
    first, positions = data.tables[0], _identifying(data)
    names = [first.columns[at].name or f"column_{label_of(first, at)}" for at in positions]
    batches = (
        [*[[data.tables[file].origin] * len(rows)] * (len(files) > 1), rows, found, *cells]
        for file in files
        for rows, found, cells in labelled_cells(data, labels, file, positions)
    )
    write_csv(path, [*["file"] * (len(files) > 1), "row", "cluster", *names], batches)


def _identifying(data: Dataset) -> list[int]:
    """With the truth, and with what was excluded by its name. Every file must have them."""
    first, *others = data.tables
    own, named = (
        [column.name for column in first.columns],
        {*data.reading.exclude, data.reading.truth} - {None},
    )
    theirs = [names for table in others if (names := [each.name for each in table.columns]) != own]
    return [
        position
        for position, column in enumerate(first.columns)
        if (column.role in IDENTIFYING_ROLES or (column.name in named and column.role == "feature"))
        and position not in data.features
        and all(names.count(column.name) == 1 for names in theirs)
    ]
