"""Where a cluster that we start listens, and what it serves to those without its keys."""

import socket
from contextlib import AbstractContextManager
from typing import Any

import dask

from daskclust.cluster.config import Config

# The HTTP port cannot be turned off. Without an address, it opens on every interface.
PRIVATE_HTTP = "127.0.0.1:0"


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
