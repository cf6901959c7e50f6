"""The figures for any method: what distinguishes the clusters, and where they lie."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure
from matplotlib.patheffects import withStroke

from daskclust.mixture.model import log_densities
from daskclust.report.findings import Findings
from daskclust.report.style import (
    FULL,
    INK,
    PALETTE,
    Panel,
    cluster_ticks,
    new_axes,
    number,
    plain,
    write_cells,
)
from daskclust.runtime.jit import readonly

MOST_COLUMNS, MOST_WRITTEN_CELLS, STRONGEST_CONTRAST = 20, 330, 2.5
MOST_LINES, FEWEST_IN_A_SPECTRUM = 30, 40


def overview_panels(found: Findings) -> Iterator[Panel]:
    d = len(found.names)
    caption = (
        "Colour is the distance from the overall mean, in standard deviations. The centres are "
        "in the input's units, and all are in clusters.csv."
    )
    if d > MOST_COLUMNS:
        caption += f" These are the {MOST_COLUMNS} of {d:,} columns that differ most."
    yield Panel("centres", "answer", "Cluster centres", caption, partial(_heat_map, found))
    if d >= FEWEST_IN_A_SPECTRUM and (axis := _axis_of(found)) is not None:
        caption = "One line for each cluster."
        yield Panel("spectra", "answer", "Mean spectra", caption, partial(_spectra, found, axis))
    n_rows, n_drawn = found.summary["n_rows"], len(found.labels)
    caption = (
        f"All {n_rows:,} rows."
        if n_drawn == n_rows
        else f"A sample of {n_drawn:,} of {n_rows:,} rows, in which small clusters are favoured."
    )
    if found.is_weighted:
        caption += " The dots do not show the rows' weights."
    if found.projection.points.shape[1] == 1:
        caption = f"The density of the {found.measure}, stacked by cluster."
    elif found.mixture and found.projection.matrix is not None:
        caption += " Ellipses lie two standard deviations from each component's mean."
    yield Panel("scatter", "map", "Where the clusters lie", caption, partial(_scatter, found))


def draw_rows(axes: Any, found: Findings, faint: bool = False) -> None:
    points, titles = found.projection.points, found.projection.titles
    # Rows without a cluster go underneath. The rest are mixed, so that no cluster hides another.
    order = np.argsort(np.random.default_rng(0).random(len(points)) - (found.labels < 0))
    size = np.clip(20_000 / len(points), 5, 26) * (0.5 if faint else 1)
    colors = to_rgba_array(found.colors, 0.35 if faint else 0.8)[found.labels[order]]
    axes.scatter(*points[order].T, s=size, c=colors, linewidths=0, rasterized=True)
    axes.set(xlabel=plain(titles[0], 60), ylabel=plain(titles[1], 60))


def draw_ellipses(axes: Any, found: Findings, mixture: Any, colors: Any) -> None:
    _, _, matrix, offset = found.projection
    assert matrix is not None
    turn = np.linspace(0, 2 * np.pi, 100)
    for mean, covariance, color in zip(mixture.means, mixture.covariances, colors, strict=True):
        shadow = (matrix.T @ covariance if covariance.ndim == 2 else matrix.T * covariance) @ matrix
        variances, directions = np.linalg.eigh(shadow)
        ring = np.c_[np.cos(turn), np.sin(turn)] * 2 * np.sqrt(np.abs(variances)) @ directions.T
        axes.plot(*(ring + mean @ matrix + offset).T, color=color, linewidth=1.3)


def _scatter(found: Findings) -> Figure:
    points = found.projection.points
    figure, axes = new_axes(FULL, 3.4 if points.shape[1] == 1 else 6.2)
    if points.shape[1] == 1:
        heights = _histogram(axes, found)
        places = np.c_[found.places, np.full(len(found.places), heights * 1.04)]
    else:
        draw_rows(axes, found)
        places = found.places
        if found.mixture and found.projection.matrix is not None:
            axes.autoscale_view()
            axes.autoscale(False)
            colors = found.colors[found.model["cluster_of_component_"]]
            draw_ellipses(axes, found, found.mixture, colors)
    _number_clusters(axes, found, places)
    return figure


def _number_clusters(axes: Any, found: Findings, places: np.ndarray) -> None:
    """Where many numbers would overlap, the larger cluster keeps its own."""
    labels = np.intersect1d(found.drawn, found.labels)
    are_many = len(labels) > MOST_LINES
    size, outline = 8 if are_many else 12, withStroke(linewidth=3, foreground="white")
    style = {"size": size, "weight": "bold", "path_effects": [outline], "in_layout": False}
    room = np.ptp(found.projection.points, axis=0) * size * 0.003
    taken: list[np.ndarray] = []
    for label in sorted(labels, key=lambda each: -found.sizes[each]):
        if are_many and any((abs(found.places[label] - each) <= room).all() for each in taken):
            continue
        axes.text(*places[label], str(label), ha="center", va="center", **style)
        taken.append(found.places[label])


def _histogram(axes: Any, found: Findings) -> float:
    """Returns the height of its tallest bar."""
    x = found.projection.points[:, 0]
    margin = 100 * np.spacing(np.abs(x).max()) if np.ptp(x) else max(1e-3 * abs(x[0]), 0.5)
    n_edges = int(np.clip(2 * np.sqrt(len(x)), 10, 120))
    edges = np.linspace(x.min() - margin, x.max() + margin, n_edges)
    below = np.zeros(len(edges) - 1)
    for label in np.unique(found.labels):
        own = found.labels == label
        above = below + np.histogram(x[own], edges, weights=found.shares[own])[0] / np.diff(edges)
        axes.stairs(above, edges, baseline=below, fill=True, color=found.colors[label])
        below = above
    if found.mixture and found.projection.loses_nothing:
        grid, density = mixture_density(found, found.mixture, 400)
        axes.plot(grid[0], density, color=INK, linewidth=1.2)
    axes.set(xlabel=plain(found.projection.titles[0], 60), ylabel="density")
    axes.set_ylim(0, 1.12 * below.max())
    return float(below.max())


def mixture_density(found: Findings, mixture: Any, steps: int) -> tuple[Any, np.ndarray]:
    """On a grid over the plot, for a projection that loses nothing."""
    points, _, matrix, offset = found.projection
    assert matrix is not None
    margin = 0.05 * np.ptp(points, axis=0) + 1e-9 * np.abs(points).max() + 1e-300
    ends = zip(points.min(axis=0) - margin, points.max(axis=0) + margin, strict=True)
    grid = np.meshgrid(*(np.linspace(low, high, steps) for low, high in ends))
    values = (np.stack(grid, axis=-1).reshape(-1, len(grid)) - offset) @ np.linalg.inv(matrix)
    density = np.exp(log_densities(mixture.components(), readonly(values)))
    return grid, density.reshape(grid[0].shape) / abs(np.linalg.det(matrix))


def _heat_map(found: Findings) -> Figure:
    contrasts = found.contrasts[found.drawn]
    columns = _telling_columns(contrasts)
    contrasts, k = contrasts[:, columns], len(contrasts)
    names = [plain(found.names[column]) for column in columns]
    colors = {"cmap": "RdBu_r", "vmin": -STRONGEST_CONTRAST, "vmax": STRONGEST_CONTRAST}
    if is_turned := k > MOST_LINES:
        figure, axes = new_axes(FULL, height := max(0.3 * len(names) + 0.9, 1.8))
        axes.set_yticks(range(len(names)), names)
    else:
        is_slanted = (longest := max(map(len, names))) * len(names) > 100
        height = max(0.3 * k + 0.6 + 0.045 * longest * is_slanted, 1.8)
        figure, axes = new_axes(min(2.4 + 1.1 * len(names), FULL), height)
        slant = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if is_slanted else {}
        axes.set_xticks(range(len(names)), names, **slant)
    image = axes.imshow(contrasts.T if is_turned else contrasts, aspect="auto", **colors)
    cluster_ticks(axes, "x" if is_turned else "y", found.drawn.tolist(), found.colors)
    axes.spines[:].set_visible(False)
    if contrasts.size <= MOST_WRITTEN_CELLS and not is_turned:
        centers = found.centers[found.drawn][:, columns]
        spreads = np.nan_to_num(np.fmax.reduce(centers) - np.fmin.reduce(centers))
        texts = [list(map(number, row, spreads, strict=True)) for row in centers]
        write_cells(axes, texts, np.abs(contrasts) > 0.6 * STRONGEST_CONTRAST)
    length = min(height, 2.5)
    bar = figure.colorbar(image, shrink=length / height, anchor=(0, 1), aspect=8 * length, pad=0.02)
    bar.set_ticks([-2, 0, 2])
    bar.ax.spines[:].set_visible(False)
    return figure


def _telling_columns(contrasts: np.ndarray) -> np.ndarray:
    """Each cluster's strongest first, then its second strongest, and so on."""
    ranked = np.argsort(-np.abs(contrasts), axis=1, kind="stable")[:, :MOST_COLUMNS]
    return np.sort(list(dict.fromkeys(ranked.T.flat))[:MOST_COLUMNS])


def _axis_of(found: Findings) -> np.ndarray | None:
    try:
        return np.array(found.summary["input"]["columns"], float)
    except ValueError:
        return None


def _spectra(found: Findings, axis: np.ndarray) -> Figure:
    figure, axes = new_axes(FULL)
    for label in found.drawn:
        axes.plot(axis, found.centers[label], color=found.colors[label], linewidth=1, label=label)
    axes.set(xlabel="column", ylabel="mean")
    if len(found.drawn) <= len(PALETTE):
        figure.legend(title="cluster", loc="outside right upper")
    return figure
