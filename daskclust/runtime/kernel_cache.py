"""Numba's disk cache for a kernel, made to follow everything that is compiled into it.

By itself, numba looks at the kernel's own file only. Here a kernel is also filed under a digest of
what its module imports: the source of other modules with compiled code, the values of constants,
and the fields of named tuples. Numba also leaves out the bounds checks and the optimisation level.
It offers no public way to add any of these, so tests/test_compilation.py pins its private names.
"""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from numbers import Number
from pathlib import Path
from types import ModuleType
from typing import Any
from uuid import uuid4

import numpy as np
from numba import config
from numba.core.caching import FunctionCache

_digests: dict[str, str] = {}  # by the name of each module with compiled code
_specs: dict[str, Any] = {}  # a module that is reloaded gets a new one


def note_module(namespace: dict[str, Any]) -> None:
    """Take a module's digest while it is imported, as its file may be edited afterwards."""
    name, spec = namespace["__name__"], namespace["__spec__"]
    if name not in _specs or _specs[name] is not spec:
        _specs[name] = spec
        values = (value for key, value in namespace.items() if not key.startswith("__"))
        described = "\n".join(filter(None, map(_described, values))).encode()
        source = Path(namespace["__file__"]).read_bytes()
        _digests[name] = hashlib.sha256(source + described).hexdigest()


def _described(value: Any) -> str:
    """What the compiler would take from a global variable."""
    if isinstance(value, Number | str | np.generic | np.dtype):
        return repr(value)
    if isinstance(value, np.ndarray):
        return repr(value.tolist())
    if isinstance(value, tuple):
        return repr(list(map(_described, value)))
    home = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", "")
    if isinstance(value, ModuleType) and home.startswith("daskclust."):
        note_module(vars(value))  # a kernel may read any of its constants
    return _digests.get(home, "") + ",".join(getattr(value, "_fields", ()))


class KernelCache(FunctionCache):
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._digest = _digests[function.__module__]
        # Numba numbers a kernel's cached versions from 1, so two processes that compile different
        # ones at once can each be handed the other's.
        files = self._cache_file
        files._data_name = lambda _: files._data_name_pattern.format(number=uuid4().int >> 64)

    def _index_key(self, signature: Any, codegen: Any) -> tuple[Any, ...]:
        return (
            *super()._index_key(signature, codegen),
            self._digest,
            config.BOUNDSCHECK,
            int(config.OPT),
        )

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):  # a full home folder only means compiling again next time
            super().save_overload(signature, compiled)
