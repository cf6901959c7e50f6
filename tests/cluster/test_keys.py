import socket
import ssl
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from daskclust.cluster.keys import temporary_keys


@contextmanager
def connection(keys):
    """Its server's end and its client's."""
    a, b = socket.socketpair()
    serving = keys.get_listen_args("scheduler")["ssl_context"]
    with ThreadPoolExecutor() as threads:
        accepted = threads.submit(serving.wrap_socket, a, server_side=True)
        client = keys.get_connection_args("worker")["ssl_context"].wrap_socket(b)
    with accepted.result() as server, client:
        yield server, client


@pytest.mark.parametrize("end", [0, 1], ids=["server", "client"])
def test_a_broken_connection_leaves_the_others_alone(tmp_path, end):
    with (
        temporary_keys(tmp_path / "keys") as keys,
        connection(keys) as (healthy, _),
        connection(keys) as broken,
    ):
        broken[1 - end].close()
        with pytest.raises(BrokenPipeError):
            broken[end].send(b"x")
        healthy.setblocking(False)
        with pytest.raises(ssl.SSLWantReadError):
            healthy.recv(1)
