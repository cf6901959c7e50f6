"""What the estimators share: checked parameters, and the way from user input to rows."""

import inspect
import re
import warnings
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from typing import Annotated, Any, ClassVar, NamedTuple, Self, get_type_hints

import dask.array as da
import numpy as np
from dask.base import tokenize
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, create_model
from pydantic.json_schema import SkipJsonSchema
from scipy.sparse import issparse
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from daskclust.data.grids import Grid
from daskclust.data.loading import Layout
from daskclust.data.missing import Missing
from daskclust.data.permissions import Barrier, barriers_of
from daskclust.data.preprocessing import Preprocessing
from daskclust.data.resuming import resuming_fit
from daskclust.data.rows import Rows, RowValues, gather, relabelled
from daskclust.data.scratch import Scratch, ScratchArray
from daskclust.data.stamps import require_unchanged
from daskclust.errors import InputError
from daskclust.inputs.dataset import Dataset, Fitted, as_dataset
from daskclust.inputs.fingerprint import input_fingerprint
from daskclust.inputs.weights import WeightType, effective_size
from daskclust.runtime.blas import one_blas_thread
from daskclust.runtime.display import showing_progress
from daskclust.runtime.settings import current_settings
from daskclust.validation import complaint, expecting

# Weights are pointed out that leave fewer rows for each cluster, and fewer than one row in so many.
FEWEST_EFFECTIVE_ROWS = 20


def _finite_array(value: Any) -> np.ndarray:
    try:
        array = np.array(value, dtype=float)
    except TypeError, ValueError:
        array = np.array(np.nan)
    if array.ndim == 0 or not np.isfinite(array).all():
        raise ValueError("Input should be an array of finite numbers")
    return array


Numbers = Annotated[Any, BeforeValidator(_finite_array, json_schema_input_type=list[Any])]
Verbosity = Annotated[
    bool | Annotated[int, Field(ge=0)], expecting("True, False or a level from 0")
]
Seed = Annotated[int, Field(ge=0, lt=2**32)]
RandomState = Annotated[
    Seed | SkipJsonSchema[np.random.RandomState] | None,
    expecting("a whole number from 0 to 2**32 - 1"),
]


class Footprint(NamedTuple):
    """What a fit needs besides the blocks of rows. The sizes are in bytes."""

    driver: int
    scratch: int = 0
    n_clusters: int = 1  # the most that it may find, as far as is known
    tasks: int = 0  # for all running tasks, in stages that work on something other than blocks


class Interface(NamedTuple):
    """Where a method's workflow step and command differ from its parameters in Python."""

    # Parameters that workflows, commands and stored models leave out. `verbose` always is one.
    python_only: Sequence[str] = ()
    defaults: Mapping[str, Any] = {}  # other defaults. An ellipsis makes a parameter required
    flags: Mapping[str, str] = {}  # options that are not called as their parameter
    descriptions: Mapping[str, str] = {}  # in place of the first sentence in the docstring
    # Values that are left out of a result's fingerprint, so that a new parameter changes none.
    neutral: Mapping[str, Any] = {}


class _Labels:
    """Those of the fitted rows, in the shape of the input."""

    def __get__(self, model: Any, _: type | None = None) -> Any:
        if model is None:
            return self
        if "_row_labels" not in vars(model):
            raise AttributeError(f"This {type(model).__name__} has no labels_.")
        return model._grid.shaped(model._row_labels) if model._grid else model._row_labels

    def __set__(self, model: Any, labels: RowValues) -> None:
        model._row_labels = labels


