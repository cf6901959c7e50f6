"""The compiler settings of every kernel.

Kernels are serial and release the GIL; tasks supply the threads, and call them through
plain Python functions, because a pickled kernel loses its disk cache.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, cast

import numpy as np
from numba import njit

from daskclust.runtime.kernel_cache import KernelCache, note_module

# Kernels allocate nothing, so they can do without numba's atomic reference counts.
_compile = partial(njit, error_model="numpy", _nrt=False)
note_module(globals())  # these settings are part of every kernel


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    note_module(function.__globals__)
    compiled = _compile(nogil=True)(function)
    with suppress(RuntimeError):  # neither the installation nor the home folder can be written
        compiled._cache = KernelCache(function)
    return cast(Function, compiled)


def inline[Function: Callable[..., Any]](function: Function) -> Function:
    """A helper that is only called from kernels and becomes part of them."""
    note_module(function.__globals__)
    compiler = _compile(forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True)
    return cast(Function, compiler(function))


def readonly(array: np.ndarray) -> np.ndarray:
    """A read-only view. Numba compiles anew for writable input, so kernels get only these."""
    view = np.ascontiguousarray(array).view()
    view.setflags(write=False)
    return view


def all_readonly[Record: tuple[Any, ...]](record: Record) -> Record:
    """A named tuple with each of its arrays readonly."""
    fields = (readonly(each) if isinstance(each, np.ndarray) else each for each in record)
    return type(record)(*fields)
