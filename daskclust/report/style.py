"""What all figures share: type, sizes, and the handling of users' text."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

INK, MUTED, PALE = "#1F2430", "#6B7280", "#9CA3AF"
HALF, FULL = 5.2, 10.6  # inches
LONGEST_NAME = 26

SETTINGS: dict[Any, Any] = {
    "font.size": 9,
    "text.color": INK,
    "text.usetex": False,
    "text.parse_math": True,
    "axes.edgecolor": MUTED,
    "axes.labelcolor": INK,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.limits": (-4, 7),
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
    "legend.frameon": False,
}


class Panel(NamedTuple):
    name: str
    section: str  # of the page. With none, only `figures` gives it
    title: str
    caption: str
    draw: Callable[[], Figure]


def new_axes(width: float = HALF, height: float = 3.2, **options: Any) -> tuple[Figure, Any]:
    figure = Figure((width, height), layout="constrained")
    return figure, figure.add_subplot(**options)


def plain(text: str, longest: int = LONGEST_NAME) -> str:
    """Shortened in the middle, and with no dollar sign that matplotlib would take for TeX."""
    text = "".join(each if each.isprintable() else " " for each in text)
    if len(text) > longest:
        text = f"{text[: longest // 2 - 1]}…{text[-(longest // 2) :]}"
    return text.replace("$", r"\$")


def number(value: float, resolution: float = 0.0) -> str:
    """Three figures, or as many as show differences of `resolution`."""
    if not np.isfinite(value):
        return ""
    size = min(abs(value), resolution or np.inf) if abs(value) > resolution else resolution
    decimals = 2 - int(np.floor(np.log10(size))) if size else 0
    if decimals > 6 or abs(value) >= 1e9:
        return f"{value:.3g}"
    return f"{value:z,.{max(decimals, 0)}f}"


def write_cells(axes: Axes, texts: Sequence[Sequence[str]], is_dark: np.ndarray) -> None:
    for (row, column), dark in np.ndenumerate(is_dark):
        options: dict[str, Any] = {"color": "white" if dark else INK, "size": 8, "in_layout": False}
        axes.text(column, row, texts[row][column], ha="center", va="center", **options)