class Estimator(BaseEstimator, ABC):
    """The base of every method: checked parameters, input of any kind, and storage.

    A subclass states its parameters' types and limits as annotations of `__init__`.
    """

    _interface: ClassVar[Interface] = Interface()
    _takes_sparse: ClassVar[bool] = True
    _most_rows: ClassVar[int] = 2**63 - 1
    _stored_attributes: ClassVar[tuple[str, ...]]
    _stored_records: ClassVar[dict[str, type]] = {}  # the types of those that are named tuples

    missing: Missing
    verbose: int = 0
    weight_type: WeightType = "importance"
    n_features_in_: int
    input_layout_: Layout
    preprocessing_: Preprocessing | None
    labels_ = _Labels()
    cluster_names_: list[str] | None = None
    _barriers: Sequence[Barrier] = ()  # that its input lay behind, and that its files inherit
    _grid: Grid | None = None  # of the fitted rows
    _row_labels: RowValues  # the same as `labels_`, but always of one dimension

    @classmethod
    @cache
    def _parameter_model(cls) -> type[BaseModel]:
        """The one validator of parameters, for Python and for workflows."""
        hints = get_type_hints(cls.__init__, include_extras=True)
        fields: dict[str, Any] = {
            name: (hints[name], parameter.default)
            for name, parameter in inspect.signature(cls).parameters.items()
        }
        config = ConfigDict(strict=True, extra="forbid", arbitrary_types_allowed=True)
        return create_model(cls.__name__, __config__=config, **fields)

    @classmethod
    def _portable_parameters(cls) -> list[str]:
        """The names of those that workflows, commands and stored models have."""
        python_only = ("verbose", *cls._interface.python_only)
        return [name for name in inspect.signature(cls).parameters if name not in python_only]

    @classmethod
    def _step_keys(cls) -> dict[str, tuple[Any, Any, str | None]]:
        """The type, the default and the description of each parameter in a workflow."""
        hints = get_type_hints(cls.__init__, include_extras=True)
        defaults = {name: each.default for name, each in inspect.signature(cls).parameters.items()}
        defaults.update(cls._interface.defaults)
        descriptions = {
            **_first_sentences(inspect.getdoc(cls) or ""),
            **cls._interface.descriptions,
        }
        return {
            name: (hints[name], defaults[name], descriptions.get(name))
            for name in cls._portable_parameters()
        }

    @classmethod
    def _implied_parameters(cls, given: Collection[str], stored: Self | None) -> dict[str, Any]:
        """A workflow step's defaults that depend on its `given` keys, or on its warm start."""
        return {}

    @abstractmethod
    def _footprint(self, rows: Rows) -> Footprint:
        """Raise if these parameters cannot be fitted to the rows within the budget."""

    @abstractmethod
    def _fit(self, rows: Rows) -> None: ...

    @property
    @abstractmethod
    def _n_labels(self) -> int:
        """The number of clusters of the fitted model."""

    @abstractmethod
    def _fit_summary(self, rows: Rows) -> dict[str, Any]:
        """How well the model fits the rows that it was fitted to, as plain values."""

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit the model to the rows of X.

        Parameters
        ----------
        X : array or dataframe of shape (n_samples, n_features), paths, or opened data
        y : ignored

        Returns
        -------
        self

        Examples
        --------
        >>> from daskclust import LEGClust, open_data
        >>> wines = open_data("example:wine", exclude="cultivar", standardize=True)
        >>> LEGClust(3).fit(wines).labels_.shape
        (178,)
        """
        with self._fitting(X):
            self._fit_rows(self._open_rows(X))
        return self

    def with_names(self, names: Mapping[int, str]) -> Self:
        """A copy of this fitted model in which clusters have names. Equal names merge.

        Parameters
        ----------
        names : dict of int to str
            By cluster. One that is left out keeps its name, or is called "cluster 3" or the like.

        Returns
        -------
        The same kind of model
            `cluster_names_` holds the names. Clusters keep their order, and are numbered anew.

        Examples
        --------
        >>> from daskclust import KMeans
        >>> model = KMeans(3, init=[[0], [5], [9]]).fit([[0], [5], [9]])
        >>> named = model.with_names({0: "low", 1: "low", 2: "high"})
        >>> named.cluster_names_, named.predict([[4], [8]]).tolist()
        (['low', 'high'], [0, 1])
        """
        other = type(self)()
        other.__dict__.update(self.__dict__)
        other.cluster_names_, new_of_old = self._named_labels(names)
        if len(other.cluster_names_) < len(new_of_old):
            other._merge_labels(new_of_old)
            if hasattr(self, "labels_"):
                other.labels_ = relabelled(self._row_labels, new_of_old)
        return other

    def _named_labels(self, names: Mapping[int, str]) -> tuple[list[str], np.ndarray]:
        """The distinct names, and the new label of each old one."""
        check_is_fitted(self)
        labels = range(self._n_labels)
        for label, name in names.items():
            if label not in labels or not isinstance(name, str):
                raise InputError(
                    f"{name!r} is the name for cluster {label!r}, but the clusters are 0 to "
                    f"{labels[-1]}, and their names are text. Give the names of this very result."
                )
        old = self.cluster_names_ or [f"cluster {label}" for label in labels]
        each = [names.get(label, "").strip() or old[label] for label in labels]
        places = {name: place for place, name in enumerate(dict.fromkeys(each))}
        return list(places), np.array([places[name] for name in each], np.int32)

    def _merge_labels(self, new_of_old: np.ndarray) -> None:
        """Give these labels from now on."""
        raise InputError(f"{type(self).__name__} cannot merge clusters. Give each its own name.")

    @contextmanager
    def _fitting(self, X: Any, weights: Any = None) -> Iterator[None]:
        """Check the parameters and show progress. A fit that fails leaves the model as it was."""
        self._check_parameters()
        before = dict(vars(self))
        try:
            with showing_progress() if self.verbose else nullcontext(), self._resuming(X, weights):
                yield
        except BaseException:
            self.__dict__ = before
            raise

    def _resuming(self, X: Any, weights: Any) -> AbstractContextManager[None]:
        if not current_settings().resume or isinstance(X, Rows):  # a workflow has its own
            return nullcontext()
        parameters = self.get_params()
        if not isinstance(parameters["random_state"], int | np.integer):
            raise InputError("A fit can resume only with a whole number as its random_state.")
        inputs = [input_fingerprint(each) for each in (X, weights) if each is not None]
        warm_start = [each for each in vars(self).values() if isinstance(each, np.ndarray)]
        identity = (type(self).__name__, parameters | {"verbose": 0}, inputs, warm_start)
        return resuming_fit(tokenize(identity))

    @property
    def _uses_distances(self) -> bool:
        """Whether a column's unit decides how much it counts."""
        return True

    def _open_rows(self, X: Any) -> Rows:
        if isinstance(X, Rows):
            return X
        if issparse(X) and not self._takes_sparse:
            raise InputError(
                f"{type(self).__name__} takes no sparse matrix. Give it open_data(X, pca=50)."
            )
        self._require_within_limit((data := as_dataset(X)).known_rows)
        return data.disclosed_rows(self.missing)

    def _require_within_limit(self, n_rows: int) -> None:
        """Raise if the method cannot take so many rows, which is best known before a read."""
        if n_rows > self._most_rows:
            raise InputError(
                f"{type(self).__name__} takes up to {self._most_rows:,} rows, and the input has "
                f"{n_rows:,}. Split it, or fit a mixture."
            )

    def _fit_rows(self, rows: Rows, keeps_columns: bool = False) -> None:
        self._footprint(rows)
        with one_blas_thread():
            self._fit(rows.but(grid=None))
        self._grid = rows.grid
        require_unchanged(rows.stamps)
        self.cluster_names_ = None
        self._warn_of_few_effective_rows(rows)
        self._barriers = barriers_of(rows.files)
        if not keeps_columns:
            self._take_input(rows.layout, rows.preprocessing)

    def _warn_of_few_effective_rows(self, rows: Rows) -> None:
        if rows.weights is None or self.weight_type == "counts":
            return
        size = effective_size(rows.weights, self.weight_type)
        if size < min(FEWEST_EFFECTIVE_ROWS * self._n_labels, rows.n_rows / FEWEST_EFFECTIVE_ROWS):
            warnings.warn(
                f"The weights are so uneven that the {rows.n_rows:,} rows count as about "
                f"{size:.3g} (Kish's effective size), which is too few for {self._n_labels} "
                "clusters. Check the weights and their units, or collect more rows.",
                stacklevel=4,
            )

    def _take_input(self, layout: Layout, preprocessing: Preprocessing | None) -> None:
        self.input_layout_, self.preprocessing_ = layout, preprocessing
        self.n_features_in_ = len(layout.positions)
        self.__dict__.pop("feature_names_in_", None)
        if layout.names:
            self.feature_names_in_ = np.array(layout.names, dtype=object)

    def __getstate__(self) -> dict[str, Any]:
        """A pickle must outlive this process, and with it the scratch files and the cluster."""
        return {name: _in_memory(value) for name, value in super().__getstate__().items()}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.missing != "error"
        tags.input_tags.sparse = self._takes_sparse
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "n_features_in_")

    def _model_data(self, X: Any) -> Dataset:
        """New data as the model needs it: the columns that it was fitted to, preprocessed."""
        check_is_fitted(self)
        fitted = Fitted(type(self).__name__, self.input_layout_, self.preprocessing_)
        return as_dataset(X).for_model(fitted)

    def _model_rows(self, X: Any) -> Rows:
        return X if isinstance(X, Rows) else self._model_data(X).disclosed_rows(self.missing)

    def _plain_parameters(self) -> dict[str, Any]:
        """The parameters as JSON holds them. A RandomState or a function becomes None."""
        return {name: _plain(getattr(self, name)) for name in sorted(self._portable_parameters())}

    def _check_parameters(self) -> None:
        given = self.get_params()
        plain = {k: v.item() if isinstance(v, np.generic) else v for k, v in given.items()}
        try:
            self._parameter_model()(**plain)
        except ValidationError as error:
            problem = error.errors()[0]
            name = str(problem["loc"][0])
            raise InputError(
                f"{type(self).__name__}({name}={given[name]!r}): {complaint(problem)}."
            ) from None


