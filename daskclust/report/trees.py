"""The figures of LEGClust."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

from daskclust.legclust.dendrogram import Dendrogram
from daskclust.report.findings import Findings
from daskclust.report.style import FULL, INK, MUTED, Panel, new_axes, plain

MOST_LEAVES, MOST_NUMBERED = 240, 40


def legclust_panels(found: Findings) -> Iterator[Panel]:
    if counts := found.model.get("clusters_by_layer_"):
        caption = "Layer 1 gives the elementary clusters, and each later one merges pairs of them."
        yield Panel("layers", "method", "Clusters by layer", caption, partial(_by_layer, counts))
    if (tree := found.model.get("dendrogram_")) and len(tree.linkage):
        caption = "Splits in the order in which they are made. The dashed line is the cut."
        draw = partial(_dendrogram, found, tree)
        yield Panel("dendrogram", "method", "Top of the dendrogram", caption, draw)


def _by_layer(counts: list[int]) -> Figure:
    figure, axes = new_axes()
    axes.plot(range(1, len(counts) + 1), counts, "o-", color=INK, markersize=4)
    axes.set(xlabel="layer", ylabel="clusters", ylim=(0, None))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    return figure


def _dendrogram(found: Findings, tree: Dendrogram) -> Figure:
    n_groups, k = len(tree.group_rows), len(found.sizes)
    n_leaves = min(n_groups, max(2 * k, k + 12), MOST_LEAVES)
    label_of = np.r_[found.model["label_of_group_"], np.zeros(n_groups - 1, int)]
    for merge, (first, *_) in enumerate(tree.linkage, n_groups):
        label_of[merge] = label_of[int(first)]
    bottom, places, lines, colors, numbers = 1.15 * n_leaves, iter(range(n_leaves)), [], [], {}

    def draw(node: int, above: float) -> float:
        """A split is drawn at the number of clusters that it makes. Returns the node's place."""
        made = 2 * n_groups - node if node >= n_groups else np.inf
        color = found.colors[label_of[node]] if made > k else MUTED
        if made > n_leaves:
            place, made = float(next(places)), bottom
        else:
            left, right = (draw(int(child), made) for child in tree.linkage[node - n_groups, :2])
            place = (left + right) / 2
            lines.append([(left, made), (right, made)])
            colors.append(color)
        lines.append([(place, above), (place, made)])
        colors.append(color)
        if above <= k < made:
            numbers[label_of[node]] = place
        return place

    draw(2 * n_groups - 2, 1)
    figure, axes = new_axes(FULL, 3.6)
    width = 2 if k <= 30 else 1.2
    axes.add_collection(
        LineCollection(lines, colors=colors, linewidths=width, capstyle="projecting")
    )
    cut = np.sqrt(k * (k + 1)) if k < n_leaves else 1.07 * n_leaves
    axes.axhline(cut, color=INK, linestyle="--", linewidth=1)
    axes.set(yscale="log", ylim=(bottom, 1.2), xlim=(-1, n_leaves), ylabel="number of clusters")
    axes.yaxis.set(
        major_locator=LogLocator(subs=(1, 2, 3, 5)),
        minor_locator=NullLocator(),
        major_formatter="{x:.0f}",
    )
    numbered = numbers if k <= MOST_NUMBERED else {}
    axes.set_xticks(
        list(numbered.values()),
        [plain(found.titles[each]) for each in numbered],
        size=9 if k <= 25 else 7,
    )
    axes.tick_params(axis="x", labelrotation=90 if "cluster_names" in found.summary else 0)
    axes.set_xlabel("cluster" if numbered else "")
    axes.tick_params(axis="x", length=0)
    axes.spines["bottom"].set_visible(False)
    return figure
