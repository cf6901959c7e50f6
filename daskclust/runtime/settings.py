"""Settings that decide how a computation runs. None of them changes a valid result."""

import re
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Annotated, Any

from dask.utils import parse_bytes
from pydantic import BeforeValidator, PlainValidator, ValidationInfo

from daskclust.locations import is_remote
from daskclust.runtime import context
from daskclust.validation import AS_TEXT, Count, Section, build, from_file_folder

# A `Path` that is made of a URL keeps one slash. One letter is a drive.
_BROKEN_URL = re.compile(r"[a-z][a-z0-9+]+(:/(?!/)|::)", re.IGNORECASE)


def _bytes(size: Any) -> int:
    try:
        if re.search(r"\d", str(size)) and (n_bytes := int(parse_bytes(size))) > 0:
            return n_bytes
    except ValueError, AttributeError, IndexError, OverflowError:
        pass
    raise ValueError("Input should be a size, such as 4GiB or 500MB")


def _folder(place: Any, info: ValidationInfo) -> Path:
    if _BROKEN_URL.match(str(place)):
        raise ValueError("Input should be a folder, or a URL as text, such as 's3://bucket/tmp'")
    if not is_remote(folder := from_file_folder(place, info)) and folder.is_file():
        raise ValueError(f"Input should be a folder, but {folder} is a file")
    return folder


ByteSize = Annotated[int, BeforeValidator(_bytes, json_schema_input_type=str | int)]
Folder = Annotated[Path, PlainValidator(_folder, json_schema_input_type=str), AS_TEXT]


class Settings(Section):
    """None stands for the default."""

    memory: ByteSize | None = None
    workers: Count | None = None
    scratch: Folder | None = None
    resume: bool | None = None


class _Change:
    """New values of some settings. They hold at once; `with` confines them to its block."""

    def __init__(self, values: dict[str, Any]) -> None:
        self.values, self._scope = values, context.current().settings or _in_process
        self._scope.append(self)

    def __enter__(self) -> None:
        if self in self._scope:
            self._scope.remove(self)
        self._block = context.changed(settings=[*(context.current().settings or []), self])
        self._block.__enter__()

    def __exit__(self, *_: object) -> None:
        self._block.__exit__(None, None, None)


# The changes outside any `with` block, oldest first. They are not part of the context, because
# that reaches no other thread, and may end with a notebook's cell.
_in_process: list[_Change] = []
_DEFAULTS = Settings()


def current_settings() -> Settings:
    changes = [*_in_process, *(context.current().settings or [])]
    values = {key: value for change in changes for key, value in change.values.items()}
    return _DEFAULTS.model_copy(update=values) if values else _DEFAULTS


def configure(**changes: Any) -> AbstractContextManager[None]:
    """Set the memory budget, the number of threads, the scratch location, or checkpoints.

    A plain call holds for the whole process from then on. In a `with` statement, the settings
    hold for that thread until the block ends. None restores a default.

    Parameters
    ----------
    memory : int or str, such as "4GiB"
        The budget of this process. The default is half of the available memory, or 80% of a
        batch job's.
    workers : int
        Threads to use when no `distributed.Client` is active. The default is Dask's
        ``num_workers`` if that is set, and else one per core.
    scratch : path or URL
        For temporary arrays: a folder, or an fsspec URL such as ``s3://bucket/tmp``. The default
        is the system's temporary folder.
    resume : bool
        Keep checkpoints in `scratch` during each fit. If one is cut off, the same fit of the same
        input goes on from there. It needs a whole number as `random_state`.

    Returns
    -------
    context manager
        It restores the former settings on exit.

    Raises
    ------
    InputError
        If a key is unknown or a value is not valid. Nothing is changed then.

    Examples
    --------
    >>> import daskclust
    >>> _ = daskclust.configure(memory="4GiB")
    >>> with daskclust.configure(workers=1):
    ...     model = daskclust.KMeans(2).fit([[0.0], [0.1], [5.0], [5.1]])
    >>> _ = daskclust.configure(memory=None)
    """
    checked = build(Settings, changes)
    return _Change({key: getattr(checked, key) for key in changes})
