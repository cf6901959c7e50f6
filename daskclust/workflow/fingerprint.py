"""Tells whether two runs, or two steps, have the same input and parameters."""

from collections.abc import Sequence
from typing import Any

from daskclust.data.stamps import hash_of
from daskclust.inputs.versions import FilesVersion
from daskclust.results.folder import STEP_FINGERPRINT
from daskclust.validation import Section
from daskclust.workflow.jobs import Job
from daskclust.workflow.model_steps import RelabelStep
from daskclust.workflow.schema import Workflow

# Other keys count only if they are set, so that a new one leaves stored results up to date.
_ALWAYS_COUNTED = {
    *("columns", "exclude", "weights", "log_weights", "truth", "array", "sparse_store"),
    *("delimiter", "decimal", "encoding", "header", "skip_rows", "fcs"),
    *("log", "arcsinh", "periodic", "periodic_degrees", "standardize", "pca"),
    *("labels_per_file", "fcs_copies"),
}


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
            "preprocess": _counted(data.preprocess),
            "output": _counted(workflow.output, exclude={"path", "report", "embedding"}),
        }
        own = [step.method, step.settings(workflow.seed), step.files]
        own += [FilesVersion.of(step.sources).key]
        own += [hash_of(found[each.text]) for each in job.references if each.is_step]
        if isinstance(step, RelabelStep) and not step.model.is_step:  # it inherits its reading
            own += filter(None, [step.stored_result[1].get(STEP_FINGERPRINT)])
        found[step.title] = given, own
    return found


def _counted(section: Section, exclude: set[str] | None = None) -> dict[str, Any]:
    changed = section.model_dump(exclude=exclude, exclude_defaults=True)
    return section.model_dump(include=_ALWAYS_COUNTED) | changed


def _reading(job: Job) -> dict[str, Any] | None:
    """All that shapes the rows besides the files."""
    if isinstance(job.step, RelabelStep) or not (source := job.source):
        return None
    values = _counted(source, exclude={"path", "samples", "within", "topology"})
    if sheet := job.opened.contents.sheet:
        values["samples"] = list(sheet.items())
    if within := source.within:
        stored = None if within.result.is_step else job.opened.enclosure
        version = stored and [FilesVersion.of([stored.codes]).key, stored.names]
        values["within"] = [within.clusters, version]
    return values
