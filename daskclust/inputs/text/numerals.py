"""How a table writes its numbers."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from daskclust.errors import InputError

MISSING = frozenset([
    "", "NA", "na", "N/A", "n/a", "#N/A", "<NA>",
    "NaN", "nan", "NAN", "-nan", "-NaN", "NULL", "null",
])  # fmt: skip
_AS_ONES = str.maketrans("0123456789\1", "1" * 10 + "0")
_SPACERS = " '\u2019\u00a0\u202f"


@dataclass(frozen=True)
class Numerals:
    decimal: str
    grouping: str = ""  # the marks that may stand between thousands

    @cached_property
    def pattern(self) -> str:
        """In the syntax that Python and pyarrow share."""
        grouped = rf"[1-9][0-9]{{0,2}}(?:[{self.grouping}][0-9]{{3}})+|" if self.grouping else ""
        # "1," is no number: that comma ends a cell.
        fraction = r"\.[0-9]*" if self.decimal == "." else ",[0-9]+"
        digits = rf"(?:{grouped}[0-9]+)(?:{fraction})?|[{self.decimal}][0-9]+"
        return rf"[-+−]?(?:(?:{digits})(?:[eEdD][-+−][0-9]+|[eE][0-9]+)?|(?i:inf|infinity))"  # noqa: RUF001

    @cached_property
    def replacements(self) -> dict[int, str]:
        """What turns a number into Python's form."""
        marks = {self.decimal: ".", "\N{MINUS SIGN}": "-", "D": "e", "d": "e"}
        return {ord(old): new for old, new in (dict.fromkeys(self.grouping, "") | marks).items()}

    def is_number(self, cell: str) -> bool:
        return bool(self._compiled.fullmatch(cell))

    def are_numbers(self, cells: Sequence[str]) -> bool:
        """All of them, found in one search."""
        return not self._other_cell.search("\0".join(["", *cells, ""]))

    def is_word(self, cell: str) -> bool:
        return not (cell in MISSING or self.is_number(cell))

    def value(self, cell: str) -> float:
        return float(cell.translate(self.replacements))

    @cached_property
    def _compiled(self) -> re.Pattern[str]:
        return re.compile(self.pattern)

    @cached_property
    def _other_cell(self) -> re.Pattern[str]:
        return re.compile(rf"\0(?!{self.pattern}\0|\Z)")


_STYLES = (
    Numerals("."),
    Numerals(","),
    Numerals(".", "," + _SPACERS),
    Numerals(",", "." + _SPACERS),
)


_NON_DETECT = r"(?i:[<>≤≥]=? ?([\d.,]+(e-?\d+)?|[a-z]{2,4})|n\.? ?d\.?|bdl|b?l?lo[dq])"
_MEASUREMENT = re.compile("|".join([*(style.pattern for style in _STYLES), _NON_DETECT]))


def is_measurement(cell: str) -> bool:
    """A number in any way of writing, or what a laboratory writes for one beyond its limits."""
    return bool(_MEASUREMENT.fullmatch(cell))


def holds_numbers(cells: Sequence[str], numerals: Numerals) -> bool:
    """If so, any words among them are mistakes, however many."""
    if cells and numerals.are_numbers(cells):
        return True
    words = [cell for cell in cells if cell not in MISSING and not is_measurement(cell)]
    n_values = sum(cell not in MISSING for cell in cells) - len(words)
    n_distinct = len(set(cells) - MISSING - set(words))
    return n_values > 0 and (len(set(words)) <= n_distinct or len(words) <= 2 * n_values)


def fitting_numerals(cells: Sequence[str], decimal: str | None) -> list[Numerals]:
    """The ways of writing that make the most of these cells numbers, the plainest first."""
    shapes = _shapes(cells)
    read = {style: set(filter(style.is_number, shapes)) for style in _STYLES}
    # A lone 2,345 among 7.32 and 6.1 is a slip. Thousands take a number that can be nothing else.
    plain = read[_STYLES[0]] | read[_STYLES[1]]
    allowed = [style for style in _STYLES if decimal in (None, style.decimal)]
    proven = [style for style in allowed if decimal or not style.grouping or read[style] - plain]
    best = max(proven, key=lambda style: sum(shapes[shape] for shape in read[style]))
    return [best, *(style for style in allowed if style != best and read[style] == read[best])]


def _shapes(cells: Sequence[str]) -> Counter[str]:
    """The cells with each digit a 1, except a leading zero. Few are left to test."""
    text = "\0".join(["", *cells]).replace("\0" + "0", "\0\1").replace("\0-0", "\0-\1")
    return Counter(text.translate(_AS_ONES).split("\0"))


def require_unambiguous(
    styles: list[Numerals], columns: Sequence[Sequence[str]], delimiter: str, origin: str
) -> None:
    """1,234 and 1.234 are about one, or over a thousand."""
    first, *rivals = styles
    if all(rival.decimal == first.decimal for rival in rivals):
        return
    for column in columns:
        numbers = [cell for cell in column if not cell.isdigit() and first.is_number(cell)]
        doubtful = [cell for cell in numbers if first.decimal in cell]
        # With three decimals throughout, whole numbers would have them too.
        has_plain = any(cell.lstrip("-").isdigit() and cell != "0" for cell in column)
        is_usual = (
            (delimiter == ";") if first.decimal == "," else not (delimiter == ";" and has_plain)
        )
        if doubtful and not is_usual:
            raise InputError(
                f"{origin}: {doubtful[0]} may have a decimal mark or a mark between thousands. "
                "Say which character is the decimal mark, with --decimal . or --decimal ,"
            )
