"""A data set: one or more files or an array, the columns to use, and their preprocessing."""

from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import accumulate
from pathlib import Path
from typing import Any, Literal

import dask.array as da
import numpy as np

from daskclust.data import checkpoints
from daskclust.data.bits import FEWEST_BYTES, look_like_fingerprints
from daskclust.data.grids import Grid
from daskclust.data.loading import Layout
from daskclust.data.missing import Missing
from daskclust.data.preprocessing import Preprocessing
from daskclust.data.rows import Rows
from daskclust.data.selection import Selection
from daskclust.data.source import MemorySource, Source, Span
from daskclust.data.stamps import Stamp
from daskclust.errors import InputError
from daskclust.inputs import decisions
from daskclust.inputs.columns import find_column, names_of
from daskclust.inputs.contents import Contents
from daskclust.inputs.counts import ADVICE, FEWEST_GENES, are_raw_counts
from daskclust.inputs.dask_arrays import DaskTable
from daskclust.inputs.enclosure import Enclosure
from daskclust.inputs.features import (
    choose_features,
    fitted_features,
    left_out,
    require_same_treatment,
)
from daskclust.inputs.gates import Conditions, Gate, select, text_gate
from daskclust.inputs.molecules import BYTE_NAMES, OTHER_FINGERPRINTS
from daskclust.inputs.options import PreprocessOptions, Reading
from daskclust.inputs.others import other_columns, readable
from daskclust.inputs.restarts import describe_superseded, superseded_frames
from daskclust.inputs.sheets import FILE
from daskclust.inputs.table import Table, first_rows
from daskclust.inputs.transforms import (
    describe_preprocessing,
    fit_preprocessing,
    outline_preprocessing,
    require_same_preprocessing,
)
from daskclust.inputs.weights import weighted
from daskclust.runtime import progress
from daskclust.runtime.budget import client_id, require_spare

# For its name, and its part of the samples and statistics that a fit holds however few the rows.
COLUMN_BYTES = 4300
_KEPT_BY_MODELS = {"aliases", "feature_axis"}
_UNTOUCHED = PreprocessOptions()


@dataclass(frozen=True)
class Fitted:
    """What a model requires of new data."""

    estimator: str
    layout: Layout
    preprocessing: Preprocessing | None


