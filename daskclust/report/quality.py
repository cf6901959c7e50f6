"""How far the clusters can be trusted, and how the files and the known classes fall into them."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from daskclust.report.findings import Findings
from daskclust.report.style import FULL, HALF, INK, Panel, new_axes, plain, write_cells
from daskclust.results.exports import short_names
from daskclust.results.shares import Shares

MOST_LINES, MOST_NAMED, MOST_WRITTEN_CELLS = 40, 60, 250


def quality_panels(found: Findings) -> Iterator[Panel]:
    if (widths := found.described.silhouettes) is not None:
        mean = found.described.silhouette or 0.0
        caption = (
            f"The mean is {mean:.2f} (dashed), from a sample. Near 1 a cluster is compact and "
            "apart, and near 0 it touches another. Long or curved clusters score low even when "
            "they are right."
        )
        draw = partial(_bars, found, widths, mean)
        yield Panel("silhouette", "quality", "Silhouette", caption, draw)
    if (truth := found.summary.get("truth")) and truth["classes"]:
        caption = (
            f"The adjusted Rand index is {truth['ari']:.3f}, where 1 is full agreement and 0 is "
            "chance. Numbers are rows, and colour is their share of the class."
        )
        draw = partial(_contingency, found, truth)
        yield Panel("truth", "quality", f"Against {truth['column']}", caption, draw)
    if len(found.profile.counts) > 1:
        caption = "Each file's share per cluster. abundance.csv has the numbers."
        yield Panel("files", "quality", "Files", caption, partial(_files, found))


def _bars(found: Findings, widths: np.ndarray, mean: float) -> Figure:
    figure, axes = new_axes(HALF if len(widths) <= 16 else FULL)
    axes.bar(range(len(widths)), widths, color=found.colors[found.drawn])
    axes.axhline(mean, color=INK, linestyle="--", linewidth=1)
    found.mark_clusters(axes, "x", found.drawn.tolist())
    axes.set(
        ylabel="mean silhouette",
        ylim=(min(widths.min(), 0), 1),
        xlim=(-0.7, len(widths) - 0.3),
    )
    return figure


def _shown_labels(found: Findings) -> list[int]:
    labels = found.drawn.tolist()
    return [*labels, -1] if Shares.of(found.summary).sizes[-1] else labels


def _contingency(found: Findings, truth: dict[str, Any]) -> Figure:
    counts, labels = np.array(truth["counts"]), _shown_labels(found)
    classes = np.sort(np.argsort(-counts.sum(axis=1), kind="stable")[:MOST_LINES])
    shares = (counts / counts.sum(axis=1, keepdims=True))[classes][:, labels]
    figure, axes = new_axes(HALF if len(labels) <= 7 else FULL, max(0.3 * len(classes) + 0.8, 2.2))
    axes.imshow(shares, "Greys", aspect="auto", vmin=0, vmax=1.15)
    axes.set_yticks(range(len(classes)), [plain(truth["classes"][each]) for each in classes])
    found.mark_clusters(axes, "x", labels)
    if shares.size <= MOST_WRITTEN_CELLS and len(labels) <= 24:
        shown = counts[classes][:, labels]
        texts = [[f"{count:,}" if count else "" for count in row] for row in shown]
        write_cells(axes, texts, shares > 0.6)
    return figure


def _files(found: Findings) -> Figure:
    counts, labels = found.profile.counts, _shown_labels(found)
    shares = found.profile.file_shares[:, labels]
    height = np.clip(0.2 * len(counts) + 1.2, 2, 9)
    figure, axes = new_axes(
        HALF if len(counts) <= 8 and "cluster_names" not in found.summary else FULL, height
    )
    edges, left = np.arange(len(counts) + 1) - 0.5, np.zeros(len(counts))
    tag = {"boxstyle": "round,pad=0.15", "color": "white", "alpha": 0.8, "linewidth": 0}
    for label, own in zip(labels, shares.T, strict=True):
        right, color = left + own, found.colors[label]
        axes.stairs(right, edges, baseline=left, orientation="horizontal", fill=True, color=color)
        if len(counts) <= 12 and label >= 0:
            for file in np.flatnonzero(own > 0.06):
                middle = (left[file] + right[file]) / 2
                title = plain(
                    found.titles[label], max(int(own[file] * 13 * figure.get_figwidth()), 4)
                )
                axes.text(middle, file, title, ha="center", va="center", size=8, bbox=tag)
        left = right
    step = math.ceil(len(counts) / MOST_NAMED)
    if step == 1:
        axes.hlines(edges, 0, 1, color="white", linewidth=2)
    names = short_names(found.summary["input"]["files"], "/")[::step]
    axes.set_yticks(range(0, len(counts), step), list(map(plain, names)))
    axes.set(xlim=(0, 1), ylim=edges[[-1, 0]], xlabel=f"share of the file's {found.measure}")
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    return figure
