"""The compiler settings of every kernel.

Kernels are serial and release the GIL; tasks supply the threads, and call them through
plain Python functions, because a pickled kernel loses its disk cache.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar, cast
from uuid import uuid4

import numpy as np
from numba import njit

Function = TypeVar("Function", bound=Callable[..., Any])
Record = TypeVar("Record", bound=tuple[Any, ...])


# Kernels allocate nothing, so they can do without numba's atomic reference counts.
_compile = partial(njit, error_model="numpy", _nrt=False)


def kernel(function: Function) -> Function:
    compiled = _compile(nogil=True)(function)
    try:
        compiled.enable_caching()
    except RuntimeError:  # neither the installation nor the home folder can be written
        return cast(Function, compiled)
    # Numba numbers a kernel's cached versions from 1, so two processes that compile different
    # ones at once can each be handed the other's. It offers no public way to name them.
    files = compiled._cache._cache_file
    files._data_name = lambda _: files._data_name_pattern.format(number=uuid4().int >> 64)
    return cast(Function, compiled)


def inline(function: Function) -> Function:
    """A helper that is only called from kernels and becomes part of them."""
    compiler = _compile(forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True)
    return cast(Function, compiler(function))


def frozen(array: np.ndarray) -> np.ndarray:
    """A read-only view. Numba compiles anew for writable input, so kernels get only these."""
    view = np.ascontiguousarray(array).view()
    view.setflags(write=False)
    return view


def all_frozen(record: Record) -> Record:
    """A named tuple with each of its arrays frozen."""
    fields = (frozen(each) if isinstance(each, np.ndarray) else each for each in record)
    return type(record)(*fields)
