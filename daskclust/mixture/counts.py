"""The counts of components that "auto" tries. Costs are by count, and lower is better."""

import math
from bisect import bisect
from itertools import accumulate

FIRST_COUNTS = range(1, 13)
MOST_COMPONENTS = 40
GROWTH = 4 / 3
# The candidates that go on to all rows have no more components between them than the first
# counts have, so a range that has grown needs no more memory, and no more time for a pass.
FINAL_COMPONENTS = sum(FIRST_COUNTS)


def next_count(costs: dict[int, float], most: int) -> int | None:
    """If the best lies near the end of the first counts: larger ones, then those around the best.

    One larger count that fails does not end the search, because a few large components cover
    many small clusters about equally badly.
    """
    best, largest = min(costs, key=costs.__getitem__), max(costs)
    if best * GROWTH <= FIRST_COUNTS[-1]:
        return None
    if largest < most:
        return min(math.ceil(largest * GROWTH), most)
    if best == largest:
        return None
    below = max((count for count in costs if count < best), default=best)
    above = min(count for count in costs if count > best)
    farther = max(below, above, key=lambda count: abs(count - best))
    return (best + farther) // 2 if abs(farther - best) > 1 else None


def final_counts(costs: dict[int, float]) -> list[int]:
    """The best, and as many of the next best as there is room for."""
    ranked = sorted(costs, key=costs.__getitem__)
    return ranked[: max(bisect(list(accumulate(ranked)), FINAL_COMPONENTS), 1)]
