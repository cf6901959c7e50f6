"""Figures as pictures for the page, small enough that it can be mailed."""

import base64
import io
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from PIL import Image, WebPImagePlugin

from daskclust.report.style import FULL, Panel
from daskclust.runtime.streams import map_in_order

DOTS_PER_INCH, LOSSY_QUALITY, NARROWEST = 140, 80, 32
# Given only a name, Pillow would import the plugins of all formats.
_FORMAT = WebPImagePlugin.WebPImageFile.format


class Picture(NamedTuple):
    panel: Panel
    width: float  # as a share of the page's
    data: str  # WebP in base64


def draw_pictures(panels: Sequence[Panel], room: int) -> list[Picture]:
    """In so many characters. The largest lose detail first, and then size."""
    files = list(map_in_order(_webp, map(_picture, panels)))  # compressed while the next is drawn
    widths = [_opened(file).width for file in files]
    exact, scales = list(files), dict.fromkeys(range(len(files)), 4 / 3)
    while scales and 4 * sum(map(len, files)) > 3 * room:
        at = max(scales, key=lambda each: len(files[each]) * scales[each] ** 2)
        image, scales[at] = _opened(exact[at]), scales[at] * 3 / 4
        size = [round(each * scales[at]) for each in image.size]
        files[at] = _webp(image.resize(size), is_exact=False)
        if min(size) < NARROWEST:
            del scales[at]
    return [
        Picture(panel, width / DOTS_PER_INCH / FULL, base64.b64encode(file).decode())
        for panel, width, file in zip(panels, widths, files, strict=True)
    ]


def _picture(panel: Panel) -> Image.Image:
    figure = panel.draw()
    figure.set_dpi(DOTS_PER_INCH)
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")


def _opened(file: bytes) -> Image.Image:
    return Image.open(io.BytesIO(file))


def _webp(image: Image.Image, is_exact: bool = True) -> bytes:
    quality = 0 if is_exact else LOSSY_QUALITY
    image.save(file := io.BytesIO(), _FORMAT, lossless=is_exact, quality=quality, method=0)
    return file.getvalue()
