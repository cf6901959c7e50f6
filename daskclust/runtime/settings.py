"""Settings that decide how a computation runs. None of them changes a valid result."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Annotated, Any

from dask.utils import parse_bytes
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field


def _bytes(size: Any) -> int:
    try:
        return int(parse_bytes(size))
    except (ValueError, AttributeError, IndexError, OverflowError):
        raise ValueError("Input should be a size, such as 4GiB or 500MB") from None


ByteSize = Annotated[int, BeforeValidator(_bytes, json_schema_input_type=str | int)]


class Settings(BaseModel):
    """None stands for the default."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    memory: ByteSize | None = None
    workers: int | None = Field(default=None, ge=1, strict=True)
    scratch: Path | None = None


_DEFAULTS = Settings()
_active: ContextVar[Settings] = ContextVar("settings", default=_DEFAULTS)


def current_settings() -> Settings:
    return _active.get()


@contextmanager
def configure(**changes: Any) -> Iterator[None]:
    """Change settings inside a `with` block.

    Parameters
    ----------
    memory : int or str, such as "4GiB"
        The budget of this process. The default is half of the available memory.
    workers : int
        Threads to use when no `distributed.Client` is active. The default is one per core.
    scratch : path
        Where temporary arrays go. The default is the system's temporary folder.
    """
    token = _active.set(Settings(**dict(current_settings()) | changes))
    try:
        yield
    finally:
        _active.reset(token)
