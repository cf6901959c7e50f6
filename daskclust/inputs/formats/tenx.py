"""10x Genomics matrices, in HDF5 or as Matrix Market files. Both are stored genes by cells."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from daskclust.data.source import Source
from daskclust.errors import InputError, shown
from daskclust.inputs.annotated import Choice, annotated_table
from daskclust.inputs.formats.sparse import SparseMatrix
from daskclust.inputs.formats.stores import Store
from daskclust.inputs.formats.triples import Triples, copy_triples
from daskclust.inputs.frames import Frame, texts
from daskclust.inputs.options import Reading
from daskclust.inputs.table import Column, MatrixTable, Table, plain_columns
from daskclust.inputs.text.stream import BLOCK_BYTES, open_bytes

GENE = "Gene Expression"
_BANNER = re.compile(rb"(?i)%%?MatrixMarket\s+matrix\s+coordinate\s+(integer|real)\s+general")


def is_tenx(group: Any) -> bool:
    has_genes = "features" in group or "genes" in group
    return has_genes and all(name in group for name in ("barcodes", "indptr", "shape"))


def open_tenx_hdf5(store: Store, root: Any, key: str) -> Table:
    group = root[key]
    n_genes, n_cells = map(int, group["shape"][:])
    places = ["genes", "gene_names"] if "genes" in group else ["id", "name", "feature_type"]
    features = [texts(group.get("features", group)[place][:]) for place in places]
    matrix = SparseMatrix(store, key, (n_cells, n_genes), by_row=True)
    barcodes = partial(_stored_texts, store, f"{key}/barcodes")
    cells = _Barcodes(
        origin=store.origin, columns=[Column()], n_rows=group["barcodes"].shape[0], read=barcodes
    )
    return _table(store.origin, matrix.shape, matrix.numbers, features, cells)


def open_matrix_market(path: Path, origin: str, reading: Reading) -> Table:
    """Without a sign of 10x, its rows are the observations, unless `feature_axis` is 0."""
    head, (barcodes, genes) = _read_head(path, origin), _companions(path)
    if reading.feature_axis not in (None, 0, 1):
        raise InputError(f"The features of {origin} lie along axis 0 or 1.")
    is_by_gene = head.is_tenx or bool(barcodes or genes)
    is_turned = is_by_gene if reading.feature_axis is None else reading.feature_axis == 0
    shape = head.shape[::-1] if is_turned else head.shape
    read = partial(_matrix_numbers, path, origin, head, is_turned)
    if not is_by_gene:
        columns = plain_columns(shape[1], origin)
        return MatrixTable(origin=origin, columns=columns, n_rows=shape[0], read=read)
    names = [line[0] for line in _lines(barcodes)] if barcodes else list(map(str, range(shape[0])))
    cells = _Barcodes(origin=origin, columns=[Column()], n_rows=len(names), read=names.__getitem__)
    features = (
        list(zip(*_lines(genes), strict=False))
        if genes
        else [[f"gene_{n}" for n in range(shape[1])]]
    )
    return _table(origin, shape, read, features, cells)


def companion_files(path: Path) -> list[Path]:
    return [each for each in _companions(path) if each]


def _table(
    origin: str,
    shape: tuple[int, ...],
    read: Callable[[Sequence[int]], Source],
    features: Sequence[Sequence[str]],
    cells: Frame,
) -> Table:
    """`features` are their IDs, and perhaps names and kinds. Only genes are clustered."""
    ids, names, kinds = features[0], features[:2][-1], [*features[2:3], [GENE] * shape[1]][0]
    if len(ids) != shape[1]:
        raise InputError(f"{origin} has {shape[1]:,} genes, but its list of them has {len(ids):,}.")
    times = Counter(names)
    distinct = (
        name if times[name] == 1 else f"{name} ({code})"
        for name, code in zip(names, ids, strict=True)
    )
    matrix = MatrixTable(
        origin=origin, columns=plain_columns(shape[1], origin, distinct), n_rows=shape[0], read=read
    )
    table = annotated_table({"X": Choice(shape, lambda: matrix)}, cells, None)
    others = {at for at, kind in enumerate(kinds) if kind != GENE} if GENE in kinds else set()
    table.columns = [
        column._replace(role="no gene") if at in others else column
        for at, column in enumerate(table.columns)
    ]
    return table


@dataclass(kw_only=True)
class _Barcodes(Frame):
    read: Callable[[slice], list[str]]

    def numbers(self, positions: Sequence[int]) -> Source:
        raise InputError(f"The barcodes of {self.origin} are no numbers.")

    def texts(self, position: int, rows: slice) -> list[str]:
        return self.read(rows)


def _stored_texts(store: Store, key: str, rows: slice) -> list[str]:
    with store.opened() as root:
        return texts(root[key][rows])


def _companions(path: Path) -> list[Path | None]:
    """The files of barcodes and of genes, which share the matrix's prefix."""
    if not (found := re.fullmatch(r"(.*)matrix\.mtx(\.gz)?", path.name)):
        return [None, None]
    named = (
        (path.with_name(f"{found[1]}{word}.tsv{end}") for word in words for end in (".gz", ""))
        for words in (["barcodes"], ["features", "genes"])
    )
    return [next((each for each in choices if each.exists()), None) for choices in named]


