import os

import pytest
from click.testing import CliRunner
from fsspec.implementations.memory import MemoryFileSystem
from hypothesis import settings

from daskclust.cli.commands import cli
from daskclust.data import planning, rows, scratch
from daskclust.neighbors import cells, voronoi
from daskclust.workflow import reporting

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=10, database=None)
settings.load_profile("seeded")


def pytest_xdist_auto_num_workers():
    """One more than the cores, because many tests wait for servers and for other processes."""
    return os.process_cpu_count() + 1


@pytest.fixture(scope="session", autouse=True)
def small_blocks():
    """Split even the tests' few rows into several blocks and cells."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(planning, "SMALLEST_BLOCK_BYTES", 512)
        patch.setattr(planning, "CACHED_BYTES", 512)
        patch.setattr(planning, "FEWEST_CACHED_ROWS", 100)
        patch.setattr(cells, "SMALLEST_CELL_ROWS", 64)
        patch.setattr(voronoi, "SMALLEST_CELL_ROWS", 32)
        yield


@pytest.fixture(scope="session", autouse=True)
def no_cloud():
    """An S3 URL that a test has no server for must not reach the network, not even for keys."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.setenv("AWS_ENDPOINT_URL", "unset://")
        yield


@pytest.fixture(scope="session", autouse=True)
def memory_for_threads():
    """memory:// stands in for a server, but fails if one thread writes while another opens."""

    class Store(dict):
        def __iter__(self):
            return iter(tuple(self.keys()))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(MemoryFileSystem, "store", Store())
        yield


@pytest.fixture
def on_disk(monkeypatch):
    """Behave as for data larger than memory."""
    monkeypatch.setattr(rows.Rows, "fits_in_memory", lambda _: False)
    monkeypatch.setattr(scratch, "shares_memory", lambda: False)
    monkeypatch.setattr(scratch, "has_other_processes", lambda: True)


@pytest.fixture
def daskclust(tmp_path, monkeypatch, request):
    """Run a command in an empty folder, check its exit code, and return what it printed."""
    monkeypatch.chdir(tmp_path)
    if not request.node.get_closest_marker("draws"):
        monkeypatch.setattr(reporting, "_page", lambda *_: b"")

    def run(*arguments, code=0):
        result = CliRunner().invoke(cli, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result.output

    return run
