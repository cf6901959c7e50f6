"""A data set: one or more files or an array, the columns to use, and their preprocessing."""

from __future__ import annotations

import os
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from dask.base import tokenize

from daskclust.data import checkpoints
from daskclust.data.gaps import Missing
from daskclust.data.preprocessing import Preprocessing
from daskclust.data.rows import Layout, Rows
from daskclust.data.source import MemorySource, Source, joined
from daskclust.errors import InputError
from daskclust.inputs.columns import find_column, label_of, names_of
from daskclust.inputs.features import (
    choose_features,
    fitted_features,
    left_out,
    matching,
    require_same_treatment,
    share_hints,
)
from daskclust.inputs.files import explained, find_files, open_files, takes
from daskclust.inputs.objects import object_table, wine_table
from daskclust.inputs.options import Preprocess, Reading
from daskclust.inputs.table import Table
from daskclust.inputs.transforms import (
    describe_preprocessing,
    fit_preprocessing,
    outline_preprocessing,
)
from daskclust.inputs.weights import weighted
from daskclust.locations import WINE_EXAMPLE, locate
from daskclust.runtime import progress
from daskclust.validation import build

_AS_IT_IS, _UNTOUCHED = Reading(), Preprocess()


@dataclass(frozen=True)
class Fitted:
    """What a model requires of new data."""

    estimator: str
    layout: Layout
    preprocessing: Preprocessing | None


