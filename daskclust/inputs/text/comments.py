"""Tells what a line that begins with a comment mark is: a comment, a row, or a changed header."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from daskclust.inputs.table import Column
from daskclust.inputs.text.block import cells_of, is_like_names
from daskclust.inputs.text.ending import SUMMARY_NAME
from daskclust.inputs.text.numerals import MISSING, is_measurement
from daskclust.inputs.text.simulation import declaration

CHANGED_HEADER = "the header changes here, in its {}. Split the file at this line"
_MARKS = "#@%!/ "


@dataclass(frozen=True)
class Comments:
    delimiter: str
    columns: Sequence[Column]
    name_shapes: frozenset[str]  # of the first cells of rows without a mark
    names: Sequence[str]  # of the columns, if a comment gave them
    declared: Mapping[str, str] | None  # by the header of a simulation, whose rows have no names

    def kind(self, line: str) -> Literal["comment", "row", "either"]:
        if self.declared is not None:
            return "comment"
        cells, first = cells_of(line, self.delimiter), self.columns[0]
        is_all_text = len(cells) > 1 and not any(each.is_numeric for each in self.columns)
        if len(cells) == len(self.columns) and is_all_text:
            return "row" if cells[0][1:2].strip() else "either"
        if len(cells) != len(self.columns) or not self._has_values(cells):
            return "comment"
        name = cells[0].lstrip(_MARKS)
        if first.is_numeric:
            # No measurement begins with a mark, but a name may stand among numbered rows.
            was_a_value = first.role == "feature" and _is_value(name)
            return "comment" if was_a_value or not name else "either"
        was_a_name = shape_of(name) in self.name_shapes or SUMMARY_NAME.fullmatch(name)
        return "either" if cells[0].startswith("#") and was_a_name else "row"

    def complaint(self, line: str) -> str | None:
        """Why this line, below the header, can be neither read nor passed over."""
        if self.declared is not None and (found := declaration(line)):
            subject, value = found
            return None if self.declared.get(subject) == value else CHANGED_HEADER.format(subject)
        names = cells_of(line.strip(_MARKS), self.delimiter)
        if names == self.names:
            return None
        if len(names) == len(self.names) and is_like_names(names, self.names):
            return CHANGED_HEADER.format("names")
        if self.kind(line) == "either":
            return (
                "it may be a row, or a row that was commented out. Delete the line, or put its "
                "first cell in quotation marks to keep it"
            )
        return None

    def _has_values(self, cells: list[str]) -> bool:
        """Whether most of its numeric cells after the first are what rows hold there."""
        pairs = zip(cells[1:], self.columns[1:], strict=True)
        filled = [cell for cell, column in pairs if cell and column.is_numeric]
        n_words = sum(not _is_value(cell) for cell in filled)
        # A row may have a stray word. After a bare mark, as in "# gain 25", a word makes a comment.
        most_words = len(filled) // 2 if cells[0].lstrip(_MARKS) else 0
        return bool(filled) and n_words <= most_words


def _is_value(cell: str) -> bool:
    return cell in MISSING or is_measurement(cell)


def shape_of(name: str) -> str:
    """With each run of letters as an a, and each run of digits as a 1."""
    return re.sub(r"\d+", "1", re.sub(r"[^\W\d]+", "a", name))


def name_shapes(names: Iterable[str]) -> frozenset[str]:
    return frozenset(shape_of("\n".join(names)).split("\n")) - {""}
