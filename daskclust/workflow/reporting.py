"""Adds the report to a result. Matplotlib is imported only here, and only when it is needed."""

from importlib import import_module
from pathlib import Path
from typing import Any

from daskclust.errors import shown
from daskclust.results.folder import REPORT, read_summary
from daskclust.results.remote import result_folder
from daskclust.runtime import progress


def add_report(staging: Path, summary: dict[str, Any], home: Path) -> None:
    """A failure to draw becomes a warning, because the result is worth more than its page."""
    try:
        with progress.stage("report"):
            (staging / REPORT).write_bytes(_page(staging, summary, home))
    except Exception as error:
        (staging / REPORT).unlink(missing_ok=True)
        message = f"The report could not be drawn ({error!r}). The result is whole."
        summary.setdefault("warnings", []).append(shown(message))


def redraw_report(folder: Path) -> None:
    result_folder(folder, [REPORT]).add(REPORT, _page(folder, read_summary(folder), folder))


def _page(folder: Path, summary: dict[str, Any], home: Path) -> bytes:
    page = import_module("daskclust.report.page").render_page(folder, summary, shown(home))
    return page.encode(errors="replace")
