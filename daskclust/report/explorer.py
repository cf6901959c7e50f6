"""What the page's script needs of each step: a sample of rows, and the labels at each cut."""

import base64
import hashlib
import shlex
from collections.abc import Iterator
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

import numpy as np

from daskclust.mixture.model import labels as likeliest_components
from daskclust.report.colors import MOST_COLORS, cluster_colors
from daskclust.report.findings import Findings
from daskclust.results.arrays import open_array
from daskclust.results.markers import telling_columns
from daskclust.results.models import MODEL
from daskclust.results.projection import axis_title
from daskclust.runtime.jit import readonly

# For all steps together, at two bytes each.
MOST_VALUES, FEWEST_ROWS = 400_000, 1000
MOST_CUTS, MOST_LISTED, MOST_LINES = 40, 300, 8000  # the last over all cuts of all steps
_LIBRARY = ("bokeh.min.js", "bokeh-api.min.js")


def scripts() -> list[str]:
    """BokehJS and our own. Importing Bokeh for the place of its files would take a second."""
    library = Path(str(distribution("bokeh").locate_file("bokeh/server/static/js")))
    files = [*(library / name for name in _LIBRARY), Path(__file__).with_suffix(".js")]
    return [file.read_text(encoding="utf-8").replace("</script", r"<\/script") for file in files]


def script_digest(script: str) -> str:
    """By which the page's policy lets it run, and no other."""
    return f"'sha256-{base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()}'"


def explorer_data(found: Findings, n_steps: int, model: str, home: str) -> dict[str, Any]:
    """`model` is the step's folder and `home` the result's, as the user finds them."""
    columns, projection = found.profile.columns, found.projection
    room = MOST_VALUES // n_steps
    shown = telling_columns(
        np.nan_to_num(columns.effects[found.drawn]), max(room // FEWEST_ROWS, 8)
    )
    titles = [
        axis_title(found.described.names[at], columns.curves[at], columns.units[at]) for at in shown
    ]
    values = found.curved[:, shown]
    if len(found.names) > 2 or projection.titles != titles[:2]:
        titles, values = [*projection.titles, *titles], np.c_[projection.points, values]
    rows = _fair_share(found.labels, room // (len(titles) + 4))
    leaves, cuts = _cuts(found, rows, min(MOST_LINES // (n_steps * len(found.sizes)), MOST_CUTS))
    for cut in cuts:
        target = f"{home}-{len(cut['shares'])}"
        cut["commands"] = [
            ["cut", model, "-k", str(len(cut["shares"])), "-o", target],
            _naming(target),
        ]
    own = {
        "shares": found.cluster_shares[:-1],
        "names": found.summary.get("cluster_names"),
        "sizes": found.sizes,
    }
    own |= {
        "labels": _packed(found.labels[rows], "<i4"),
        "commands": [_naming(model, home)] if found.model else [],
    }
    cuts = sorted([own, *cuts], key=lambda cut: len(cut["shares"]))
    most = len(cuts[-1]["shares"])
    return {
        "columns": [_column(*each) for each in zip(titles, values[rows].T, strict=True)],
        "leaves": _packed(leaves, "<i4"),
        "cuts": list(map(_listed, cuts)),
        "own": next(place for place, cut in enumerate(cuts) if cut is own),
        "colors": cluster_colors(min(most, MOST_COLORS)).tolist(),
    }


def _naming(model: str, home: str | None = None) -> list[str]:
    return ["name", model, "NAMES.csv", "-o", f"{home or model}-named"]


def _listed(cut: dict[str, Any]) -> dict[str, Any]:
    """With its largest clusters as label, share, name and size, and its commands as text."""
    shares, names = cut.pop("shares"), cut.pop("names", None)
    largest = np.sort(np.argsort(-shares, kind="stable")[:MOST_LISTED]).tolist()
    sizes = cut.pop("sizes")
    clusters = [
        [
            at,
            float(f"{shares[at]:.3g}"),
            names[at] if names else "",
            "" if sizes is None else int(sizes[at]),
        ]
        for at in largest
    ]
    commands = "\n".join(shlex.join(["daskclust", *each]) for each in cut["commands"])
    return cut | {"count": len(shares), "clusters": clusters, "commands": commands}


def _fair_share(labels: np.ndarray, size: int) -> np.ndarray:
    """So many rows in a mixed order, of which small clusters lose the fewest."""
    chances = np.random.default_rng(0).random(len(labels))
    kept = np.argsort(chances * np.sqrt(np.bincount(labels + 1))[labels + 1])[:size]
    return np.random.default_rng(0).permutation(kept)


def _column(title: str, values: np.ndarray) -> dict[str, Any]:
    """Half precision suffices for offsets from the middle, in units of the spread."""
    present = np.sort(values[np.isfinite(values)]) if np.isfinite(values).any() else np.zeros(1)
    middle = float(present[len(present) // 2])
    unit = float(np.abs(present - middle).max()) / 60_000 or 1.0
    return {
        "title": title,
        "middle": middle,
        "unit": unit,
        "values": _packed((values - middle) / unit, "<f2"),
    }


def _packed(values: np.ndarray, kind: str) -> str:
    return base64.b64encode(values.astype(kind).tobytes()).decode()


def _cuts(found: Findings, rows: np.ndarray, most: int) -> tuple[np.ndarray, list[dict[str, Any]]]:
    """The leaf of each row, and the other cuts of the model's tree with each leaf's label."""
    labels = found.labels[rows]
    if (tree := found.model.get("dendrogram_")) and len(tree.linkage):
        sampled = found.profile.sample_rows[found.described.is_kept][rows]
        leaves = open_array(found.folder / MODEL / "group_of_row_").vindex[sampled]
        sums = found.model["group_sums_"]
        masses = tree.group_rows if sums is None else sums[:-1, 0]
    elif (tree := found.model.get("merge_tree_")) and found.mixture:
        components = likeliest_components(found.mixture.components(), readonly(found.values[rows]))
        leaves, masses = np.where(labels < 0, -1, components), found.mixture.weights
    else:
        return labels[:0], []
    used, places = np.unique(np.append(leaves, -1), return_inverse=True)
    cuts, is_counted = [], not (found.mixture or found.summary["parameters"]["noise"])
    for count in _counts(len(found.sizes), len(masses), most):
        label_of_leaf = tree.cut(count)
        shares = np.bincount(label_of_leaf, masses) / masses.sum() * (1 - found.cluster_shares[-1])
        sizes = np.bincount(label_of_leaf, tree.group_rows) if is_counted else None
        of_leaves = _packed(np.append(label_of_leaf, -1)[used], "<i2")
        cuts.append({"shares": shares, "sizes": sizes, "ofLeaves": of_leaves})
    return places[:-1], cuts


def _counts(own: int, n_leaves: int, most: int) -> Iterator[int]:
    """Those nearest to the result's own."""
    lowest = max(own - most // 2, 1)
    highest = min(lowest + most, n_leaves + 1, MOST_LISTED)
    return (count for count in range(lowest, highest) if count != own)
