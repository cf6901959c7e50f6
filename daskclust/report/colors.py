"""A colour for each cluster. It follows from the label alone, so every figure agrees."""

from functools import cache

import numpy as np
from matplotlib.colors import to_hex, to_rgb

# From the colour-blind safe sets of Okabe and Ito, and of Paul Tol.
PALETTE = (
    "#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00",
    "#332288", "#DDCC77", "#882255", "#555555", "#999933", "#44AA99",
)  # fmt: skip
NO_CLUSTER = "#C4C4C4"
MOST_COLORS, LEVELS = 1024, 16
DARKEST, LIGHTEST, MOST_CHROMA = 0.35, 0.84, 0.21
# From linear sRGB to the cones' responses, and from their cube roots to Oklab (Ottosson, 2020).
_TO_CONES = ((0.4122, 0.5363, 0.0514), (0.2119, 0.6807, 0.1074), (0.0883, 0.2817, 0.6300))
_TO_OKLAB = ((0.2105, 0.7936, -0.0041), (1.9780, -2.4286, 0.4506), (0.0259, 0.7828, -0.8087))


def cluster_colors(n_clusters: int) -> np.ndarray:
    """By label, with -1 last."""
    return np.append(np.resize(_distinct(min(n_clusters, MOST_COLORS)), n_clusters), NO_CLUSTER)


@cache
def _distinct(count: int) -> list[str]:
    """Each further one is as far as can be from all before it (Glasbey and others, 2007)."""
    colors = list(PALETTE[:count])
    grid = np.indices([LEVELS] * 3).reshape(3, -1).T / (LEVELS - 1)
    lightness, *hue = (places := _oklab(grid)).T
    is_fit = (lightness > DARKEST) & (lightness < LIGHTEST) & (np.hypot(*hue) < MOST_CHROMA)
    grid, places = grid[is_fit], places[is_fit]
    taken = _oklab(np.array([to_rgb(each) for each in (*PALETTE, NO_CLUSTER)]))
    room = ((places[:, None] - taken) ** 2).sum(axis=2).min(axis=1)
    while len(colors) < count:
        colors.append(to_hex(grid[best := room.argmax()]))
        room = np.minimum(room, ((places - places[best]) ** 2).sum(axis=1))
    return colors


def _oklab(colors: np.ndarray) -> np.ndarray:
    return np.cbrt(colors**2.2 @ np.transpose(_TO_CONES)) @ np.transpose(_TO_OKLAB)
