"""Tells whether two runs, or two steps, have the same input and parameters."""

from collections.abc import Sequence
from typing import Any

from daskclust.data.stamps import hash_of
from daskclust.inputs.versions import FilesVersion
from daskclust.workflow.jobs import Job
from daskclust.workflow.schema import Workflow
from daskclust.workflow.steps import RelabelStep

# These count only if they are set, so that a result from before they existed is still up to date.
_OPTIONAL_KEYS = ("all_frames", "where", "aliases", "bias", "temperature", "energy_unit")


def step_fingerprints(workflow: Workflow, jobs: Sequence[Job]) -> dict[str, str]:
    """By title. A step's own title plays no part."""
    return {title: hash_of(each) for title, each in _definitions(workflow, jobs).items()}


def fingerprint(workflow: Workflow, jobs: Sequence[Job]) -> str:
    """What a step has in common with the first one stands once."""
    definitions = list(_definitions(workflow, jobs).values())
    first = definitions[0][0]
    steps = [
        [job.subfolder, *step, *([] if given == first else [given])]
        for job, (given, step) in zip(jobs, definitions, strict=True)
    ]
    drawing = workflow.output.model_dump(include={"embedding"}, exclude_defaults=True)
    return hash_of({**first, **drawing, "steps": steps})


def _definitions(workflow: Workflow, jobs: Sequence[Job]) -> dict[str, tuple[dict[str, Any], Any]]:
    """What each step is given, and what it does with that."""
    found: dict[str, tuple[dict[str, Any], Any]] = {}
    for job in jobs:
        step, data = job.step, job.opened
        given = {
            "input": [_reading(job), data.contents.version.key],
            "preprocess": data.preprocess.model_dump(),
            "output": workflow.output.model_dump(include={"labels_per_file", "fcs_copies"}),
        }
        own = [step.method, step.settings(workflow.seed), step.files]
        own += [FilesVersion.of(step.sources).key]
        own += [hash_of(found[each.text]) for each in job.references if each.is_step]
        found[step.title] = given, own
    return found


def _reading(job: Job) -> dict[str, Any] | None:
    """All that shapes the rows besides the files."""
    if isinstance(job.step, RelabelStep) or not (source := job.source):
        return None
    values = source.model_dump(exclude={"path", "samples", "within"})
    values = {key: value for key, value in values.items() if value or key not in _OPTIONAL_KEYS}
    if sheet := job.opened.contents.sheet:
        values["samples"] = list(sheet.items())
    if within := source.within:
        stored = None if within.result.is_step else job.opened.enclosure
        version = stored and [FilesVersion.of([stored.codes]).key, stored.names]
        values["within"] = [within.clusters, version]
    return values
