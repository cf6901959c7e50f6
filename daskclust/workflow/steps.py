"""The steps of a workflow. Those that fit take their parameters from their estimator."""

import re
import warnings
from abc import abstractmethod
from contextlib import suppress
from functools import cached_property, reduce
from operator import or_
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
from pydantic import BeforeValidator, Field, create_model, model_validator

from daskclust.data.missing import Missing
from daskclust.data.rows import Rows, RowValues, relabelled
from daskclust.errors import InputError
from daskclust.estimator import Estimator, Footprint, Seed
from daskclust.inputs.dataset import Dataset
from daskclust.inputs.options import (
    WEIGHT_KEYS,
    ColumnNames,
    Conditions,
    PreprocessOptions,
    Weighting,
    WithinClusters,
)
from daskclust.legclust.estimator import LEGClust, Resolution
from daskclust.locations import LABELS, require_exists
from daskclust.methods import METHODS, method_of
from daskclust.mixture.estimator import GaussianMixture
from daskclust.results.arrays import read_lazily
from daskclust.results.envelope import Envelope
from daskclust.results.folder import read_summary
from daskclust.results.models import LAYERS, MODEL, find_model, load_model
from daskclust.results.names import read_names
from daskclust.results.sample import Sample
from daskclust.validation import (
    Count,
    FilePath,
    Reference,
    ResultPath,
    Section,
    expecting,
    mistake_at,
)
from daskclust.workflow.sections import Input, InputSection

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


