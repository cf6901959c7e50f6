"""The commands. They import the library only once they run, so that help is quick."""

import gc
import sys
from importlib import import_module
from pathlib import Path
from typing import Any

import click

from daskclust import __version__
from daskclust.cli import options
from daskclust.cli.options import COUNT, EXIT_BAD_INPUT, EXIT_FAILURE, PATH
from daskclust.errors import InputError, shown
from daskclust.methods import METHODS
from daskclust.runtime.stopping import stop_on_signals


class _Commands(click.Group):
    """A method's command is built from its estimator when it is asked for."""

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        return _actions("methods").command(name) if name in METHODS else self.commands.get(name)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        click.Group(commands=self.commands).format_commands(ctx, formatter)

    def invoke(self, ctx: click.Context) -> Any:
        """Say what went wrong in a line, where the cause is outside the program."""
        try:
            return super().invoke(ctx)
        except InputError as error:
            message, code = str(error), EXIT_BAD_INPUT
        except MemoryError:
            message, code = "The machine ran out of memory. Lower --memory.", EXIT_FAILURE
        except BrokenPipeError:
            raise
        except OSError as error:
            message, code = shown(error), EXIT_FAILURE
        click.echo(f"Error: {message}", err=True)
        sys.exit(code)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__)
def cli() -> None:
    """Cluster data of any size.

    DATA is one or more files, patterns or URLs: delimited text, COLVAR, .xvg, .xlsx, FCS, Parquet,
    Zarr, .npy, HDF5, AnnData, 10x, .mat, trajectories, .smi or .sdf.
    """


for _name, _method in METHODS.items():  # these stand for them in the list of commands
    cli.add_command(click.Command(_name, help=_method.summary))


@cli.command()
@options.workflow
@options.output(required=False)
@options.resources
def run(workflow: Path, **given: Any) -> None:
    """Run a YAML workflow."""
    _actions().run_file(workflow, **given)


@cli.command()
@options.workflow
@options.resources
def check(workflow: Path, **given: Any) -> None:
    """Validate a YAML workflow and print its plan."""
    _actions().check_file(workflow, **given)


class _Submit(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """The job runs `daskclust run` with these very arguments."""
        ctx.meta["arguments"] = [each for each in args if each != "--dry-run"]
        return super().parse_args(ctx, args)


@cli.command(cls=_Submit)
@options.workflow
@click.option("--dry-run", is_flag=True, help="Print the job script instead.")
@options.output(required=False)
@options.resources
@click.pass_context
def submit(context: click.Context, /, workflow: Path, **given: Any) -> None:
    """Run a YAML workflow as a batch job, and print the job's id."""
    _actions("batch").submit_file(workflow, context.meta["arguments"], **given)


@cli.command()
@click.argument("path", metavar="DIR")
@click.option("--config", type=PATH, metavar="FILE", help="That of the run, if DIR is a URL.")
def status(**given: Any) -> None:
    """Show how the run into DIR is doing, or how it ended."""
    sys.exit(_actions("batch").status(**given))


@cli.command()
@options.data
@options.weights
@options.preprocessing
def inspect(**given: Any) -> None:
    """Show which columns a run would use, and what it would do to them."""
    _actions().inspect(**given)


@cli.command()
@click.argument("model", metavar="MODEL_DIR")
@options.data
@click.option(
    "--missing",
    type=click.Choice(["error", "drop", "marginalize"]),
    help="What to do with rows that lack a value. [default: as in the fit]",
)
@options.weights
@click.option("--noise", is_flag=True, help="Label -1 what lies outside what the model has seen.")
@click.option("--probabilities", is_flag=True, help="Also write probabilities.zarr.")
@click.option("--densities", is_flag=True, help="Also write log_densities.zarr.")
@options.output(required=True)
@options.resources
def predict(**given: Any) -> None:
    """Label new data with a stored model."""
    _actions().run_step("predict", **given)


@cli.command()
@click.argument("model", metavar="MODEL_DIR")
@click.option("-k", "n_clusters", type=COUNT, metavar="K", help="Clusters.")
@click.option("--resolution", type=float, metavar="R", help="Instead of -k. Higher is finer.")
@options.sweep
@options.weights
@options.output(required=True)
@options.resources
def cut(**given: Any) -> None:
    """Cut a stored LEGClust result or mixture at another count or resolution."""
    _actions().run_step("cut", **given)


@cli.command()
@click.argument("model", metavar="DIR")
@click.argument("names", metavar="NAMES.csv")
@options.weights
@options.output(required=True)
@options.resources
def name(**given: Any) -> None:
    """Name a result's clusters from a table of cluster,name. Equal names merge."""
    _actions().run_step("name", **given)


@cli.command()
@click.argument("path", metavar="DIR")
@click.option("--figures", type=PATH, metavar="FOLDER", help="Also save each figure there.")
@click.option(
    "--format", "ending", type=click.Choice(["png", "svg"]), help="Of those. [default: png]"
)
@click.option("--animate", type=PATH, metavar="FILE.gif", help="Also animate EM on 2-D data.")
def report(**given: Any) -> None:
    """Draw the report of a result again."""
    _actions().report(**given)


@cli.command()
@click.argument("kind", type=click.Choice(["workflow", "config"]))
def schema(kind: str) -> None:
    """Print the JSON Schema of workflow or config files, for editors."""
    _actions().schema(kind)


def _actions(module: str = "actions") -> Any:
    """Imports leave no garbage, yet looking for it among their objects would cost a second."""
    gc.disable()
    actions = import_module(f"daskclust.cli.{module}")
    gc.freeze()
    gc.enable()
    return actions


def main() -> None:
    stop_on_signals()
    cli(prog_name="daskclust")
