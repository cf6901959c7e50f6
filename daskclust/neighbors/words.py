"""Rows of bits as the words that the index keeps. A float64 holds a word exactly, or a NaN."""

import math
from functools import partial

import numpy as np

from daskclust.data.rows import Rows
from daskclust.errors import InputError
from daskclust.runtime.jit import kernel
from daskclust.runtime.popcount import RUN_WORDS, WORD_BITS


def in_words(rows: Rows) -> Rows:
    """Bytes that would only be unpacked become words directly."""
    steps, n_bits = rows.preprocessing, rows.n_columns
    are_bytes = bool(steps and steps.gives_bits and steps.kept is None)
    given = rows.but(preprocessing=None) if are_bytes else rows
    width = RUN_WORDS * math.ceil(n_bits / (RUN_WORDS * WORD_BITS))
    source = given.as_source(
        partial(_words, rows.source.origin, 8 if are_bytes else 1, width), width
    )
    return rows.but(source=source, preprocessing=None, is_resident=False, pinned=None)


def _words(origin: str, value_bits: int, width: int, block: np.ndarray) -> np.ndarray:
    if (bad := _pack(block, value_bits, words := np.zeros((len(block), width)))) < 0:
        return words
    kind = "Packed bits are whole numbers from 0 to 255, as from .view(numpy.uint8)"
    kind = kind if value_bits > 1 else "The Tanimoto distance takes 0 and 1, or --packed-bits"
    raise InputError(f"{kind}, but {origin} gives the value {block.flat[bad]:g}.")


@kernel
def _pack(block: np.ndarray, value_bits: int, words: np.ndarray) -> int:
    """Returns the flat place of a value that does not fit, or -1."""
    n_columns, in_word, base = block.shape[1], WORD_BITS // value_bits, float(1 << value_bits)
    for row in range(len(block)):
        for word in range(-(-n_columns // in_word)):
            total = 0.0
            for column in range(word * in_word, (word + 1) * in_word):
                value = block[row, np.uint64(column)] if column < n_columns else 0.0
                if (value < 0) | (value >= base) | (np.floor(value) < value):
                    return row * n_columns + column
                total = total * base + value
            words[row, word] = total
    return -1
