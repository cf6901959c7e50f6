"""Counts the bits that rows share or differ in, in vector registers.

A row of bits is a whole number of runs of `RUN_WORDS` words of type `WORD`.
"""

from functools import partial
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from daskclust.runtime.jit import inline
from daskclust.runtime.simd import LANES, NARROW, Vector, address_of

WORD, WORD_BITS, RUN_WORDS = np.dtype(np.uint32), 32, 16
FOLD_LINES = RUN_WORDS // 2  # a fold is one run, as uint64
_RUN = ir.VectorType(ir.IntType(64), FOLD_LINES)


def by_dtype(for_numbers: Any, for_bits: Any) -> Any:
    """In a kernel, `by_dtype(f, g)(rows)` is the function for such rows, chosen as it compiles."""

    def choose(_: Any, rows: Any) -> Any:
        chosen = types.Dispatcher(for_bits if rows.dtype == types.uint32 else for_numbers)
        return chosen(rows), lambda context, *_: context.get_dummy_value()

    return intrinsic(choose)


@inline
def shared_bits(a: np.ndarray, i: int, b: np.ndarray, j: int) -> int:
    """How many bits are set in both rows."""
    return _count_shared(a, (i, 0), b, (j, 0), a.shape[1] // RUN_WORDS)


@inline
def fold(rows: np.ndarray, row: int, folds: np.ndarray, place: int) -> None:
    """Put the exclusive or of a row's runs into a column of `folds`.

    Two folds differ in no more bits than their rows do (Baldi, Hirschberg and Nasr, 2008).
    """
    _store_fold(rows, (row, 0), folds, (0, place), rows.shape[1] // RUN_WORDS)


@inline
def differing_bits(folds: np.ndarray, first: int, other: int) -> Vector:
    """Between `LANES` folds from `first` on and one other."""
    return _count_differing(folds, (0, first), (0, other))


def _call(builder: Any, name: str, result: Any, vector: Any) -> Any:
    kind, name = ir.FunctionType(result, [vector.type]), f"llvm.{name}.v{vector.type.count}i64"
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), [vector])


@intrinsic
def _count_shared(_: Any, a: Any, in_a: Any, b: Any, in_b: Any, n_runs: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        starts = (address_of(context, builder, signature, values, 1, at=at) for at in (0, 2))
        rows = [builder.bitcast(start, _RUN.as_pointer()) for start in starts]
        sums = cgutils.alloca_once_value(builder, _RUN(None))
        with cgutils.for_range(builder, values[4]) as loop:
            runs = (builder.load(builder.gep(row, [loop.index]), align=4) for row in rows)
            counts = _call(builder, "ctpop", _RUN, builder.and_(*runs))
            builder.store(builder.add(builder.load(sums), counts), sums)
        return _call(builder, "vector.reduce.add", _RUN.element, builder.load(sums))

    return types.int64(a, in_a, b, in_b, n_runs), emit


@intrinsic
def _store_fold(_: Any, rows: Any, row: Any, folds: Any, place: Any, n_parts: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = partial(address_of, context, builder, signature, values, 1)
        parts = builder.bitcast(address(), _RUN.as_pointer())
        folded = cgutils.alloca_once_value(builder, _RUN(None))
        with cgutils.for_range(builder, values[4]) as loop:
            part = builder.load(builder.gep(parts, [loop.index]), align=4)
            builder.store(builder.xor(builder.load(folded), part), folded)
        for line in range(FOLD_LINES):
            single = builder.extract_element(builder.load(folded), cgutils.int32_t(line))
            builder.store(single, address(line, at=2))

    return types.void(rows, row, folds, place, n_parts), emit


@intrinsic
def _count_differing(_: Any, folds: Any, first: Any, other: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = partial(address_of, context, builder, signature)
        lanes = ir.VectorType(_RUN.element, LANES)
        counts = lanes(None)
        for line in range(FOLD_LINES):
            start = builder.bitcast(address(values, LANES, line), lanes.as_pointer())
            single = builder.load(address((values[0], values[2]), 1, line))
            filled = builder.insert_element(lanes(ir.Undefined), single, cgutils.int32_t(0))
            filled = builder.shuffle_vector(
                filled, filled, ir.VectorType(cgutils.int32_t, LANES)(None)
            )
            differing = builder.xor(builder.load(start, align=8), filled)
            counts = builder.add(counts, _call(builder, "ctpop", lanes, differing))
        return builder.sitofp(
            builder.trunc(counts, ir.VectorType(cgutils.int32_t, LANES)), NARROW.llvm
        )

    return NARROW(folds, first, other), emit
