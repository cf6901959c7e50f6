"""The figures of each column by cluster: the heat map of medians, and the distributions."""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from scipy.cluster.hierarchy import leaves_list, linkage
from scipy.ndimage import gaussian_filter1d

from daskclust.report.findings import Findings
from daskclust.report.heat_maps import draw_heat_map
from daskclust.report.style import FULL, MUTED, Panel, new_axes, number, plain
from daskclust.results.markers import telling_columns

MOST_MEDIANS, MOST_DISTRIBUTIONS, IN_A_BAND, MOST_CLUSTERS = 50, 48, 12, 24
BINS, SMOOTHING, TAIL = 48, 1.0, 0.005


def marker_panels(found: Findings) -> Iterator[Panel]:
    if found.is_sketched and np.isnan(found.profile.columns.effects[found.drawn]).all():
        return
    columns, rest = _chosen(found, MOST_MEDIANS)
    caption = (
        "Numbers are in the input's units. Colour runs from each column's 1st to its 99th "
        f"percentile, and similar clusters and columns lie side by side.{rest}"
    )
    yield Panel("medians", "answer", "Medians", caption, partial(_medians, found, columns))
    columns, rest = _chosen(found, MOST_DISTRIBUTIONS)
    caption = f"From the sample, on the scale that was clustered. Each has the same height.{rest}"
    if len(found.drawn) > MOST_CLUSTERS:
        caption += f" Only the {MOST_CLUSTERS} largest clusters are shown."
    draw = partial(_distributions, found, columns)
    yield Panel("distributions", "columns", "Each column by cluster", caption, draw)


def _chosen(found: Findings, most: int) -> tuple[np.ndarray, str]:
    """The features and other measurements that tell most, and a sentence on them."""
    effects, d = found.profile.columns.effects[found.drawn], len(found.names)
    usable = np.flatnonzero(np.isfinite(effects).any(axis=0))
    usable = usable if len(usable) else np.arange(d)
    most = most if len(usable) <= most else min(most, 24)
    columns = usable[telling_columns(np.nan_to_num(effects[:, usable]), most)]
    rest = (
        " A star marks a column that was not clustered."
        if columns.min() < d <= columns.max()
        else ""
    )
    if len(columns) < len(usable):
        rest += f" These are the {len(columns)} of {len(usable):,} columns that differ most."
    return columns, rest


def _titles(found: Findings, columns: np.ndarray, longest: int) -> list[str]:
    names = found.described.names
    return [
        plain(names[at], longest) + ("*" if columns.min() < len(found.names) <= at else "")
        for at in columns
    ]


def _ends(found: Findings, columns: np.ndarray, tail: float) -> np.ndarray:
    """Quantiles of the sample, widened to hold every median."""
    values = found.curved[:, columns]
    ends = np.nanquantile(
        np.where(np.isnan(values).all(axis=0), 0, values), [tail, 1 - tail], axis=0
    )
    medians = found.profile.columns.curved(found.profile.columns.medians[found.drawn])[:, columns]
    low, high = np.fmin.reduce([ends[0], *medians]), np.fmax.reduce([ends[1], *medians])
    margin = np.where(high > low, 0, np.maximum(1e-3 * abs(low), 0.5))
    return np.array([low - margin, high + margin])


def _medians(found: Findings, columns: np.ndarray) -> Figure:
    medians, (low, high) = found.profile.columns.medians[found.drawn], _ends(found, columns, 0.01)
    levels = (found.profile.columns.curved(medians)[:, columns] - low) / (high - low)
    down, across = _similar_together(levels), _similar_together(levels.T)
    cells, names = np.ix_(down, across), _titles(found, columns[across], 26)
    colors = {"cmap": "YlGnBu", "vmin": 0, "vmax": 1}
    shown = (levels[cells], medians[:, columns][cells], levels[cells] > 0.55)
    return draw_heat_map(found, found.drawn[down], names, shown, colors, {0: "low", 1: "high"})


def _similar_together(rows: np.ndarray) -> np.ndarray:
    if len(rows) < 3:
        return np.arange(len(rows))
    return leaves_list(linkage(np.nan_to_num(rows), "average", optimal_ordering=True))


def _distributions(found: Findings, columns: np.ndarray) -> Figure:
    """All in one pair of axes, because hundreds of them would take many seconds."""
    labels, ends = found.largest(MOST_CLUSTERS), _ends(found, columns, TAIL)
    n_bands = math.ceil(len(columns) / IN_A_BAND)
    across, band_height = math.ceil(len(columns) / n_bands), len(labels) + 2.2
    line = 0.36 if n_bands * len(labels) <= 12 else 0.2
    figure, axes = new_axes(min(1.6 + 2 * across, FULL), line * n_bands * band_height + 0.2)
    heights, x = _densities(found, columns, labels, ends), np.linspace(0.06, 0.94, BINS)
    x = np.r_[x[0], x, x[-1]]
    shapes, style = [], {"in_layout": False, "va": "top", "size": 6.5, "color": MUTED}
    for place, title in enumerate(_titles(found, columns, 160 // across)):
        top, left = band_height * (place // across), place % across
        for row, own in enumerate(heights[place], 1):
            shapes.append(np.c_[left + x, top + row - 0.92 * np.r_[0, own, 0]])
        axes.text(left + 0.5, top - 0.2, title, ha="center", size=8, in_layout=False)
        for end, side, at in zip(ends[:, place], ("left", "right"), x[[0, -1]], strict=True):
            text = number(found.profile.columns.straightened(end, columns[place]))
            axes.text(left + at, top + len(labels) + 0.15, text, ha=side, **style)
    colors = np.tile(found.colors[labels], len(columns))
    axes.add_collection(PolyCollection(shapes, color=colors, linewidths=0.4))
    rows = [band_height * band + row + 0.6 for band in range(n_bands) for row in range(len(labels))]
    axes.set_yticks(rows, [plain(found.titles[label]) for label in labels] * n_bands, size=8)
    axes.set(xlim=(0, across), ylim=(n_bands * band_height - 1.2, -1), xticks=[], frame_on=False)
    axes.tick_params(length=0)
    return figure


def _densities(
    found: Findings, columns: np.ndarray, labels: np.ndarray, ends: np.ndarray
) -> np.ndarray:
    """(columns, clusters, BINS), each with a peak of 1."""
    places = (found.curved[:, columns] - ends[0]) / (ends[1] - ends[0])
    rows, at = np.nonzero((places >= 0) & (places <= 1) & np.isin(found.labels, labels)[:, None])
    cells = (
        at,
        labels.searchsorted(found.labels[rows]),
        np.rint(places[rows, at] * (BINS - 1)).astype(int),
    )
    np.add.at(heights := np.zeros((len(columns), len(labels), BINS)), cells, found.shares[rows])
    heights = gaussian_filter1d(heights, SMOOTHING, mode="constant")
    return heights / np.maximum(heights.max(axis=2, keepdims=True), 1e-300)
