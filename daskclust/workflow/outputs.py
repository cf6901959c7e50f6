"""Writes what a step has found, and describes it."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from daskclust.errors import InputError, shown
from daskclust.estimator import Estimator
from daskclust.inputs.dataset import Dataset
from daskclust.results import exports, tables
from daskclust.results.arrays import open_array, write_array, write_labels
from daskclust.results.models import LABELS, MODEL, write_model
from daskclust.results.profile import PROFILE, Profile, measure_profile, write_profile
from daskclust.results.truth import MOST_CLASSES, compare_with_truth
from daskclust.runtime import progress
from daskclust.workflow.schema import Output
from daskclust.workflow.steps import Outcome, Step

# Columns dominate if they are this much wider than the median one, and hold this much variance.
DOMINANT_WIDTH, DOMINANT_SHARE = 10, 0.9


def step_files(step: Step, output: Output, inputs: Sequence[Path]) -> list[str]:
    """All that it may write besides its summary."""
    always = [tables.CLUSTERS, tables.COUNTS, exports.LABELS_CSV, PROFILE]
    return [*step.files, *always, *_label_files(output, inputs), *_fcs_copies(output, inputs)]


def require_writable(output: Output, data: Dataset) -> None:
    if not (output.labels_per_file or output.fcs_copies):
        return
    if not data.data:
        raise InputError("Labels for each file need the input, which has moved or changed.")
    tables: list[Any] = data.tables if output.fcs_copies else []
    for table in tables:
        if not table.fcs_state:
            raise InputError(f"{table.origin} is no FCS file. Use --labels-per-file instead.")


def write_outcome(step: Step, outcome: Outcome, output: Output, folder: Path) -> dict[str, Any]:
    model, data, labels, scores = outcome
    with progress.stage("labels"):
        found = write_labels(folder / LABELS, labels)
    sizes = [found[label] for label in range(model._n_labels)]
    with progress.stage("write"):
        for extra in step.extras:
            write_array(
                folder / extra.file, extra.compute(model, data and data.rows(model.missing))
            )
        if step.writes_model:
            write_model(model, folder / MODEL)
    summary = {
        "n_rows": len(labels),
        "n_clusters": len(sizes),
        "cluster_sizes": sizes,
        "rows_without_cluster": found[-1],
        "scores": scores,
    }
    with progress.stage("tables"):
        if data:
            return summary | _write_tables(model, data, [*sizes, found[-1]], output, folder)
        tables.write_sizes(folder, sizes)
        warnings.warn(
            "The input has moved or changed, so clusters.csv holds only the sizes.", stacklevel=1
        )
    return summary | {"input": None}


def _write_tables(
    model: Estimator, data: Dataset, sizes: list[int], output: Output, folder: Path
) -> dict[str, Any]:
    rows, labels = data.rows(model.missing), exports.FileLabels(data, open_array(folder / LABELS))
    if rows.preprocessing and rows.preprocessing.axes is not None:
        unprojected = rows.preprocessing._replace(axes=None)
        rows = data.outline.but(
            preprocessing=unprojected, missing=rows.missing, weights=rows.weights
        )
    profile = measure_profile(rows, folder / LABELS, sizes, data.file_sizes)
    write_profile(folder / PROFILE, profile, data.rows(model.missing).preprocessing)
    tables.write_cluster_tables(folder, profile, data, rows)
    exports.write_label_table(folder, labels)
    exports.write_labels_per_file(folder, _label_files(output, data.files), labels)
    exports.write_fcs_copies(folder, _fcs_copies(output, data.files), labels)
    if not data.fitted and (model._uses_distances or data.preprocess.pca):
        _warn_of_dominance(profile, data.layout.labels)
    data.warn_of_skipped_rows()
    summary: dict[str, Any] = {"input": data.describe() | {"rows": data.file_sizes}}
    if rows.skipped:
        summary["rows_skipped"] = rows.n_skipped
    if rows.weights:
        summary["weighted_shares"] = profile.shares[:-1].tolist()
    if data.reading.truth:
        summary["truth"] = compare_with_truth(labels, model._n_labels)
        if summary["truth"] is None:
            message = f"The truth has over {MOST_CLASSES:,} classes, and was not compared."
            warnings.warn(message, stacklevel=1)
    return summary


def _label_files(output: Output, inputs: Sequence[Path]) -> list[str]:
    return (
        exports.per_file_names(list(map(shown, inputs)), "labels", ".csv") * output.labels_per_file
    )


def _fcs_copies(output: Output, inputs: Sequence[Path]) -> list[str]:
    return exports.per_file_names(list(map(shown, inputs)), "fcs", ".fcs") * output.fcs_copies


def _warn_of_dominance(profile: Profile, labels: list[str]) -> None:
    variances = profile.overall.variance
    if len(varying := np.sort(variances[variances > 0])) < 2:
        return
    is_wide = variances > DOMINANT_WIDTH**2 * varying[(len(varying) - 1) // 2]
    if (share := variances[is_wide].sum() / variances.sum()) > DOMINANT_SHARE:
        widest = [labels[at] for at in np.argsort(-variances[: len(labels)]) if is_wide[at]]
        warnings.warn(
            f"{share:.1%} of the variance lies in {', '.join(map(repr, widest[:5]))}"
            f"{' and others' if len(widest) > 5 else ''}, so the other columns hardly count. Use "
            "--standardize, or leave out what is no measurement with --exclude.",
            stacklevel=1,
        )
