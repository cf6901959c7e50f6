"""Labels beside the input's own rows: labels.csv, a file for each input, copies, structures."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import partial
from importlib import import_module
from itertools import pairwise
from pathlib import Path, PurePath
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import zarr

from daskclust.errors import ChangedInputError
from daskclust.inputs.dataset import Dataset
from daskclust.inputs.features import matching
from daskclust.inputs.files import explained
from daskclust.inputs.molecules import Molecules
from daskclust.inputs.table import IDENTIFYING_ROLES, Cells, spans_of
from daskclust.results.arrow import as_arrow
from daskclust.results.spreadsheets import MOST_SPREADSHEET_ROWS, write_csv

LABELS_CSV, STATES = "labels.csv", "states"
MOST_STATES = 1000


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


class FileLabels:
    """The labels of each input file. It keeps the last chunk, which may serve thousands of them."""

    def __init__(self, data: Dataset, stored: zarr.Array) -> None:
        self.data, self.sizes, self._stored = data, data.file_sizes, stored
        self._starts = data.file_starts
        self._first_kept, self._kept = 0, np.empty(0, np.int32)

    def of(self, file: int, start: int, stop: int) -> np.ndarray:
        """The labels of these rows of one file."""
        start, stop = self._starts[file] + start, self._starts[file] + stop
        if start < self._first_kept or stop > self._first_kept + len(self._kept):
            height = self._stored.chunks[0]
            self._first_kept, self._kept = start, self._stored[start : stop - stop % -height]
        return self._kept[start - self._first_kept : stop - self._first_kept]

    def with_cells(
        self, file: int, positions: Sequence[int]
    ) -> Iterator[tuple[np.ndarray, np.ndarray, Cells]]:
        """Row numbers in one file, their labels, and the cells of the first file's `positions`."""
        table, row = self.data.tables[file], 0
        with explained(table.origin):
            if positions:
                found = table.cells(matching(self.data.tables[0], table, positions))
                batches = ((len(cells[0]), cells) for cells in found)
            else:
                batches = ((stop - start, []) for start, stop in spans_of(self.sizes[file], 1))
            for count, cells in batches:
                if (row := row + count) > self.sizes[file]:
                    break
                yield np.arange(row - count, row), self.of(file, row - count, row), cells
        if row != self.sizes[file]:
            raise ChangedInputError(
                f"{table.origin} changed while it was being read. Run again when it is whole."
            )


class RowNames(NamedTuple):
    """The finest name of each row."""

    codes: FileLabels
    names: Sequence[str]


def write_label_table(folder: Path, labels: FileLabels, named: RowNames | None) -> None:
    tables = labels.data.tables
    if sum(labels.sizes) <= MOST_SPREADSHEET_ROWS and all(each.has_records for each in tables):
        _write_labels(
            folder / LABELS_CSV, labels, named, range(len(tables)), _identifying(labels.data)
        )


def write_labels_per_file(
    folder: Path, names: Sequence[str], labels: FileLabels, named: RowNames | None
) -> None:
    positions = _identifying(labels.data) if names else []
    for file, name in enumerate(names):
        _write_labels(folder / name, labels, named, [file], positions)


def write_fcs_copies(
    folder: Path, names: Sequence[str], labels: FileLabels, cluster_names: Sequence[str]
) -> None:
    tables: list[Any] = labels.data.tables
    for file, name in enumerate(names):
        (folder / name).parent.mkdir(exist_ok=True)
        tables[file].write_copy(
            folder / name, labels.of(file, 0, labels.sizes[file]), cluster_names
        )


def write_obs_copies(folder: Path, names: Sequence[str], named: RowNames) -> None:
    for file, name in enumerate(names):
        write = import_module("daskclust.results.anndata_copies").write_obs_copy  # h5py is slow
        source, codes = named.codes.data.files[file], partial(named.codes.of, file)
        write(source, folder / name, named.names, named.codes.sizes[file], codes)


def write_states(folder: Path, data: Dataset, representatives: np.ndarray) -> None:
    """A structure for each cluster of a trajectory's frames."""
    tables: list[Any] = data.tables
    if not all(hasattr(table, "write_frame") for table in tables):
        return
    (folder / STATES).mkdir()
    for label in np.flatnonzero(representatives[:MOST_STATES] >= 0):
        file = bisect_right(data.file_starts, row := int(representatives[label])) - 1
        tables[file].write_frame(folder / STATES / f"{label}.pdb", row - data.file_starts[file])


def smiles_of(data: Dataset, rows: np.ndarray) -> list[str] | None:
    """If the rows are molecules. That of row -1 is empty."""
    tables = [table for table in data.tables if isinstance(table, Molecules)]
    if len(tables) < len(data.tables):
        return None
    found: dict[int, str] = {}
    for table, (start, stop) in zip(tables, pairwise(data.file_starts), strict=True):
        own = table.smiles_at((rows[(start <= rows) & (rows < stop)] - start).tolist())
        found |= {start + row: smiles for row, smiles in own.items()}
    return [found.get(row, "") for row in rows.tolist()]


def _write_labels(
    path: Path,
    labels: FileLabels,
    named: RowNames | None,
    files: Sequence[int],
    positions: Sequence[int],
) -> None:
    tables, names_files = labels.data.tables, len(files) > 1
    names = [tables[0].columns[at].name or f"column_{at}" for at in positions]

    file_names = labels.data.file_names
    finest = as_arrow(["", *(named.names if named else ())])

    def batches() -> Iterator[list[Any]]:
        for file in files:
            origin = as_arrow([file_names[file]])
            for rows, found, cells in labels.with_cells(file, positions):
                batch = [rows, found, *cells]
                if named and len(rows):
                    codes = named.codes.of(file, rows[0], rows[-1] + 1)
                    batch.insert(2, finest.take(as_arrow(codes + 1)))
                yield [pa.repeat(origin[0], len(rows)), *batch] if names_files else batch

    header = ["row", "cluster", *(["name"] if named else []), *names]
    write_csv(path, ["file", *header] if names_files else header, batches())


def _identifying(data: Dataset) -> list[int]:
    """The columns to repeat beside the labels, by their positions in the first file.

    They are IDs, texts and times, and measurements that were named as the truth or to be excluded.
    One that cannot be found in every file is left out.
    """
    first, *others = data.tables
    named = {*data.reading.exclude, data.reading.truth} - {None}
    first_names = [column.name for column in first.columns]
    names_by_file = ([column.name for column in table.columns] for table in others)
    unlike_first = [names for names in names_by_file if names != first_names]
    features = set(data.features)
    return [
        position
        for position, column in enumerate(first.columns)
        if position not in features
        and (
            column.role in IDENTIFYING_ROLES or (column.name in named and column.role == "feature")
        )
        and all(names.count(column.name) == 1 for names in unlike_first)
    ]
