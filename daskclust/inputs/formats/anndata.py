"""AnnData, in its present layout and in that before version 0.7, which used arrays of records."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from daskclust.data.source import Source
from daskclust.inputs.formats.choice import choose_array
from daskclust.inputs.formats.stores import Store
from daskclust.inputs.table import Cells, Column, MatrixTable, Table, plain_columns, spans_of


class _Matrix(NamedTuple):
    shape: tuple[int, int]
    read: Callable[[Sequence[int]], Source]
    var: str | None  # the dataframe that names its columns


def open_anndata(store: Store, root: Any, origin: str, wanted: str | None) -> Table:
    matrices = dict(_matrices(store, root, origin))
    shapes = {name: matrix.shape for name, matrix in matrices.items()}
    name = choose_array(shapes, wanted or ("X" if "X" in shapes else None), origin)
    (n_rows, width), read, var = matrices[name]
    names = texts(_field(root, var, _fields(root[var])[0], slice(None))) if var else None
    features = plain_columns(width, origin, names or (f"{name}_{i}" for i in range(width)))
    index, *others = fields = _fields(root["obs"])
    about_cells = [
        Column("cell" if index.endswith("index") else index, "ID", is_numeric=False),
        *(Column(field, "annotation", is_numeric=False) for field in others),
    ]
    note = f"Read {name}."
    if also := ", ".join(other for other in matrices if other != name):
        note += f" --array chooses another of: {also}."
    return _AnnData(
        origin=origin,
        columns=[*features, *about_cells],
        notes=[note],
        has_records=True,
        read=read,
        store=store,
        n_rows=n_rows,
        fields=dict(enumerate(fields, width)),
    )


def texts(values: Iterable[Any]) -> list[str]:
    return [each.decode() if isinstance(each, bytes) else str(each) for each in values]


@dataclass(kw_only=True)
class _AnnData(MatrixTable):
    store: Store
    n_rows: int
    fields: dict[int, str]  # of `obs`, by position

    def cells(self, positions: Sequence[int]) -> Iterator[Cells]:
        genes = [at for at in positions if at not in self.fields]
        for rows, found in self._batches(genes, len(positions)):
            with self.store.opened() as root:
                for at in set(positions) - set(genes):
                    found[at] = texts(_field(root, "obs", self.fields[at], rows))
            yield [found[at] for at in positions]

    def _batches(self, genes: list[int], width: int) -> Iterator[tuple[slice, dict[int, Any]]]:
        """Some rows at a time, with their values of these columns of the matrix."""
        if not genes:
            yield from ((slice(*span), {}) for span in spans_of(self.n_rows, 8 * width))
            return
        start = 0
        for cells in super().cells(genes):
            yield slice(start, start + len(cells[0])), dict(zip(genes, cells, strict=True))
            start += len(cells[0])


def _matrices(store: Store, root: Any, origin: str) -> Iterator[tuple[str, _Matrix]]:
    places: dict[str, tuple[str, str | None]] = {
        "X": ("X", "var"),
        "raw": ("raw/X", "raw/var") if "raw" in root else ("raw.X", "raw.var"),
    }
    for group, var in (("layers", "var"), ("obsm", None)):
        node = root.get(group)
        if hasattr(node, "dtype"):
            for field in node.dtype.names:
                read = partial(store.dense, group, origin, field=field)
                yield field, _Matrix((len(node), node.dtype[field].shape[0]), read, None)
        elif node is not None:
            places |= {name: (f"{group}/{name}", var) for name in sorted(node.keys())}
    for name, (key, var) in places.items():
        node = root.get(key)
        if len(getattr(node, "shape", None) or ()) == 2:
            yield name, _Matrix(node.shape, partial(store.dense, key, origin), var)
        elif node is not None and not hasattr(node, "dtype") and "indptr" in node:
            attributes = {key.removeprefix("h5sparse_"): each for key, each in node.attrs.items()}
            n_rows, width = map(int, attributes["shape"])
            by_row = "csr" in str(attributes.get("encoding-type") or attributes["format"])
            read = partial(store.sparse, key, origin, shape=(n_rows, width), by_row=by_row)
            yield name, _Matrix((n_rows, width), read, var)


def _fields(frame: Any) -> list[str]:
    """The index comes first."""
    if hasattr(frame, "dtype"):
        return list(frame.dtype.names)
    return texts([frame.attrs["_index"], *frame.attrs["column-order"]])


def _field(root: Any, frame: str, name: str, rows: slice) -> np.ndarray:
    if hasattr(root[frame], "dtype"):
        values, categories = root[frame][rows][name], root.get(f"uns/{name}_categories")
    elif hasattr(node := root[frame][name], "dtype"):
        values, categories = node[rows], root[frame].get(f"__categories/{name}")
    elif "codes" in node:
        values, categories = node["codes"][rows], node["categories"]
    else:
        return np.where(node["mask"][rows], "", np.array(texts(node["values"][rows]), object))
    if categories is None:
        return values
    names = categories if hasattr(categories, "dtype") else categories["values"]
    return np.array([*texts(names[:]), ""], object)[values]  # the code -1 is no category
