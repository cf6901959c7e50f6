"""An S3 server, and workers that have no folder in common with the driver. All is on loopback."""

import os
import socket
import subprocess
import sys
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from unittest.mock import patch

import fsspec
from distributed import LocalCluster

SECRET = "open-sesame"
UNSHARE = ["unshare", "--mount", *([] if os.geteuid() == 0 else ["--map-root-user"])]


def can_unshare():
    with suppress(OSError):
        return subprocess.run([*UNSHARE, "true"], check=False).returncode == 0
    return False


@contextmanager
def _running(command, **options):
    with subprocess.Popen(list(map(str, command)), **options) as process:
        try:
            yield process
        finally:
            process.terminate()


@contextmanager
def s3_server():
    """Gives its file system, which has the bucket `lab`. Processes started within reach it too."""
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    variables = {
        "AWS_ENDPOINT_URL": f"http://localhost:{port}",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_ACCESS_KEY_ID": "test",
        "AWS_SECRET_ACCESS_KEY": SECRET,
    }
    command = [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", port]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with _running(command, **quiet) as server, patch.dict(os.environ, variables):
        while server.poll() is None:
            with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                break
            with suppress(subprocess.TimeoutExpired):
                server.wait(0.1)
        fsspec.get_filesystem_class("s3").clear_instance_cache()  # they keep their endpoints
        (store := fsspec.filesystem("s3")).mkdir("lab")
        yield store


@contextmanager
def isolated_cluster(hidden, n_workers=2, memory="2GB", local=None):
    """Each worker sees an empty folder of its own in place of `hidden`. None hides nothing."""
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=0, **options) as cluster, ExitStack() as workers:
        worker = [sys.executable, "-m", "distributed.cli.dask_worker", cluster.scheduler_address]
        worker += ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        worker += ["--nthreads", 1, "--no-nanny", "--memory-limit", memory]
        worker += ["--local-directory", local or hidden]
        hide = [*UNSHARE, "sh", "-c", 'mount -t tmpfs tmpfs "$0" && exec "$@"', hidden]
        for _ in range(n_workers):
            command = [*hide, *worker] if hidden else worker
            workers.enter_context(_running(command, cwd=Path("/"), stderr=subprocess.DEVNULL))
        cluster.wait_for_workers(n_workers, timeout=120)
        yield cluster
