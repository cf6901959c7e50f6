"""What the terminal shows of inputs, plans and results."""

import time
from collections.abc import Sequence
from typing import Any

import click
from dask.utils import format_bytes, format_time

from daskclust.errors import printable
from daskclust.results.shares import Shares
from daskclust.results.status import Status
from daskclust.workflow.plan import StepPlan

MOST_LISTED, MOST_CLUSTERS, BAR_WIDTH = 20, 16, 24


def show_input(description: dict[str, Any], in_full: bool = False) -> None:
    most = 50 * MOST_LISTED if in_full else MOST_LISTED
    files, columns = description["files"], description["columns"]
    click.echo(f"input: {_listed(files, most // 5)}")
    _line("columns", f"{len(columns):,}: {_listed(columns, most)}")
    for reason, names in description["left_out"].items():
        _line("left out", f"{_listed(names, most)} ({reason})")
    for action, names in description["preprocessing"].items():
        _line("applied", f"{action} to {_listed(names, most)}" if names else action)
    if chosen := description["chosen_rows"]:
        _line("rows", " and ".join(chosen))
    for note in description["notes"]:
        _line("note", note)


def show_plan(plan: StepPlan) -> None:
    passes = "kept in memory" if plan.stays_in_memory else "read again on each pass"
    click.echo(f"{plan.title}:")
    _line("rows", f"{plan.n_rows:,} of {plan.n_columns:,} values, {passes}")
    _line("blocks", f"{plan.n_blocks:,}, {plan.workers} at a time")
    _line("memory", f"about {format_bytes(plan.memory)} of {format_bytes(plan.budget)}")
    if plan.scratch:
        _line("scratch", f"about {format_bytes(plan.scratch)}")


def show_status(status: Status) -> None:
    click.echo(status.state)
    age = format_time(max(time.time() - status.updated, 1))
    for title, text in (
        ("stage", status.reached.title + status.reached.tally),
        ("cause", status.message),
        ("job", status.job),
        ("where", status.place),
        ("updated", f"{age} ago"),
    ):
        if text:
            _line(title, text)


def show_result(summary: dict[str, Any], folder: str) -> None:
    swept = {row["step"] for row in summary.get("sweep", ())}
    for title, step in summary.get("steps", {"": summary}).items():
        if title in summary.get("kept", ()):
            click.echo(f"{title}: unchanged, and not run again")
        elif title not in swept:
            _show_step(step)
        _show_warnings(step["warnings"])
    _show_sweep(summary.get("sweep", ()))
    for pair in (each for each in summary.get("agreement", ()) if each["steps"][0] not in swept):
        click.echo(f"{' and '.join(pair['steps'])} agree with an ARI of {pair['ari']:.2f}")
    _show_warnings(summary.get("warnings", ()) if "steps" in summary else ())
    entries = dict.fromkeys("".join(name.partition("/")[:2]) for name in summary["files"])
    click.echo(f"Wrote {printable(folder)}: {_listed([*entries, 'summary.json'], MOST_LISTED)}")


def _show_step(summary: dict[str, Any]) -> None:
    sizes, scores, n_rows = summary["cluster_sizes"], summary["scores"], summary["n_rows"]
    click.echo(
        f"{summary['name']}: {len(sizes):,} cluster{'s' * (len(sizes) != 1)} in {n_rows:,} rows"
    )
    if skipped := summary.get("rows_skipped"):
        _line("left out", f"{skipped:,} rows, which have the label -1")
    _show_shares(Shares.of(summary), _captions(summary))
    if len(tried := scores.get("candidates", ())) > 1:
        _line("chosen", f"{scores['covariance_type']} covariances, among {len(tried)} models")
    if (n_components := len(scores.get("cluster_of_component", ()))) > len(sizes):
        _line("merged", f"from {n_components} components (daskclust cut gives other counts)")
    if scores.get("recall"):
        _line("search", f"approximate, with {scores['recall']:.1%} of the true neighbours")
    if others := [count for count in scores.get("cluster_counts", ()) if int(count) != len(sizes)]:
        _line("also", f"{_listed(others, MOST_LISTED)} clusters are plausible (daskclust cut)")
    if truth := summary.get("truth"):
        _line("truth", f"ARI {truth['ari']:.3f} against {truth['column']}")
    for remark in summary.get("remarks", ()):
        _line("note", remark)


def _show_warnings(messages: Sequence[str]) -> None:
    for message in messages:
        click.echo(f"Warning: {printable(message)}", err=True)


def _show_sweep(rows: Sequence[dict[str, Any]]) -> None:
    keys = list(dict.fromkeys(key for row in rows for key in row))
    lines = [keys, *([_cell(row.get(key)) for key in keys] for row in rows)] if rows else []
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        click.echo("  ".join(map(str.ljust, line, widths, strict=True)).rstrip())


def _cell(value: Any) -> str:
    return f"{value:.4g}" if isinstance(value, float) else printable("" if value is None else value)


def _captions(summary: dict[str, Any]) -> list[str]:
    """For each cluster, its name and its free energy, as far as it has them."""
    captions = [
        printable(name) for name in summary.get("cluster_names", [""] * summary["n_clusters"])
    ]
    for label, (energy, error) in enumerate(summary.get("free_energies", ())):
        if energy is not None:
            captions[label] += f"  {energy:.2f} +- {error:.2f} {summary['thermal_energy'][1]}"
    return [*map(str.strip, captions), ""]


def _show_shares(found: Shares, captions: Sequence[str]) -> None:
    sizes, shares, is_weighted = found
    n_clusters, width = len(sizes) - 1, max(len(f"{sum(sizes):,}"), len("rows"))
    if is_weighted:
        click.echo(f"  cluster  {'rows':>{width}}  weighted share")
    labels = sorted(sorted(range(n_clusters), key=lambda label: -shares[label])[:MOST_CLUSTERS])
    for label in [*labels, -1] if sizes[-1] else labels:
        bar = "#" * round(BAR_WIDTH * shares[label] / max(shares))
        counted = f"{label:>7}  {sizes[label]:>{width},}  {shares[label]:6.1%}"
        click.echo(f"  {counted}  {bar:{BAR_WIDTH}}  {captions[label]}".rstrip())
    if n_clusters > MOST_CLUSTERS:
        click.echo(f"  and {n_clusters - MOST_CLUSTERS:,} smaller ones")


def _line(title: str, text: str) -> None:
    click.echo(f"  {title:9}{printable(text)}")


def _listed(items: Sequence[Any], most: int) -> str:
    rest = len(items) - most
    return printable(", ".join(map(str, items[:most]))) + (
        f" and {rest:,} more" if rest > 0 else ""
    )
