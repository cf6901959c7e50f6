"""The figures for any method: what distinguishes the clusters, and where they lie."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure
from matplotlib.patheffects import withStroke

from daskclust.mixture.model import log_densities
from daskclust.report.colors import PALETTE
from daskclust.report.findings import Findings
from daskclust.report.heat_maps import draw_heat_map
from daskclust.report.style import FULL, INK, Panel, new_axes, plain
from daskclust.results.markers import telling_columns
from daskclust.runtime.jit import readonly

MOST_COLUMNS, STRONGEST_CONTRAST = 20, 2.5
MOST_LINES, FEWEST_IN_A_SPECTRUM = 30, 40


def overview_panels(found: Findings) -> Iterator[Panel]:
    d = len(found.names)
    caption = (
        "Colour is the distance from the overall mean, in standard deviations. The centres are "
        "in the input's units, and all are in clusters.csv."
    )
    if d > MOST_COLUMNS:
        caption += f" These are the {MOST_COLUMNS} of {d:,} columns that differ most."
    if not found.is_sketched:
        yield Panel("centres", "", "Cluster centres", caption, partial(_heat_map, found))
    fewest = 3 if "grid" in found.summary else FEWEST_IN_A_SPECTRUM
    if d >= fewest and (axis := _axis_of(found)) is not None:
        caption = "One line for each cluster."
        yield Panel("spectra", "answer", "Mean spectra", caption, partial(_spectra, found, axis))
    n_rows, n_drawn = found.summary["n_rows"], len(found.labels)
    caption = (
        f"All {n_rows:,} rows."
        if n_drawn == n_rows
        else f"A sample of {n_drawn:,} of {n_rows:,} rows, in which small clusters are favoured."
    )
    if found.projection.titles[0].startswith("discriminant"):
        caption += " The axes are chosen to keep these clusters apart."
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
    _, _, matrix, offset, _ = found.projection
    assert matrix is not None
    turn = np.linspace(0, 2 * np.pi, 100)
    for mean, covariance, color in zip(mixture.means, mixture.covariances, colors, strict=True):
        shadow = (matrix.T @ covariance if covariance.ndim == 2 else matrix.T * covariance) @ matrix
        variances, directions = np.linalg.eigh(shadow)
        ring = np.c_[np.cos(turn), np.sin(turn)] * 2 * np.sqrt(np.abs(variances)) @ directions.T
        axes.plot(*(ring + mean @ matrix + offset).T, color=color, linewidth=1.3)


def _scatter(found: Findings) -> Figure:
    points, places = found.projection.points, found.places_in(found.projection)
    figure, axes = new_axes(FULL, 3.4 if points.shape[1] == 1 else 6.2)
    if points.shape[1] == 1:
        heights = _histogram(axes, found)
        places = np.c_[places, np.full(len(places), heights * 1.04)]
    else:
        draw_rows(axes, found)
        if found.mixture and found.projection.matrix is not None:
            axes.autoscale_view()
            axes.autoscale(False)
            colors = found.colors[found.model["cluster_of_component_"]]
            draw_ellipses(axes, found, found.mixture, colors)
    number_clusters(axes, found, places)
    return figure


def number_clusters(axes: Any, found: Findings, places: np.ndarray) -> None:
    """Where titles would overlap, the smaller cluster's moves aside, or among many is left out."""
    labels = np.intersect1d(found.drawn, found.labels)
    are_many, are_named = len(labels) > MOST_LINES, "cluster_names" in found.summary
    size, outline = (
        8 if are_many else 9 if are_named else 12,
        withStroke(linewidth=3, foreground="white"),
    )
    style = {"size": size, "weight": "bold", "path_effects": [outline], "in_layout": False}
    letter = np.abs([np.ptp(axes.get_xlim()), np.ptp(axes.get_ylim())]) * size / 72
    letter *= (0.7, 1.3) / axes.figure.get_size_inches()
    taken: list[tuple[np.ndarray, np.ndarray]] = []
    for label in sorted(labels, key=lambda each: -found.sizes[each]):
        room = letter * (len(title := plain(found.titles[label])), 1)
        for lines in (0,) if are_many else (0, 1, -1, 2, -2, 3, -3):
            place = places[label] + (0, lines * letter[1])
            if not any((abs(place - other) < (room + its) / 2).all() for other, its in taken):
                axes.text(*place, title, ha="center", va="center", **style)
                taken.append((place, room))
                break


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
    points, _, matrix, offset, _ = found.projection
    assert matrix is not None
    margin = 0.05 * np.ptp(points, axis=0) + 1e-9 * np.abs(points).max() + 1e-300
    ends = zip(points.min(axis=0) - margin, points.max(axis=0) + margin, strict=True)
    grid = np.meshgrid(*(np.linspace(low, high, steps) for low, high in ends))
    values = (np.stack(grid, axis=-1).reshape(-1, len(grid)) - offset) @ np.linalg.inv(matrix)
    density = np.exp(log_densities(mixture.components(), readonly(values)))
    return grid, density.reshape(grid[0].shape) / abs(np.linalg.det(matrix))


def _heat_map(found: Findings) -> Figure:
    columns = telling_columns(found.contrasts[found.drawn], MOST_COLUMNS)
    contrasts, centers = (
        each[found.drawn][:, columns] for each in (found.contrasts, found.centers)
    )
    cells = (contrasts, centers, np.abs(contrasts) > 0.6 * STRONGEST_CONTRAST)
    colors = {"cmap": "RdBu_r", "vmin": -STRONGEST_CONTRAST, "vmax": STRONGEST_CONTRAST}
    names = [plain(found.names[column]) for column in columns]
    return draw_heat_map(found, found.drawn, names, cells, colors, {-2: "-2", 0: "0", 2: "2"})


def _axis_of(found: Findings) -> np.ndarray | None:
    try:
        return found.profile.columns.names[: len(found.names)].astype(float)
    except ValueError:
        return None


def _spectra(found: Findings, axis: np.ndarray) -> Figure:
    figure, axes = new_axes(FULL)
    for label in found.drawn:
        axes.plot(axis, found.centers[label], color=found.colors[label], linewidth=1)
    axes.set(xlabel="column", ylabel="mean")
    if len(found.drawn) <= len(PALETTE):
        titles = [plain(found.titles[label]) for label in found.drawn]
        figure.legend(axes.lines, titles, title="cluster", loc="outside right upper")
    return figure
