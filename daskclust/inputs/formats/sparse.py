"""Sparse matrices in a store, compressed by row (CSR) or by column (CSC)."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from daskclust.data.source import Source, sparse_source
from daskclust.errors import InputError
from daskclust.inputs.formats.stores import Store, is_array
from daskclust.inputs.formats.triples import Triples, copy_triples
from daskclust.inputs.table import matrix_shape, spans_of

# The names of the values, of their positions in a line, and of where each line starts.
SCIPY_PARTS, MATLAB_PARTS = ("data", "indices", "indptr"), ("data", "ir", "jc")
_INDEX_NAMES = ({"indices", "indptr"}, {"jc", "ir"}, {"rowval", "colptr"}, {"row", "col", "data"})


@dataclass(frozen=True)
class SparseMatrix:
    store: Store
    key: str
    shape: tuple[int, int]
    by_row: bool
    parts: tuple[str, str, str] = SCIPY_PARTS

    def numbers(self, positions: Sequence[int]) -> Source:
        n_stored, dtype = self._checked_values()
        origin = self.store.origin
        if self.by_row:
            return sparse_source(origin, self.shape, n_stored, self._read_lines).selected(positions)
        whole = copy_triples(origin, self.shape, n_stored, self._triples(n_stored), dtype)
        return whole.selected(positions)

    def _checked_values(self) -> tuple[int, np.dtype]:
        """Their number and their type."""
        called = f"{self.store.origin} {self.key}"
        with self.store.opened() as root:
            if absent := [part for part in self.parts if part not in root[self.key]]:
                raise InputError(f"The sparse matrix {called} lacks its {absent[0]!r}.")
            values, indices, starts = (self.store.whole(root, key) for key in self._keys)
            matrix_shape(np.broadcast_to(np.zeros((), values.dtype), self.shape), called)
            found = values.shape[0], values.dtype.newbyteorder("=")
            is_consistent = (
                starts.shape == (self.shape[0 if self.by_row else 1] + 1,)
                and starts[0] == 0
                and starts[-1] == values.shape[0] == indices.shape[0]
            )
        if not is_consistent:
            raise InputError(
                f"The sparse matrix {called} is damaged: its parts disagree about its size. "
                "Write it again."
            )
        return found

    @property
    def _keys(self) -> list[str]:
        return [f"{self.key}/{part}".lstrip("/") for part in self.parts]

    def _read_lines(self, start: int, stop: int) -> Any:
        """Rows, or columns as rows."""
        with self.store.opened() as root:
            values, indices, starts = (root[key] for key in self._keys)
            borders = starts[start : stop + 1].astype(np.int64)
            stored = [part[borders[0] : borders[-1]] for part in (values, indices)]
            shape = (stop - start, self.shape[1 if self.by_row else 0])
            # With borders of 64 bits, SciPy would widen the indices too.
            borders = (borders - borders[0]).astype(
                np.int32 if len(stored[0]) < 2**31 else np.int64
            )
            lines = csr_array((*stored, borders), shape, np.float64)
            lines.check_format()
        return lines

    def _triples(self, n_stored: int) -> Iterator[Triples]:
        n_columns = self.shape[1]
        for start, stop in spans_of(n_columns, 3 * n_stored // n_columns + 1):
            lines = self._read_lines(start, stop).tocoo()
            yield lines.col, start + lines.row, lines.data


def is_sparse_group(node: Any) -> bool:
    """Whether its arrays are the parts of one matrix, and mean nothing alone."""
    if is_array(node):
        return False
    if _layout(node) or any(all(name in node for name in names) for names in _INDEX_NAMES):
        return all(getattr(node.get(name), "ndim", 1) == 1 for name in SCIPY_PARTS)
    return False


def sparse_matrix(store: Store, key: str, group: Any) -> SparseMatrix | None:
    """None unless the group says what its shape is, and which way it is compressed."""
    if "MATLAB_sparse" in group.attrs and "jc" in group:
        shape = (int(group.attrs["MATLAB_sparse"]), group["jc"].shape[0] - 1)
        return SparseMatrix(store, key, shape, by_row=False, parts=MATLAB_PARTS)
    sizes = group.attrs.get("shape", group.attrs.get("h5sparse_shape"))
    if np.shape(sizes) != (2,) or not (layout := _layout(group)):
        return None
    return SparseMatrix(store, key, (int(sizes[0]), int(sizes[1])), by_row=layout == "csr")


def _layout(group: Any) -> str | None:
    declared = [group.attrs.get(name) for name in ("encoding-type", "h5sparse_format", "format")]
    return next((layout for layout in ("csr", "csc") if layout in str(declared)), None)
