"""A workflow's input, opened and preprocessed once for all of its steps."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from daskclust.data.columns import Columns
from daskclust.data.inputs import open_rows
from daskclust.data.preprocessing import Standardization
from daskclust.data.rows import Rows
from daskclust.estimator import Estimator
from daskclust.runtime import progress


@dataclass
class WorkflowData:
    path: Path | None
    columns: Columns | None
    standardize: bool
    _by_model: dict[Estimator, Rows] = field(default_factory=dict)

    @cached_property
    def raw(self) -> Rows:
        with progress.stage("read"):
            return open_rows(self.path, self.columns)

    @cached_property
    def preprocessed(self) -> tuple[Rows, Standardization | None]:
        with progress.stage("read"):
            rows = self.raw.resident()
        if not self.standardize:
            return rows, None
        with progress.stage("standardize"):
            standardization = Standardization.fit(rows)
            return rows.transformed(standardization.apply).resident(), standardization

    def for_model(self, model: Estimator) -> Rows:
        if model not in self._by_model:
            with progress.stage("read"):
                self._by_model[model] = model.model_rows(self.path, self.columns)
        return self._by_model[model]
