"""A workflow: the input, its preprocessing, the steps and the output."""

import glob
from collections import Counter
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
from pydantic import (
    BeforeValidator,
    Field,
    PlainValidator,
    ValidationInfo,
    model_validator,
)

from daskclust.errors import InputError
from daskclust.estimator import Seed
from daskclust.inputs.contents import Contents
from daskclust.inputs.dataset import Dataset
from daskclust.inputs.files import find_files
from daskclust.inputs.options import PreprocessOptions, Reading
from daskclust.locations import WINE_EXAMPLE, is_remote, locate
from daskclust.validation import (
    AS_TEXT,
    FilePath,
    Section,
    from_file_folder,
    mistake_at,
    one_or_more,
)
from daskclust.workflow.steps import AnyStep, Step


def _input_path(value: Any, info: ValidationInfo) -> Path:
    path = Path(value) if str(value) == WINE_EXAMPLE else from_file_folder(value, info)
    if info.context and glob.has_magic(str(value)) and not (is_remote(path) or path.exists()):
        path = Path(glob.escape(str(info.context["folder"].resolve())), locate(value))
    find_files([path])
    return path


InputPath = Annotated[Path, PlainValidator(_input_path, json_schema_input_type=str), AS_TEXT]


class Input(Reading):
    path: Annotated[list[InputPath], Field(min_length=1), one_or_more(str)]

    def opened(self, preprocess: PreprocessOptions) -> Dataset:
        return Dataset(Contents(self.path, self), preprocess)

    def settings(self) -> dict[str, Any]:
        """All that shapes the rows besides the files. `all_frames` counts only if it is set."""
        return self.model_dump(exclude={"path"} if self.all_frames else {"path", "all_frames"})

    def resolved(self) -> dict[str, Any]:
        values = self.model_dump(mode="json", exclude_defaults=True)
        return {"path": values["path"], **values}


class Output(Section):
    path: FilePath | None = None
    labels_per_file: bool = False
    fcs_copies: bool = False
    report: bool = True

    @property
    def folder(self) -> Path:
        if self.path is None:
            raise InputError(
                "The workflow names no output. Add 'output: DIR' to it, or pass -o DIR."
            )
        return self.path


def _path_alone(value: Any) -> Any:
    return value if isinstance(value, dict | Section) or value is None else {"path": value}


class Workflow(Section):
    input: (
        Annotated[
            Input, BeforeValidator(_path_alone, json_schema_input_type=str | list[str] | Input)
        ]
        | None
    ) = None
    preprocess: PreprocessOptions = PreprocessOptions()
    seed: Seed = 0
    steps: list[AnyStep] = Field(min_length=1)
    output: Annotated[Output, BeforeValidator(_path_alone, json_schema_input_type=str | Output)] = (
        Output()
    )

    @model_validator(mode="after")
    def _require_consistent_steps(self) -> Self:
        name, times = Counter(step.title.casefold() for step in self.steps).most_common(1)[0]
        if times > 1:
            raise mistake_at("steps", f"Several steps are called {name!r}. Give each its own name.")
        if len({step.reads_input for step in self.steps}) > 1:
            raise mistake_at(
                "steps", "A cut is of its model's own rows. Give it a workflow of its own."
            )
        if self.steps[0].reads_input != bool(self.input):
            raise mistake_at(
                "input", "No step reads it." if self.input else "This key is required."
            )
        has_weights = self.input and (self.input.weights or self.input.log_weights)
        if has_weights and (others := [s.method for s in self.steps if not s.takes_weights]):
            raise mistake_at(
                "input", f"{others[0]} takes no weights. Run it in a workflow of its own."
            )
        if any(step.model_folder for step in self.steps) and self.preprocess != PreprocessOptions():
            raise mistake_at("preprocess", "A stored model brings its own. Leave this out.")
        return self

    def resolved(self) -> dict[str, Any]:
        """As plain values that run it again from any folder."""
        values = self.model_dump(mode="json", exclude_unset=True, fallback=np.ndarray.tolist)
        values["steps"] = [{"method": step["method"], **step} for step in values["steps"]]
        values["output"] = self.output.model_dump(mode="json", exclude_defaults=True)
        values["input"] = self.input and self.input.resolved()
        return {key: value for key, value in values.items() if value} | {"seed": self.seed}

    def subfolder(self, step: Step) -> str:
        """The prefix of a step's files in the output."""
        return f"{step.title}/" if len(self.steps) > 1 else ""
