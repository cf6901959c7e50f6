"""Plans and runs a workflow."""

import platform
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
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
from daskclust.inputs.versions import FilesVersion
from daskclust.locations import LABELS, SUMMARY, is_remote
from daskclust.results.arrays import open_array
from daskclust.results.folder import (
    EMBEDDING,
    REPORT,
    STEP_FINGERPRINT,
    ResultFolder,
    read_summary,
    write_summary,
)
from daskclust.results.remote import result_folder
from daskclust.results.status import reporting
from daskclust.results.truth import agreement
from daskclust.runtime import progress
from daskclust.runtime.settings import configure
from daskclust.workflow.fingerprint import fingerprint, step_fingerprints
from daskclust.workflow.jobs import Job, jobs_of, read_paths
from daskclust.workflow.model_steps import NameStep, RelabelStep
from daskclust.workflow.outputs import require_writable, step_files, write_outcome
from daskclust.workflow.plan import StepPlan, plan_step
from daskclust.workflow.reporting import add_report, redraw_report, require_drawable
from daskclust.workflow.schema import Workflow
from daskclust.workflow.scratch import local_parent, scratch_folders
from daskclust.workflow.sweeps import SWEEP, sweep_rows, write_sweep

Summary = dict[str, Any]
Announce = Callable[[dict[str, Any]], None]  # is told about an input before it is read

LIBRARIES = ("dask", "zarr", "numba", "numpy", "scipy", "scikit-learn")


def plan_workflow(workflow: Workflow, config: Config, announce: Announce) -> list[StepPlan]:
    """Check all that can be checked without a fit, and without queueing jobs.

    A step that builds on an earlier one has no plan yet.
    """
    run = _Run(workflow, jobs_of(workflow), announce)
    if workflow.output.path:
        run.folder.require_replaceable(overwrite=True)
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
        return run.plan(run.jobs)


def run_workflow(
    workflow: Workflow, config: Config, announce: Announce, *, overwrite: bool, force: bool
) -> Summary | None:
    """Returns the summary, or None if the output holds this result already and is not forced."""
    run = _Run(workflow, jobs_of(workflow), announce)
    folder = run.folder
    if not force and folder.is_finished():
        if workflow.output.report and not (folder.path / REPORT).exists():
            with suppress(Exception):  # as in the first run, the result stands without it
                redraw_report(folder.path)
        return None
    scratch, local = scratch_folders(folder.path, config)
    with (
        configure(scratch=local.parent),
        folder.writing(overwrite or force) as staging,
        reporting(folder.local),
        resuming(scratch, str(folder.fingerprint)) as resumes,
    ):
        run.stage_finished_steps(staging, published=not force, staged=resumes or not force)
        with activated(config, scratch, local), progress.timing() as opening:
            summary = run.run_steps(staging, opening)
        add_report(staging, summary, workflow.output)
        folder.publish(summary)
    return read_summary(folder.path)


