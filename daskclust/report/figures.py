"""A stored result's figures, for the page and for Python."""

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from matplotlib import style
from matplotlib.figure import Figure

from daskclust.data.permissions import barriers_of, restrict
from daskclust.errors import InputError
from daskclust.locations import SUMMARY, locate
from daskclust.report.energies import energy_panels
from daskclust.report.findings import Findings
from daskclust.report.images import image_panels
from daskclust.report.markers import marker_panels
from daskclust.report.mixtures import animate, mixture_panels
from daskclust.report.overview import overview_panels
from daskclust.report.quality import quality_panels
from daskclust.report.samples import abundance_panels
from daskclust.report.structures import structure_panels
from daskclust.report.style import SETTINGS, Panel
from daskclust.report.trees import legclust_panels
from daskclust.results.folder import read_summary, steps_of


def figures(path: str | os.PathLike[str]) -> dict[str, Figure]:
    """Draw the figures of the report in a result folder.

    Parameters
    ----------
    path : path or URL
        The output of a command or a workflow.

    Returns
    -------
    dict of str to matplotlib.figure.Figure
        With several steps, a name begins with that of its step, as in "gmm-scatter".

    Raises
    ------
    InputError
        If the folder holds no result, or only a model from `save_model`.

    Examples
    --------
    >>> import subprocess, sys
    >>> from daskclust import figures
    >>> command = "daskclust kmeans example:wine --exclude cultivar -k 3 --no-report -o wines"
    >>> _ = subprocess.run([sys.executable, "-m", *command.split()], check=True)
    >>> figures("wines")["scatter"].savefig("scatter.png")
    """
    folder = locate(path)
    return figures_of(read_steps(folder, read_summary(folder)))


def save_figures(path: Path, target: Path, ending: str) -> list[Path]:
    target.mkdir(parents=True, exist_ok=True)
    files = {target / f"{name}.{ending}": figure for name, figure in figures(path).items()}
    with styled():
        for file, figure in files.items():
            figure.savefig(_closed_like(path, file), dpi=200)
    return list(files)


def save_animation(path: Path, target: Path) -> None:
    steps = list(read_steps(path, read_summary(path)).values())
    with styled():
        animate(next((found for found in steps if found.mixture), steps[0]), target)
    _closed_like(path, target)


def _closed_like(result: Path, file: Path) -> Path:
    """Figures show the rows, so the file is made no more readable than the result."""
    file.touch()
    restrict(file, barriers_of([result / SUMMARY]))
    return file


def read_steps(folder: Path, summary: dict[str, Any]) -> dict[str, Findings]:
    if "steps" not in summary and "cluster_sizes" not in summary:
        raise InputError(
            f"{folder} holds a model alone. Label data with it first: daskclust predict."
        )
    steps = steps_of(summary).items()
    return {step["name"]: Findings(folder, folder / place, step) for place, step in steps}


def panels(found: Findings) -> list[Panel]:
    """A step that only gives names has found nothing, and so has no figures of its method."""
    of_method = [] if found.summary["method"] == "name" else [legclust_panels, mixture_panels]
    kinds = of_method[:1]
    if found.sample and len(found.drawn):
        kinds = [
            image_panels,
            structure_panels,
            marker_panels,
            overview_panels,
            energy_panels,
            abundance_panels,
            *of_method,
            quality_panels,
        ]
    return [panel for kind in kinds for panel in kind(found)]


def figures_of(steps: dict[str, Findings]) -> dict[str, Figure]:
    with styled():
        return {
            f"{name}-{panel.name}" if len(steps) > 1 else panel.name: panel.draw()
            for name, found in steps.items()
            for panel in panels(found)
        }


@contextmanager
def styled() -> Iterator[None]:
    with style.context(["default", SETTINGS]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield
