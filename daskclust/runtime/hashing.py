"""The one step from which all hashes of numbers are built."""

from typing import Any

import numpy as np

from daskclust.runtime.jit import inline

MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # 2**64 over the golden ratio, which is odd


def mixed(bits: Any) -> Any:
    """Unsigned 64-bit integers, with their upper bits folded down and then spread."""
    return (bits ^ (bits >> np.uint64(32))) * MULTIPLIER


mixed_in_kernel = inline(mixed)
