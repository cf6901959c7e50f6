"""What the terminal shows: progress on standard error, plans and results on standard output."""

import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import click
from dask.utils import format_bytes
from rich import progress as bars
from rich.console import Console

from daskclust.runtime.progress import Progress, listening
from daskclust.workflow.plan import StepPlan

SECONDS_BETWEEN_LINES = 10
MOST_LISTED = 20


@contextmanager
def showing_progress() -> Iterator[None]:
    """A bar on a terminal, and plain lines in a log."""
    if not sys.stderr.isatty():
        with listening(_PlainLines()):
            yield
        return
    columns = (bars.TextColumn("{task.description}", markup=False), bars.BarColumn())
    console = Console(stderr=True)
    with bars.Progress(*columns, bars.TimeElapsedColumn(), console=console, transient=True) as bar:
        task = bar.add_task("starting", total=None)

        def show(event: Progress) -> None:
            # A bar that reaches its total would stop its clock.
            share = min(event.done / max(event.total, 1), 0.999)
            bar.update(task, description=_title(event), completed=share, total=1)

        with listening(show):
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
            count = f" ({event.done} of {event.total} tasks)" if event.total else ""
            click.echo(f"{time.strftime('%H:%M:%S')} {_title(event)}{count}", err=True)


def _title(event: Progress) -> str:
    return ": ".join(filter(None, (event.step, event.stage, event.detail)))


def show_plan(plan: StepPlan) -> None:
    passes = "kept in memory" if plan.stays_in_memory else "read again on each pass"
    click.echo(f"{plan.title}:")
    click.echo(f"  rows     {plan.n_rows:,}, {passes}")
    click.echo(f"  columns  {len(plan.columns):,}: {_listed(plan.columns)}")
    click.echo(f"  blocks   {plan.n_blocks:,}, {plan.workers} at a time")
    click.echo(f"  memory   about {format_bytes(plan.memory)} of {format_bytes(plan.budget)}")
    if plan.scratch:
        click.echo(f"  scratch  about {format_bytes(plan.scratch)}")


def show_summary(title: str, summary: dict[str, Any]) -> None:
    sizes, scores = [f"{size:,}" for size in summary["cluster_sizes"]], summary["scores"]
    click.echo(f"{title}: {len(sizes):,} cluster{'s' * (len(sizes) != 1)}")
    click.echo(f"  rows     {summary['n_rows']:,}")
    if summary["input"]:
        click.echo(f"  columns  {_listed(summary['input']['columns'])}")
    click.echo(f"  sizes    {_listed(sizes, '  ')}")
    if summary["rows_without_cluster"]:
        click.echo(f"  label -1 {summary['rows_without_cluster']:,}")
    if len(tried := scores.get("candidates", ())) > 1:
        click.echo(f"  chosen   {scores['covariance_type']} covariances, among {len(tried)} models")
    if scores.get("recall"):
        click.echo(f"  search   approximate, with {scores['recall']:.1%} of the true neighbours")
    if others := [count for count in scores.get("cluster_counts", ()) if count != len(sizes)]:
        click.echo(f"  also     {_listed(others)} clusters are plausible (daskclust cut)")
    for message in summary["warnings"]:
        click.echo(f"Warning: {message}", err=True)


def _listed(items: Sequence[Any], separator: str = ", ") -> str:
    # Column names come from files, and must not act as terminal commands.
    shown = [text if text.isprintable() else repr(text) for text in map(str, items[:MOST_LISTED])]
    rest = len(items) - len(shown)
    return separator.join(shown) + (f" and {rest:,} more" if rest else "")
