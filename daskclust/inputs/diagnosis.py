"""What an exception says about the file that was being read, if it is about the file at all."""

import errno
import traceback
from collections.abc import Iterator

from daskclust.errors import ClusterError, InputError

# These report a damaged file by built-in exceptions, which only their origin tells from our own.
_DECODERS = (
    "h5py", "zarr", "numcodecs", "pyarrow", "flowio", "python_calamine", "scipy.io", "scipy.sparse",
    "numpy.lib._format_impl", "numpy.lib.format", "numpy.lib._npyio_impl",
    "zipfile", "zlib", "_lzma", "struct",
)  # fmt: skip
_NETWORK_CLIENTS = ("aiohttp", "botocore.exceptions", "requests", "paramiko")
_MISTAKES = (TypeError, AttributeError, NameError, ImportError, AssertionError)
_TYPE_CHECKERS = ("scipy.io.matlab", "zarr.core.metadata")  # they raise those for damage too
_SCRATCH_IS_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_FORBIDDEN, _ABSENT = (401, 403), (404, 410)


def diagnose(error: Exception, kind: str) -> str | None:
    """The cause in words. None for a mistake in the program, or an error that speaks for itself."""
    if isinstance(error, InputError | ClusterError | MemoryError):
        return None
    if isinstance(error, _MISTAKES) and not _is_from(error, _TYPE_CHECKERS):
        return None
    if getattr(error, "errno", None) in _SCRATCH_IS_FULL:
        return None
    if cause := _lack_of_access(error):
        return cause
    if isinstance(error, OSError | EOFError) or _is_from(error, _DECODERS):
        return f"it is damaged, cut short or no {kind} ({_words(error)})"
    return None


def _lack_of_access(error: Exception) -> str | None:
    causes = list(_causes(error))
    for cause in causes:
        if isinstance(cause, PermissionError) or getattr(cause, "status", None) in _FORBIDDEN:
            return f"permission is denied ({_words(cause)})"
    # Over HTTP, fsspec calls any failed request a missing file.
    for cause in causes:
        if _is_failed_request(cause):
            return f"the request to its server failed ({_words(cause)})"
    if isinstance(error, FileNotFoundError):
        return f"a file does not exist ({_words(error)})"
    if "file locking flag" in str(error):  # HDF5's words, with no code to go by
        return "a file that it links to is open in this process. Close that first"
    # A damaged offset makes a seek invalid.
    if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
        return f"the system reports an error ({_words(error)})"
    return None


def _is_failed_request(error: BaseException) -> bool:
    if isinstance(error, ConnectionError | TimeoutError):
        return True
    is_from_client = type(error).__module__.startswith(_NETWORK_CLIENTS)
    return is_from_client and getattr(error, "status", None) not in _ABSENT


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__


def _is_from(error: Exception, libraries: tuple[str, ...]) -> bool:
    """By its type, or by the modules that it passed before it reached this package."""
    modules = [type(error).__module__]
    for frame, _ in reversed(list(traceback.walk_tb(error.__traceback__))):
        if (module := frame.f_globals.get("__name__", "")).startswith("daskclust."):
            break
        modules.append(module)
    return any(module.startswith(libraries) for module in modules)


def _words(error: BaseException) -> str:
    return str(error) or type(error).__name__
