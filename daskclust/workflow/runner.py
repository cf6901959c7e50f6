"""Plans and runs a workflow."""

import hashlib
import os
import platform
import shutil
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.metadata import version
from itertools import combinations
from pathlib import Path
from typing import Any

from daskclust import __version__
from daskclust.errors import InputError, shown
from daskclust.inputs.dataset import Dataset
from daskclust.locations import absolute, is_remote
from daskclust.results.arrays import open_array
from daskclust.results.folder import SUMMARY, ResultFolder, read_summary, write_summary
from daskclust.results.models import LABELS
from daskclust.results.remote import result_folder
from daskclust.results.truth import agreement
from daskclust.runtime import progress
from daskclust.runtime.settings import configure
from daskclust.workflow.config import Config
from daskclust.workflow.fingerprint import files_fingerprint, fingerprint
from daskclust.workflow.origin import open_input
from daskclust.workflow.outputs import require_writable, step_files, write_outcome
from daskclust.workflow.plan import StepPlan, plan_step
from daskclust.workflow.schema import Workflow
from daskclust.workflow.steps import Step

Summary = dict[str, Any]
Announce = Callable[[dict[str, Any]], None]  # is told about the input before it is read

LIBRARIES = ("dask", "zarr", "numba", "numpy", "scipy", "scikit-learn")


def plan_workflow(workflow: Workflow, config: Config, announce: Announce) -> list[StepPlan]:
    """Check all that can be checked without a pass over the data."""
    with config.activated(_scratch_parent(workflow.output.path or Path("output"), config)):
        return _plan(workflow, open_input(workflow)[1], announce)


def run_workflow(
    workflow: Workflow, config: Config, overwrite: bool, announce: Announce
) -> Summary | None:
    """Returns the summary, or None if the output holds this result already."""
    source, data = open_input(workflow)
    input_fingerprint = files_fingerprint(data.files)
    folder = _result_folder(workflow, data, input_fingerprint)
    if folder.is_finished():
        return None
    provenance = {
        "seed": workflow.seed,
        "workflow": workflow.resolved(),
        "origin": source and {"input": source.resolved(), "fingerprint": input_fingerprint},
        "versions": _versions(),
    }
    with (
        configure(scratch=_scratch_parent(folder.path, config)),
        folder.writing(overwrite) as staging,
        _run_scratch(folder.path, config) as scratch,
        config.activated(scratch),
        progress.timing() as opening,
    ):
        _plan(workflow, data, announce)
        summaries = {}
        for step in workflow.steps:
            target = staging / workflow.subfolder(step)
            summary = summaries[step.title] = _run_step(workflow, step, data, target) | provenance
            for stage in list(opening):
                summary["seconds"][stage] = summary["seconds"].get(stage, 0) + opening.pop(stage)
            if target != staging:
                write_summary(target, step_files(step, workflow.output, data.files), summary)
        if len(summaries) > 1:
            summary = {"steps": summaries, "agreement": _agreement(staging, summaries)}
        folder.publish(summary)
    return read_summary(folder.path)


def _result_folder(workflow: Workflow, data: Dataset, input_fingerprint: str) -> ResultFolder:
    if workflow.output.path is None:
        raise InputError("The workflow names no output. Add 'output: DIR' to it, or pass -o DIR.")
    files = [
        prefix + name
        for step in workflow.steps
        for prefix in [workflow.subfolder(step)]
        for name in (*step_files(step, workflow.output, data.files), *[SUMMARY] * bool(prefix))
    ]
    inputs = [*data.files, *(path for step in workflow.steps for path in step.sources)]
    return result_folder(
        workflow.output.path, files, fingerprint(workflow, input_fingerprint), inputs
    )


def _scratch_parent(output: Path, config: Config) -> Path:
    return config.scratch or (Path.cwd() if is_remote(output) else output.resolve().parent)


@contextmanager
def _run_scratch(output: Path, config: Config) -> Iterator[Path]:
    """It is named after the output, so that the next run removes what a killed one left."""
    name = hashlib.sha256(os.fsencode(shown(absolute(output)))).hexdigest()[:12]
    scratch = _scratch_parent(output, config) / f".daskclust-scratch-{name}"
    shutil.rmtree(scratch, ignore_errors=True)
    try:
        yield scratch
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _plan(workflow: Workflow, data: Dataset, announce: Announce) -> list[StepPlan]:
    if workflow.input:
        first = workflow.steps[0]
        announce((first.stored.model_data(data) if first.model_folder else data).describe())
    require_writable(workflow.output, data)
    needs = {step.title: step.plan(data, workflow.seed) for step in workflow.steps}
    return [plan_step(title, *need) for title, need in needs.items() if need]


def _run_step(workflow: Workflow, step: Step, data: Dataset, target: Path) -> Summary:
    with (
        progress.timing() as seconds,
        progress.within(step.title),
        warnings.catch_warnings(record=True) as caught,
    ):
        warnings.simplefilter("always", UserWarning)
        outcome = step.run(data, workflow.seed)
        findings = write_outcome(step, outcome, workflow.output, target)
    return {
        "method": step.method,
        "name": step.title,
        "parameters": outcome.model.plain_parameters(),
        **findings,
        "warnings": list(dict.fromkeys(shown(each.message) for each in caught)),
        "seconds": seconds,
    }


def _agreement(folder: Path, summaries: dict[str, Summary]) -> list[dict[str, Any]]:
    labels = {title: open_array(folder / title / LABELS) for title in summaries}
    return [
        {"steps": [a, b], "ari": agreement(labels[a], labels[b])}
        for a, b in combinations(labels, 2)
        if labels[a].shape == labels[b].shape
    ]


def _versions() -> dict[str, str]:
    ours = {"daskclust": __version__, "python": platform.python_version()}
    return ours | {name: version(name) for name in LIBRARIES}
