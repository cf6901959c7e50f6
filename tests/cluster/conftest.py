from contextlib import suppress

import psutil
import pytest
from click.testing import CliRunner
from runs import write_workflow

from daskclust.cli.commands import cli


@pytest.fixture(autouse=True)
def no_run_outlives_its_test():
    yield
    for child in psutil.Process().children():
        with suppress(psutil.NoSuchProcess):
            if "daskclust" in child.cmdline():
                child.terminate()


@pytest.fixture(scope="package")
def flow(tmp_path_factory):
    """A workflow, with the result of an undisturbed run on threads in `laptop` beside it."""
    path = write_workflow(tmp_path_factory.mktemp("it's a flow"))
    result = CliRunner().invoke(cli, ["run", str(path), "-o", str(path.with_name("laptop"))])
    assert result.exit_code == 0, result.output
    return path
