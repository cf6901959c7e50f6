"""Fitted models as Zarr groups: plain values in the attributes, arrays beside them, no pickle."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import dask.array as da
import numpy as np
import zarr
from sklearn.base import ClusterMixin
from sklearn.utils.validation import check_is_fitted

from daskclust.data.grids import Grid
from daskclust.data.loading import Layout
from daskclust.data.permissions import barriers_of
from daskclust.data.preprocessing import Preprocessing
from daskclust.data.scratch import ScratchArray
from daskclust.errors import InputError
from daskclust.estimator import Estimator
from daskclust.locations import LABELS, locate, zarr_store
from daskclust.methods import METHODS, method_of
from daskclust.results.arrays import (
    open_stored,
    read_array,
    read_into_scratch,
    read_lazily,
    reshape_stored,
    write_array,
)
from daskclust.results.record import FORMAT_VERSION, require_known_format
from daskclust.results.remote import result_folder

MODEL = "model.zarr"
LAYERS = "layers.zarr"
_INPUT_RECORDS = {"input_layout_": Layout, "preprocessing_": Preprocessing}
_READERS = {"array": read_array, "rows": read_lazily, "scratch": read_into_scratch}
_COMMON = (*_INPUT_RECORDS, "cluster_names_")
# A model of format 1 lacks these, which then are None.
_ADDED_IN_FORMAT_2 = (
    "buckets_",
    "cluster_names_",
    "cluster_of_center_",
    "group_sums_",
    "merge_tree_",
)


def save_model(
    model: Estimator, path: str | os.PathLike[str], *, overwrite: bool = False, layers: bool = False
) -> None:
    """Store a fitted model, with its preprocessing and any labels. Nothing is pickled.

    Parameters
    ----------
    model : GaussianMixture, KMeans or LEGClust
    path : path or URL
        The result folder, which `load_model` and the commands `predict` and `cut` take.
    overwrite : bool, default=False
        Replace a result that the folder holds.
    layers : bool, default=False
        Also store LEGClust's `layers_`, of shape (n_samples, n_neighbors_).

    Raises
    ------
    InputError
        If the folder holds a result and `overwrite` is not set, or if there are no such layers.

    Examples
    --------
    >>> from pathlib import Path
    >>> from daskclust import KMeans, save_model
    >>> save_model(KMeans(2).fit([[0], [2], [10], [12]]), "centres")
    >>> sorted(each.name for each in Path("centres").glob("*.zarr"))
    ['labels.zarr', 'model.zarr']
    """
    check_is_fitted(model)
    if layers and not hasattr(type(model), "layers_"):
        raise InputError(f"{type(model).__name__} has no layers. Leave out layers=True.")
    per_row = {LABELS: model._row_labels} if hasattr(model, "labels_") else {}
    per_row |= {LAYERS: model.layers_} if layers else {}
    folder = result_folder(locate(path), [MODEL, *per_row], None, (), model._barriers)
    with folder.writing(overwrite) as staging:
        write_model(model, staging / MODEL)
        for name, values in per_row.items():
            write_array(staging / name, values)
        if LABELS in per_row and model._grid:
            reshape_stored(staging / LABELS, model._grid)
        folder.publish({"method": method_of(model), "parameters": model._plain_parameters()})


def load_model(path: str | os.PathLike[str]) -> Any:
    """Read the fitted model in a result folder, with its preprocessing.

    Parameters
    ----------
    path : path or URL
        What `save_model` or a command wrote. Of a workflow with several steps, a step's subfolder.

    Returns
    -------
    GaussianMixture, KMeans or LEGClust
        Its `labels_`, if it has any, are a lazy Dask array of shape (n_samples,).

    Raises
    ------
    InputError
        If the folder holds no model, a damaged one, or one of a later format.

    Examples
    --------
    >>> from daskclust import KMeans, load_model, save_model
    >>> save_model(KMeans(2, random_state=0).fit([[0], [2], [10], [12]]), "centres")
    >>> load_model("centres").predict([[3], [9]]).tolist()
    [0, 1]
    """
    store = find_model(locate(path))
    with _opened(store) as stored:
        model = METHODS[stored["method"]].load()(**stored["parameters"])
    for name, value in read_attributes(store, (*_COMMON, *model._stored_attributes)).items():
        setattr(model, name, value)
    model._take_input(model.input_layout_, model.preprocessing_)
    model._barriers = barriers_of([store])
    for name, file in (("labels_", LABELS), ("layers_", LAYERS)):
        if isinstance(model, ClusterMixin) and (store.parent / file).exists():
            setattr(model, name, read_lazily(store.parent / file))
    if hasattr(model, "labels_") and len(shape := open_stored(store.parent / LABELS).shape) > 1:
        model._grid = Grid(shape)
    return model


def read_attributes(store: Path, names: Iterable[str]) -> dict[str, Any]:
    """Those of them that its kind of model has."""
    with _opened(store) as stored:
        kind = METHODS[stored["method"]].load()
        records = _INPUT_RECORDS | kind._stored_records
        entries = {name: {"value": None} for name in _ADDED_IN_FORMAT_2} | stored["attributes"]

        def read(name: str) -> Any:
            if name == "cluster_of_component_" and stored["format_version"] == 1:
                return np.arange(len(read("weights_")), dtype=np.int32)
            return _read(entries[name], store / name, records.get(name))

        return {name: read(name) for name in names if name in (*_COMMON, *kind._stored_attributes)}


@contextmanager
def _opened(store: Path) -> Iterator[Any]:
    try:
        stored: Any = dict(zarr.open_group(zarr_store(store), mode="r").attrs)
        require_known_format(stored["format_version"], store)
        yield stored
    except InputError:
        raise
    except (KeyError, TypeError, ValueError, FileNotFoundError) as error:
        raise InputError(f"{store} is damaged or is no daskclust model ({error!r}).") from None


def find_model(path: Path) -> Path:
    store = path if path.name == MODEL else path / MODEL
    if store.is_dir():
        return store
    if steps := sorted(str(each.parent) for each in path.glob(f"*/{MODEL}")):
        raise InputError(f"{path} holds a model for each step. Name one: {', '.join(steps)}.")
    raise InputError(f"{path} holds no {MODEL}. Name the output folder of a finished fit.")


def write_model(model: Estimator, store: Path) -> None:
    attributes = {
        name: _write(getattr(model, name), store / name)
        for name in (*_COMMON, *model._stored_attributes)
    }
    description = {
        "format_version": FORMAT_VERSION,
        "method": method_of(model),
        "parameters": model._plain_parameters(),
        "attributes": attributes,
    }
    zarr.create_group(store.resolve(), attributes=description)


def _write(value: Any, path: Path) -> dict[str, Any]:
    """Returns how to read the value back."""
    if hasattr(value, "_asdict"):
        fields = value._asdict().items()
        return {"fields": {name: _write(each, _field(path, name)) for name, each in fields}}
    for kind, form in (("array", np.ndarray), ("rows", da.Array), ("scratch", ScratchArray)):
        if isinstance(value, form):
            write_array(path, value)
            return {"kind": kind}
    return {"value": np.asarray(value).tolist()}


def _read(entry: dict[str, Any], path: Path, record: Any = None) -> Any:
    if "fields" in entry:
        fields = entry["fields"]
        known = (name for name in record._fields if name in fields)
        return record(**{name: _read(fields[name], _field(path, name)) for name in known})
    return _READERS[entry["kind"]](path) if "kind" in entry else entry["value"]


def _field(path: Path, name: str) -> Path:
    return path.with_name(path.name + name)
