"""A workflow: the input, its preprocessing, the steps and the output."""

from collections import Counter
from functools import reduce
from operator import or_
from typing import TYPE_CHECKING, Annotated, Any, Self

import numpy as np
from pydantic import Field, PrivateAttr, model_validator

from daskclust.estimator import Seed
from daskclust.inputs.options import PreprocessOptions
from daskclust.validation import Section, mistake_at
from daskclust.workflow.fit_steps import FIT_STEPS, FitStep
from daskclust.workflow.model_steps import CutStep, NameStep, PredictStep
from daskclust.workflow.sections import InputSection, Output, OutputSection
from daskclust.workflow.steps import Step
from daskclust.workflow.sweeps import Variant, variants_of

if TYPE_CHECKING:
    AnyStep = Step
else:
    _STEPS = (*FIT_STEPS.values(), PredictStep, CutStep, NameStep)
    AnyStep = Annotated[reduce(or_, _STEPS), Field(discriminator="method")]


class Workflow(Section):
    input: InputSection | None = None
    preprocess: PreprocessOptions = PreprocessOptions()
    seed: Seed = 0
    steps: list[AnyStep] = Field(min_length=1)
    output: OutputSection = Output()

    _variants: list[Variant] = PrivateAttr()

    @model_validator(mode="after")
    def _require_consistent_steps(self) -> Self:
        self._variants = [each for s in self.steps for each in variants_of(s, self.preprocess)]
        steps: list[Step] = [each.step for each in self._variants]
        name, times = Counter(step.title.casefold() for step in steps).most_common(1)[0]
        if times > 1:
            raise mistake_at("steps", f"Several steps are called {name!r}. Give each its own name.")
        _mark_earlier_steps(self._variants)
        if any(step.reads_input for step in steps) != bool(self.input):
            raise mistake_at(
                "input", "No step reads it." if self.input else "This key is required."
            )
        is_used = any(isinstance(step, FitStep) and not step.basis for step in steps)
        if self.preprocess != PreprocessOptions() and not is_used:
            raise mistake_at("preprocess", "A stored model brings its own. Leave this out.")
        return self

    @property
    def variants(self) -> list[Variant]:
        """The steps, with each sweep written out."""
        return self._variants

    def resolved(self) -> dict[str, Any]:
        """As plain values that run it again from any folder."""
        values = self.model_dump(mode="json", exclude_unset=True, fallback=np.ndarray.tolist)
        values["steps"] = list(map(_as_written, values["steps"]))
        values["output"] = self.output.model_dump(mode="json", exclude_defaults=True)
        values["input"] = self.input and self.input.resolved()
        return {key: value for key, value in values.items() if value} | {"seed": self.seed}


def _as_written(step: dict[str, Any]) -> dict[str, Any]:
    """With its method first, and without a value of its own for a key that is swept."""
    own = {key: value for key, value in step.items() if key not in step.get("sweep", ())}
    return {"method": step["method"], **own}


def _mark_earlier_steps(variants: list[Variant]) -> None:
    """A name is taken for an earlier step before it is taken for a folder."""
    steps = [each.step for each in variants]
    titles = [step.title for step in steps]
    for place, step in enumerate(steps):
        earlier = dict(zip(titles, steps[:place], strict=False))
        for reference in step.references:
            found = earlier.get(reference.text)
            reference.is_step = bool(found and (found.writes_model or reference is not step.basis))
            swept = [
                each.step.title
                for each in variants
                if each.values and each.family == reference.text
            ]
            if swept and not reference.path.exists():
                raise mistake_at(
                    "steps", f"{reference.text} is swept. Name one of {', '.join(swept)}."
                )
            if reference.text in titles and not (reference.is_step or reference.path.exists()):
                lack = "stores no model" if found else "does not come before it"
                raise mistake_at("steps", f"{step.title} builds on {reference.text}, which {lack}.")
