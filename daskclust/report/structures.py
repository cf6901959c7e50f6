"""Each cluster's representative molecule, drawn by RDKit."""

import io
import math
from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from daskclust.inputs.molecules import rdkit
from daskclust.report.findings import Findings
from daskclust.report.style import FULL, Panel, new_axes, plain

MOST_DRAWN, ACROSS = 48, 6
PIXELS = 360, 260
TITLE_HEIGHT = 0.14  # of a drawing's


def structure_panels(found: Findings) -> Iterator[Panel]:
    if "representative_smiles" in found.summary and find_spec("rdkit"):
        largest = found.largest(MOST_DRAWN)
        caption = "The molecule that is most like the others of its cluster, from a sample."
        if len(largest) < len(found.sizes):
            caption += f" These are the {len(largest)} largest clusters, and clusters.csv has all."
        draw = partial(_structures, found, largest)
        yield Panel("structures", "answer", "Representatives", caption, draw)


def _structures(found: Findings, labels: np.ndarray) -> Figure:
    across, down = min(max(len(labels), 3), ACROSS), math.ceil(len(labels) / ACROSS)
    line = 1 + TITLE_HEIGHT
    figure, axes = new_axes(FULL, FULL / across * PIXELS[1] / PIXELS[0] * down * line)
    for place, label in enumerate(labels):
        left, top = place % across, line * (place // across)
        picture = _picture(found.summary["representative_smiles"][label])
        axes.imshow(picture, extent=(left, left + 1, top + 1, top), aspect="auto")
        title = f"{plain(found.titles[label], 16)}: {found.sizes[label]:,}"
        axes.text(left + 0.5, top, title, ha="center", weight="bold", in_layout=False)
        axes.hlines(top + 0.03, left + 0.1, left + 0.9, found.colors[label], linewidth=2.5)
    axes.set(xlim=(0, across), ylim=(down * line - TITLE_HEIGHT, -TITLE_HEIGHT))
    axes.set_axis_off()
    return figure


def _picture(smiles: str) -> Image.Image:
    drawing = rdkit("Chem.Draw.rdMolDraw2D")
    canvas, chem = drawing.MolDraw2DCairo(*PIXELS), rdkit()
    drawing.PrepareAndDrawMolecule(canvas, chem.MolFromSmiles(smiles) or chem.Mol())
    canvas.FinishDrawing()
    return Image.open(io.BytesIO(canvas.GetDrawingText()))
