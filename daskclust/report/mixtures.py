"""The figures of a Gaussian mixture, and the animation of its fit."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.animation import PillowWriter
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from daskclust.errors import InputError
from daskclust.mixture.history import unpack_history
from daskclust.mixture.model import Mixture, cluster_probabilities
from daskclust.report.findings import Findings
from daskclust.report.overview import draw_ellipses, draw_rows, mixture_density
from daskclust.report.style import HALF, INK, MUTED, PALE, Panel, new_axes, plain
from daskclust.runtime.jit import readonly

SURE = 0.9
FRAMES_PER_SECOND = 5
_MARKERS = {"full": "o", "tied": "s", "diag": "^", "spherical": "D"}


def mixture_panels(found: Findings) -> Iterator[Panel]:
    if not (mixture := found.mixture):
        return
    if _is_flat(found):
        caption = "Each contour encloses another tenth of the mixture."
        yield Panel("contours", "method", "Density", caption, partial(_contours, found, mixture))
        draw = partial(_surface, found, mixture)
        yield Panel("surface", "method", "Density as a surface", "", draw)
    if len(candidates := found.summary["scores"]["candidates"]) > 1:
        criterion = found.summary["parameters"]["criterion"]
        caption = "Lower is better, and the ring marks the choice."
        draw = partial(_candidates, found, candidates, criterion)
        yield Panel("candidates", "method", f"{criterion.upper()} by candidate", caption, draw)
    clusters, values = found.model["cluster_of_component_"], readonly(found.values)
    certainty = cluster_probabilities(mixture.components(), clusters, values).max(axis=1)
    share = np.average(certainty >= SURE, weights=found.shares)
    caption = f"The probability is at least {SURE} for {share:.0%} of the {found.measure}."
    draw = partial(_certainty, found, certainty)
    yield Panel("certainty", "method", "Certainty of the labels", caption, draw)
    if found.model["lower_bounds_"]:
        caption = "A dip on the sample is a move that merges two components and splits another."
        draw = partial(_likelihood, found)
        yield Panel("likelihood", "method", "Likelihood by iteration", caption, draw)


def animate(found: Findings, path: Path) -> None:
    """A GIF of the fit: its steps on the sample, and then those on all rows."""
    if not (found.mixture and found.sample and _is_flat(found)):
        raise InputError("Only a mixture in two dimensions is animated. Fit one with --pca 2.")
    history = unpack_history(found.model["history_"])
    figure, axes = new_axes(6.4, 5)
    writer = PillowWriter(FRAMES_PER_SECOND)
    with writer.saving(figure, path, dpi=90):
        for step, mixture in enumerate(history):
            axes.clear()
            _draw_contours(axes, found, mixture)
            draw_ellipses(axes, found, mixture, [INK] * len(mixture.weights))
            axes.set_title(f"step {step + 1} of {len(history)}")
            for _ in range(2 * FRAMES_PER_SECOND if step == len(history) - 1 else 1):
                writer.grab_frame()
            figure.set_layout_engine("none")  # so that the axes hold still


def _is_flat(found: Findings) -> bool:
    return found.projection.loses_nothing and found.projection.points.shape[1] == 2


def _draw_contours(axes: Any, found: Findings, mixture: Mixture) -> None:
    draw_rows(axes, found, faint=True)
    grid, density = mixture_density(found, mixture, 150)
    heights = np.sort(density, axis=None)
    levels = heights[np.searchsorted(heights.cumsum(), np.arange(0.05, 1, 0.1) * heights.sum())]
    axes.contour(*grid, density, np.unique(levels), colors=MUTED, linewidths=0.7)
    axes.set(xlim=grid[0][0, [0, -1]], ylim=grid[1][[0, -1], 0])


def _contours(found: Findings, mixture: Mixture) -> Figure:
    figure, axes = new_axes(HALF, 4.2)
    _draw_contours(axes, found, mixture)
    return figure


def _surface(found: Findings, mixture: Mixture) -> Figure:
    figure, axes = new_axes(HALF, 4.2, projection="3d")
    grid, density = mixture_density(found, mixture, 70)
    axes.plot_surface(
        *grid, density, cmap="cividis", rcount=70, ccount=70, linewidth=0, antialiased=False
    )
    x, y = (
        plain(title.split(" (")[0] if title.startswith("principal") else title)
        for title in found.projection.titles
    )
    axes.set(xlabel=x, ylabel=y, zticks=[])
    axes.locator_params(axis="x", nbins=4)
    axes.locator_params(axis="y", nbins=4)
    axes.set_box_aspect((1, 1, 0.55), zoom=0.98)
    return figure


def _candidates(found: Findings, candidates: list[dict[str, Any]], criterion: str) -> Figure:
    figure, axes = new_axes()
    table = sorted(
        (c["covariance_type"], c["n_components"], c[criterion] + c["spike_penalty"])
        for c in candidates
    )
    best = min(cost for *_, cost in table)
    for name, marker in _MARKERS.items():
        if own := [(k, cost - best) for kind, k, cost in table if kind == name]:
            color = INK if name == found.model["covariance_type_"] else PALE
            counts, costs = zip(*own, strict=True)
            axes.plot(counts, costs, marker=marker, markersize=4, color=color, label=name, lw=1)
    chosen = len(found.model["weights_"])
    axes.plot(chosen, 0, "o", markersize=13, fillstyle="none", color=INK, clip_on=False)
    axes.set_yscale("symlog", linthresh=10)
    axes.yaxis.set_major_formatter("{x:,.0f}")
    axes.set(xlabel="components", ylabel=f"{criterion.upper()} above the best", ylim=(-2, None))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.legend(title="covariances")
    return figure


def _certainty(found: Findings, certainty: np.ndarray) -> Figure:
    figure, axes = new_axes()
    edges = np.linspace(0, 1, 21)
    heights = np.histogram(np.clip(certainty, 0, 1), edges, weights=found.shares)[0]
    axes.bar(edges[:-1], heights, 0.046, align="edge", color=MUTED)
    axes.set(xlabel="probability of the row's own cluster", ylabel=found.measure, xlim=(0, 1))
    axes.yaxis.set_major_formatter(PercentFormatter(1, 0))
    return figure


def _likelihood(found: Findings) -> Figure:
    figure, axes = new_axes()
    first, bounds = found.model["sample_bounds_"], found.model["lower_bounds_"]
    style = {"marker": "o" if len(first) + len(bounds) < 80 else "", "markersize": 3}
    steps = np.arange(len(first) + len(bounds)) + 1
    if first:
        axes.plot(steps[: len(first)], first, color=PALE, label="on the sample", **style)
    axes.plot(steps[len(first) :], bounds, color=INK, label="on all rows", **style)
    axes.set(xlabel="iteration", ylabel="mean log-likelihood")
    axes.legend(loc="lower right")
    if np.ptp([*first, *bounds]) < 1e-4:  # an axis of ten digits would show nothing but rounding
        axes.set_ylim(min(bounds) - 1e-3, max(bounds) + 1e-3)
    axes.ticklabel_format(axis="y", useOffset=False)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    return figure