@dataclass
class Dataset:
    """An input with its choice of columns and its preprocessing. `open_data` makes one.

    Any estimator takes it in place of an array of shape (n_samples, n_features). What it has
    parsed and measured serves later fits too. Its only public method is `to_dask`.

    Examples
    --------
    >>> from daskclust import KMeans, open_data
    >>> wines = open_data("example:wine", exclude="cultivar", standardize=True)
    >>> [KMeans(k, random_state=0).fit(wines).cluster_centers_.shape for k in (2, 3)]
    [(2, 13), (3, 13)]
    """

    contents: Contents
    preprocess: PreprocessOptions = _UNTOUCHED
    fitted: Fitted | None = None
    is_read_once: bool = False
    given_enclosure: Enclosure | None = None  # in place of the one that `within` names
    given_names: list[str] | None = None  # of the files, in place of their paths
    _rows: dict[Missing, Rows] = field(default_factory=dict, init=False, repr=False)
    _client_id: str | None = field(default=None, init=False, repr=False)  # when it was read

    def for_model(self, fitted: Fitted) -> Dataset:
        """With the model's own preprocessing, in place of any that is asked for here."""
        contents, kept = self.contents, {"array": fitted.layout.array, **fitted.layout.options}
        aliases = kept.pop("aliases", None)
        kept = {
            key: value
            for key, value in kept.items()
            if value is not None and getattr(self.reading, key) is None and contents.takes(key)
        }
        contents = contents.reread(self.reading.model_copy(update=kept)) if kept else contents
        if aliases:
            names = {column.name for table in contents.tables for column in table.columns}
            aliases = {old: aliases[old] for old in aliases.keys() & names} | self.reading.aliases
            contents = contents.reread(contents.reading.model_copy(update={"aliases": aliases}))
        data = replace(self, contents=contents, fitted=fitted, is_read_once=False)
        if self.preprocess != _UNTOUCHED:
            require_same_preprocessing(
                data.tables[0], data.features, self.preprocess, fitted.preprocessing
            )
        return data

    @property
    def data(self) -> Any:
        return self.contents.data

    @property
    def reading(self) -> Reading:
        return self.contents.reading

    @property
    def files(self) -> list[Path]:
        return self.contents.files

    @property
    def tables(self) -> list[Table]:
        return self.contents.tables

    @property
    def known_rows(self) -> int:
        """The rows of those tables that tell their length unparsed. There may be more."""
        return sum(table.n_rows or 0 for table in self.tables)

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
        options = self.reading.model_dump(include=_KEPT_BY_MODELS, exclude_defaults=True)
        treatment = (self.reading.array, first.fcs_state, options | first.kept_options)
        return Layout(names, self.features, len(first.columns), *treatment)

    @property
    def grid(self) -> Grid | None:
        """Along which the rows lie. Cubes of one shape are stacked along a new first axis."""
        first, *others = (table.grid for table in self.tables)
        if not (first and others):
            return first
        is_alike = all(each and each.shape == first.shape for each in others)
        return Grid([len(self.tables), *first.shape]) if is_alike else None

    @cached_property
    def enclosure(self) -> Enclosure | None:
        if self.given_enclosure or not (within := self.reading.within):
            return self.given_enclosure
        return Enclosure.of(within.result.path, within.clusters, self.contents)

    @cached_property
    def time(self) -> int | None:
        """The position of the column that says when a row was recorded."""
        roles = [[column.role for column in table.columns] for table in self.tables]
        return roles[0].index("time") if all("time" in each for each in roles) else None

    @cached_property
    def outline(self) -> Rows:
        """Rows of the final shape, to plan with. Their preprocessing may not be fitted yet."""
        width = len(self.features)
        require_spare(f"Work on {width:,} columns", width * COLUMN_BYTES, "use fewer columns")
        layout, source = self.layout, self._numbers.selected(range(width))
        is_lazy = not any(isinstance(each, MemorySource) for each in (self._parts[0], source))
        files = [file for table in self.tables for file in table.files]
        in_place = (t for t, part in zip(self.tables, self._parts, strict=True) if not part.is_copy)
        stamps = [] if source.is_copy else [Stamp.of(f) for table in in_place for f in table.files]
        rows = Rows(source, is_lazy, layout, self._preprocessing, files=files, stamps=stamps)
        if isinstance(self.tables[0], DaskTable):
            lengths = np.diff(source.chunk_starts, append=source.shape[0])
            rows = rows.but(input_chunks=tuple(lengths.tolist()))
        return rows.but(sparse_store=self.reading.sparse_store).chosen(self._selection())

    def _selection(self) -> Selection | None:
        contents, conditions, whole = self.contents, self._conditions, self._numbers
        barred = self._superseded + conditions.failing_files(contents, self.file_sizes)
        gates = [
            Gate(self._column(at), each.holds_for_numbers) for at, each in conditions.of_numbers
        ]
        gates += [text_gate(contents, *each) for each in conditions.of_texts]
        if enclosure := self.enclosure:
            is_chosen = partial(np.isin, test_elements=enclosure.chosen)
            gates.append(Gate(enclosure.source(whole.shape[0]), is_chosen))
        if not (barred or gates):
            return None
        with progress.stage("choose rows"):
            selection = select(Rows(whole, False, self.layout).plan(None).spans, barred, gates)
        if selection and not selection.n_chosen:
            raise InputError(f"No row is left by {' and '.join(self._demands)}. Check the values.")
        return selection

    @cached_property
    def _conditions(self) -> Conditions:
        return Conditions.of(self.contents)

    @property
    def _demands(self) -> list[str]:
        """What a row must meet, in words."""
        within = [f"within {self.enclosure.prefix}"] if self.enclosure else []
        return [*within, *self.reading.where]

    @cached_property
    def _preprocessing(self) -> Preprocessing | None:
        if self.fitted:
            return self.fitted.preprocessing
        return outline_preprocessing(self.tables, self.features, self.preprocess)

    def rows(self, missing: Missing) -> Rows:
        self._follow_client()
        if missing not in self._rows:
            self._rows.clear()  # there is room for one copy in memory
            rows = self.outline.but(missing=missing)
            steps = rows.preprocessing
            for table, start in zip(self.tables, self.file_starts, strict=False):
                if missing == "error":
                    table.require_complete(partial(_counts, rows.selection, start))
            if not (self.fitted or self.is_read_once or (steps and steps.unpacks)):
                self._require_no_fingerprints()
            if missing == "marginalize" and steps and (steps.axes is not None or steps.norm):
                raise InputError(
                    "PCA needs whole rows, as do tica and normalize. Use --missing drop, or leave "
                    "those out."
                )
            if self._weight_column is not None:
                weights = self._column(self._weight_column)
                rows = weighted(rows, weights, log_unit=self.reading.log_unit)
            self._rows[missing] = rows if self.fitted else fit_preprocessing(rows, self.file_starts)
        return self._rows[missing]

    def _require_no_fingerprints(self) -> None:
        if self.preprocess.packed_bits is None and len(self.features) >= FEWEST_BYTES:
            first = self._parts[0].selected(range(len(self.features)))
            if first.shape[0] and not first.nonzeros and look_like_fingerprints(first_rows(first)):
                raise InputError(
                    f"The bytes in {first.origin} look like fingerprints, whose distances as "
                    "numbers mean nothing. Add --packed-bits, or --no-packed-bits if they are "
                    "numbers. In Python, that is open_data(X, packed_bits=True)."
                )

    def _follow_client(self) -> None:
        """Rows are placed for one set of workers. Another may not reach them."""
        if self._client_id != client_id():
            self.release()

    def to_dask(self, missing: Literal["error", "drop"] = "error") -> da.Array:
        """The rows as a model sees them: the chosen columns, preprocessed.

        Parameters
        ----------
        missing : {"error", "drop"}
            With "drop", a row with a missing value is all NaN, and plays no part in the
            preprocessing. So, in any case, is one that fails `where` or `within`, and a frame that
            a restart has superseded.

        Returns
        -------
        dask.array.Array of shape (n_rows, n_columns)
            Of float64. A Dask input keeps its chunks or partitions.

        Examples
        --------
        >>> import daskclust
        >>> data = daskclust.open_data([[1.0, 10.0], [3.0, 30.0]], standardize=True)
        >>> data.to_dask().compute().tolist()
        [[-1.0, -1.0], [1.0, 1.0]]
        """
        if missing not in ("error", "drop"):
            raise InputError(f"missing should be 'error' or 'drop', not {missing!r}.")
        data = self if self._preprocessing else replace(self, is_read_once=True)
        rows = data.disclosed_rows(missing).but(lazy=True, grid=None)
        return da.asarray(rows.map_rows(np.array, np.float64, (rows.n_columns,)))

    def keep_in_memory(self, missing: Missing) -> Rows:
        """For the sake of later steps, if the rows fit."""
        rows = self.rows(missing)
        with progress.stage("read"):
            self._rows[missing] = rows.resident()
        return self._rows[missing]

    def release(self) -> None:
        """Give up the rows that are kept in memory or in a copy of their own."""
        self._rows.clear()
        for name in ("outline", "_numbers", "_parts"):
            vars(self).pop(name, None)

    def check_options(self) -> None:
        """Raise if they do not fit the files' heads."""
        _ = self.layout, self._conditions, self._preprocessing

    def describe(self) -> dict[str, Any]:
        """What is read and what is done to it, as plain values. It makes no pass over the rows."""
        self.check_options()
        return {
            "files": self.file_names,
            "columns": ["fingerprint"] if self._are_molecules else self.layout.labels,
            "has_names": bool(self.layout.names),
            "left_out": left_out(self.tables[0], self.features, self.reading),
            "preprocessing": describe_preprocessing(self._preprocessing, self.layout.labels),
            "chosen_rows": self._demands,
            "notes": self.tables[0].hints + self._reader_notes + self._row_notes,
        }

    @property
    def has_guesses(self) -> bool:
        """Whether any column is left out on the strength of its name or its first rows."""
        audits = decisions.audits(self.tables, self.features, self.reading)
        return any(audit.positions for audit in audits)

    def check_guesses(self) -> None:
        """Parse the files, and raise if their values belie a guess."""
        _ = self._parts

    def warn_of_skipped_rows(self) -> None:
        """For callers that have shown `describe` before the rows were read."""
        decisions.warn_of(self._row_notes)

    def disclosed_rows(self, missing: Missing) -> Rows:
        """The rows, with one warning of all that was guessed. A model's choices are no guesses."""
        rows, first, guesses = self.rows(missing), self.tables[0], []
        if not self.fitted:
            guesses = [
                *decisions.describe_left_out(first, self.features, self.reading),
                *decisions.describe_default_transforms(
                    first, self.features, rows.preprocessing, self.preprocess
                ),
                *self._reader_notes[: decisions.MOST_LISTED],
            ]
        decisions.warn_of(guesses + self._row_notes)
        # Those who give a path may not have xarray.
        return rows.but(
            grid=self.grid and self.grid._replace(dims=None) if self.files else self.grid
        )

    @property
    def times(self) -> Source | None:
        return None if self.time is None else self._column(self.time)

    @property
    def file_names(self) -> list[str]:
        """As the tables call them. That is as a sample sheet does, if there is one."""
        paths = [table.origin for table in self.tables]
        return self.given_names or self.contents.sheet.get(FILE, paths)

    @property
    def file_sizes(self) -> list[int]:
        return [part.shape[0] for part in self._parts]

    @property
    def file_starts(self) -> list[int]:
        """The first row of each, and then the number of all rows."""
        return list(accumulate(self.file_sizes, initial=0))

    @cached_property
    def holds_raw_counts(self) -> bool:
        width = len(self.features)
        return width >= FEWEST_GENES and are_raw_counts(self._numbers.selected(range(width)))

    def genes(self) -> Rows | None:
        """Those of these rows, if the features are an embedding of them. Counts are normalised."""
        if not all(table.has_genes_beside for table in self.tables):
            return None
        data = Dataset(
            Contents(self.data, Reading(array="X", sparse_store=self.reading.sparse_store))
        )
        with checkpoints.kept_in(None):
            if data.holds_raw_counts:
                data = Dataset(data.contents, PreprocessOptions(normalize="sum", log1p=True))
            missing: Missing = "error" if data.outline.source.nonzeros else "marginalize"
            return fit_preprocessing(
                data.outline.but(missing=missing).chosen(self.outline.selection), ()
            )

    @cached_property
    def truth_column(self) -> int | None:
        return find_column(self.tables[0], self.reading.truth) if self.reading.truth else None

    @cached_property
    def _weight_column(self) -> int | None:
        name = self.reading.weight_column
        return find_column(self.tables[0], name) if name else None

    @cached_property
    def _numeric_columns(self) -> list[int]:
        """All that is parsed, in the one reading of each file."""
        extras = [each for each in (self._weight_column, self.time) if each is not None]
        tested = [position for position, _ in self._conditions.of_numbers]
        return list(dict.fromkeys([*self.features, *extras, *tested]))

    def _column(self, position: int) -> Source:
        return self._numbers.selected([self._numeric_columns.index(position)])

    def other_columns(self) -> list[tuple[list[int], Source]]:
        """The numeric columns that are no features, in groups with their values in all rows."""
        read, d = self._numeric_columns, len(self.features)
        known = [(read[d:], self._numbers.selected(range(d, len(read))))] if read[d:] else []
        return known + readable(self.contents, other_columns(self.tables, read))

    @cached_property
    def _parts(self) -> list[Source]:
        self._client_id = client_id()
        is_guessed = not (self.fitted or self.reading.columns)
        audits = decisions.audits(self.tables, self.features, self.reading) if is_guessed else None
        lasting = not (self.fitted or self.is_read_once)
        return self.contents.numbers(self._numeric_columns, audits, lasting)

    @cached_property
    def _superseded(self) -> list[Span]:
        """The frames that a restart has computed again."""
        is_trajectory = all(table.is_trajectory for table in self.tables)
        if not is_trajectory or self.time is None or self.reading.all_frames:
            return []
        column = [self._numeric_columns.index(self.time)]
        return superseded_frames([part.selected(column) for part in self._parts])

    @property
    def _are_molecules(self) -> bool:
        return self.tables[0].columns[self.features[0]].is_packed

    @property
    def _reader_notes(self) -> list[str]:
        return list(dict.fromkeys(note for table in self.tables for note in table.notes))

    @property
    def _row_notes(self) -> list[str]:
        """What only the rows have shown. Nothing until they are read."""
        spans = self._superseded if "_superseded" in vars(self) else []
        notes = [describe_superseded(spans)] if spans else []
        if self.fitted and (self.fitted.layout.names == BYTE_NAMES) != self._are_molecules:
            notes.append(OTHER_FINGERPRINTS)
        is_known = "_numbers" in vars(self) or self.tables[0].holds_genes
        asked = self.preprocess
        is_untreated = not (self.fitted or asked.normalize or asked.log1p or asked.packed_bits)
        return [*notes, ADVICE] if is_untreated and is_known and self.holds_raw_counts else notes

    @cached_property
    def _numbers(self) -> Source:
        if not any(self.file_sizes):
            raise InputError(f"{self.tables[0].origin} has no rows.")
        return self.contents.for_workers(self._parts, self._numeric_columns)


def _counts(selection: Selection | None, start: int, row: int) -> bool:
    return selection is None or len(selection.within((start + row, start + row + 1))) > 0


def as_dataset(data: Any) -> Dataset:
    return data if isinstance(data, Dataset) else Dataset(Contents(data))
