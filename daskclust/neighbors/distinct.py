"""Repeated rows, found by hashing."""

from typing import NamedTuple

import numpy as np

from daskclust.runtime.hashing import MULTIPLIER, mixed_in_kernel
from daskclust.runtime.jit import inline, kernel, readonly

HASH_RANGE = 2**53  # float64 holds these exactly


class Distinct(NamedTuple):
    kept: np.ndarray  # the rows that are kept, in their order
    of_row: np.ndarray  # for each row, the index in `kept` of the one that stands for it
    counts: np.ndarray  # for each kept row, the summed counts of those that it stands for
    hashes: np.ndarray  # of each kept row


def distinct_rows(block: np.ndarray, counts: np.ndarray, copies: int) -> Distinct:
    """Keep the first `copies` of each row. The last of those stands for any later ones."""
    n_rows = len(block)
    hashes = np.empty(n_rows, np.int64)
    _hash_rows(readonly(block).view(np.uint64), hashes)
    table = np.zeros(1 << (2 * n_rows).bit_length(), np.int32)
    kept, of_row, totals, copy_numbers = np.zeros((4, n_rows), np.int32)
    n_kept = _find_distinct(
        readonly(block), readonly(counts), hashes, copies, table, kept, of_row, totals, copy_numbers
    )
    return Distinct(kept[:n_kept], of_row, totals[:n_kept], hashes.take(kept[:n_kept]))


_NEGATIVE_ZERO = np.uint64(2**63)


@kernel
def _hash_rows(bits: np.ndarray, hashes: np.ndarray) -> None:
    for row in range(len(bits)):
        state = MULTIPLIER
        for column in range(bits.shape[1]):
            value = bits[row, column]
            state ^= np.uint64(0) if value == _NEGATIVE_ZERO else value
            state = mixed_in_kernel(mixed_in_kernel(state))
        hashes[row] = state >> np.uint64(11)


@kernel
def _find_distinct(
    block: np.ndarray,
    counts: np.ndarray,
    hashes: np.ndarray,
    copies: int,
    table: np.ndarray,
    kept: np.ndarray,
    of_row: np.ndarray,
    totals: np.ndarray,
    copy_numbers: np.ndarray,
) -> int:
    n_kept, mask = 0, len(table) - 1
    for row in range(len(block)):
        slot = (hashes[row] >> 16) & mask
        latest = table[slot] - 1
        while latest >= 0 and not _equal(block, hashes, row, kept[latest]):
            slot = (slot + 1) & mask
            latest = table[slot] - 1
        if latest < 0 or copy_numbers[latest] < copies:
            copy_numbers[n_kept] = 1 if latest < 0 else copy_numbers[latest] + 1
            kept[n_kept], latest = row, n_kept
            n_kept += 1
            table[slot] = n_kept
        of_row[row] = latest
        totals[latest] += counts[row]
    return n_kept


@inline
def _equal(block: np.ndarray, hashes: np.ndarray, a: int, b: int) -> bool:
    if hashes[a] != hashes[b]:
        return False
    differences = 0
    for column in range(block.shape[1]):
        differences += block[a, column] != block[b, column]
    return differences == 0
