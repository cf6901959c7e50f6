"""Makes sure that workers come, that they can do the work, and that a run never waits for ever."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from distributed import Client

from daskclust import __version__
from daskclust.errors import ClusterError, InputError
from daskclust.runtime import progress

Diagnose = Callable[[], str | None]

LOOK_SECONDS, DIAGNOSE_SECONDS = 0.2, 5


@contextmanager
def watching(client: Client, patience: float, diagnose: Diagnose | None) -> Iterator[None]:
    ended, reasons = threading.Event(), []

    def watch() -> None:
        with suppress(Exception):  # the client fails by itself when the scheduler is gone
            while not ended.wait(DIAGNOSE_SECONDS / 5):
                if reason := _await_worker(client, patience, diagnose, ended):
                    reasons.append(reason)
                    client.close()  # which fails whatever is waiting for a task

    with progress.stage("waiting for workers"):
        if reason := _await_worker(client, patience, diagnose, ended):
            raise ClusterError(reason)
        _require_same_version(client)
    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    except Exception as error:
        if reasons or client.status != "running":
            raise ClusterError(reasons[0] if reasons else "The scheduler is gone.") from None
        if type(error).__module__.startswith("distributed"):
            raise ClusterError(f"The cluster failed: {error}") from None
        raise
    finally:
        ended.set()


def _await_worker(
    client: Client, patience: float, diagnose: Diagnose | None, ended: threading.Event
) -> str | None:
    """Returns why there is none."""
    started = asked = time.monotonic()
    while not client.nthreads() and not ended.wait(LOOK_SECONDS):
        progress.report()
        if time.monotonic() - started > patience:
            return f"No worker has come for {patience:g} s. Check the cluster, or raise its wait."
        if diagnose and time.monotonic() - asked > DIAGNOSE_SECONDS:
            asked = time.monotonic()
            if reason := diagnose():
                return reason
    return None


def _require_same_version(client: Client) -> None:
    # A closure travels as code, so it also runs where daskclust is not installed.
    def installed() -> str | None:
        try:
            return __import__("daskclust").__version__
        except ImportError:
            return None

    for address, version in client.run(installed, on_error="ignore").items():
        if version != __version__:
            has = f"has daskclust {version}" if version else "lacks daskclust"
            raise InputError(f"The worker at {address} {has}. Install version {__version__} there.")
