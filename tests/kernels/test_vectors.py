"""The operations of runtime/simd.py. test_processors.py repeats this at other vector widths."""

import os

import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from daskclust.runtime import simd
from daskclust.runtime.jit import kernel
from daskclust.runtime.simd import LANES, REGISTERS, WIDE

VALUES = np.random.default_rng(0).normal(size=(LANES + 3, 2 * WIDE + 3))


def test_the_width_is_the_one_that_was_asked_for():
    if "EXPECTED_LANES" not in os.environ:
        pytest.skip("test_processors.py asks")
    assert int(os.environ["EXPECTED_LANES"]) == LANES


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_aligned_arrays_start_on_a_cache_line(dtype):
    for array in [simd.aligned(3, width, dtype=dtype) for width in range(1, 20)]:
        assert (array.ctypes.data % 64, array.dtype, array.any()) == (0, dtype, False)


@kernel
def arithmetic(values, out):
    a, b = simd.load_wide(values, (0, 1)), simd.load(values, (1, 2))
    results = (
        *(a + b, 2 - a, b * a, a / 3, simd.fma(a, b, 0.5), simd.larger(a, b), simd.smaller(a, 0.0)),
        simd.where((a < b) & (simd.wide(0.0) <= a), a, 7.0),
        simd.where((a == simd.item(values, (0, 3))) | (a < -1), b, a),
    )
    for line in range(len(results)):
        simd.store(out, (line, 0), results[line])


def test_arithmetic_broadcasts_numbers_and_narrow_vectors():
    arithmetic(VALUES, out := np.empty((9, WIDE)))
    a, b = VALUES[0, 1 : WIDE + 1], np.tile(VALUES[1, 2 : LANES + 2], REGISTERS)
    expected = [a + b, 2 - a, b * a, a / 3, a * b + 0.5, np.maximum(a, b), np.minimum(a, 0)]
    expected += [np.where((a < b) & (a >= 0), a, 7), np.where((a == a[2]) | (a < -1), b, a)]
    assert_allclose(out, expected, rtol=0, atol=1e-15)


@kernel
def exponentials(values, out):
    for start in range(0, len(values), LANES):
        simd.store(out, (start,), simd.exp(simd.load(values, (start,))))


def test_exp_is_good_to_the_last_few_bits():
    values = np.linspace(-707.9, 707.9, 2**16)
    exponentials(values, out := np.empty_like(values))
    np.testing.assert_array_max_ulp(out, np.exp(values), 3)


@kernel
def rearrange(values, stacks, square, firsts):
    simd.store(stacks, (0, 0), simd.item_stack(values, (1, 3)))
    simd.store(stacks, (1, 0), simd.load_stack(values, (1, 3)))
    simd.transpose_square(values, (2, 1), square, (1, 2))
    for line in range(len(firsts)):
        simd.store(firsts, (line, 0), simd.load_first(values, (0, 1), line + 1))


def test_loads_put_each_element_in_its_lane():
    stacks, square = np.empty((2, WIDE)), np.zeros((LANES + 2, LANES + 3))
    rearrange(VALUES, stacks, square, firsts := np.empty((LANES + 2, LANES)))
    assert_array_equal(stacks[0], VALUES[1, 3 : 3 + REGISTERS].repeat(LANES))
    assert_array_equal(stacks[1], VALUES[1 : 1 + REGISTERS, 3 : 3 + LANES].ravel())
    assert_array_equal(square, np.pad(VALUES[2 : 2 + LANES, 1 : 1 + LANES].T, [(1, 1), (2, 1)]))
    assert_array_equal(firsts, np.tri(LANES + 2, LANES) * VALUES[0, 1 : 1 + LANES])


@kernel
def convert(values, singles, integers):
    both = simd.to_float32(simd.load_wide(values, (0, 0)), simd.load_wide(values, (0, WIDE)))
    simd.store(singles, (0,), both * simd.wide_float32(8.0))
    simd.store(integers, (0,), simd.to_int32(simd.load_wide(singles, (0,))))


def test_conversions_keep_the_order_of_lanes():
    convert(VALUES, singles := np.empty(2 * WIDE, "f4"), integers := np.empty(2 * WIDE, "i4"))
    assert_array_equal(singles, 8 * VALUES[0, : 2 * WIDE].astype("f4"))
    assert_array_equal(integers, singles.astype("i4"))


@kernel
def summarize(values, sums):
    vector = simd.load_wide(values, (0, 0))
    simd.add_sums(sums, (1,), vector)
    bits = simd.lane_bits(vector < 0)
    found = simd.any_lane(vector < 0), simd.any_lane(vector < -99)
    return (
        simd.total(simd.load(values, (0, 0))),
        bits,
        simd.lowest_bit(bits),
        simd.count_bits(bits),
        found,
    )


def test_sums_and_masks_cover_every_lane():
    total, bits, lowest, count, found = summarize(VALUES, sums := np.ones(REGISTERS + 2))
    by_register = VALUES[0, :WIDE].reshape(REGISTERS, LANES).sum(axis=1)
    assert_allclose([total, *sums], [by_register[0], 1, *(1 + by_register), 1])
    negative = np.flatnonzero(VALUES[0, :WIDE] < 0)
    assert (bits, lowest, count) == ((2**negative).sum(), negative[0], len(negative))
    assert found == (True, False)


@kernel
def access(branch, array, index):
    if branch == 0:
        simd.item(array, index)
    elif branch == 1:
        simd.load(array, index)
    elif branch == 2:
        simd.load_wide(array, index)
    elif branch == 3:
        simd.load_first(array, index, 3)
    elif branch == 4:
        simd.item_stack(array, index)
    elif branch == 5:
        simd.load_stack(array, index)
    elif branch == 6:
        simd.store(array, index, simd.narrow(0.0))
    elif branch == 7:
        simd.add_sums(array, index, simd.wide(0.0))
    else:
        simd.transpose_square(array, (0, 0), array, index)


# The lines and columns that each branch of `access` touches.
EXTENTS = [(1, 1), (1, LANES), (1, WIDE), (1, 3), (1, REGISTERS), (REGISTERS, LANES)]
EXTENTS += [(1, LANES), (1, REGISTERS), (LANES, LANES)]
with_checks = pytest.mark.skipif(not numba.config.BOUNDSCHECK, reason="needs NUMBA_BOUNDSCHECK=1")


@with_checks
@pytest.mark.parametrize("branch", range(len(EXTENTS)))
def test_an_overrun_by_one_element_is_caught(branch):
    line, column = np.subtract(VALUES.shape, EXTENTS[branch])
    access(branch, VALUES.copy(), (line, column))
    for index in [(line + 1, 0), (0, column + 1), (-1, 0), (1, -1)]:
        with pytest.raises(IndexError):
            access(branch, VALUES.copy(), tuple(map(int, index)))


@with_checks
def test_a_wide_vector_may_cover_narrow_lines_but_not_pass_the_last():
    access(2, lines := np.zeros((REGISTERS + 1, LANES)), (1, 0))
    for index in [(2, 0), (0, 1)]:
        with pytest.raises(IndexError):
            access(2, lines, index)
