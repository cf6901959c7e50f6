"""The input of a workflow. One that only cuts a stored result uses that result's input."""

from contextlib import suppress
from pathlib import Path

from daskclust.errors import InputError
from daskclust.inputs.dataset import Dataset, as_dataset
from daskclust.inputs.files import with_links
from daskclust.locations import WINE_EXAMPLE
from daskclust.results.folder import read_summary
from daskclust.validation import build
from daskclust.workflow.fingerprint import FilesVersion
from daskclust.workflow.schema import Input, Workflow


def open_input(workflow: Workflow) -> tuple[Input | None, Dataset]:
    """The data set is empty if that input has moved or changed."""
    if workflow.input:
        return workflow.input, workflow.input.opened(workflow.preprocess)
    with suppress(InputError):
        origins = [read_summary(step.sources[0].parent).get("origin") for step in workflow.steps]
        if (origin := origins[0]) and origin["input"] and all(each == origin for each in origins):
            source = build(Input, origin["input"])
            data = source.opened(workflow.preprocess)
            if FilesVersion.of(with_links(data.files)).is_that_of(origin):
                return source, data
    return None, as_dataset(None)


def read_paths(workflow: Workflow, data: Dataset) -> list[Path]:
    """Every file and stored model that the run reads."""
    files = [file for file in with_links(data.files) if str(file) != WINE_EXAMPLE]
    return [*files, *(path for step in workflow.steps for path in step.sources)]
