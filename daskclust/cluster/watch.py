"""Makes sure that workers come, that they can do the work, and that a run never waits for ever."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import uuid4

from distributed import Client

from daskclust import __version__
from daskclust.errors import ClusterError, InputError
from daskclust.locations import absolute, is_remote
from daskclust.runtime import progress

Diagnose = Callable[[], str | None]

LOOK_SECONDS, DIAGNOSE_SECONDS = 0.2, 5
# A shared file system may show a new file to other machines only after a while.
VISIBLE_SECONDS = 5


@contextmanager
def watching(
    client: Client,
    patience: float,
    scratch: Path,
    shared: Sequence[Path],
    diagnose: Diagnose | None,
) -> Iterator[None]:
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
        _require_ready(client, scratch, shared)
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


def _require_ready(client: Client, scratch: Path, shared: Sequence[Path]) -> None:
    scratch.mkdir(parents=True, exist_ok=True)
    (token := scratch / f"token-{uuid4().hex}").touch()
    paths = {str(absolute(path)): str(path) for path in shared if not is_remote(path)}
    paths[str(token.resolve())] = f"the scratch folder {scratch.parent}"
    seconds = VISIBLE_SECONDS

    # A closure travels as code, so it also runs where daskclust is not installed.
    def inspect() -> tuple[str | None, list[str]]:
        try:
            version = __import__("daskclust").__version__
        except ImportError:
            version = None
        deadline = time.monotonic() + seconds
        while (
            unseen := [p for p in paths if not Path(p).exists()]
        ) and time.monotonic() < deadline:
            time.sleep(0.2)
        return version, unseen

    findings = client.run(inspect, on_error="ignore")
    token.unlink()
    for address, (version, unseen) in findings.items():
        if version != __version__:
            has = f"has daskclust {version}" if version else "lacks daskclust"
            raise InputError(f"The worker at {address} {has}. Install version {__version__} there.")
        if unseen:
            raise InputError(
                f"The worker at {address} cannot see {paths[unseen[0]]}. Input, output and scratch "
                "must be on a file system that all machines share, under the same paths."
            )
