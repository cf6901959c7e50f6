"""The TLS keys of a cluster that we start. By Dask's defaults, anyone could run code on it."""

import shutil
import ssl
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from distributed.security import Security

from daskclust.runtime import stopping
from daskclust.runtime.disk import writing_to

_KEY, _CERTIFICATE = "key.pem", "certificate.pem"


def _failing_alone(method: Callable[..., Any]) -> Callable[..., Any]:
    """Python leaves a system error in the thread's OpenSSL queue, where it breaks every other
    connection (https://github.com/python/cpython/issues/148594)."""

    def call(self: ssl.SSLSocket, *arguments: Any) -> Any:
        try:
            return method(self, *arguments)
        except OSError as error:
            if not isinstance(error, ssl.SSLError):  # making a connection empties the queue
                self.context.wrap_bio(ssl.MemoryBIO(), ssl.MemoryBIO(), self.server_side)
            raise

    return call


class _Socket(ssl.SSLSocket):
    do_handshake = _failing_alone(ssl.SSLSocket.do_handshake)
    read = _failing_alone(ssl.SSLSocket.read)
    send = _failing_alone(ssl.SSLSocket.send)


class Keys(Security):
    """With these, a broken connection leaves the others alone."""

    def _get_tls_context(self, tls: dict[str, Any], purpose: ssl.Purpose) -> ssl.SSLContext:
        context = super()._get_tls_context(tls, purpose)
        context.sslsocket_class = _Socket
        return context


@contextmanager
def temporary_keys(folder: Path) -> Iterator[Keys]:
    """In a new folder that only this user can enter."""
    made = Keys.temporary()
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


def stored_keys(folder: Path) -> Keys:
    files = {"key": str(folder / _KEY), "cert": str(folder / _CERTIFICATE)}
    roles = ("client", "scheduler", "worker")
    return Keys(
        require_encryption=True,
        tls_ca_file=files["cert"],
        **{f"tls_{role}_{kind}": file for role in roles for kind, file in files.items()},
    )
