"""Plans and runs a workflow."""

import platform
import warnings
from collections.abc import Callable
from contextlib import suppress
from importlib.metadata import version
from itertools import combinations
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from daskclust import __version__
from daskclust.cluster.config import BATCH_SYSTEMS, Config
from daskclust.cluster.start import activated
from daskclust.data import checkpoints
from daskclust.data.permissions import barriers_of
from daskclust.data.resuming import resuming
from daskclust.errors import ChangedInputError, shown
from daskclust.inputs.dataset import Dataset
from daskclust.locations import SUMMARY, is_remote
from daskclust.results.arrays import open_array
from daskclust.results.folder import REPORT, ResultFolder, read_summary, write_summary
from daskclust.results.models import LABELS
from daskclust.results.remote import result_folder
from daskclust.results.status import reporting
from daskclust.results.truth import agreement
from daskclust.runtime import progress
from daskclust.runtime.settings import configure
from daskclust.workflow.fingerprint import FilesVersion, fingerprint
from daskclust.workflow.origin import open_input, read_paths
from daskclust.workflow.outputs import require_writable, step_files, write_outcome
from daskclust.workflow.plan import StepPlan, plan_step
from daskclust.workflow.reporting import add_report, redraw_report
from daskclust.workflow.schema import Workflow
from daskclust.workflow.scratch import local_parent, scratch_folders
from daskclust.workflow.steps import Step

Summary = dict[str, Any]
Announce = Callable[[dict[str, Any]], None]  # is told about the input before it is read

LIBRARIES = ("dask", "zarr", "numba", "numpy", "scipy", "scikit-learn")


def plan_workflow(workflow: Workflow, config: Config, announce: Announce) -> list[StepPlan]:
    """Check all that can be checked without a pass over the data, and without queueing jobs."""
    data = open_input(workflow)[1]
    if workflow.output.path:
        _result_folder(workflow, data).require_replaceable(overwrite=True)
    parent = local_parent(workflow.output.path or Path("output"), config)
    url = config.scratch if config.scratch and is_remote(config.scratch) else None
    if config.cluster in ("srun", *BATCH_SYSTEMS):
        job = config.job or config.driver
        config = Config(memory=job.memory, workers=job.cores)
    parent.mkdir(parents=True, exist_ok=True)
    with (
        TemporaryDirectory(prefix=".daskclust-check-", dir=parent) as local,
        activated(config, url or Path(local), Path(local)),
    ):
        return _plan(workflow, data, announce)


def run_workflow(
    workflow: Workflow, config: Config, announce: Announce, *, overwrite: bool, force: bool
) -> Summary | None:
    """Returns the summary, or None if the output holds this result already and is not forced."""
    source, data = open_input(workflow)
    version = FilesVersion.of(data.contents.files_with_links)
    folder = _result_folder(workflow, data, version.key)
    if not force and folder.is_finished():
        if workflow.output.report and not (folder.path / REPORT).exists():
            with suppress(Exception):  # as in the first run, the result stands without it
                redraw_report(folder.path)
        return None
    about = {
        "seed": workflow.seed,
        "workflow": workflow.resolved(),
        "origin": {"input": source and source.resolved(), **version._asdict()},
        "versions": _versions(),
    }
    scratch, local = scratch_folders(folder.path, config)
    with (
        configure(scratch=local.parent),
        folder.writing(overwrite or force) as staging,
        reporting(folder.local),
        resuming(scratch, str(folder.fingerprint)) as resumes,
    ):
        if not resumes:
            folder.discard_steps()
        with activated(config, scratch, local), progress.timing() as opening:
            _plan(workflow, data, announce)
            summary = _run_steps(workflow, data, staging, about, opening)
        if workflow.output.report:
            add_report(staging, summary, folder.path)
        folder.publish(summary)
    return read_summary(folder.path)


def _run_steps(
    workflow: Workflow, data: Dataset, staging: Path, about: Summary, opening: dict[str, float]
) -> Summary:
    summaries = {}
    for step in workflow.steps:
        target = staging / workflow.subfolder(step)
        if not (target / SUMMARY).exists():
            with checkpoints.within(f"step {step.title}"):
                summary = _run_step(workflow, step, data, target) | about
            if not FilesVersion.of(data.contents.files_with_links).is_that_of(about["origin"]):
                raise ChangedInputError(
                    "The input changed during the run. Run again when it is whole."
                )
            for stage in list(opening):
                summary["seconds"][stage] = summary["seconds"].get(stage, 0) + opening.pop(stage)
            if target == staging:
                return summary
            write_summary(target, step_files(step, workflow.output, data.files), summary)
        summaries[step.title] = read_summary(target)
    return {"steps": summaries, "agreement": _agreement(staging, summaries)}


def _result_folder(workflow: Workflow, data: Dataset, input_fingerprint: str = "") -> ResultFolder:
    files = [
        prefix + name
        for step in workflow.steps
        for prefix in [workflow.subfolder(step)]
        for name in (*step_files(step, workflow.output, data.files), *([SUMMARY] if prefix else []))
    ]
    files += [REPORT] if workflow.output.report else []
    identity, read = fingerprint(workflow, input_fingerprint), read_paths(workflow, data)
    return result_folder(workflow.output.folder, files, identity, read, barriers_of(read))


def _plan(workflow: Workflow, data: Dataset, announce: Announce) -> list[StepPlan]:
    if workflow.input:
        first = workflow.steps[0]
        announce((first.stored._model_data(data) if first.model_folder else data).describe())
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
        "parameters": outcome.model._plain_parameters(),
        **findings,
        "warnings": list(dict.fromkeys(shown(each.message) for each in caught)),
        "seconds": seconds,
    }


def _agreement(folder: Path, summaries: dict[str, Summary]) -> list[dict[str, Any]]:
    labels = {title: open_array(folder / title / LABELS) for title in summaries}
    skipped = {title: summary.get("rows_skipped", 0) for title, summary in summaries.items()}
    return [
        {"steps": [a, b], "ari": agreement(labels[a], labels[b], min(skipped[a], skipped[b]))}
        for a, b in combinations(labels, 2)
        if labels[a].shape == labels[b].shape
    ]


def _versions() -> dict[str, str]:
    ours = {"daskclust": __version__, "python": platform.python_version()}
    return ours | {name: version(name) for name in LIBRARIES}
