"""A copy of an h5ad file with each cell's cluster in obs."""

import shutil
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from daskclust.errors import InputError, shown
from daskclust.inputs.formats.stores import Store
from daskclust.inputs.table import spans_of

COLUMN = "cluster"


def require_obs(path: Path) -> None:
    is_fit = path.suffix == ".h5ad"
    if is_fit:
        with Store(path, shown(path)).opened() as root:
            is_fit = "obs" in root and root["obs"].attrs.get("encoding-version") == "0.2.0"
    if not is_fit:
        raise InputError(
            f"--obs-copy needs an .h5ad file as anndata 0.8 or later writes it, and {path} is "
            "none. Write it again, or use --labels-per-file."
        )


def write_obs_copy(
    source: Path,
    target: Path,
    names: Sequence[str],
    n_rows: int,
    codes: Callable[[int, int], np.ndarray],
) -> None:
    """`codes` gives the places in `names` for a range of rows. The column is categorical."""
    target.parent.mkdir(exist_ok=True)
    with source.open("rb") as old, target.open("wb") as new:
        shutil.copyfileobj(old, new)
    places = {name: place for place, name in enumerate(dict.fromkeys(names))}
    merged, text = np.array([*map(places.get, names), -1], np.int32), h5py.string_dtype()
    with h5py.File(target, "r+") as file:
        obs, name = file["obs"], COLUMN
        while name in obs:
            name += "_"
        column = _marked(obs.create_group(name), "categorical")
        column.attrs["ordered"] = False
        _marked(column.create_dataset("categories", data=list(places), dtype=text), "string-array")
        stored = _marked(column.create_dataset("codes", (n_rows,), np.int32), "array")
        for start, stop in spans_of(n_rows, 1):
            stored[start:stop] = merged[codes(start, stop)]
        obs.attrs["column-order"] = np.array([*obs.attrs["column-order"], name], text)


def _marked(node: Any, encoding: str) -> Any:
    node.attrs.update({"encoding-type": encoding, "encoding-version": "0.2.0"})
    return node
