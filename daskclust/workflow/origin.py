"""The input of a workflow. One that only cuts a stored result uses that result's input."""

from contextlib import suppress
from pathlib import Path

from daskclust.errors import InputError
from daskclust.inputs.dataset import Dataset, as_dataset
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
        summaries = [read_summary(step.sources[0].parent) for step in workflow.steps]
        origins = [summary.get("origin") for summary in summaries]
        if (origin := origins[0]) and origin["input"] and all(each == origin for each in origins):
            source = build(Input, origin["input"])
            # The rows that count are those that counted in the fit.
            as_fitted = {"all_frames": "rows_skipped" not in summaries[0]}
            data = source.model_copy(update=as_fitted).opened(workflow.preprocess)
            if FilesVersion.of(data.contents.files_with_links).is_that_of(origin):
                return source, data
    return None, as_dataset(None)


def read_paths(workflow: Workflow, data: Dataset) -> list[Path]:
    """Every file and stored model that the run reads."""
    files = [file for file in data.contents.files_with_links if str(file) != WINE_EXAMPLE]
    return [*files, *(path for step in workflow.steps for path in step.sources)]
