"""A data set: one or more files or an array, the columns to use, and their preprocessing."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import dask.array as da
import numpy as np

from daskclust.data.loading import Layout
from daskclust.data.missing import Missing
from daskclust.data.preprocessing import Preprocessing
from daskclust.data.rows import Rows
from daskclust.data.source import MemorySource, Source, Span
from daskclust.data.stamps import Stamp
from daskclust.errors import InputError
from daskclust.inputs import decisions
from daskclust.inputs.columns import find_column, names_of
from daskclust.inputs.contents import Contents
from daskclust.inputs.dask_arrays import DaskTable
from daskclust.inputs.features import (
    choose_features,
    fitted_features,
    left_out,
    require_same_treatment,
)
from daskclust.inputs.files import takes
from daskclust.inputs.guesses import Audit
from daskclust.inputs.objects import is_anndata_object
from daskclust.inputs.options import PreprocessOptions, Reading
from daskclust.inputs.restarts import describe_superseded, superseded_frames
from daskclust.inputs.table import Table
from daskclust.inputs.transforms import (
    describe_preprocessing,
    fit_preprocessing,
    outline_preprocessing,
    require_same_preprocessing,
)
from daskclust.inputs.weights import weighted
from daskclust.runtime import progress
from daskclust.runtime.budget import client_id, require_spare
from daskclust.validation import build

# For its name, and its part of the samples and statistics that a fit holds however few the rows.
COLUMN_BYTES = 4300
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
    _rows: dict[Missing, Rows] = field(default_factory=dict, init=False, repr=False)
    _client_id: str | None = field(default=None, init=False, repr=False)  # when it was read

    def for_model(self, fitted: Fitted) -> Dataset:
        """With the model's own preprocessing, in place of any that is asked for here."""
        contents, array = self.contents, fitted.layout.array
        has_arrays = (takes(file, "array") for file in self.files)
        if array and not self.reading.array and (is_anndata_object(self.data) or any(has_arrays)):
            contents = replace(contents, reading=self.reading.model_copy(update={"array": array}))
        data = Dataset(contents, self.preprocess, fitted)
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
        return Layout(names, self.features, len(first.columns), self.reading.array, first.fcs_state)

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
        return rows.but(sparse_store=self.reading.sparse_store, skipped=self._superseded)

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

    def _follow_client(self) -> None:
        """Rows are placed for one set of workers. Another may not reach them."""
        if self._client_id != client_id():
            self._rows.clear()
            for name in ("outline", "_numbers", "_parts"):
                vars(self).pop(name, None)

    def to_dask(self, missing: Literal["error", "drop"] = "error") -> da.Array:
        """The rows as a model sees them: the chosen columns, preprocessed.

        Parameters
        ----------
        missing : {"error", "drop"}
            With "drop", a row with a missing value is all NaN, and plays no part in the
            preprocessing. So is a frame that a restart has superseded, in any case.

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
        rows = data.disclosed_rows(missing).but(lazy=True)
        return da.asarray(rows.map_rows(np.array, np.float64, (rows.n_columns,)))

    def keep_in_memory(self, missing: Missing) -> Rows:
        """For the sake of later steps, if the rows fit."""
        rows = self.rows(missing)
        with progress.stage("read"):
            self._rows[missing] = rows.resident()
        return self._rows[missing]

    def describe(self) -> dict[str, Any]:
        """What is read and what is done to it, as plain values. It reads no more than the heads."""
        return {
            "files": [table.origin for table in self.tables],
            "columns": self.layout.labels,
            "has_names": bool(self.layout.names),
            "left_out": left_out(self.tables[0], self.features, self.reading),
            "preprocessing": describe_preprocessing(self._preprocessing, self.layout.labels),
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
        return rows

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

    @cached_property
    def _parts(self) -> list[Source]:
        self._client_id = client_id()
        audits = decisions.audits(self.tables, self.features, self.reading)
        no_audits = (Audit(table.origin, {}) for table in self.tables)
        lasting = not (self.fitted or self.is_read_once)
        audits = no_audits if self.fitted else audits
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
    def _reader_notes(self) -> list[str]:
        return list(dict.fromkeys(note for table in self.tables for note in table.notes))

    @property
    def _row_notes(self) -> list[str]:
        """What only the rows have shown. Nothing until they are read."""
        spans = self._superseded if "_superseded" in vars(self) else []
        return [describe_superseded(spans)] if spans else []

    @cached_property
    def _numbers(self) -> Source:
        if not any(self.file_sizes):
            raise InputError(f"{self.tables[0].origin} has no rows.")
        return self.contents.for_workers(self._parts)


def open_data(data: Any, **options: Any) -> Dataset:
    """Choose an input's columns and preprocessing, for any method of an estimator.

    A model keeps both, and applies them to new data. No rows are read yet.

    Parameters
    ----------
    data : path, URL, pattern, array or dataframe of shape (n_samples, n_columns), or AnnData
        A list of paths or of arrays is joined by rows.
    **options
        The keys of a workflow's `input` and `preprocess`, which follow.

    Other Parameters
    ----------------
    columns, exclude : str, int or list
        The columns to use and to leave out: names, patterns such as "CD*", or positions from 0.
    weights, log_weights : str or int
        The column that holds each row's weight, or its natural logarithm.
    truth : str or int
        A column of known classes, which is no feature.
    array : str
        Which array, variable, obsm entry or sheet to read.
    delimiter : {",", ";", "|", "tab", "space"}
        Of a text file. It is found from the file unless it is given, as are the next four.
    decimal : {".", ","}
    encoding : str
    header : bool
        Whether a line names the columns.
    skip_rows : int
        Lines to ignore at the top.
    fcs : {"raw", "compensated", "transformed"}
        What has been done to FCS values already.
    all_frames : bool, default=False
        Keep the frames of a simulation that a restart repeats.
    sparse_store : bool, default=False
        Read parts of a store that were never written as its fill value.
    log : str, int or list
        Columns to take the logarithm of.
    arcsinh : float or dict
        The cofactor of an arcsinh transform, or one for each of some columns.
    periodic, periodic_degrees : str, int or list
        Angles in radians and in degrees. Each becomes its cosine and its sine.
    standardize : bool, default=False
        Scale each column to mean 0 and variance 1.
    pca : int
        Keep so many principal components.

    Returns
    -------
    Dataset

    Raises
    ------
    InputError
        If an option is unknown or its value is not valid.

    Examples
    --------
    >>> from daskclust import KMeans, open_data
    >>> wines = open_data("example:wine", exclude="cultivar", standardize=True, pca=2)
    >>> model = KMeans(3, random_state=0).fit(wines)
    >>> model.n_features_in_, model.cluster_centers_.shape
    (13, (3, 2))
    """
    preprocess = {key: options.pop(key) for key in PreprocessOptions.model_fields if key in options}
    return Dataset(Contents(data, build(Reading, options)), build(PreprocessOptions, preprocess))


def as_dataset(data: Any) -> Dataset:
    return data if isinstance(data, Dataset) else Dataset(Contents(data))
