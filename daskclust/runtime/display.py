"""Progress on standard error, or in a notebook."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any

import click
from numba.core.event import Listener, install_listener
from rich import progress as bars
from rich.console import Console

from daskclust.errors import printable
from daskclust.runtime.context import Progress
from daskclust.runtime.progress import listening
from daskclust.runtime.stopping import on_stop

SECONDS_BETWEEN_LINES = 10


@contextmanager
def showing_progress() -> Iterator[None]:
    with install_listener("numba:compile", _CompileNotice()), _showing_stages():
        yield


class _CompileNotice(Listener):
    is_shown = False

    def on_start(self, _: Any) -> None:
        if not self.is_shown:
            self.is_shown = True
            click.echo("Compiling for this processor. Later runs skip this.", file=sys.stderr)

    def on_end(self, _: Any) -> None: ...


@contextmanager
def _showing_stages() -> Iterator[None]:
    """A bar on a terminal or in a notebook, and plain lines in a log."""
    console = Console(stderr=True)
    # In a notebook, a bar needs widgets.
    if not (find_spec("ipywidgets") if console.is_jupyter else sys.stderr.isatty()):
        with listening(_PlainLines()):
            yield
        return
    columns = (bars.TextColumn("{task.description}", markup=False), bars.BarColumn())
    with bars.Progress(*columns, bars.TimeElapsedColumn(), console=console, transient=True) as bar:
        task = bar.add_task("starting", total=None)

        def show(event: Progress) -> None:
            # A bar that reaches its total would stop its clock.
            part = min(event.done / max(event.total, 1), 0.999)
            bar.update(task, description=printable(event.title), completed=part, total=1)

        with listening(show), on_stop(bar.stop):
            yield


class _PlainLines:
    """A line when a stage starts, and now and then while it lasts."""

    def __init__(self) -> None:
        self._stage, self._shown_at = ("", ""), 0.0

    def __call__(self, event: Progress) -> None:
        now = time.monotonic()
        is_new = (event.step, event.stage) != self._stage
        if event.stage and (is_new or now - self._shown_at >= SECONDS_BETWEEN_LINES):
            self._stage, self._shown_at = (event.step, event.stage), now
            line = printable(event.title + event.tally)
            click.echo(f"{time.strftime('%H:%M:%S')} {line}", err=True)
