"""The labels of a cube as an image."""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from daskclust.locations import LABELS
from daskclust.report.findings import Findings
from daskclust.report.style import FULL, Panel, new_axes, plain
from daskclust.results.arrays import open_stored

LONGEST_SIDE, MOST_IN_LEGEND = 1000, 24


def image_panels(found: Findings) -> Iterator[Panel]:
    if len(shape := found.summary.get("grid", {}).get("shape", ())) > 1:
        caption = f"Of {' x '.join(map(str, shape))} labels"
        caption += ", the middle plane." if len(shape) > 2 else "."
        yield Panel("image", "answer", "Label image", caption, partial(_image, found))


def _image(found: Findings) -> Figure:
    *outer, height, width = found.summary["grid"]["shape"]
    step = slice(None, None, math.ceil(max(height, width) / LONGEST_SIDE))
    labels = open_stored(found.folder / LABELS)[(*(size // 2 for size in outer), step, step)]
    figure, axes = new_axes(FULL if width > height else 8, np.clip(8 * height / width, 2, 6.4))
    extent, is_strip = (-0.5, width - 0.5, height - 0.5, -0.5), not 1 / 8 < height / width < 8
    options = {"extent": extent, "aspect": "auto" if is_strip else "equal"}
    axes.imshow(to_rgba_array(found.colors)[labels], interpolation="nearest", **options)
    if dims := found.summary["grid"]["dims"]:
        axes.set(xlabel=plain(dims[-1]), ylabel=plain(dims[-2]))
    if len(found.drawn) <= MOST_IN_LEGEND:
        marks = [Patch(color=found.colors[label]) for label in found.drawn]
        titles = [plain(found.titles[label]) for label in found.drawn]
        figure.legend(marks, titles, title="cluster", loc="outside right upper")
    return figure
