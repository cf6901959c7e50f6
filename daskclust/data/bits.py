"""Rows of bits, eight to a byte with the first bit highest, as `numpy.packbits` leaves them."""

import numpy as np

FEWEST_BYTES = 32  # of a row that may be a fingerprint
# In sparse fingerprints, a byte that is not 0 has few bits, and none of the eight is preferred.
MOST_BITS_IN_A_BYTE, LARGEST_IMBALANCE = 2.5, 2


def are_bytes(values: np.ndarray) -> np.ndarray:
    """Missing values pass."""
    return (values == np.rint(values).clip(0, 255)) | np.isnan(values)


def unpacked(block: np.ndarray) -> np.ndarray:
    """A missing byte gives eight missing bits."""
    is_missing = np.isnan(block)
    bits = np.unpackbits(np.where(is_missing, 0, block).astype(np.uint8), axis=1).astype(float)
    if is_missing.any():
        bits[is_missing.repeat(8, axis=1)] = np.nan
    return bits


def look_like_fingerprints(rows: np.ndarray) -> bool:
    """Counts prefer their low bits, and measurements use about half of them."""
    if not ((rows > 0).any() and are_bytes(rows[0]).all() and are_bytes(rows).all()):
        return False
    uses = np.unpackbits(rows[rows > 0][:, None].astype(np.uint8), axis=1).mean(axis=0)
    return bool(uses.sum() < MOST_BITS_IN_A_BYTE and uses.max() < LARGEST_IMBALANCE * uses.min())
