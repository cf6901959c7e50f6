"""Writes what a step has found."""

import warnings
from collections.abc import Mapping, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

import dask.array as da
import numpy as np

from daskclust.data.grids import Grid
from daskclust.errors import InputError, shown
from daskclust.inputs.dataset import Dataset
from daskclust.inputs.enclosure import Enclosure
from daskclust.inputs.files import takes
from daskclust.inputs.frames import texts
from daskclust.locations import FINEST, LABELS
from daskclust.results import exports, tables
from daskclust.results.arrays import (
    open_array,
    read_lazily,
    reshape_stored,
    write_array,
    write_labels,
)
from daskclust.results.labelled import LabelledRows
from daskclust.results.models import LAYERS, MODEL, write_model
from daskclust.results.profile import PROFILE
from daskclust.results.truth import MOST_CLASSES, compare_with_truth
from daskclust.runtime import progress
from daskclust.workflow.describing import describe, mark_outside, unlabel_outside
from daskclust.workflow.sections import Output
from daskclust.workflow.steps import OUTSIDE, Outcome, Step


def step_files(step: Step, output: Output, inputs: Sequence[Path]) -> list[str]:
    """All that it may write besides its summary."""
    usual = [FINEST, OUTSIDE, *tables.ALL, exports.LABELS_CSV, PROFILE]
    usual += [exports.STATES] if inputs and takes(inputs[0], "topology") else []
    usual += _obs_copies(output, inputs)
    return [*step.files, *usual, *_label_files(output, inputs), *_fcs_copies(output, inputs)]


def require_writable(output: Output, data: Dataset) -> None:
    if not (output.labels_per_file or output.fcs_copies or output.obs_copy):
        return
    if not data.data:
        raise InputError("Labels for each file need the input, which has moved or changed.")
    for file in data.files if output.obs_copy else ():
        import_module("daskclust.results.anndata_copies").require_obs(file)
    tables: list[Any] = data.tables if output.fcs_copies else []
    for table in tables:
        if not table.fcs_state:
            raise InputError(f"{table.origin} is no FCS file. Use --labels-per-file instead.")


def write_outcome(
    step: Step, outcome: Outcome, data: Dataset, output: Output, folder: Path
) -> dict[str, Any]:
    """Returns the findings for its summary. `data` is empty if the input has moved or changed."""
    model, enclosure = outcome.model, data.enclosure
    if enclosure and not model.cluster_names_:
        model.cluster_names_ = [f"{enclosure.prefix}.{label}" for label in range(model._n_labels)]
    with progress.stage("labels"):
        summary = _sizes(write_labels(folder / LABELS, outcome.labels), model._n_labels)
    summary |= {"scores": dict(outcome.scores), "input": None}
    summary |= {"cluster_names": model.cluster_names_} if model.cluster_names_ else {}
    with progress.stage("write"):
        for extra in step.extras:
            write_array(folder / extra.file, extra.compute(model, data.rows(model.missing)))
        if step.writes_model:
            write_model(model, folder / MODEL)
    with progress.stage("tables"):
        if data.data:
            _describe(outcome, data, summary, folder)
        else:
            tables.write_sizes(folder, summary["cluster_sizes"], model.cluster_names_)
            message = "The input has moved or changed, so clusters.csv holds only the sizes."
            warnings.warn(message, stacklevel=1)
        if enclosure:
            summary |= _write_finest(folder, summary["cluster_names"], enclosure)
        if data.data:
            _export(data, summary, output, folder)
        if grid := data.grid if data.data else _stored_grid(step):
            summary["grid"] = _write_in_shape(grid, step, folder)
    return summary


def _stored_grid(step: Step) -> Grid | None:
    found = step.stored_result[1].get("grid")
    return Grid(**found) if found else None


def _write_in_shape(grid: Grid, step: Step, folder: Path) -> dict[str, Any]:
    """Returns the grid as plain values."""
    extras = (extra.file for extra in step.extras if extra.file != LAYERS)
    for name in (LABELS, FINEST, OUTSIDE, *extras):
        if (folder / name).exists():
            reshape_stored(folder / name, grid)
    coords = {name: np.asarray(each) for name, each in grid.coords.items()}
    plain = {
        n: each.tolist() if each.dtype.kind in "biuf" else texts(each) for n, each in coords.items()
    }
    return {"shape": list(grid.shape), "dims": grid.dims, "coords": plain}


def _sizes(found: Mapping[int, int], n_clusters: int) -> dict[str, Any]:
    return {
        "n_rows": sum(found.values()),
        "n_clusters": n_clusters,
        "cluster_sizes": [found[label] for label in range(n_clusters)],
        "rows_without_cluster": found[-1],
    }


def _describe(outcome: Outcome, data: Dataset, summary: dict[str, Any], folder: Path) -> None:
    labelled = LabelledRows.of(data, outcome.model.missing, folder / LABELS, summary["n_clusters"])
    if outcome.envelope:
        summary["rows_outside"] = mark_outside(outcome, data, labelled, folder)
    if outcome.unlabels_outside:
        summary |= _sizes(unlabel_outside(folder), summary["n_clusters"]) | {"noise": True}
        labelled = labelled.with_labels(folder / LABELS)
    describe(outcome, data, labelled, summary, folder)
    data.warn_of_skipped_rows()


def _write_finest(folder: Path, names: list[str], enclosure: Enclosure) -> dict[str, Any]:
    """A row without a cluster here keeps the name that it has in the enclosing result."""
    labels, outer, k = read_lazily(folder / LABELS), read_lazily(enclosure.codes), len(names)
    inherited = da.where(outer < 0, outer, outer + np.int32(k))
    write_array(folder / FINEST, da.where(labels < 0, inherited, labels))
    within = {"prefix": enclosure.prefix, "codes": [k + code for code in enclosure.chosen]}
    return {"within": within, "finest_names": [*names, *enclosure.names]}


def _export(data: Dataset, summary: dict[str, Any], output: Output, folder: Path) -> None:
    labels, named = exports.FileLabels(data, open_array(folder / LABELS)), None
    own = summary.get("cluster_names", ())
    if finest := summary.get("finest_names"):
        named = exports.RowNames(exports.FileLabels(data, open_array(folder / FINEST)), finest)
    elif own:
        named = exports.RowNames(labels, own)
    exports.write_label_table(folder, labels, named)
    exports.write_labels_per_file(folder, _label_files(output, data.files), labels, named)
    exports.write_fcs_copies(folder, _fcs_copies(output, data.files), labels, own)
    rows = named or exports.RowNames(labels, list(map(str, range(summary["n_clusters"]))))
    exports.write_obs_copies(folder, _obs_copies(output, data.files), rows)
    if data.reading.truth:
        summary["truth"] = compare_with_truth(labels, summary["n_clusters"])
        if summary["truth"] is None:
            message = f"The truth has over {MOST_CLASSES:,} classes, and was not compared."
            warnings.warn(message, stacklevel=1)


def _label_files(output: Output, inputs: Sequence[Path]) -> list[str]:
    files = list(map(shown, inputs)) if output.labels_per_file else []
    return exports.per_file_names(files, "labels", ".csv")


def _fcs_copies(output: Output, inputs: Sequence[Path]) -> list[str]:
    return exports.per_file_names(
        list(map(shown, inputs)) if output.fcs_copies else [], "fcs", ".fcs"
    )


def _obs_copies(output: Output, inputs: Sequence[Path]) -> list[str]:
    files = list(map(shown, inputs)) if output.obs_copy else []
    return exports.per_file_names(files, "h5ad", ".h5ad")