class FitStep(InputStep):
    """`_fit_step` derives a subclass for each method, with its estimator's parameters as keys."""

    columns: Annotated[ColumnNames, Field(min_length=1)] | None = None
    exclude: ColumnNames | None = None
    preprocess: PreprocessOptions | None = None

    kind: ClassVar[type[Estimator]]

    @model_validator(mode="after")
    def _require_one_preprocessing(self) -> Self:
        if self.basis and self.preprocess:
            raise mistake_at("preprocess", "A stored model brings its own. Leave this out.")
        return self

    def source(self, given: Input | None) -> Input:
        """Its own columns replace the input's whole choice."""
        changes = {"columns": self.columns, "exclude": []} if self.columns else {}
        changes |= {} if self.exclude is None else {"exclude": self.exclude}
        return super().source(given).changed(changes)

    def estimator(self, seed: int) -> Estimator:
        stored = self.stored if self.basis else None
        if stored is not None and not isinstance(stored, self.kind):
            raise InputError(
                f"{self.basis} holds a {method_of(stored)} model, from which {self.method} "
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
        if self.basis and self.basis.is_step:  # whose model does not exist yet
            given = self.model_fields_set & set(self.kind._portable_parameters())
            return {key: np.asarray(getattr(self, key), str).tolist() for key in given} | {
                "seed": seed
            }
        settings, neutral = self.estimator(seed)._plain_parameters(), self.kind._interface.neutral
        return dict(item for item in settings.items() if item not in neutral.items())

    def plan(self, data: Dataset, seed: int) -> tuple[Rows, Footprint]:
        model = self.estimator(seed)
        model._require_within_limit(data.known_rows)
        return data.outline, model._footprint(data.outline)

    def run(self, data: Dataset, seed: int) -> Outcome:
        model = self.estimator(seed)
        rows = data.keep_in_memory(model.missing)
        return Outcome(model, model.fit_predict(rows), model._fit_summary(rows))


# The types and descriptions of the keys that mean something else than in Python.
_OWN_KEYS = {
    "random_state": (Seed | None, "In place of the workflow's seed."),
    "warm_start": (ResultPath | None, "The folder of a stored model to go on from."),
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
    step.kind = kind
    return step


FIT_STEPS = {method: _fit_step(method) for method in METHODS}


class PredictStep(InputStep):
    method: Literal["predict"]
    model: ResultPath
    input: InputSection | None = Field(None, description="In place of the workflow's.")
    missing: Missing | None = None
    noise: bool = Field(False, description="Label -1 what lies outside what the model has seen.")
    probabilities: bool = False
    densities: bool = False

    writes_model: ClassVar[bool] = False

    @property
    def reads_input(self) -> bool:
        return not self.input

    def source(self, given: Input | None) -> Input:
        return super().source(self.input or given)

    def settings(self, seed: int) -> dict[str, Any]:
        return {"missing": self.missing} | ({"noise": True} if self.noise else {})

    def plan(self, data: Dataset, seed: int) -> tuple[Rows, Footprint]:
        if self.noise and not self.stored_result[1].get("input"):
            raise InputError(
                f"--noise compares the rows with a sample of the fitted ones, which {self.model} "
                "does not hold. Give the result of a command or a workflow."
            )
        if not all(hasattr(self.stored, extra.member) for extra in self.extras):
            raise InputError(
                f"Only a mixture gives probabilities and densities, and {self.model} holds a "
                f"{method_of(self.stored)} model. Leave them out."
            )
        if self.missing == "marginalize" and not isinstance(self.stored, GaussianMixture):
            raise InputError("Only a mixture can marginalize. Use --missing drop.")
        if self.missing:
            self.stored.missing = self.missing
        return data.outline, Footprint(0, n_clusters=self.stored._n_labels)

    def run(self, data: Dataset, seed: int) -> Outcome:
        folder, summary = self.stored_result
        seen = Sample.read(folder, summary) if summary.get("input") else None
        chosen = seen and seen.summary["input"].get("chosen_rows")
        if chosen and not (data.reading.where or data.enclosure):
            message = f"The model saw only some rows ({' and '.join(chosen)}). All are labelled."
            warnings.warn(message, stacklevel=1)
        labels = self.stored.predict(data.rows(self.stored.missing))
        envelope = Envelope.of(seen.profile) if seen else None
        return Outcome(self.stored, labels, {}, envelope, self.noise)


class RelabelStep(Step, Weighting):
    """It gives the rows of a stored model other labels. Its weights replace those of the fit."""

    model: ResultPath

    def source(self, given: Input | None) -> Input | None:
        own = self._weighting
        if own and not given:
            raise InputError(f"Weights need the input of {self.model}, which has moved or changed.")
        return given and given.changed(
            (dict.fromkeys(WEIGHT_KEYS) if self.weight_column else {}) | own
        )

    @property
    def _weighting(self) -> dict[str, Any]:
        return self.model_dump(include=set(Weighting.model_fields), exclude_none=True)

    def _stored_labels(self) -> RowValues | None:
        path = self.model_folder / LABELS
        return read_lazily(path) if path.exists() else None

    def _scores(self, model: Estimator) -> dict[str, Any]:
        scores = dict(self.stored_result[1].get("scores", {}))
        for outdated in ("silhouette", "cluster_counts"):
            scores.pop(outdated, None)
        if isinstance(model, GaussianMixture):
            scores["cluster_of_component"] = model.cluster_of_component_.tolist()
        return scores


class NameStep(RelabelStep):
    method: Literal["name"]
    names: Annotated[
        dict[int, str] | FilePath, expecting("a table's path, or a name for each of some clusters")
    ]

    @property
    def sources(self) -> list[Path]:
        if isinstance(self.names, dict):
            return super().sources
        require_exists(self.names)
        return [*super().sources, self.names]

    def settings(self, seed: int) -> dict[str, Any]:
        return self._weighting | ({"names": self.names} if isinstance(self.names, dict) else {})

    def plan(self, data: Dataset, seed: int) -> None:
        self.stored._named_labels(self._names)
        if self._stored_labels() is None:
            raise InputError(f"{self.model} holds no labels. From Python, use its with_names.")

    def run(self, data: Dataset, seed: int) -> Outcome:
        model, new_of_old = (
            self.stored.with_names(self._names),
            self.stored._named_labels(self._names)[1],
        )
        return Outcome(model, relabelled(self._stored_labels(), new_of_old), self._scores(model))

    @cached_property
    def _names(self) -> dict[int, str]:
        if isinstance(self.names, dict):
            return self.names
        return read_names(self.names, self.stored_result[1].get("cluster_sizes"))


class CutStep(RelabelStep):
    method: Literal["cut"]
    n_clusters: Count | None = None
    resolution: Resolution | None = None

    @model_validator(mode="after")
    def _require_one_way_to_cut(self) -> Self:
        if (self.n_clusters is None) == (self.resolution is None):
            raise mistake_at("n_clusters", "Give either this (-k) or a resolution.")
        return self

    def settings(self, seed: int) -> dict[str, Any]:
        return self._where_to_cut | self._weighting

    @property
    def _where_to_cut(self) -> dict[str, Any]:
        return self.model_dump(include={"n_clusters", "resolution"}, exclude_none=True)

    def plan(self, data: Dataset, seed: int) -> None:
        if not hasattr(self.stored, "with_clusters"):
            title = METHODS[method_of(self.stored)].title
            raise InputError(f"{self.model} holds {title}, which has no tree to cut. Fit it again.")
        if isinstance(model := self._cut, GaussianMixture) and not data.data:
            self._merged_labels(model)

    def run(self, data: Dataset, seed: int) -> Outcome:
        model = self._cut
        if isinstance(model, LEGClust):
            return Outcome(model, model._row_labels, model._fit_summary())
        labels = (
            model.predict(data.rows(model.missing)) if data.data else self._merged_labels(model)
        )
        return Outcome(model, labels, self._scores(model))

    @cached_property
    def _cut(self) -> Any:
        if self.resolution and not isinstance(self.stored, LEGClust):
            raise InputError(f"{self.model} holds a mixture, which is cut by a count. Use -k.")
        return self.stored.with_clusters(**self._where_to_cut)

    def _merged_labels(self, model: GaussianMixture) -> RowValues:
        """A mixture keeps no rows. Without its input, only its stored labels can be merged."""
        old, new = self.stored.cluster_of_component_, model.cluster_of_component_
        (new_of_old := np.empty(self.stored.n_clusters_, np.int32))[old] = new
        if (new_of_old[old] != new).any() or (labels := self._stored_labels()) is None:
            raise InputError(
                f"This cut needs the rows that {self.model} was fitted to, which have moved or "
                f"changed. Run gmm on them with --warm-start and --clusters {self.n_clusters}."
            )
        return relabelled(labels, new_of_old)


if TYPE_CHECKING:
    AnyStep = Step
else:
    _STEPS = (*FIT_STEPS.values(), PredictStep, CutStep, NameStep)
    AnyStep = Annotated[reduce(or_, _STEPS), Field(discriminator="method")]