def _first_sentences(docstring: str) -> dict[str, str]:
    """Of each entry in a numpydoc docstring."""
    entries = re.findall(r"^(\w+) : .*\n((?: +.*\n)+)", docstring + "\n", re.MULTILINE)
    return {name: re.split(r"(?<=\.) ", " ".join(text.split()))[0] for name, text in entries}


def _plain(value: Any) -> Any:
    has_no_form = isinstance(value, np.random.RandomState) or callable(value)
    return None if has_no_form else np.asarray(value).tolist()


def _in_memory(value: Any) -> Any:
    if isinstance(value, ScratchArray):
        return Scratch().store(value.view())
    if isinstance(value, tuple) and hasattr(value, "_make"):
        return value._make(map(_in_memory, value))
    return gather(value) if isinstance(value, da.Array) else value


def generator(random_state: RandomState) -> np.random.Generator:
    if isinstance(random_state, int | np.integer):  # seeding a RandomState takes far longer
        return np.random.default_rng(random_state)
    return np.random.default_rng(check_random_state(random_state).randint(2**32, dtype=np.int64))


def require_rows(rows: Rows, n_clusters: int) -> None:
    if rows.n_rows < n_clusters:
        raise InputError(
            f"{n_clusters} clusters need at least as many rows, but n_samples={rows.n_rows}."
        )


def require_distinct(n_distinct: int, n_clusters: int) -> None:
    if n_distinct < n_clusters:
        raise InputError(
            f"The data has only {n_distinct} distinct row{'s' * (n_distinct > 1)}, so it cannot "
            f"form {n_clusters} clusters. Ask for at most {n_distinct}."
        )


def require_shape(name: str, value: Any, shape: tuple[int, ...]) -> np.ndarray:
    array = np.array(value, dtype=float)
    if array.shape != shape:
        raise InputError(f"{name} should have shape {shape}, but has {array.shape}.")
    return array
