"""Finds out which storage the workers have in common with the driver."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any
from uuid import uuid4

from daskclust.errors import InputError
from daskclust.locations import absolute, is_remote, remove_file, write_whole
from daskclust.runtime.budget import active_client, current_budget

# A shared file system may show a new file to other machines only after a while.
VISIBLE_SECONDS = 2


def workers_see(paths: Sequence[Path]) -> bool:
    """Whether they find these same files, and not others of the same name."""
    if not (active_client() and paths):
        return True
    # One URL tells whether they have the network and the credentials.
    probed = [absolute(each) for each in paths if not is_remote(each)] or paths[:1]
    expected = _marks(probed)
    return all(found == expected for found in _on_workers(_marks, probed))


def workers_share(folder: Path) -> bool:
    """Whether they see what is written to this folder."""
    return not (client := active_client()) or _are_sharing(client.id, absolute(folder))


@lru_cache
def require_writable(folder: Path) -> None:
    remove_file(_new_token(folder))


@lru_cache
def _are_sharing(_client_id: str, folder: Path) -> bool:
    token = _new_token(folder)
    try:
        return all(_on_workers(_appears, token))
    finally:
        remove_file(token)


def _new_token(folder: Path) -> Path:
    try:
        write_whole(token := folder / f".daskclust-token-{uuid4().hex}", b"")
    except Exception as error:  # each file system has errors of its own
        if not is_remote(folder):
            raise
        # A library may quote the address without its scheme, where `shown` would miss a password.
        address = str(folder).partition("://")[2]
        cause = str(error).replace(f"{address.rpartition('@')[0]}@", "")
        raise InputError(f"The scratch folder {folder} cannot be written: {cause}") from None
    return token


def _on_workers(function: Callable[..., Any], *arguments: Any) -> list[Any]:
    current_budget()  # it waits for the first worker
    client = active_client()
    assert client
    return list(client.run(function, *arguments, on_error="ignore").values())


def _marks(paths: Sequence[Path]) -> list[Any] | None:
    with suppress(Exception):
        return [
            path.exists() if is_remote(path) else ((s := path.stat()).st_size, int(s.st_mtime))
            for path in paths
        ]
    return None


def _appears(token: Path) -> bool:
    deadline = time.monotonic() + VISIBLE_SECONDS
    with suppress(Exception):
        while not token.exists() and token.parent.exists() and time.monotonic() < deadline:
            time.sleep(0.1)
        return token.exists()
    return False
