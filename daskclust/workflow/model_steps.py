"""The steps that label rows with a stored model: predict, name and cut."""

import warnings
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from daskclust.data.missing import Missing
from daskclust.data.rows import Rows, RowValues, relabelled
from daskclust.errors import InputError
from daskclust.estimator import Estimator, Footprint
from daskclust.inputs.dataset import Dataset
from daskclust.inputs.options import (
    WEIGHT_KEYS,
    Weighting,
)
from daskclust.legclust.estimator import LEGClust, Resolution
from daskclust.locations import LABELS, require_exists
from daskclust.methods import METHODS, method_of
from daskclust.mixture.estimator import GaussianMixture
from daskclust.results.arrays import read_lazily
from daskclust.results.envelope import Envelope
from daskclust.results.names import read_names
from daskclust.results.sample import Sample
from daskclust.validation import (
    Count,
    FilePath,
    ResultPath,
    expecting,
    mistake_at,
)
from daskclust.workflow.sections import Input, InputSection
from daskclust.workflow.steps import InputStep, Outcome, Step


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
