"""The steps that fit a model. They take their keys from their estimator's parameters."""

from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, create_model, model_validator

from daskclust.data.rows import Rows
from daskclust.errors import InputError
from daskclust.estimator import Estimator, Footprint, Seed
from daskclust.inputs.dataset import Dataset
from daskclust.inputs.options import (
    ColumnNames,
    PreprocessOptions,
)
from daskclust.methods import METHODS, method_of
from daskclust.validation import (
    ResultPath,
    mistake_at,
)
from daskclust.workflow.sections import Input
from daskclust.workflow.steps import EXTRAS, InputStep, Outcome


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
