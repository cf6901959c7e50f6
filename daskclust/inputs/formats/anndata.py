"""AnnData in an HDF5 file or a Zarr store, also in the layout before version 0.7."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from daskclust.errors import InputError
from daskclust.inputs.annotated import Choice, annotated_table
from daskclust.inputs.formats.matrices import Matrix, matrix_at
from daskclust.inputs.formats.sparse import is_sparse_group
from daskclust.inputs.formats.stored_frames import is_frame, open_frame
from daskclust.inputs.formats.stores import Store, is_array
from daskclust.inputs.options import Reading
from daskclust.inputs.table import Table


def is_anndata(root: Any) -> bool:
    if is_array(root):
        return False
    is_declared = root.attrs.get("encoding-type") == "anndata"
    return is_declared or all(is_frame(root.get(name)) for name in ("obs", "var"))


def open_anndata(store: Store, root: Any, reading: Reading) -> Table:
    obs = open_frame(store, root, "obs", index=True)
    store.files_of(root, "obs")  # for its check of the links
    obs.require_whole([at for at, name in enumerate(obs.names) if not at or name == reading.truth])
    return annotated_table(dict(_choices(store, root, reading.array)), obs, reading.array)


def stored_choice(store: Store, root: Any, key: str, var: str | None) -> Choice | None:
    """The matrix or dataframe at `key`, if there is one. The dataframe `var` names its columns."""
    if (node := root.get(key)) is None:
        if key == "X" and key in store.members(root):
            store.files_of(root, key)  # a broken link must not make another matrix the default
        return None
    if not is_array(node) and is_frame(node):
        frame = open_frame(store, root, key, index=False)
        return Choice(
            (frame.n_rows, len(frame.columns)), partial(_linked, store, root, frame, key), False
        )
    if node.ndim == 2 if is_array(node) else is_sparse_group(node):
        matrix = matrix_at(store, root, key)
        return Choice(matrix.shape, partial(_named, store, root, matrix, var), bool(var))
    return None


def _choices(store: Store, root: Any, wanted: str | None) -> Iterator[tuple[str, Choice]]:
    places: dict[str, tuple[str, str | None]] = {
        "X": ("X", "var"),
        "raw": ("raw/X", "raw/var") if "raw" in root else ("raw.X", "raw.var"),
    }
    for group, var in (("layers", "var"), ("obsm", None)):
        if is_array(node := root.get(group)):
            yield from _fields(store, root, group)
        elif node is not None:
            names = store.members(node) or ([wanted] if wanted and wanted in node else [])
            places |= {name: (f"{group}/{name}", var) for name in names}
    for name, (key, var) in places.items():
        if choice := stored_choice(store, root, key, var):
            yield name, choice


def _fields(store: Store, root: Any, key: str) -> Iterator[tuple[str, Choice]]:
    """The matrices in an array of records."""
    records = root[key]
    for field in records.dtype.names or ():
        shape = (len(records), *records.dtype[field].shape)
        matrix = Matrix(store.origin, key, shape, partial(store.dense, key, field=field))
        yield field, Choice(shape, partial(_named, store, root, matrix, None), False)


def _named(store: Store, root: Any, matrix: Matrix, var: str | None) -> Table:
    if var is None:
        return _linked(store, root, matrix.table(), matrix.key)
    genes = open_frame(store, root, var, index=True, others=False)
    genes.require_whole([0])
    if genes.n_rows != matrix.shape[1]:
        raise InputError(
            f"{store.origin} is damaged: {matrix.key} has {matrix.shape[1]:,} columns, but {var} "
            f"names {genes.n_rows:,}."
        )
    return _linked(store, root, matrix.table(genes.texts(0, slice(None))), matrix.key, var)


def _linked(store: Store, root: Any, table: Table, *keys: str) -> Table:
    table.files = store.files_of(root, *keys)
    return table