@dataclass
class _Run:
    workflow: Workflow
    jobs: list[Job]
    announce: Announce
    _summaries: dict[str, Summary] = field(default_factory=dict)  # of finished steps, by title
    _announced: list[dict[str, Any]] = field(default_factory=list)

    @cached_property
    def folder(self) -> ResultFolder:
        output, read = self.workflow.output, read_paths(self.jobs)
        files = [
            job.subfolder + name
            for job in self.jobs
            for name in (*self._files(job), *([SUMMARY] if job.subfolder else []))
        ]
        files += [SWEEP] if any(each.values for each in self.workflow.variants) else []
        files += [EMBEDDING] if output.embedding == "umap" else []
        files += [REPORT] if output.report else []
        identity, steps = fingerprint(self.workflow, self.jobs), self._fingerprints.values()
        return result_folder(output.folder, files, identity, read, barriers_of(read), steps)

    def stage_finished_steps(self, staging: Path, published: bool, staged: bool) -> None:
        """Those of an earlier run, if their definition and inputs are unchanged."""
        places = {job.subfolder: self._fingerprints[job.step.title] for job in self.jobs}
        kept = self.folder.keep_steps(places, published, staged)
        for job in self.jobs:
            for reference in (each for each in job.references if each.is_step):
                reference.path = staging / reference.text
            if summary := kept.get(job.subfolder):
                self._finish(job, staging, summary)

    def plan(self, jobs: list[Job]) -> list[StepPlan]:
        require_drawable(self.workflow.output)
        for job in jobs:
            require_writable(self.workflow.output, job.opened)
            if not job.step.basis:
                job.opened.check_options()
        ready = (job for job in jobs if job.earlier.keys() <= self._summaries.keys())
        return [plan for job in ready if (plan := self._plan(job))]

    def run_steps(self, staging: Path, opening: dict[str, float]) -> Summary:
        kept = list(self._summaries)
        waiting = [job for job in self.jobs if job.step.title not in kept]
        self.plan(waiting)
        for job, following in zip(waiting, [*waiting[1:], None], strict=False):
            with checkpoints.within(f"step {job.step.title}"):
                summary = self._run(job, staging / job.subfolder)
            for stage in list(opening):
                summary["seconds"][stage] = summary["seconds"].get(stage, 0) + opening.pop(stage)
            self._finish(job, staging, summary)
            if not following or following.step.basis or following.opened is not job.data:
                job.data.release()
        steps = {job.step.title: self._summaries[job.step.title] for job in self.jobs}
        if len(steps) == 1:
            return steps.popitem()[1]
        summary = {"steps": steps, "kept": kept, "agreement": self._agreement(staging, steps)}
        if rows := sweep_rows(self.workflow.variants, summary):
            write_sweep(staging, rows)
        return summary | {"sweep": rows}

    @cached_property
    def _fingerprints(self) -> dict[str, str]:
        return step_fingerprints(self.workflow, self.jobs)

    def _files(self, job: Job) -> list[str]:
        return step_files(job.step, self.workflow.output, job.opened.files)

    def _plan(self, job: Job) -> StepPlan | None:
        if not isinstance(job.step, RelabelStep):
            description = job.data.describe()
            gist = {key: value for key, value in description.items() if key != "notes"}
            if gist not in self._announced:
                self._announced.append(gist)
                self.announce(description)
        need = job.step.plan(job.data, self.workflow.seed)
        return need and plan_step(job.step.title, *need)

    def _run(self, job: Job, target: Path) -> Summary:
        step = job.step
        with (
            progress.timing() as seconds,
            progress.within(step.title),
            warnings.catch_warnings(record=True) as caught,
        ):
            warnings.simplefilter("always", UserWarning)
            if job.earlier:
                self._plan(job)
            outcome = step.run(job.data, self.workflow.seed)
            findings = write_outcome(step, outcome, job.data, self.workflow.output, target)
        if not FilesVersion.of(job.opened.contents.files_with_links).is_that_of(job.origin):
            raise ChangedInputError("The input changed during the run. Run again when it is whole.")
        return {
            "method": step.method,
            "name": step.title,
            "parameters": outcome.model._plain_parameters(),
            **findings,
            "warnings": list(dict.fromkeys(shown(each.message) for each in caught)),
            "seconds": seconds,
            "seed": self.workflow.seed,
            "origin": job.origin,
            "versions": _versions(),
        }

    def _finish(self, job: Job, staging: Path, summary: Summary) -> None:
        title, target = job.step.title, staging / job.subfolder
        summary = summary | {"name": title, "workflow": self.workflow.resolved()}
        summary[STEP_FINGERPRINT] = self._fingerprints[title]
        if job.subfolder:
            write_summary(target, self._files(job), summary)
        self._summaries[title] = read_summary(target) if job.subfolder else summary

    def _agreement(self, staging: Path, steps: dict[str, Summary]) -> list[dict[str, Any]]:
        """Of steps that label the same rows. One of a sweep is set against the one before it."""
        found, variants = [], self.workflow.variants
        compared = (each for each in enumerate(variants) if not isinstance(each[1].step, NameStep))
        for (place, first), (later, second) in combinations(compared, 2):
            follows = first.family == second.family and later == place + 1
            titles = [first.step.title, second.step.title]
            a, b = (_rows_of(steps[title]) for title in titles)
            if a == b and (follows or not (first.values or second.values)):
                x, y = (open_array(staging / title / LABELS) for title in titles)
                found.append({"steps": titles, "ari": agreement(x, y, n_skipped=a[0])})
        return found


def _rows_of(summary: Summary) -> tuple[Any, ...]:
    """What tells the rows that count. It begins with the number of those that do not."""
    chosen = summary["input"] and summary["input"]["chosen_rows"]
    sizes = (summary.get("rows_skipped", 0), summary["n_rows"])
    return *sizes, summary["origin"]["fingerprint"], chosen


def _versions() -> dict[str, str]:
    ours = {"daskclust": __version__, "python": platform.python_version()}
    return ours | {name: version(name) for name in LIBRARIES}
