"""Keeps others out of a cluster that we start. By Dask's defaults, anyone could run code on it."""

import shutil
import socket
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import dask
from distributed.security import Security

from daskclust.cluster.config import Config
from daskclust.runtime import stopping
from daskclust.runtime.disk import writing_to

# The HTTP port cannot be turned off. Without an address, it opens on every interface.
PRIVATE_HTTP = "127.0.0.1:0"
_KEY, _CERTIFICATE = "key.pem", "certificate.pem"


def without_http_pages(dashboard: bool = False) -> AbstractContextManager[Any]:
    """Servers that start in this block serve no logs, API or proxy, as HTTP asks for no key."""
    roles = ["worker"] if dashboard else ["worker", "scheduler"]
    return dask.config.set({f"distributed.{role}.http.routes": [] for role in roles})


def scheduler_http(config: Config) -> dict[str, Any]:
    return {
        "dashboard": bool(config.dashboard),
        "dashboard_address": config.dashboard or PRIVATE_HTTP,
    }


def scheduler_options(config: Config) -> dict[str, Any]:
    place = {"interface": config.interface} if config.interface else {"host": socket.gethostname()}
    return {**scheduler_http(config), **place, "protocol": "tls://", "port": 0}


@contextmanager
def temporary_keys(folder: Path) -> Iterator[Security]:
    """In a new folder that only this user can enter."""
    made = Security.temporary()
    remove = partial(shutil.rmtree, folder, ignore_errors=True)
    remove()
    folder.mkdir(mode=0o700, parents=True)
    try:
        with writing_to(folder):
            (folder / _KEY).write_text(made.tls_worker_key)
            (folder / _CERTIFICATE).write_text(made.tls_worker_cert)
        with stopping.on_stop(remove):
            yield stored_keys(folder)
    finally:
        remove()


def stored_keys(folder: Path) -> Security:
    files = {"key": str(folder / _KEY), "cert": str(folder / _CERTIFICATE)}
    roles = ("client", "scheduler", "worker")
    return Security(
        require_encryption=True,
        tls_ca_file=files["cert"],
        **{f"tls_{role}_{kind}": file for role in roles for kind, file in files.items()},
    )
