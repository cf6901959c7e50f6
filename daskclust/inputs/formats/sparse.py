"""Sparse matrices in a store, compressed by row (CSR) or by column (CSC)."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from daskclust.data.scratch import ScratchArray
from daskclust.data.source import Source, StoredSource
from daskclust.errors import InputError
from daskclust.inputs.copies import copy_pieces
from daskclust.inputs.formats.stores import ReadRows, Store, is_array
from daskclust.inputs.table import matrix_shape, spans_of
from daskclust.runtime.budget import current_budget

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
        self._require_consistent()
        (n_rows, width), origin = self.shape, self.store.origin
        shape = (n_rows, len(positions))
        if self.by_row:
            chosen = None if list(positions) == list(range(width)) else positions
            read = partial(self._read_lines, width, chosen)
            unused = (width - len(positions)) // 4
            return StoredSource(shape=shape, origin=origin, read_rows=read, unused_columns=unused)
        current_budget().require(f"Reading a column of {origin}", task=3 * 8 * n_rows)
        pieces = {
            start: partial(
                _read_each, partial(self._read_lines, n_rows, None), positions[start:stop]
            )
            for start, stop in spans_of(len(positions), n_rows)
        }
        read = partial(_transposed_rows, copy_pieces(origin, shape[::-1], pieces))
        return StoredSource(shape=shape, origin=origin, read_rows=read, is_copy=True)

    def _require_consistent(self) -> None:
        called = f"{self.store.origin} {self.key}"
        with self.store.opened() as root:
            if absent := [part for part in self.parts if part not in root[self.key]]:
                raise InputError(f"The sparse matrix {called} lacks its {absent[0]!r}.")
            values, indices, starts = (self.store.whole(root, key) for key in self._keys)
            matrix_shape(np.broadcast_to(np.zeros((), values.dtype), self.shape), called)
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

    @property
    def _keys(self) -> list[str]:
        return [f"{self.key}/{part}".lstrip("/") for part in self.parts]

    def _read_lines(
        self, length: int, positions: Sequence[int] | None, start: int, stop: int
    ) -> np.ndarray:
        with self.store.opened() as root:
            values, indices, starts = (root[key] for key in self._keys)
            borders = starts[start : stop + 1].astype(np.int64)
            stored = [part[borders[0] : borders[-1]] for part in (values, indices)]
            lines = csr_array((*stored, borders - borders[0]), (stop - start, length), np.float64)
            lines.check_format()
        lines = lines if positions is None else lines[:, positions]
        return lines.toarray(out=np.empty(lines.shape))  # unlike zeros, it gets huge pages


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


def _read_each(read: ReadRows, lines: Sequence[int]) -> Iterator[np.ndarray]:
    for run in np.split(lines, np.flatnonzero(np.diff(lines) != 1) + 1):
        yield read(run[0], run[-1] + 1)


def _transposed_rows(columns: ScratchArray, start: int, stop: int) -> np.ndarray:
    return columns.view()[:, start:stop].T
