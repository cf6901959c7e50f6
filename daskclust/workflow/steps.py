"""The steps of a workflow. Those that fit take their parameters from their estimator."""

from abc import abstractmethod
from functools import cached_property, reduce
from operator import or_
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
from pydantic import Field, create_model, model_validator
from sklearn.utils.validation import has_fit_parameter

from daskclust.data.missing import Missing
from daskclust.data.rows import Rows, RowValues
from daskclust.errors import InputError
from daskclust.estimator import Estimator, Footprint, Seed
from daskclust.inputs.dataset import Dataset
from daskclust.legclust.estimator import LEGClust, Resolution
from daskclust.legclust.rowwise import row_labels
from daskclust.methods import METHODS, method_of
from daskclust.mixture.estimator import GaussianMixture
from daskclust.results.arrays import read_lazily
from daskclust.results.folder import read_summary
from daskclust.results.models import LABELS, LAYERS, MODEL, find_model, load_model
from daskclust.validation import Count, FilePath, Section, expecting, mistake_at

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
    data: Dataset | None  # with the model's columns and preprocessing
    labels: RowValues
    scores: dict[str, Any]


class Step(Section):
    method: str
    name: Name | None = None

    reads_input: ClassVar[bool] = True
    takes_weights: ClassVar[bool] = False
    writes_model: ClassVar[bool] = True

    @property
    def title(self) -> str:
        return self.name or self.method

    @property
    def extras(self) -> list[Extra]:
        return [extra for key, extra in EXTRAS.items() if getattr(self, key, False)]

    @property
    def files(self) -> list[str]:
        model = [MODEL] if self.writes_model else []
        return [LABELS, *model, *(extra.file for extra in self.extras)]

    @property
    def model_folder(self) -> Path | None:
        """The stored model that it starts from."""
        return None

    @property
    def sources(self) -> list[Path]:
        """What it reads besides the workflow's input."""
        return [find_model(self.model_folder)] if self.model_folder else []

    @cached_property
    def stored(self) -> Any:
        return load_model(self.sources[0])

    @abstractmethod
    def settings(self, seed: int) -> dict[str, Any]:
        """All that shapes its result besides the data and its sources, as plain values."""

    @abstractmethod
    def plan(self, data: Dataset, seed: int) -> tuple[Rows, Footprint] | None:
        """Raise if it cannot run. None if it reads no rows."""

    @abstractmethod
    def run(self, data: Dataset, seed: int) -> Outcome: ...


class FitStep(Step):
    """`_fit_step` derives a subclass for each method, with its estimator's parameters as keys."""

    kind: ClassVar[type[Estimator]]

    @property
    def model_folder(self) -> Path | None:
        return getattr(self, "warm_start", None)

    def estimator(self, seed: int) -> Estimator:
        stored = self.stored if self.model_folder else None
        if stored is not None and not isinstance(stored, self.kind):
            raise InputError(
                f"{self.model_folder} holds a {method_of(stored)} model, from which {self.method} "
                "cannot start."
            )
        implied = self.kind._implied_parameters(self.model_fields_set, stored)
        parameters = {name: getattr(self, name) for name in self.kind._portable_parameters()}
        parameters |= {key: implied[key] for key in implied.keys() - self.model_fields_set}
        if parameters.get("random_state", seed) is None:
            parameters["random_state"] = seed
        if "warm_start" in parameters:
            parameters["warm_start"] = stored is not None
        return self.kind(**parameters) if stored is None else stored.set_params(**parameters)

    def settings(self, seed: int) -> dict[str, Any]:
        settings, neutral = self.estimator(seed)._plain_parameters(), self.kind._interface.neutral
        return dict(item for item in settings.items() if item not in neutral.items())

    def plan(self, data: Dataset, seed: int) -> tuple[Rows, Footprint]:
        model, data = self.estimator(seed), self._for_model(data)
        model._require_within_limit(data.known_rows)
        return data.outline, model._footprint(data.outline)

    def run(self, data: Dataset, seed: int) -> Outcome:
        model, data = self.estimator(seed), self._for_model(data)
        rows = data.keep_in_memory(model.missing)
        return Outcome(model, data, model.fit_predict(rows), model._fit_summary(rows))

    def _for_model(self, data: Dataset) -> Dataset:
        return self.stored._model_data(data) if self.model_folder else data


# The types and descriptions of the keys that mean something else than in Python.
_OWN_KEYS = {
    "random_state": (Seed | None, "In place of the workflow's seed."),
    "warm_start": (FilePath | None, "The folder of a stored model to go on from."),
}


