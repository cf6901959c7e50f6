"""Scratch arrays behind a URL hold what arrays in memory hold."""

import pickle
from contextlib import nullcontext
from itertools import pairwise

import fsspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from daskclust import InputError, configure
from daskclust.data import objects
from daskclust.data.scratch import Scratch

VALUES = np.arange(1, 601, dtype=np.int32).reshape(200, 3)


def new_array():
    with configure(scratch="memory://objects"):
        return Scratch(on_disk=True).array(VALUES.shape, VALUES.dtype)


@given(st.lists(st.integers(0, 200), unique=True, min_size=2), st.booleans(), st.randoms())
def test_ranges_in_any_order_and_with_holes_are_read_back(borders, are_coalesced, random):
    spans = list(pairwise(sorted(borders)))
    array, expected = new_array(), np.zeros_like(VALUES)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(objects, "OBJECT_BYTES", 100)  # it ends within a row
        with objects.coalesced_writes() if are_coalesced else nullcontext():
            for start, stop in random.sample(spans, len(spans) // 2 + 1):
                array.write(start, VALUES[start:stop])
                expected[start:stop] = VALUES[start:stop]
    np.testing.assert_array_equal(array.view(), expected)
    objects.drop_mirrors(array.path)  # as in another process
    copy = pickle.loads(pickle.dumps(array))
    for start, stop in spans:
        np.testing.assert_array_equal(copy.rows_once(start, stop), expected[start:stop])
        np.testing.assert_array_equal(copy.rows(start, stop), expected[start:stop])


def test_an_array_that_is_lost_or_cut_short_is_never_read_as_zeros():
    memory, lost, cut = fsspec.filesystem("memory"), new_array(), new_array()
    lost.write(0, VALUES), cut.write(0, VALUES)
    memory.rm(lost.path.path, recursive=True)
    with pytest.raises(InputError, match="cannot be found"):
        lost.view()
    memory.pipe(name := f"{cut.path.path}/0-{VALUES.nbytes}", memory.cat(name)[:-4])
    with pytest.raises(OSError, match="cut short"):
        cut.view()
