"""Adds the report to a result. Matplotlib is imported only here, and only when it is needed."""

from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from daskclust.errors import InputError, shown
from daskclust.results.embedding import write_embedding
from daskclust.results.folder import REPORT, read_summary
from daskclust.results.remote import result_folder
from daskclust.runtime import progress
from daskclust.workflow.sections import Output


def require_drawable(output: Output) -> None:
    if output.embedding == "umap" and not find_spec("umap"):
        raise InputError("--embedding umap needs an extra: pip install 'daskclust[umap]'.")


def add_report(staging: Path, summary: dict[str, Any], output: Output) -> None:
    """A failure to draw becomes a warning, because the result is worth more than its page."""
    try:
        if output.embedding == "umap":
            with progress.stage("embedding"):
                write_embedding(staging, summary)
        if output.report:
            with progress.stage("report"):
                (staging / REPORT).write_bytes(_page(staging, summary, output.folder))
    except Exception as error:
        (staging / REPORT).unlink(missing_ok=True)
        message = f"The report could not be drawn ({error!r}). The result is whole."
        summary.setdefault("warnings", []).append(shown(message))


def redraw_report(folder: Path) -> None:
    result_folder(folder, [REPORT]).add(REPORT, _page(folder, read_summary(folder), folder))


def _page(folder: Path, summary: dict[str, Any], home: Path) -> bytes:
    page = import_module("daskclust.report.page").render_page(folder, summary, shown(home))
    return page.encode(errors="replace")
