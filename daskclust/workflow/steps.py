"""The steps of a workflow. Those that fit take their parameters from their estimator."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from daskclust.data.missing import Missing
from daskclust.data.rows import Rows, RowValues
from daskclust.errors import InputError
from daskclust.estimator import Estimator, Footprint, Seed
from daskclust.inputs.dataset import Dataset
from daskclust.kmeans.estimator import KMeans
from daskclust.legclust.estimator import LEGClust, Resolution
from daskclust.legclust.rowwise import row_labels
from daskclust.mixture.estimator import GaussianMixture
from daskclust.mixture.parameters import Counts
from daskclust.results.arrays import read_lazily
from daskclust.results.folder import read_summary
from daskclust.results.models import ESTIMATORS, LABELS, LAYERS, MODEL, find_model, load_model
from daskclust.validation import Count, FilePath, Section, expecting, mistake_at

Name = Annotated[
    str,
    Field(pattern=r"^\w[\w-]*$", max_length=100),
    expecting("a folder name of letters, digits, '_' and '-'"),
]


class Extra(NamedTuple):
    """A per-row array that is written on request."""

    file: str
    compute: Callable[[Any, Any], RowValues]


EXTRAS = {
    "probabilities": Extra("probabilities.zarr", GaussianMixture.predict_proba),
    "densities": Extra("log_densities.zarr", GaussianMixture.score_samples),
    "layers": Extra(LAYERS, lambda model, _: model.layers_),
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
    # Settings that ask for nothing. They are no part of what tells one result from another.
    neutral: ClassVar[tuple[tuple[str, Any], ...]] = ()

    def estimator(self, seed: int) -> Estimator:
        kind = ESTIMATORS[self.method]
        parameters = {name: getattr(self, name) for name in kind._portable_parameters()}
        if parameters.get("random_state", seed) is None:
            parameters["random_state"] = seed
        return kind(**parameters)

    def settings(self, seed: int) -> dict[str, Any]:
        settings = self.estimator(seed)._plain_parameters().items()
        return {name: value for name, value in settings if (name, value) not in self.neutral}

    def plan(self, data: Dataset, seed: int) -> tuple[Rows, Footprint]:
        (model := self.estimator(seed))._require_within_limit(data.known_rows)
        return data.outline, model._footprint(data.outline)

    def run(self, data: Dataset, seed: int) -> Outcome:
        model = self.estimator(seed)
        rows = data.keep_in_memory(model.missing)
        return Outcome(model, data, model.fit_predict(rows), model._fit_summary(rows))


MixtureParameters: Any = GaussianMixture._parameter_model()
KMeansParameters: Any = KMeans._parameter_model()
LEGClustParameters: Any = LEGClust._parameter_model()


class MixtureStep(FitStep, MixtureParameters):
    method: Literal["gmm"]
    n_components: Counts = "auto"
    warm_start: FilePath | None = None
    probabilities: bool = False
    densities: bool = False

    neutral = (("n_clusters", None),)
    takes_weights: ClassVar[bool] = True

    @property
    def model_folder(self) -> Path | None:
        return self.warm_start

    def estimator(self, seed: int) -> Estimator:
        fresh = super().estimator(seed).set_params(warm_start=bool(self.warm_start))
        if not self.warm_start:
            is_left_open = self.model_fields_set.isdisjoint({"n_components", "n_clusters"})
            return fresh.set_params(n_clusters="auto") if is_left_open else fresh
        if not isinstance(self.stored, GaussianMixture):
            raise InputError(f"{self.warm_start} holds no mixture to start from.")
        as_fitted = {
            "n_components": self.stored.n_components_,
            "covariance_type": self.stored.covariance_type_,
        }
        inherited = ("n_clusters", "reg_covar", "missing")
        as_fitted |= {name: getattr(self.stored, name) for name in inherited}
        kept = {
            name: value for name, value in as_fitted.items() if name not in self.model_fields_set
        }
        return self.stored.set_params(**fresh.get_params() | kept)

    def plan(self, data: Dataset, seed: int) -> tuple[Rows, Footprint]:
        model = self.estimator(seed)
        rows = (model._model_data(data) if self.warm_start else data).outline
        return rows, model._footprint(rows)

    def run(self, data: Dataset, seed: int) -> Outcome:
        return super().run(self.stored._model_data(data) if self.warm_start else data, seed)


class KMeansStep(FitStep, KMeansParameters):
    method: Literal["kmeans"]
    n_clusters: Count

    takes_weights: ClassVar[bool] = True


class LEGClustStep(FitStep, LEGClustParameters):
    method: Literal["legclust"]
    random_state: Seed | None = None
    layers: bool = False

    neutral = (("resolution", 1),)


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
        if self.extras and not isinstance(self.stored, GaussianMixture):
            raise InputError(
                f"Only a mixture gives probabilities and densities, and {self.model} holds a "
                f"{self.stored.method} model. Leave them out."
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
        if isinstance(self.stored, KMeans):
            raise InputError(f"{self.model} holds k-means, which has no tree to cut. Fit it again.")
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


AnyStep = Annotated[
    MixtureStep | KMeansStep | LEGClustStep | PredictStep | CutStep, Field(discriminator="method")
]