@dataclass
class Dataset:
    """It reads nothing until it must, and nothing twice."""

    data: Any = field(repr=False)
    reading: Reading = _AS_IT_IS
    preprocess: Preprocess = _UNTOUCHED
    fitted: Fitted | None = None
    _rows: dict[Missing, Rows] = field(default_factory=dict, init=False, repr=False)
    _parsed: dict[tuple[int, ...], list[Source]] = field(
        default_factory=dict, init=False, repr=False
    )

    def for_model(self, fitted: Fitted) -> Dataset:
        """With the model's own preprocessing, in place of any that is asked for here."""
        if self.preprocess != _UNTOUCHED and not _is_alike(
            self.planned_preprocessing, fitted.preprocessing
        ):
            raise InputError(
                "The model has other preprocessing, and applies its own. Leave it out."
            )
        array = fitted.layout.array
        if array and not self.reading.array and any(takes(file, "array") for file in self.files):
            return replace(
                self, reading=self.reading.model_copy(update={"array": array}), fitted=fitted
            )
        other = replace(self, fitted=fitted)
        other.__dict__.update(files=self.files, tables=self.tables, _parsed=self._parsed)
        return other

    @cached_property
    def files(self) -> list[Path]:
        places = self.data if isinstance(self.data, list | tuple) else [self.data]
        is_path = (isinstance(each, str | os.PathLike) or hasattr(each, "fs") for each in places)
        return find_files(list(map(locate, places))) if places and all(is_path) else []

    @cached_property
    def tables(self) -> list[Table]:
        if not self.files:
            return [object_table(self.data, self.reading)]
        if self.files == [Path(WINE_EXAMPLE)]:
            return [wine_table()]
        return share_hints(open_files(self.files, self.reading))

    @cached_property
    def features(self) -> list[int]:
        """Their positions in the first table."""
        if self.fitted:
            return fitted_features(
                self.tables, self.reading, self.fitted.layout, self.fitted.estimator
            )
        return choose_features(self.tables, self.reading)

    @cached_property
    def layout(self) -> Layout:
        first = self.tables[0]
        if self.fitted:
            require_same_treatment(first, self.reading, self.fitted.layout)
        names = names_of(first, self.features)
        return Layout(names, self.features, len(first.columns), self.reading.array, first.fcs_state)

    @cached_property
    def time(self) -> int | None:
        """The position of the column that says when a row was recorded."""
        roles = [[column.role for column in table.columns] for table in self.tables]
        return roles[0].index("time") if all("time" in each for each in roles) else None

    @cached_property
    def outline(self) -> Rows:
        """Rows of the final shape, to plan with. Their preprocessing may not be fitted yet."""
        layout, source = self.layout, self._numbers.selected(range(len(self.features)))
        preprocessing = self.fitted.preprocessing if self.fitted else self.planned_preprocessing
        return Rows(source, not isinstance(self._parts[0], MemorySource), layout, preprocessing)

    @property
    def planned_preprocessing(self) -> Preprocessing | None:
        return outline_preprocessing(self.tables[0], self.features, self.preprocess)

    def rows(self, missing: Missing) -> Rows:
        if missing not in self._rows:
            self._rows.clear()  # there is room for one copy in memory
            rows = self.outline.but(missing=missing)
            if (
                missing == "marginalize"
                and rows.preprocessing
                and rows.preprocessing.axes is not None
            ):
                raise InputError("PCA needs whole rows. Use --missing drop, or leave out --pca.")
            weights = self._column(self._weight_column)
            rows = weighted(rows, weights, logarithms=bool(self.reading.log_weights))
            self._rows[missing] = rows if self.fitted else fit_preprocessing(rows, self.preprocess)
        return self._rows[missing]

    def keep_in_memory(self, missing: Missing) -> Rows:
        """For the sake of later steps, if the rows fit."""
        rows = self.rows(missing)
        with progress.stage("read"):
            self._rows[missing] = rows.resident()
        return self._rows[missing]

    def describe(self) -> dict[str, Any]:
        """What is read and what is done to it, as plain values. It reads no more than the heads."""
        preprocessing = self.fitted.preprocessing if self.fitted else self.planned_preprocessing
        return {
            "files": [table.origin for table in self.tables],
            "columns": self.layout.labels,
            "has_names": bool(self.layout.names),
            "left_out": left_out(self.tables[0], self.features, self.reading),
            "preprocessing": describe_preprocessing(preprocessing, self.layout.labels),
            "notes": list(dict.fromkeys(note for table in self.tables for note in table.notes)),
        }

    @property
    def times(self) -> Source | None:
        return self._column(self.time)

    @property
    def file_sizes(self) -> list[int]:
        return [part.shape[0] for part in self._parts]

    @cached_property
    def truth_column(self) -> int | None:
        return find_column(self.tables[0], self.reading.truth) if self.reading.truth else None

    @cached_property
    def _weight_column(self) -> int | None:
        name = self.reading.weights or self.reading.log_weights
        return find_column(self.tables[0], name) if name else None

    @cached_property
    def _numeric_columns(self) -> list[int]:
        """All that is parsed, in the one reading of each file."""
        extras = [each for each in (self._weight_column, self.time) if each is not None]
        return list(dict.fromkeys([*self.features, *extras]))

    def _column(self, position: int | None) -> Source | None:
        if position is None:
            return None
        return self._numbers.selected([self._numeric_columns.index(position)])

    @property
    def _parts(self) -> list[Source]:
        if (columns := tuple(self._numeric_columns)) not in self._parsed:
            self._parsed[columns] = self._parse()
        return self._parsed[columns]

    def _parse(self) -> list[Source]:
        wanted = [matching(self.tables[0], table, self._numeric_columns) for table in self.tables]
        for table, positions in zip(self.tables, wanted, strict=True):
            if words := [at for at in positions if not table.columns[at].is_numeric]:
                raise InputError(
                    f"Column {label_of(table, words[0])!r} of {table.origin} holds text or "
                    "annotations, not measurements. Leave it out."
                )
        if not self.files:
            return [self.tables[0].numbers(wanted[0])]
        parts = []
        with progress.stage("read"):
            for number, (table, positions) in enumerate(zip(self.tables, wanted, strict=True)):
                progress.describe(table.origin)
                with (
                    explained(table.origin),
                    checkpoints.within(f"file-{number}-{tokenize(positions)}"),
                ):
                    parts.append(table.numbers(positions))
        return parts

    @cached_property
    def _numbers(self) -> Source:
        if not any(self.file_sizes):
            raise InputError(f"{self.tables[0].origin} has no rows.")
        return joined(self._parts)


def _is_alike(asked: Preprocessing | None, fitted: Preprocessing | None) -> bool:
    def kind(steps: Preprocessing | None) -> Any:
        return steps and (list(steps.curves), list(steps.units), steps.scale is None, steps.width)

    return kind(asked) == kind(fitted)


def open_data(data: Any, **options: Any) -> Dataset:
    """Data with options, for `fit`, `predict` and the other methods of any estimator.

    `data` is a path, a URL, a pattern, a list of those, an array or a dataframe. The options are
    the keys of a workflow's `input` and `preprocess`, such as `columns`, `standardize` and `pca`.
    A model keeps the columns and the preprocessing, and applies them to new data.
    """
    preprocess = {key: options.pop(key) for key in Preprocess.model_fields if key in options}
    return Dataset(data, build(Reading, options), build(Preprocess, preprocess))


def as_dataset(data: Any) -> Dataset:
    return data if isinstance(data, Dataset) else Dataset(data)
