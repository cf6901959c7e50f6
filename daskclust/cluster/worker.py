"""A worker of a cluster that we start. dask-jobqueue runs this module in each job."""

import asyncio
import os
from pathlib import Path
from typing import Any

import click
import dask
from distributed import Worker
from distributed.comm import get_address_host_port
from distributed.utils import get_ip

from daskclust.cluster.keys import stored_keys
from daskclust.cluster.network import PRIVATE_HTTP, without_http_pages
from daskclust.runtime.blas import one_blas_thread

KEYS_VARIABLE = "DASKCLUST_KEYS"
# Tasks are sized to fit already. On the smallest workers, Dask would count the code of the
# libraries as well, and pause them for good.
NO_MEMORY_POLICING = {
    f"distributed.worker.memory.{action}": False
    for action in ("target", "spill", "pause", "terminate")
}


def serve(address: str, keys: Path, **options: Any) -> None:
    """Until the scheduler is gone."""

    if not options.get("interface"):  # it would listen on all of them
        options["host"] = get_ip(*get_address_host_port(address))
    options["protocol"] = "tls"

    async def work() -> None:
        private = {"security": stored_keys(keys), "dashboard_address": PRIVATE_HTTP}
        async with Worker(address, **private, **options) as worker:
            await worker.finished()

    with dask.config.set(NO_MEMORY_POLICING), without_http_pages(), one_blas_thread():
        asyncio.run(work())


@click.command()
@click.argument("address")
@click.option("--name", type=lambda name: int(name) if name.isdecimal() else name)
@click.option("--nthreads", type=int)
@click.option("--memory-limit")
@click.option("--death-timeout", type=float)
@click.option("--local-directory")
@click.option("--interface")
@click.option("--protocol")
def main(address: str, **options: Any) -> None:
    serve(address, Path(os.environ[KEYS_VARIABLE]), **options)


if __name__ == "__main__":
    main()
