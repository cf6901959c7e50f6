"""The interface of every reader: named columns, of which any can be read."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np

from daskclust.data import checkpoints
from daskclust.data.grids import Grid
from daskclust.data.source import Source, filled
from daskclust.errors import InputError
from daskclust.runtime.budget import MIB
from daskclust.runtime.tasks import run_here

if TYPE_CHECKING:
    from daskclust.inputs.guesses import Audit

MOST_COLUMNS = 100_000
HEAD_ROWS = 50
PIECE_BYTES = 4 * MIB

# Any but the first is a reason to leave a column out by default.
Role = Literal[
    "feature", "text", "ID", "row number", "time", "bias", "empty", "metadata", "partition",
    "scatter", "instrument", "no marker", "annotation", "no gene", "property",
    "repeat", "barcode", "DNA", "bead", "viability",
]  # fmt: skip
IDENTIFYING_ROLES = ("text", "ID", "row number", "time", "metadata", "partition", "property")
# What the values of the whole file must be like, where a role rests on a name or the first rows.
Guess = Literal["whole", "label", "serial", "counter", "row count", "time", "blank", "words"]
NO_SIGNAL_ROLES = ("time", "scatter", "instrument")  # of FCS channels that measure no stain

Cells = list[Sequence[Any]]  # some rows, by column. pyarrow can make an array of each


class Column(NamedTuple):
    name: str | None = None
    role: Role = "feature"
    is_numeric: bool = True
    guess: Guess | None = None  # None if the format itself tells the role
    alias: str | None = None  # an FCS marker's channel
    period: tuple[float, float] | None = None  # the ends of its range
    cofactor: float = 0.0  # of the arcsinh that its format calls for
    is_packed: bool = False  # whether its values are bytes of eight bits


@dataclass(kw_only=True)
class Table(ABC):
    origin: str  # how messages refer to it
    columns: Sequence[Column]
    n_rows: int | None = None  # where the format tells it without being parsed
    files: list[Path] = field(default_factory=list)  # that hold its values, linked ones included
    notes: list[str] = field(default_factory=list)  # what the reader decided, for the user to see
    hints: list[str] = field(default_factory=list)  # shown as notes, but worth no warning
    fcs_state: str | None = None  # what had been done to the values of an FCS file
    has_records: bool = False  # whether users think of it as a table, and want one back
    is_trajectory: bool = False  # of a simulation, whose restarts may repeat frames
    holds_genes: bool = False  # whether its features are genes
    has_genes_beside: bool = False  # as the array X, if its features are an embedding of them
    grid: Grid | None = None  # along which the rows lie, if it is a cube
    kept_options: dict[str, Any] = field(default_factory=dict)  # by which a model reads new data

    @property
    def candidates(self) -> range:
        """The positions of the columns that a user could expect to be clustered unasked."""
        return range(len(self.columns))

    @abstractmethod
    def numbers(self, positions: Sequence[int]) -> Source:
        """These numeric columns. A format that is slow to read is parsed here, once."""

    def lasting_numbers(self, positions: Sequence[int]) -> Source:
        """The same for many passes. What is computed lazily is computed here, once."""
        return self.numbers(positions)

    def audited_numbers(self, positions: Sequence[int], audit: Audit) -> Source:
        """The same, once the columns that are left out on a guess have passed their audit."""

        def run_audit() -> None:
            for block in self._blocks(audit.positions):
                audit.add(block)
            audit.conclude()

        if audit.positions:
            checkpoints.checkpointed("audit", run_audit)
        return self.numbers(positions)

    def cells(self, positions: Sequence[int]) -> Iterator[Cells]:
        """These columns as the file has them, some rows at a time."""
        return (list(block.T) for block in self._blocks(positions))

    def place_of(self, row: int, cell: str) -> str:
        """Where a user finds this row, which has that cell."""
        return f"row {row} (counting from 0)"

    def require_complete(self, counts: Callable[[int], bool]) -> None:  # noqa: B027 - optional
        """Once it is read, raise if it knows why a row that `counts` lacks its values."""

    def _blocks(self, positions: Sequence[int]) -> Iterator[np.ndarray]:
        with checkpoints.kept_in(None):  # their names do not tell files or columns apart
            return blocks_of(self.numbers(positions))


@dataclass(kw_only=True)
class MatrixTable(Table):
    read: Callable[[Sequence[int]], Source]

    def numbers(self, positions: Sequence[int]) -> Source:
        return self.read(positions)


def matrix_table(source: Source, names: Iterable[str] | None = None) -> Table:
    columns = plain_columns(source.shape[1], source.origin, names)
    return MatrixTable(
        origin=source.origin, columns=columns, n_rows=source.shape[0], read=source.selected
    )


def plain_columns(width: int, origin: str, names: Iterable[str] | None = None) -> list[Column]:
    require_width(width, origin)
    return [Column()] * width if names is None else list(map(Column, names))


def is_arrow_number(kind: Any) -> bool:
    """Whether a column of this Arrow type holds numbers."""
    from pyarrow import types  # noqa: PLC0415 - slow to import

    tests = (types.is_integer, types.is_floating, types.is_decimal, types.is_boolean)
    return any(test(kind) for test in tests)


def require_width(width: int, origin: str) -> None:
    if width > MOST_COLUMNS:
        raise InputError(
            f"{origin} has {width:,} columns, and the limit is {MOST_COLUMNS:,}. Each observation "
            "should be a row: transpose it, or keep fewer columns."
        )


def require_real(dtype: np.dtype, origin: str) -> None:
    if dtype.kind not in "biuf":
        raise InputError(f"{origin} holds {dtype} values. Only real numbers can be used.")


def matrix_shape(array: Any, origin: str) -> tuple[int, int]:
    """The rows and columns of a numeric array. A 1-D array is one column."""
    require_real(array.dtype, origin)
    if array.ndim not in (1, 2):
        raise InputError(
            f"{origin} has shape {array.shape}. Reshape it to one row per observation and "
            "one column per feature."
        )
    if 0 in array.shape:
        raise InputError(f"{origin} is empty: its shape is {array.shape}.")
    return array.shape[0], array.shape[1] if array.ndim == 2 else 1


def blocks_of(source: Source, start: int = 0, stop: int | None = None) -> Iterator[np.ndarray]:
    """Its rows in this process, a few at a time."""
    n_rows = (source.shape[0] if stop is None else stop) - start
    for first, last in spans_of(n_rows, source.shape[1] + source.unused_columns):
        read = source.read([(start + first, start + last)])
        yield filled(read.compute()[0] if read.graph else run_here(read.nodes[0]))


def first_rows(source: Source) -> np.ndarray:
    """Enough to tell what kind of values it holds."""
    return next(blocks_of(source, 0, min(HEAD_ROWS, source.shape[0])))


def spans_of(n_rows: int, width: int, multiple_of: int = 1) -> list[tuple[int, int]]:
    step = max(PIECE_BYTES // (8 * width * multiple_of), 1) * multiple_of
    return [(start, min(start + step, n_rows)) for start in range(0, n_rows, step)]
