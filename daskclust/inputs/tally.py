"""What a column's values are like over a whole file, gathered in constant memory."""

from dataclasses import dataclass, field
from functools import partial

import numpy as np

from daskclust.runtime.hashing import mixed

WORD = np.inf  # stands for a cell that is neither a number nor missing
FEWEST_COUNTED = 5  # values that must rise in a row to look like counting
SLIPS = 0.02  # the share of values that may break a pattern
# The number of distinct values is exact up to this many, and beyond that within about 0.4%.
SKETCH_SIZE = 2**16


@dataclass
class Tally:
    n_words: int = 0
    n_numbers: int = 0
    is_whole: bool = True
    lowest: float = np.inf
    n_rises: int = 0
    n_uneven_rises: int = 0  # that differ from the rise before by over a tenth
    n_falls: int = 0
    n_erratic_falls: int = 0  # that come soon after another, and not at a steady interval
    _n_first_rises: int = 0  # before any fall
    _last_number: np.ndarray = field(default_factory=partial(np.empty, 0))
    _last_rise: np.ndarray = field(default_factory=partial(np.empty, 0))
    _last_falls: np.ndarray = field(default_factory=partial(np.zeros, 1))
    _smallest_hashes: np.ndarray = field(default_factory=partial(np.empty, 0, np.uint64))

    def add(self, values: np.ndarray) -> None:
        """The next values. NaN is a missing one."""
        self.n_words += int(np.count_nonzero(np.isinf(values)))
        if not len(numbers := values[np.isfinite(values)]):
            return
        self.is_whole = self.is_whole and bool((numbers == np.rint(numbers)).all())
        self.lowest = min(self.lowest, numbers.min())
        joined = np.concatenate([self._last_number, numbers])
        steps = joined[1:] - joined[:-1]
        falls = np.flatnonzero(steps < 0)
        # Most IDs never fall. Until they do, each rise is a new value, and none need be hashed.
        n_sorted = 0 if self.n_falls else (falls[0] if len(falls) else len(steps))
        self._n_first_rises += int(np.count_nonzero(steps[:n_sorted] > 0))
        if n_sorted < len(steps):
            self._add_to_sketch(joined[n_sorted + 1 :])
        self._add_rises(steps[steps > 0])
        self._add_falls(falls + max(self.n_numbers, 1))
        self.n_numbers, self._last_number = self.n_numbers + len(numbers), numbers[-1:].copy()

    @property
    def is_ordered(self) -> bool:
        """The values stay or rise, though they may begin again after a stretch."""
        return self.n_erratic_falls <= SLIPS * (self.n_rises + self.n_falls)

    @property
    def is_counting(self) -> bool:
        """They are ordered, and rise mostly by equal steps."""
        is_even = 2 * self.n_uneven_rises <= self.n_rises
        return self.is_ordered and is_even and self.n_falls <= self.n_rises

    @property
    def is_unique(self) -> bool:
        """No value comes back once another has followed it."""
        n_distinct: float = len(self._smallest_hashes)
        if n_distinct == SKETCH_SIZE:
            n_distinct *= 2.0**64 / float(self._smallest_hashes[-1])
        n_runs = 1 + self.n_rises + self.n_falls
        return 1 + self._n_first_rises + n_distinct >= (1 - SLIPS) * n_runs

    def _add_rises(self, rises: np.ndarray) -> None:
        joined = np.concatenate([self._last_rise, rises])
        self.n_rises += len(rises)
        self.n_uneven_rises += int(
            np.count_nonzero(abs(joined[1:] - joined[:-1]) > joined[1:] / 10)
        )
        self._last_rise = joined[-1:].copy()

    def _add_falls(self, places: np.ndarray) -> None:
        if not len(places):
            return
        joined = np.concatenate([self._last_falls, places])
        lengths = np.diff(joined)
        is_erratic = (lengths[1:] < FEWEST_COUNTED) & (lengths[1:] != lengths[:-1])
        self.n_falls += len(places)
        self.n_erratic_falls += int(np.count_nonzero(is_erratic))
        self._last_falls = joined[-2:].copy()

    def _add_to_sketch(self, numbers: np.ndarray) -> None:
        """The more distinct values there are, the closer to zero their smallest hashes lie."""
        hashes = _hashed(numbers)
        if len(self._smallest_hashes) == SKETCH_SIZE:
            hashes = hashes[hashes < self._smallest_hashes[-1]]
        # Sorting is several times as fast as np.union1d.
        hashes = np.sort(np.concatenate([self._smallest_hashes, hashes]))
        is_new = np.concatenate([[True], hashes[1:] != hashes[:-1]])
        self._smallest_hashes = hashes[is_new][:SKETCH_SIZE]


def tally_of(values: np.ndarray) -> Tally:
    (tally := Tally()).add(values)
    return tally


def _hashed(numbers: np.ndarray) -> np.ndarray:
    return mixed(mixed(mixed(numbers.astype(np.float64).view(np.uint64))))
