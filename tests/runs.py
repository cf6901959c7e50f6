"""Runs of the command line in processes of their own, to disturb and to watch."""

import socket
import ssl
import sys
import time
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException
from pathlib import Path

import numpy as np
import psutil
import pytest
from distributed import Client
from samples import read_zarr, save_zarr

from daskclust.results.status import read_status

COMMAND = [sys.executable, "-m", "daskclust"]
STEPS = ("gmm", "legclust")
PAGES = "/health /metrics /json/identity.json /info/main/logs.html /api/v1/ /proxy/1/a/b /status"


def write_workflow(folder, n_rows=40_000, passes=40):
    """Both methods on overlapping clusters, whose labels show any change in the fit."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, 3)) + 3 * np.eye(3)[rng.integers(3, size=n_rows)]
    save_zarr(folder / "x.zarr", X, chunks=(n_rows // 16, 3))
    (folder / "flow.yaml").write_text(f"""
input: x.zarr
preprocess: {{standardize: true}}
steps:
  - {{method: gmm, n_components: 4, tol: 0, max_iter: {passes}}}
  - {{method: legclust, n_clusters: 5}}
output: {{report: false}}
""")
    return folder / "flow.yaml"


def start(*arguments, **options):
    return psutil.Popen([*COMMAND, *map(str, arguments)], text=True, **options)


def read_until(driver, title):
    """The log of a run up to a stage. Unlike its status, it is never stale and skips nothing."""
    log = ""
    while not log.endswith(f" {title}\n"):
        log += (line := driver.stderr.readline())
        assert line, f"The run ended with code {driver.wait()} before {title!r}:\n{log}"
    return log


def wait_until(condition, seconds=120):
    deadline = (asked := time.monotonic()) + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        # A costly question must not take the cores from what it waits for.
        time.sleep(0.005 + min(2 * (time.monotonic() - asked), 0.5))
        asked = time.monotonic()
    return found


def reaches(folder, title):
    status = read_status(Path(folder))
    return status and status.state == "running" and status.reached.title.startswith(title)


def workers_of(driver):
    workers = []
    with suppress(psutil.NoSuchProcess):
        for child in driver.children():
            with suppress(psutil.NoSuchProcess):  # one that has just ended has no command
                workers += [child] if "spawn_main" in " ".join(child.cmdline()) else []
    return workers


def listening(processes):
    return {
        (each.laddr.ip, each.laddr.port)
        for process in processes
        for each in process.net_connections()
        if each.status == psutil.CONN_LISTEN
    }


def assert_private(processes, n_servers):
    """Every port is on loopback, and either asks for a key or serves no page."""
    ports = listening(processes)
    assert {ip for ip, _ in ports} == {"127.0.0.1"}
    encrypted = [address for address in ports if not http_status(address, "/")]
    assert len(encrypted) == n_servers
    for address in ports.difference(encrypted):
        assert {http_status(address, page) for page in PAGES.split()} == {404}
    keyless = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    keyless.check_hostname, keyless.verify_mode = False, ssl.CERT_NONE
    for address in encrypted:
        with (
            pytest.raises((ssl.SSLError, ConnectionError)),
            keyless.wrap_socket(
                socket.create_connection(address, 10), suppress_ragged_eofs=False
            ) as line,
        ):
            line.recv(1)
    with pytest.raises(OSError, match=r"Timed out|reset|closed"):
        Client("tcp://{}:{}".format(*encrypted[0]), timeout=0.5)


def http_status(address, page):
    with suppress(OSError, HTTPException), closing(HTTPConnection(*address, timeout=10)) as line:
        line.request("GET", page)
        return line.getresponse().status
    return None


def assert_same_labels(found, expected):
    for step in STEPS:
        np.testing.assert_array_equal(
            *(read_zarr(f"{each}/{step}/labels.zarr") for each in (found, expected))
        )
