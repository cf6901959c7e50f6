"""A table of clusters and columns, in colour."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from daskclust.report.findings import Findings
from daskclust.report.style import FULL, new_axes, number, write_cells

MOST_LINES, MOST_WRITTEN_CELLS, MOST_WRITTEN_COLUMNS = 30, 330, 20


def draw_heat_map(
    found: Findings,
    labels: np.ndarray,
    names: Sequence[str],
    cells: tuple[np.ndarray, np.ndarray, np.ndarray],
    colors: dict[str, Any],
    ticks: dict[float, str],
) -> Figure:
    """`cells` are the levels of colour, the numbers to write, and where the colour is dark."""
    levels, numbers, is_dark = cells
    if is_turned := len(labels) > MOST_LINES:
        figure, axes = new_axes(FULL, height := max(0.26 * len(names) + 0.9, 1.8))
        axes.set_yticks(range(len(names)), names)
    else:
        is_slanted = (longest := max(map(len, names))) * len(names) > 100
        height = max(0.3 * len(labels) + 0.6 + 0.045 * longest * is_slanted, 1.8)
        figure, axes = new_axes(min(2.8 + 1.1 * len(names), FULL), height)
        angle = 40 if len(names) <= 30 else 70
        slant = {"rotation": angle, "ha": "right", "rotation_mode": "anchor"} if is_slanted else {}
        axes.set_xticks(range(len(names)), names, **slant)
    image = axes.imshow(levels.T if is_turned else levels, aspect="auto", **colors)
    found.mark_clusters(axes, "x" if is_turned else "y", labels.tolist())
    axes.spines[:].set_visible(False)
    if levels.size <= MOST_WRITTEN_CELLS and len(names) <= MOST_WRITTEN_COLUMNS and not is_turned:
        spreads = np.nan_to_num(np.fmax.reduce(numbers) - np.fmin.reduce(numbers))
        write_cells(
            axes, [list(map(number, row, spreads, strict=True)) for row in numbers], is_dark
        )
    length = min(height, 2.5)
    bar = figure.colorbar(image, shrink=length / height, anchor=(0, 1), aspect=8 * length, pad=0.02)
    bar.set_ticks(list(ticks), labels=list(ticks.values()))
    bar.ax.spines[:].set_visible(False)
    return figure
