"""A column of molecules as Morgan fingerprints (Rogers and Hahn, 2010), by RDKit."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from itertools import batched, islice
from typing import Any

import numpy as np

from daskclust.data.source import Source
from daskclust.errors import InputError
from daskclust.inputs.columns import find_column, label_of
from daskclust.inputs.copies import copy_stream, source_of
from daskclust.inputs.dask_arrays import DaskTable
from daskclust.inputs.derived import DerivedTable, beside_features
from daskclust.inputs.table import Column, Table
from daskclust.runtime import context, progress
from daskclust.runtime.budget import current_budget
from daskclust.runtime.tasks import Tasks

RADIUS, N_BITS = 2, 2048
BYTE_NAMES = [f"bits {bit}-{bit + 7}" for bit in range(0, N_BITS, 8)]
OTHER_FINGERPRINTS = (
    "Only one of the model and this input was given as molecules. The labels are right only if the "
    f"other holds Morgan fingerprints of radius {RADIUS}, packed by numpy.packbits."
)
MOLECULES_IN_A_TASK, TASKS_PER_WORKER = 500, 4
_BYTE = np.float16  # the smallest type that holds a byte or a NaN


def with_smiles(table: Table, name: str) -> Table:
    if isinstance(table, DaskTable):
        raise InputError("SMILES are not read from a Dask dataframe. Give the path of its files.")
    if table.columns[position := find_column(table, name)].is_numeric:
        raise InputError(f"Column {name!r} of {table.origin} holds no SMILES. Name one that does.")
    return with_fingerprints(table, position)


def with_fingerprints(table: Table, position: int) -> Table:
    """The column at this position holds SMILES, or molfiles."""
    rdkit()
    packed = [Column(name, is_packed=True) for name in BYTE_NAMES]
    return Molecules(
        origin=table.origin,
        columns=[each._replace(guess=None) for each in beside_features(table, packed, "property")],
        n_rows=table.n_rows,
        files=table.files,
        notes=table.notes,
        hints=[f"Molecules become Morgan fingerprints of radius {RADIUS}."],
        has_records=True,
        kept_options={"smiles": table.columns[position].name or str(position)},
        plain=table,
        position=position,
    )


@dataclass(kw_only=True)
class Molecules(DerivedTable):
    position: int
    _unparsed: list[int] = field(default_factory=list)  # their rows

    @property
    def candidates(self) -> range:
        return range(len(self.plain.columns), len(self.columns))

    def require_complete(self, counts: Callable[[int], bool]) -> None:
        if (row := next(filter(counts, self._unparsed), None)) is not None:
            text = next(islice(self._texts(), row, None))
            shown = "" if "\n" in text else f" {text[:80]!r}"
            raise InputError(
                f"{self.origin}, {self.plain.place_of(row, text)}: RDKit cannot parse the "
                f"molecule{shown}. Correct it, or add --missing drop to label such molecules -1."
            )

    def smiles_at(self, rows: Sequence[int]) -> dict[int, str]:
        """By row, in RDKit's canonical form. Those that it cannot parse are left out."""
        wanted, chem = set(rows), rdkit()
        texts = zip(range(max(rows, default=-1) + 1), self._texts(), strict=False)
        with _quietly():
            found = {row: _parsed(text) for row, text in texts if row in wanted}
        return {row: chem.MolToSmiles(each) for row, each in found.items() if each is not None}

    def _derive(self, places: np.ndarray) -> Source:
        copy = copy_stream(self._blocks_of_bytes(), N_BITS // 8, _BYTE)
        return source_of(copy, self.origin).selected(places.tolist())

    def _blocks_of_bytes(self) -> Iterator[np.ndarray]:
        """This process reads the texts, and the workers parse them."""
        self._unparsed.clear()
        n_rows, batches = 0, batched(self._texts(), MOLECULES_IN_A_TASK, strict=False)
        for texts in batched(batches, TASKS_PER_WORKER * current_budget().workers, strict=False):
            with _quietly(), context.changed(listeners=()):  # a round says nothing of the whole
                block = np.concatenate(Tasks.over(_fingerprints, texts).compute())
            self._unparsed += (n_rows + np.flatnonzero(np.isnan(block[:, 0]))).tolist()
            n_rows += len(block)
            progress.report()
            yield block
        if len(self._unparsed) == n_rows > 1:
            name = label_of(self, self.position)
            raise InputError(
                f"RDKit can parse none of {name!r} in {self.origin}. Check that column."
            )

    def _texts(self) -> Iterator[str]:
        cells: Any
        for (cells,) in self.plain.cells([self.position]):
            texts = cells.to_pylist() if hasattr(cells, "to_pylist") else cells
            yield from (str(each or "") for each in texts)


def rdkit(module: str = "Chem") -> Any:
    try:
        return import_module(f"rdkit.{module}")
    except ModuleNotFoundError:
        raise InputError("Molecules need an extra: pip install 'daskclust[chem]'.") from None


def _fingerprints(texts: Sequence[str]) -> np.ndarray:
    """Those of molecules that cannot be parsed are NaN."""
    generator = rdkit("Chem.rdFingerprintGenerator").GetMorganGenerator(RADIUS, fpSize=N_BITS)
    block = np.full((len(texts), N_BITS // 8), np.nan, _BYTE)
    with _quietly():
        for row, molecule in enumerate(map(_parsed, texts)):
            if molecule is not None and molecule.GetNumAtoms():
                block[row] = np.packbits(generator.GetFingerprintAsNumPy(molecule))
    return block


def _parsed(text: str) -> Any:
    """Only a molfile has several lines. RDKit would pass over stray letters beyond ASCII."""
    if "\n" in text.strip():
        return rdkit().MolFromMolBlock(text)
    (options := rdkit().SmilesParserParams()).parseName = False
    return rdkit().MolFromSmiles(text.strip(), options) if text.strip().isascii() else None


def _quietly() -> Any:
    return rdkit("rdBase").BlockLogs()
