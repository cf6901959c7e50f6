"""Follows the quotation marks of delimited text, whose quoted cells may span lines."""

from typing import NamedTuple

import numpy as np

from daskclust.runtime.jit import kernel

_QUOTE, _RETURN, _NEWLINE = b'"\r\n'


class Quotes(NamedTuple):
    """Offsets of marks that open a cell, or -1."""

    unclosed: int = -1
    stray: int = -1  # the first that takes in later lines, up to a mark that ends no cell


def scan_quotes(text: bytes, delimiter: str) -> Quotes:
    if _QUOTE not in text:
        return Quotes()
    return Quotes(*_scan(np.frombuffer(text, np.uint8), ord(delimiter)))


@kernel
def _scan(text: np.ndarray, delimiter: int) -> tuple[int, int]:
    """Only a mark that begins a cell opens it, so that of 5" is a plain character."""
    stray, at, size = -1, 0, len(text)
    while at < size:
        if text[at] == _QUOTE and (at == 0 or text[at - 1] in (delimiter, _NEWLINE)):
            opening, spans_lines = at, False
            at += 1
            while at < size and (text[at] != _QUOTE or (at + 1 < size and text[at + 1] == _QUOTE)):
                spans_lines |= text[at] == _NEWLINE
                at += 2 if text[at] == _QUOTE else 1
            if at == size:
                return opening, stray
            ends_cell = at + 1 == size or text[at + 1] in (delimiter, _RETURN, _NEWLINE)
            if spans_lines and stray < 0 and (text[at - 1] == delimiter or not ends_cell):
                stray = opening
        at += 1
    return -1, stray
