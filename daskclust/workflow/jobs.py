"""Each step of a workflow with its own input, and with the earlier steps that it builds on."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from daskclust.errors import InputError
from daskclust.inputs.contents import Contents
from daskclust.inputs.dataset import Dataset
from daskclust.inputs.enclosure import Enclosure
from daskclust.inputs.options import PreprocessOptions
from daskclust.locations import WINE_EXAMPLE
from daskclust.results.folder import read_summary
from daskclust.validation import Reference, build
from daskclust.workflow.model_steps import RelabelStep
from daskclust.workflow.schema import Workflow
from daskclust.workflow.sections import Input
from daskclust.workflow.steps import Step


@dataclass
class Job:
    step: Step
    subfolder: str  # the prefix of its files in the output
    source: Input | None  # None if the input of its model has moved or changed
    opened: Dataset  # which jobs with the same input share
    earlier: dict[str, Job]  # by title

    @cached_property
    def data(self) -> Dataset:
        """As the step needs it. The steps that it builds on must have ended."""
        data = self.opened
        if isinstance(self.step, RelabelStep):
            folder, summary = self.step.stored_result
            enclosure, names = Enclosure.around(folder, summary), summary.get("input") or {}
            data = replace(data, given_enclosure=enclosure, given_names=names.get("files"))
        return self.step.stored._model_data(data) if self.step.basis and self.source else data

    @property
    def references(self) -> list[Reference]:
        within = self.source and self.source.within
        return [each for each in (self.step.basis, within and within.result) if each]

    @property
    def read_paths(self) -> list[Path]:
        """Every file and stored array that it reads, except those of earlier steps."""
        contents, within = self.opened.contents, self.source and self.source.within
        paths = [file for file in contents.files_with_links if str(file) != WINE_EXAMPLE]
        paths += (
            [sheet] if (sheet := contents.reading.samples) and not isinstance(sheet, dict) else []
        )
        if within and not within.result.is_step:
            paths += [each.codes for each in [self.opened.enclosure] if each]
        return [*paths, *self.step.sources]

    @property
    def origin(self) -> dict[str, Any]:
        """By which a later cut finds the same rows. The result itself tells its enclosure."""
        contents, source = self.opened.contents, self.source
        source = source and source.changed({"samples": contents.sheet or None, "within": None})
        return {"input": source and source.resolved(), **contents.version._asdict()}


def jobs_of(workflow: Workflow) -> list[Job]:
    jobs: dict[str, Job] = {}
    for step, *_ in workflow.variants:
        earlier = {each.text: jobs[each.text] for each in step.references if each.is_step}
        source = step.source(_given_input(workflow, step, earlier))
        preprocess = getattr(step, "preprocess", None) or workflow.preprocess
        opened = _opened(source, PreprocessOptions() if step.basis else preprocess, jobs)
        subfolder = f"{step.title}/" if len(workflow.variants) > 1 else ""
        jobs[step.title] = Job(step, subfolder, source, opened, earlier)
    return list(jobs.values())


def read_paths(jobs: list[Job]) -> list[Path]:
    return list(dict.fromkeys(path for job in jobs for path in job.read_paths))


def _given_input(workflow: Workflow, step: Step, earlier: dict[str, Job]) -> Input | None:
    """A step that labels a model's own rows again has that model's input."""
    if not isinstance(step, RelabelStep):
        if workflow.input and step.basis and step.basis.is_step:  # whose model knows its columns
            return workflow.input.changed({"columns": None, "exclude": []})
        return workflow.input
    if step.model.is_step:
        source = earlier[step.model.text].source
        return source and source.changed({"within": None})
    with suppress(InputError):
        summary = read_summary(step.model_folder)
        if (origin := summary.get("origin")) and origin["input"]:
            # The rows that count are those that counted in the fit.
            as_fitted = {} if "rows_skipped" in summary else {"all_frames": True}
            source = build(Input, origin["input"] | as_fitted)
            if Contents(source.path, source).version.is_that_of(origin):
                return source
    return None


def _opened(source: Input | None, preprocess: PreprocessOptions, jobs: dict[str, Job]) -> Dataset:
    """What an earlier job reads of the same files is read once."""
    if source is None:
        return Dataset(Contents(None))
    alike = [job.opened for job in jobs.values() if job.source and job.source.path == source.path]
    for data in alike:
        if (data.reading, data.preprocess) == (source, preprocess):
            return data
    if not alike:
        return source.opened(preprocess)
    return Dataset(alike[0].contents.reread(source), preprocess)