def _fit_step(method: str) -> type[FitStep]:
    kind = METHODS[method].load()
    keys: dict[str, Any] = {"method": (Literal[method], ...)}
    for name, (annotation, default, description) in kind._step_keys().items():
        keys[name] = (annotation, Field(default, description=description))
    for name, (annotation, description) in _OWN_KEYS.items():
        if name in keys:
            keys[name] = (annotation, Field(None, description=description))
    for name, extra in EXTRAS.items():
        if hasattr(kind, extra.member):
            keys[name] = (bool, Field(False, description=f"Also write {extra.file}."))
    step = create_model(f"{kind.__name__}Step", __base__=FitStep, **keys)
    step.kind, step.takes_weights = kind, has_fit_parameter(kind, "sample_weight")
    return step


FIT_STEPS = {method: _fit_step(method) for method in METHODS}


class StoredModelStep(Step):
    model: FilePath

    @property
    def model_folder(self) -> Path:
        return self.model


class PredictStep(StoredModelStep):
    method: Literal["predict"]
    missing: Missing | None = None
    probabilities: bool = False
    densities: bool = False

    writes_model: ClassVar[bool] = False

    def settings(self, seed: int) -> dict[str, Any]:
        return {"missing": self.missing}

    def plan(self, data: Dataset, seed: int) -> tuple[Rows, Footprint]:
        if not all(hasattr(self.stored, extra.member) for extra in self.extras):
            raise InputError(
                f"Only a mixture gives probabilities and densities, and {self.model} holds a "
                f"{method_of(self.stored)} model. Leave them out."
            )
        if self.missing == "marginalize" and not isinstance(self.stored, GaussianMixture):
            raise InputError("Only a mixture can marginalize. Use --missing drop.")
        if self.missing:
            self.stored.missing = self.missing
        return self.stored._model_data(data).outline, Footprint(0, n_clusters=self.stored._n_labels)

    def run(self, data: Dataset, seed: int) -> Outcome:
        data = self.stored._model_data(data)
        return Outcome(self.stored, data, self.stored.predict(data.rows(self.stored.missing)), {})


class CutStep(StoredModelStep):
    method: Literal["cut"]
    n_clusters: Count | None = None
    resolution: Resolution | None = None

    reads_input: ClassVar[bool] = False

    @model_validator(mode="after")
    def _require_one_way_to_cut(self) -> Self:
        if (self.n_clusters is None) == (self.resolution is None):
            raise mistake_at("n_clusters", "Give either this (-k) or a resolution.")
        return self

    def settings(self, seed: int) -> dict[str, Any]:
        return self.model_dump(include={"n_clusters", "resolution"}, exclude_none=True)

    def plan(self, data: Dataset, seed: int) -> None:
        if not hasattr(self.stored, "with_clusters"):
            title = METHODS[method_of(self.stored)].title
            raise InputError(f"{self.model} holds {title}, which has no tree to cut. Fit it again.")
        if isinstance(model := self._cut, GaussianMixture) and not data.data:
            self._merged_labels(model)

    def run(self, data: Dataset, seed: int) -> Outcome:
        model = self._cut
        own = model._model_data(data) if data.data else None
        if isinstance(model, LEGClust):
            return Outcome(model, own, model.labels_, model._fit_summary())
        labels = model.predict(own.rows(model.missing)) if own else self._merged_labels(model)
        scores = read_summary(self.sources[0].parent)["scores"]
        clusters = model.cluster_of_component_.tolist()
        return Outcome(model, own, labels, scores | {"cluster_of_component": clusters})

    @cached_property
    def _cut(self) -> Any:
        if self.resolution and not isinstance(self.stored, LEGClust):
            raise InputError(f"{self.model} holds a mixture, which is cut by a count. Use -k.")
        return self.stored.with_clusters(**self.settings(0))

    def _merged_labels(self, model: GaussianMixture) -> RowValues:
        """A mixture keeps no rows. Without its input, only its stored labels can be merged."""
        labels = self.sources[0].parent / LABELS
        if model.n_clusters_ > self.stored.n_clusters_ or not labels.exists():
            raise InputError(
                f"This cut needs the rows that {self.model} was fitted to, which have moved or "
                f"changed. Run gmm on them with --warm-start and --clusters {self.n_clusters}."
            )
        new_of_old = np.empty(self.stored.n_clusters_, np.int32)
        new_of_old[self.stored.cluster_of_component_] = model.cluster_of_component_
        return row_labels(read_lazily(labels), new_of_old)


if TYPE_CHECKING:
    AnyStep = Step
else:
    _STEPS = (*FIT_STEPS.values(), PredictStep, CutStep)
    AnyStep = Annotated[reduce(or_, _STEPS), Field(discriminator="method")]
