"""Which rows count: those that meet every condition, and that no restart has superseded."""

from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from daskclust.data import checkpoints
from daskclust.data.selection import Selection
from daskclust.data.source import Source, Span
from daskclust.errors import InputError, spelling_hint
from daskclust.inputs.columns import find_column
from daskclust.inputs.conditions import Condition
from daskclust.inputs.contents import Contents
from daskclust.inputs.copies import copy_stream, source_of
from daskclust.inputs.dask_arrays import DaskTable
from daskclust.inputs.features import matching
from daskclust.inputs.files import explained
from daskclust.inputs.table import Table
from daskclust.runtime.schedulers import on_driver
from daskclust.runtime.tasks import Tasks

MOST_SUGGESTED = 200


class Gate(NamedTuple):
    """A column, and the test that its values must pass."""

    column: Source
    passes: Callable[[np.ndarray], np.ndarray]


class Conditions(NamedTuple):
    """By what they test. A column goes by its position in the first file."""

    of_files: list[Condition]
    of_numbers: list[tuple[int, Condition]]
    of_texts: list[tuple[int, Condition]]

    @staticmethod
    def of(contents: Contents) -> Conditions:
        found, first, sheet = Conditions([], [], []), contents.tables[0], contents.sheet
        for condition in map(Condition.parse, contents.reading.where):
            name = condition.column
            if name in sheet:
                _require_fit_for_sheet(condition, sheet[name], first)
                found.of_files.append(condition)
                continue
            try:
                position = find_column(first, name)
            except InputError as error:
                others = f" The sample sheet has {', '.join(sheet)}." if sheet else ""
                raise InputError(f"In {condition.text!r}: {error}{others}") from None
            is_numeric = first.columns[position].is_numeric and condition.is_numeric
            (found.of_numbers if is_numeric else found.of_texts).append((position, condition))
        return found

    def failing_files(self, contents: Contents, sizes: Sequence[int]) -> list[Span]:
        """Their rows."""
        holds = [each.holds_for_texts(contents.sheet[each.column]) for each in self.of_files]
        spans = pairwise(accumulate(sizes, initial=0))
        return [span for at, span in enumerate(spans) if not all(each[at] for each in holds)]


def text_gate(contents: Contents, position: int, condition: Condition) -> Gate:
    """Texts are read and tested by this process, which keeps a number for each."""
    first, parts = contents.tables[0], []
    seen: dict[str, None] = {}
    if isinstance(first, DaskTable):
        raise InputError(f"In {condition.text!r}: filter a Dask dataframe's texts with Dask.")
    with checkpoints.kept_in(None):
        for table in contents.tables:
            outcomes = _outcomes(table, matching(first, table, [position]), condition, seen)
            with explained(table.origin), on_driver():
                parts.append(source_of(copy_stream(outcomes, 1), table.origin))
        _require_occurring(condition, seen, "row")
        return Gate(contents.for_workers(parts, [position]), partial(np.not_equal, 0))


def select(
    spans: Sequence[Span], barred: Sequence[Span], gates: Sequence[Gate]
) -> Selection | None:
    """The rows that pass every gate and are not barred, read in these spans. None if all do."""
    near = ([each for each in barred if each[0] < b and a < each[1]] for a, b in spans)
    masks = Tasks.over(_outside, near, spans)
    for column, passes in gates:
        masks = masks.map(partial(_passing, passes), column.read(spans))
    return Selection.of(masks.named("choose"), spans)


def _require_fit_for_sheet(condition: Condition, cells: Sequence[str], first: Table) -> None:
    if any(column.name == condition.column for column in first.columns):
        raise InputError(
            f"In {condition.text!r}: both the sample sheet and {first.origin} have that column. "
            "Rename the sheet's."
        )
    _require_occurring(condition, dict.fromkeys(cells), "file")


def _require_occurring(condition: Condition, texts: Collection[str], holder: str) -> None:
    """A misspelt value would otherwise keep or drop rows unnoticed."""
    for value in condition.values if condition.relation.endswith("in") else ():
        if value not in texts:
            hint = spelling_hint(value, texts)
            raise InputError(f"In {condition.text!r}: no {holder} has the value {value!r}. {hint}")


def _outcomes(
    table: Table, position: Sequence[int], condition: Condition, seen: dict[str, None]
) -> Iterator[np.ndarray]:
    """`seen` gets the condition's values that occur, and a few others."""
    import pyarrow as pa  # noqa: PLC0415 - slow to import

    for (cells,) in table.cells(position):
        texts = pa.chunked_array([cells]) if not isinstance(cells, pa.ChunkedArray) else cells
        coded = texts.cast(pa.string()).fill_null("").combine_chunks().dictionary_encode()
        distinct = [text.strip() for text in coded.dictionary.to_pylist()]
        few = distinct[: max(MOST_SUGGESTED - len(seen), 0)]
        seen |= dict.fromkeys([*few, *set(condition.values).intersection(distinct)])
        yield condition.holds_for_texts(distinct)[coded.indices.to_numpy(), None]


def _outside(barred: Sequence[Span], span: Span) -> np.ndarray:
    mask = np.ones(span[1] - span[0], bool)
    for start, stop in barred:
        mask[max(start - span[0], 0) : stop - span[0]] = False
    return mask


def _passing(
    passes: Callable[[np.ndarray], np.ndarray], mask: np.ndarray, column: np.ndarray
) -> np.ndarray:
    return mask & passes(column[:, 0])
