"""A workflow's input, opened and preprocessed once for all of its steps."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from daskclust.data.columns import Columns
from daskclust.data.gaps import Missing
from daskclust.data.inputs import open_rows
from daskclust.data.preprocessing import Standardization
from daskclust.data.rows import Rows
from daskclust.data.weights import weighted
from daskclust.errors import InputError
from daskclust.estimator import Estimator
from daskclust.runtime import progress


@dataclass
class WorkflowData:
    path: Path | None = None
    columns: Columns | None = None
    weights: str | None = None
    log_weights: str | None = None
    standardize: bool = False
    _preprocessed: dict[Missing, tuple[Rows, Standardization | None]] = field(default_factory=dict)
    _by_model: dict[Estimator, Rows] = field(default_factory=dict)

    @cached_property
    def raw(self) -> Rows:
        with progress.stage("read"):
            rows = open_rows(self.path, self.columns)
        if (
            not self._weight_column
            or (position := self._weight_column.positions[0]) not in rows.positions
        ):
            return rows
        if self.columns or rows.n_columns == 1:
            raise InputError(
                "The weights cannot also be a column to cluster. Choose other columns."
            )
        return rows.but(selection=tuple(i for i, p in enumerate(rows.positions) if p != position))

    def preprocessed(self, missing: Missing) -> tuple[Rows, Standardization | None]:
        if missing not in self._preprocessed:
            self._preprocessed.clear()  # there is room for one copy in memory
            self._preprocessed[missing] = self._preprocess(self.raw.but(missing=missing))
        return self._preprocessed[missing]

    def for_model(self, model: Estimator) -> Rows:
        if model not in self._by_model:
            with progress.stage("read"):
                self._by_model[model] = self._weighted(model.model_rows(self.path, self.columns))
        return self._by_model[model]

    def _preprocess(self, rows: Rows) -> tuple[Rows, Standardization | None]:
        with progress.stage("read"):
            rows = self._weighted(rows).resident()
        if not self.standardize:
            return rows, None
        with progress.stage("standardize"):
            standardization = Standardization.fit(rows)
            return rows.transformed(standardization.apply).resident(), standardization

    def _weighted(self, rows: Rows) -> Rows:
        return weighted(rows, self._weight_column, logarithms=bool(self.log_weights))

    @cached_property
    def _weight_column(self) -> Rows | None:
        name = self.weights or self.log_weights
        return open_rows(self.path, [name]) if name else None
