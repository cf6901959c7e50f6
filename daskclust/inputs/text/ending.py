"""Checks the last lines of a table for a row of totals, and for a number that was cut short."""

import re

from daskclust.inputs.text.block import is_comment, split
from daskclust.inputs.text.numerals import Numerals
from daskclust.inputs.text.stream import LineError, decoded

SUMMARY_NAME = re.compile(r"(?i:(?:grand )?totals?|sum|mean|average):?")
_SUMMARY_ROW = re.compile(rb'\n"?%b"?[,;|\t ]' % SUMMARY_NAME.pattern.encode())
LAST_BYTES, SUMMARY_LINES, COMPARED_LINES = 2**12, 5, 200
# The rows above must together show this many characters before their length is taken for a rule.
FEWEST_CHARACTERS_SEEN = 20
AMPLE_DECIMALS = 7  # what is cut off beyond these does not matter


def require_no_summary(text: bytes) -> None:
    """A name that stands only once, at the end, is no category."""
    tail = max(text.rfind(b"\n", 0, -LAST_BYTES), 0)
    for found in _SUMMARY_ROW.finditer(text, tail):
        if text.count(b"\n", found.end()) <= SUMMARY_LINES and text.count(found[0]) == 1:
            raise LineError(
                text.count(b"\n", 0, found.end()),
                "it seems to sum up the other rows. Delete the line, or else rename the row",
            )


def require_whole_number(text: bytes, delimiter: str, numerals: Numerals, by_program: bool) -> None:
    """Where the last line has no line break, its last number must look like those above it.

    `by_program` says that the file's writer ends every line.
    """
    if not text or text[-1:].isspace():
        return
    lines = decoded(b"\n".join(text.rsplit(b"\n", COMPARED_LINES)[-COMPARED_LINES:])).split("\n")
    if is_comment(lines[-1]) and by_program:
        return
    rows = [line.cells for line in split(lines, delimiter) if line.cells]
    *above, last = [cells[-1] for cells in rows if len(cells) == len(rows[-1])] or [""]
    above = list(filter(numerals.is_number, above))
    is_number = numerals.is_number(last.removesuffix(numerals.decimal))
    if is_number and _looks_cut(last, above, numerals, by_program):
        raise LineError(
            text.count(b"\n"),
            f"the file ends in {last!r} without a line break, so that number may be cut short. "
            "Delete the line, or add the line break if the number is whole",
        )


def _looks_cut(last: str, above: list[str], numerals: Numerals, by_program: bool) -> bool:
    if not above:
        return False
    ends = list(map(_after_whole_part, above))
    length, lengths = (len(_after_whole_part(last)), set(map(len, ends)))
    if lengths == {0}:
        length, lengths = len(last.lstrip("-")), {len(cell.lstrip("-")) for cell in above}
    if by_program:
        return len(lengths) > 1 or length < min(lengths)
    exponents = ["e" in end.lower() for end in ends]
    if any(exponents) and abs(numerals.value(last)) > 10 * max(
        abs(numerals.value(cell)) for cell in above
    ):
        return True
    is_short = length < min(lengths) and len(above) * min(lengths) >= FEWEST_CHARACTERS_SEEN
    return is_short and (length <= AMPLE_DECIMALS or all(exponents))


def _after_whole_part(number: str) -> str:
    return number.lstrip("+-0123456789")
