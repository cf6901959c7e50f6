"""A workflow: the input, its preprocessing, the steps and the output."""

from collections import Counter
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, ValidationInfo, field_validator, model_validator

from daskclust.data.inputs import WINE_EXAMPLE, require_exists
from daskclust.estimator import Seed
from daskclust.workflow.sections import FilePath, Section, from_file_folder, mistake_at
from daskclust.workflow.steps import AnyStep, Step


def _column(value: Any) -> str:
    if type(value) not in (str, int):
        raise ValueError("Input should be a column's name or position. Put this name in quotes")
    return str(value)


Column = Annotated[str, BeforeValidator(_column)]


class Input(Section):
    path: Path
    columns: list[Column] | None = Field(None, min_length=1)
    weights: Column | None = None
    log_weights: Column | None = None
    sparse_store: bool = False

    @model_validator(mode="after")
    def _require_one_weight(self) -> Self:
        if self.weights and self.log_weights:
            raise mistake_at("log_weights", "Give either weights or log_weights.")
        return self

    @field_validator("path", mode="before")
    @classmethod
    def _locate(cls, value: Any, info: ValidationInfo) -> Any:
        if value == WINE_EXAMPLE:
            return Path(value)
        path = from_file_folder(value, info)
        require_exists(path)
        return path


class Preprocess(Section):
    standardize: bool = False


def _path_alone(value: Any) -> Any:
    return {"path": value} if isinstance(value, str) else value


class Workflow(Section):
    input: Annotated[Input, BeforeValidator(_path_alone)] | None = None
    preprocess: Preprocess = Preprocess()
    seed: Seed = 0
    steps: list[AnyStep] = Field(min_length=1)
    output: FilePath | None = None

    @model_validator(mode="after")
    def _require_consistent_steps(self) -> Self:
        name, times = Counter(step.title.casefold() for step in self.steps).most_common(1)[0]
        if times > 1:
            raise mistake_at("steps", f"Several steps are called {name!r}. Give each its own name.")
        if any(step.reads_input for step in self.steps) != bool(self.input):
            raise mistake_at(
                "input", "No step reads it." if self.input else "This key is required."
            )
        has_weights = self.input and (self.input.weights or self.input.log_weights)
        if has_weights and (others := [s.method for s in self.steps if not s.takes_weights]):
            raise mistake_at(
                "input", f"{others[0]} takes no weights. Run it in a workflow of its own."
            )
        if any(step.model_folder for step in self.steps) and self.preprocess != Preprocess():
            raise mistake_at("preprocess", "A stored model brings its own. Leave this out.")
        return self

    def subfolder(self, step: Step) -> str:
        """The prefix of a step's files in the output."""
        return f"{step.title}/" if len(self.steps) > 1 else ""
