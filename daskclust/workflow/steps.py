"""What all the steps of a workflow have in common."""

import re
from abc import abstractmethod
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, ClassVar, NamedTuple

from pydantic import BeforeValidator, Field, model_validator

from daskclust.data.rows import Rows, RowValues
from daskclust.errors import InputError
from daskclust.estimator import Estimator, Footprint
from daskclust.inputs.dataset import Dataset
from daskclust.inputs.options import (
    Conditions,
    WithinClusters,
)
from daskclust.locations import LABELS
from daskclust.results.envelope import Envelope
from daskclust.results.folder import read_summary
from daskclust.results.models import LAYERS, MODEL, find_model, load_model
from daskclust.validation import (
    Reference,
    Section,
    expecting,
    mistake_at,
)
from daskclust.workflow.sections import Input

OUTSIDE = "outside.zarr"

Name = Annotated[
    str,
    Field(pattern=r"^\w[\w-]*$", max_length=100),
    expecting("a folder name of letters, digits, '_' and '-'"),
]


class Extra(NamedTuple):
    """A per-row array that is written on request, by the methods that have it."""

    file: str
    member: str  # of the estimator: a method that takes rows, or a fitted attribute

    def compute(self, model: Estimator, rows: Any) -> RowValues:
        found = getattr(model, self.member)
        return found(rows) if callable(found) else found


EXTRAS = {
    "probabilities": Extra("probabilities.zarr", "predict_proba"),
    "densities": Extra("log_densities.zarr", "score_samples"),
    "layers": Extra(LAYERS, "layers_"),
}


class Outcome(NamedTuple):
    model: Estimator
    labels: RowValues
    scores: dict[str, Any]
    envelope: Envelope | None = None  # against which the rows are to be checked
    unlabels_outside: bool = False


def _range_as_list(value: Any) -> Any:
    ends = isinstance(value, str) and re.fullmatch(r"(\d{1,6})\.\.(\d{1,6})", value)
    return list(range(int(ends[1]), int(ends[2]) + 1)) if ends else value


SweptValues = Annotated[
    list[Any],
    Field(min_length=2),
    BeforeValidator(_range_as_list, json_schema_input_type=list[Any] | str),
]


class Step(Section):
    method: str
    name: Name | None = None
    sweep: dict[str, SweptValues] = Field({}, description="Run once for each of these values.")

    writes_model: ClassVar[bool] = True

    @model_validator(mode="before")
    @classmethod
    def _begin_with_first_swept(cls, given: Any) -> Any:
        """A key that is swept need not be given as well, even if it is required."""
        if not (isinstance(given, dict) and isinstance(sweep := given.get("sweep"), dict)):
            return given
        lists = {key: _range_as_list(sweep[key]) for key in sweep.keys() & cls.model_fields.keys()}
        firsts = {key: each[0] for key, each in lists.items() if isinstance(each, list) and each}
        for key in firsts.keys() & given.keys():
            raise mistake_at(key, "It is swept as well. Keep one of the two.")
        return given | firsts

    @property
    def basis(self) -> Reference | None:
        """The result whose model it starts from."""
        return getattr(self, "model", None) or getattr(self, "warm_start", None)

    @property
    def title(self) -> str:
        return self.name or self.method

    @property
    def reads_input(self) -> bool:
        """The workflow's."""
        return False

    @property
    def extras(self) -> list[Extra]:
        return [extra for key, extra in EXTRAS.items() if getattr(self, key, False)]

    @property
    def files(self) -> list[str]:
        model = [MODEL] if self.writes_model else []
        return [LABELS, *model, *(extra.file for extra in self.extras)]

    @property
    def references(self) -> list[Reference]:
        """The results that it builds on, which may be earlier steps."""
        return [self.basis] if self.basis else []

    @property
    def sources(self) -> list[Path]:
        """What it reads besides its input and earlier steps."""
        return [find_model(self.basis.path)] if self.basis and not self.basis.is_step else []

    @property
    def model_folder(self) -> Path:
        assert self.basis
        return find_model(self.basis.path).parent

    @cached_property
    def stored(self) -> Any:
        return load_model(self.model_folder)

    @cached_property
    def stored_result(self) -> tuple[Path, dict[str, Any]]:
        """The model's folder, and its summary if it has one."""
        with suppress(InputError):
            return self.model_folder, read_summary(self.model_folder)
        return self.model_folder, {}

    @abstractmethod
    def source(self, given: Input | None) -> Input | None:
        """Its own input, from that of the workflow or of its model."""

    @abstractmethod
    def settings(self, seed: int) -> dict[str, Any]:
        """All that shapes its result besides the data and its sources, as plain values."""

    @abstractmethod
    def plan(self, data: Dataset, seed: int) -> tuple[Rows, Footprint] | None:
        """Raise if it cannot run. None if it reads no rows."""

    @abstractmethod
    def run(self, data: Dataset, seed: int) -> Outcome: ...


class InputStep(Step):
    """It labels the rows of an input, or some of them."""

    where: Conditions = Field([], description="Conditions besides those of the input.")
    within: WithinClusters = Field(None, description="Only these clusters, as in lineages:0,3.")

    @property
    def reads_input(self) -> bool:
        return True

    @property
    def references(self) -> list[Reference]:
        return [*super().references, *([self.within.result] if self.within else [])]

    def source(self, given: Input | None) -> Input:
        assert given
        changes = {"where": [*given.where, *self.where], "within": self.within or given.within}
        if self.within and given.within and not self.within.result.is_step:
            raise InputError(f"Both the input and {self.title} have the key within. Keep one.")
        return given.changed(changes)
