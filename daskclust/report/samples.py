"""The figures of a study's files: each cluster's abundance by a column of the sample sheet."""

import re
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter
from natsort import natsorted

from daskclust.inputs.sheets import FILE
from daskclust.report.colors import PALETTE
from daskclust.report.findings import Findings
from daskclust.report.style import FULL, PALE, Panel, new_axes, plain

MOST_ON_PAGE, MOST_CLUSTERS, MOST_DODGED = 6, 30, 6
# These stand for groups of files, and so should not be taken for the clusters' colours.
GROUP_COLORS = ("#1F2430", "#D1495B", "#2E86AB", "#EDAE49", "#66A182", "#8D6A9F", *PALETTE[6:])


def abundance_panels(found: Findings) -> Iterator[Panel]:
    sheet = found.summary.get("samples", {})
    varied = [name for name, cells in sheet.items() if name != FILE and len(set(cells)) > 1]
    # A column that only numbers the files tells least.
    varied.sort(key=lambda name: len(set(sheet[name])) == len(sheet[name]))
    for place, name in enumerate(varied):
        caption = "A dot is a file, and a bar its group's median. abundance.csv has the numbers."
        key = "abundance-" + (name if re.fullmatch(r"\w{1,40}", name) else str(place))
        section, draw = "samples" if place < MOST_ON_PAGE else "", partial(_abundance, found, name)
        yield Panel(key, section, f"Abundance by {name}", caption, draw)


def _abundance(found: Findings, name: str) -> Figure:
    cells = np.array(found.summary["samples"][name])
    largest = np.argsort(-found.cluster_shares[found.drawn], kind="stable")[:MOST_CLUSTERS]
    labels, groups = found.drawn[np.sort(largest)], natsorted(set(cells.tolist()))
    shares = found.profile.file_shares[:, labels]
    shares[found.profile.masses.sum(axis=1) == 0] = np.nan
    line = 0.14 + 0.1 * min(len(groups), MOST_DODGED)
    figure, axes = new_axes(FULL, max(line * len(labels) + 0.8, 2.2))
    rows, numbers = np.arange(len(labels)), _as_numbers(cells)
    if len(groups) > MOST_DODGED and numbers is not None:
        places = (
            rows
            + 0.7
            * ((numbers - np.nanmin(numbers)) / np.ptp(numbers[numbers == numbers]) - 0.5)[:, None]
        )
        dots = axes.scatter(shares, places, 14, numbers.repeat(len(rows)), cmap="viridis")
        figure.colorbar(dots, label=plain(name), shrink=0.6, pad=0.02)
    else:
        for place, group in enumerate(groups):
            own = shares[(cells == group) & ~np.isnan(shares[:, 0])]
            y, color = (
                rows + 0.8 * ((place + 0.5) / len(groups) - 0.5),
                GROUP_COLORS[place % len(GROUP_COLORS)],
            )
            axes.scatter(own, np.broadcast_to(y, own.shape), 16, color, alpha=0.6, linewidths=0)
            if len(own) > 1:
                axes.scatter(np.median(own, axis=0), y, 110, color, marker="|", linewidths=1.6)
        if len(groups) <= len(GROUP_COLORS):
            marks = [axes.scatter([], [], 24, color) for color in GROUP_COLORS[: len(groups)]]
            figure.legend(
                marks, list(map(plain, groups)), title=plain(name), loc="outside right upper"
            )
    smallest = max(np.nanmin(shares, initial=1, where=shares > 0), 1e-7)
    axes.set_xscale(
        "symlog", linthresh=10 ** np.floor(np.log10(smallest)), linscale=0.3, subs=range(2, 10)
    )
    axes.xaxis.set_major_formatter(FuncFormatter(lambda share, _: f"{100 * share:g}%"))
    axes.hlines(rows[1:] - 0.5, 0, 1, PALE, linewidth=0.3, transform=axes.get_yaxis_transform())
    found.mark_clusters(axes, "y", labels.tolist())
    left = None if (shares == 0).any() else min(10 ** np.floor(np.log10(smallest)), 0.1)
    axes.set(
        xlim=(left, 1), ylim=(len(rows) - 0.5, -0.5), xlabel=f"share of the file's {found.measure}"
    )
    return figure


def _as_numbers(cells: Sequence[str] | np.ndarray) -> np.ndarray | None:
    try:
        numbers = np.array([float(cell or "nan") for cell in cells])
    except ValueError:
        return None
    return (
        numbers
        if len(set(numbers[np.isfinite(numbers)])) > 1 and not np.isinf(numbers).any()
        else None
    )
