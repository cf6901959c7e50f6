"""Plans and runs a workflow."""

import hashlib
import os
import platform
import shutil
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

from daskclust import __version__
from daskclust.errors import InputError
from daskclust.results.arrays import write_array, write_labels
from daskclust.results.folder import SUMMARY, ResultFolder, write_summary
from daskclust.results.models import LABELS, MODEL, write_model
from daskclust.runtime import progress
from daskclust.runtime.settings import configure
from daskclust.workflow.config import Config
from daskclust.workflow.data import WorkflowData
from daskclust.workflow.fingerprint import fingerprint
from daskclust.workflow.plan import StepPlan, plan_step
from daskclust.workflow.schema import Workflow
from daskclust.workflow.steps import Step

Summary = dict[str, Any]

LIBRARIES = ("dask", "zarr", "numba", "numpy", "scipy", "scikit-learn")


def plan_workflow(workflow: Workflow, config: Config) -> list[StepPlan]:
    """Check all that can be checked without a pass over the data."""
    scratch = config.scratch or (workflow.output or Path("output")).resolve().parent
    with _opened(workflow, config, scratch) as data:
        return _plan(workflow, data)


def run_workflow(
    workflow: Workflow, config: Config, overwrite: bool = False
) -> dict[str, Summary] | None:
    """Returns the summary of each step, or None if the output holds this result already."""
    folder = _result_folder(workflow)
    if folder.is_finished():
        return None
    with (
        folder.writing(overwrite) as staging,
        _run_scratch(folder.path, config) as scratch,
        _opened(workflow, config, scratch) as data,
        progress.timing() as opening,
    ):
        _plan(workflow, data)
        summaries = {}
        for step in workflow.steps:
            target = staging / workflow.subfolder(step)
            summary = summaries[step.title] = _run_step(workflow, step, data, target)
            for stage in list(opening):
                summary["seconds"][stage] = summary["seconds"].get(stage, 0) + opening.pop(stage)
            if target != staging:
                write_summary(target, step.files, summary)
        folder.publish({"steps": summaries} if len(summaries) > 1 else summary)
    return summaries


def _result_folder(workflow: Workflow) -> ResultFolder:
    if workflow.output is None:
        raise InputError("The workflow names no output. Add 'output: DIR' to it, or pass -o DIR.")
    files = [
        prefix + name
        for step in workflow.steps
        for prefix in [workflow.subfolder(step)]
        for name in (*step.files, *[SUMMARY] * bool(prefix))
    ]
    inputs = [path for step in workflow.steps for path in step.sources]
    inputs += [workflow.input.path] if workflow.input else []
    return ResultFolder(workflow.output, files, fingerprint(workflow), inputs)


@contextmanager
def _run_scratch(output: Path, config: Config) -> Iterator[Path]:
    """It is named after the output, so that the next run removes what a killed one left."""
    output = output.resolve()
    name = f".daskclust-scratch-{hashlib.sha256(os.fsencode(output)).hexdigest()[:12]}"
    scratch = (config.scratch or output.parent) / name
    shutil.rmtree(scratch, ignore_errors=True)
    try:
        yield scratch
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


@contextmanager
def _opened(workflow: Workflow, config: Config, scratch: Path) -> Iterator[WorkflowData]:
    source = dict(workflow.input or {})
    with config.activated(scratch), configure(sparse_store=source.pop("sparse_store", False)):
        yield WorkflowData(**source, **dict(workflow.preprocess))


def _plan(workflow: Workflow, data: WorkflowData) -> list[StepPlan]:
    needs = {step.title: step.plan(data, workflow.seed) for step in workflow.steps}
    return [plan_step(title, *need) for title, need in needs.items() if need]


def _run_step(workflow: Workflow, step: Step, data: WorkflowData, target: Path) -> Summary:
    with (
        progress.timing() as seconds,
        progress.within(step.title),
        warnings.catch_warnings(record=True) as caught,
    ):
        warnings.simplefilter("always", UserWarning)
        model, rows, labels, scores = step.run(data, workflow.seed)
        with progress.stage("labels"):
            sizes = write_labels(target / LABELS, labels)
        with progress.stage("write"):
            for extra in step.extras:
                write_array(target / extra.file, extra.compute(model, rows))
            if step.writes_model:
                write_model(model, target / MODEL)
    return {
        "method": step.method,
        "parameters": model.plain_parameters(),
        "seed": workflow.seed,
        "input": rows and {"path": str(data.path), "columns": list(rows.names or rows.positions)},
        "sources": [str(path) for path in step.sources],
        "preprocess": {"standardize": model.standardization_ is not None},
        "n_rows": len(labels),
        "n_clusters": model.n_labels,
        "cluster_sizes": [sizes[label] for label in range(model.n_labels)],
        "rows_without_cluster": sizes[-1],
        "scores": scores,
        "warnings": [str(each.message) for each in caught],
        "seconds": seconds,
        "versions": _versions(),
    }


def _versions() -> dict[str, str]:
    ours = {"daskclust": __version__, "python": platform.python_version()}
    return ours | {name: version(name) for name in LIBRARIES}