def _lines(path: Path) -> list[list[str]]:
    with open_bytes(path) as file:
        return list(
            filter(None, csv.reader(io.TextIOWrapper(file, "utf-8-sig", "replace"), "excel-tab"))
        )


class _Head(NamedTuple):
    shape: tuple[int, int]
    count: int  # type: ignore[assignment]
    n_lines: int
    is_whole: bool
    is_tenx: bool


def _read_head(path: Path, origin: str) -> _Head:
    with open_bytes(path) as file:
        lines = [file.readline(BLOCK_BYTES)]
        while lines[-1].startswith(b"%") or lines[-1].isspace():
            lines.append(file.readline(BLOCK_BYTES))
    if not (banner := _BANNER.match(lines[0])) or not re.fullmatch(rb"(\s*\d+\b){3}\s*", lines[-1]):
        raise InputError(
            f"{origin} is no general Matrix Market file of coordinates and numbers. Save it with "
            "scipy.io.mmwrite(file, sparse_matrix, symmetry='general')."
        )
    n_rows, n_columns, count = map(int, lines[-1].split())
    is_tenx = any(line.startswith(b"%metadata_json") for line in lines)
    return _Head((n_rows, n_columns), count, len(lines), banner[1].lower() == b"integer", is_tenx)


def _matrix_numbers(
    path: Path, origin: str, head: _Head, is_turned: bool, positions: Sequence[int]
) -> Source:
    (a, b), dtype = head.shape, np.int32 if head.is_whole else np.float64
    pieces = _triples(path, head, is_turned, dtype)
    return copy_triples(
        origin, (b, a) if is_turned else (a, b), head.count, pieces, dtype
    ).selected(positions)


def _triples(path: Path, head: _Head, is_turned: bool, dtype: Any) -> Iterator[Triples]:
    import pyarrow as pa  # noqa: PLC0415 - slow to import
    from pyarrow import csv as arrow_csv  # noqa: PLC0415

    types = {"row": pa.int32(), "column": pa.int32(), "value": pa.from_numpy_dtype(dtype)}
    options = (
        arrow_csv.ReadOptions(
            column_names=list(types), skip_rows=head.n_lines, block_size=BLOCK_BYTES
        ),
        arrow_csv.ParseOptions(delimiter=" "),
        arrow_csv.ConvertOptions(column_types=types, null_values=[]),
    )
    try:
        with open_bytes(path) as file:
            for batch in arrow_csv.open_csv(file, *options) if head.count else ():
                rows, columns, values = (each.to_numpy() for each in batch.columns)
                yield (
                    (columns - 1, rows - 1, values)
                    if is_turned
                    else (rows - 1, columns - 1, values)
                )
    except pa.ArrowInvalid as error:
        raise InputError(
            f"{shown(path)} should have three numbers on each line, with one space between: {error}"
        ) from None
