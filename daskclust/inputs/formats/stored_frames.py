"""AnnData's dataframes in a store. Before version 0.7 they were arrays of records."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from daskclust.data.source import Source, StoredSource
from daskclust.errors import InputError
from daskclust.inputs.copies import copy_rows
from daskclust.inputs.formats.stores import Store, is_array
from daskclust.inputs.frames import Frame, texts
from daskclust.inputs.table import Column, spans_of


@dataclass(kw_only=True)
class StoredFrame(Frame):
    store: Store
    key: str
    names: list[str]  # by which the store knows the columns

    def numbers(self, positions: Sequence[int]) -> Source:
        self.require_whole(positions)
        shape, read = (self.n_rows, len(positions)), partial(self._read_numbers, positions)
        stored = StoredSource(shape=shape, origin=self.origin, read_rows=read)
        return copy_rows(stored, spans_of(*shape))

    def texts(self, position: int, rows: slice) -> list[str]:
        with self.store.opened() as root:
            return texts(_values(root, self.key, self.names[position], rows))

    def require_whole(self, positions: Sequence[int]) -> None:
        with self.store.opened() as root:
            for name in (self.names[at] for at in positions):
                first, *categories = _arrays(root, self.key, name)
                if self.store.whole(root, first).shape != (self.n_rows,):
                    raise InputError(
                        f"{self.origin} is damaged: the columns of {self.key} differ in length."
                    )
                # A lone category may well be the fill value, whose chunk Zarr omits.
                for key in (key for key in categories if root[key].size > 1):
                    self.store.whole(root, key)

    def _read_numbers(self, positions: Sequence[int], start: int, stop: int) -> np.ndarray:
        with self.store.opened() as root:
            found = [
                _values(root, self.key, self.names[at], slice(start, stop)) for at in positions
            ]
        return np.column_stack([np.ma.filled(each.astype(float), np.nan) for each in found])


def is_frame(node: Any) -> bool:
    if is_array(node):
        return bool(node.dtype.names)
    return node is not None and "_index" in node.attrs


def open_frame(store: Store, root: Any, key: str, index: bool, others: bool = True) -> StoredFrame:
    """With its index as the first column, its other columns, or both."""
    node = root[key]
    if is_array(node):
        first, *rest = node.dtype.names
    else:
        first, *rest = texts([node.attrs["_index"], *node.attrs["column-order"]])
    names = [*([first] if index else []), *(rest if others else [])]
    return StoredFrame(
        origin=store.origin,
        columns=[Column(name, is_numeric=_is_numeric(root, key, name)) for name in names],
        n_rows=root[_arrays(root, key, first)[0]].shape[0],
        store=store,
        key=key,
        names=names,
    )


def _arrays(root: Any, frame: str, name: str) -> list[str]:
    """The keys of a column's values, and of its categories if it has any.

    A mask of missing values is not among them. Zarr omits it wherever nothing is missing.
    """
    if is_array(root[frame]):
        values, categories = frame, f"uns/{name}_categories"
    elif is_array(node := root[key := f"{frame}/{name}"]):
        values, categories = key, f"{frame}/__categories/{name}"
    else:
        values, categories = (
            f"{key}/{'codes' if 'codes' in node else 'values'}",
            f"{key}/categories",
        )
    if categories not in root:
        return [values]
    return [values, categories if is_array(root[categories]) else f"{categories}/values"]


def _is_numeric(root: Any, frame: str, name: str) -> bool:
    values, *categories = _arrays(root, frame, name)
    dtype = root[values].dtype
    return not categories and (dtype[name] if dtype.names else dtype).kind in "biuf"


def _values(root: Any, frame: str, name: str, rows: slice) -> np.ndarray:
    key, *categories = _arrays(root, frame, name)
    values = root[key][rows]
    values = values[name] if values.dtype.names else values
    if categories:
        return np.array([*texts(root[categories[0]][:]), ""], object)[values]  # -1 is no category
    if key == f"{frame}/{name}/values":
        return np.ma.array(values, mask=root[f"{frame}/{name}/mask"][rows])
    return values
