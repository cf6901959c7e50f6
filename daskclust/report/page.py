"""The report: one HTML file that needs no other, and no network."""

import base64
import io
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.backends.backend_agg import FigureCanvasAgg
from PIL import Image, WebPImagePlugin
from ruamel.yaml import YAML

from daskclust.methods import METHODS
from daskclust.report.explorer import explorer_data, script_digest, scripts
from daskclust.report.figures import panels, read_steps, styled
from daskclust.report.findings import Findings
from daskclust.report.style import FULL, Panel, number
from daskclust.results.shares import Shares
from daskclust.runtime.streams import map_in_order

DOTS_PER_INCH, LARGEST_PICTURE_BYTES = 140, 1_300_000
MOST_EXPLORED, MOST_SWEPT_IN_FULL = 12, 3  # steps
# A column describes a cluster from this many standard deviations on.
NOTABLE, MOST_TRAITS = 0.5, 3
# Given only a name, Pillow would import the plugins of all formats.
_FORMAT = WebPImagePlugin.WebPImageFile.format


def render_page(folder: Path, summary: dict[str, Any], home: str) -> str:
    """`home` is where the user finds the result, for the commands on the page."""
    steps = read_steps(folder, summary)
    swept = [row["step"] for row in summary.get("sweep", [])]
    brief = swept if len(swept) > MOST_SWEPT_IN_FULL else []
    explored = [
        name
        for name, found in steps.items()
        if found.sample and len(found.drawn) and name not in brief
    ][:MOST_EXPLORED]
    with styled():
        drawn = {
            name: [
                each
                for each in panels(found)
                if each.name == "scatter" or (each.section and name not in brief)
            ]
            for name, found in steps.items()
        }
        images = (_picture(panel) for each in drawn.values() for panel in each)
        # One is compressed while the next is drawn.
        files = list(map_in_order(_webp, images))
    pictures = iter(zip(map(_width, files), _small_enough(files), strict=True))
    first = next(iter(steps.values())).summary
    environment = Environment(
        loader=PackageLoader("daskclust.report", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["count"] = "{:,}".format
    folders = {name: f"{home}/{name}" if len(steps) > 1 else home for name in steps}
    views = [
        {
            **found.summary,
            "is_weighted": found.is_weighted,
            "unit": found.summary.get("thermal_energy", [None, None])[1],
            "attention": list(_attention(found)),
            "clusters": [] if name in brief else list(_clusters(found)),
            "other_cuts": [] if name in brief else list(_other_cuts(found, folders[name], home)),
            "explorer": name in explored
            and explorer_data(found, len(explored), folders[name], home),
            "pictures": [
                {"panel": panel, "width": width, "data": base64.b64encode(file).decode()}
                for panel, (width, file) in zip(drawn[name], pictures, strict=False)
            ],
        }
        for name, found in steps.items()
    ]
    code = scripts() if explored else []
    return environment.get_template("page.html").render(
        steps=views,
        titles={name: method.title for name, method in METHODS.items()},
        first=first,
        agreement=[each for each in summary.get("agreement", []) if each["steps"][0] not in swept],
        sweep=summary.get("sweep", []),
        scripts=code,
        allowed=" ".join(map(script_digest, code)) or "'none'",
        workflow=_yaml(first["workflow"]),
    )


def _picture(panel: Panel) -> Image.Image:
    figure = panel.draw()
    figure.set_dpi(DOTS_PER_INCH)
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")


def _width(file: bytes) -> float:
    """As a share of the page's."""
    return Image.open(io.BytesIO(file)).width / DOTS_PER_INCH / FULL


def _small_enough(files: list[bytes]) -> list[bytes]:
    """If there are very many, they shrink until the page can still be mailed."""
    while sum(map(len, files)) > LARGEST_PICTURE_BYTES:
        images = (Image.open(io.BytesIO(file)) for file in files)
        files = [_webp(each.resize((each.width * 3 // 4, each.height * 3 // 4))) for each in images]
    return files


def _webp(image: Image.Image) -> bytes:
    image.save(file := io.BytesIO(), _FORMAT, lossless=True, quality=0, method=0)
    return file.getvalue()


def _attention(found: Findings) -> Iterator[str]:
    summary, options = found.summary, found.summary["parameters"]
    yield from summary["warnings"]
    yield from summary.get("remarks", ())
    if count := Shares.of(summary).sizes[-1]:
        is_noisy = options.get("noise") or summary.get("noise")
        causes = {"are noise": is_noisy, "lack values": options.get("missing", "error") != "error"}
        cause = " or ".join(text for text, applies in causes.items() if applies)
        share = f"{found.cluster_shares[-1]:.1%}{' of the weight' if found.is_weighted else ''}"
        yield f"{count:,} rows ({share}) {cause}, and have the label -1."
    if len(found.sizes) == 1 and summary["method"] == "legclust" and not options["n_clusters"]:
        yield "No split is convincing. Clusters that overlap need a count (-k), or a mixture."
    if empty := int((found.sizes == 0).sum()):
        yield f"{empty:,} of the clusters hold no rows."


def _clusters(found: Findings) -> Iterator[dict[str, Any]]:
    energies = found.summary.get("free_energies")
    for label in found.drawn:
        yield {
            "label": label,
            "name": found.titles[label] if "cluster_names" in found.summary else "",
            "energy": energies[label] if energies else None,
            "color": found.colors[label],
            "size": found.sizes[label],
            "share": found.cluster_shares[label],
            "bar": found.cluster_shares[label] / max(found.cluster_shares[:-1].max(), 1e-300),
            "traits": list(_traits(found, label)) if found.sample else [],
        }


def _traits(found: Findings, label: int) -> Iterator[dict[str, Any]]:
    contrasts, sizes = found.contrasts[label], np.abs(found.contrasts[label])
    angles = found.preprocessing.where("angle") if found.preprocessing else []
    strongest = np.argsort(-sizes, kind="stable")[:MOST_TRAITS]
    for column in strongest[sizes[strongest] >= min(NOTABLE, sizes[strongest[0]])]:
        centers = found.centers[found.drawn, column]
        yield {
            "side": "" if column in angles else _side(contrasts[column]),
            "name": found.names[column][:80],
            "value": number(found.centers[label, column], np.nanmax(centers) - np.nanmin(centers)),
        }


def _side(contrast: float) -> str:
    if abs(contrast) < NOTABLE:
        return "mid"
    return "high" if contrast > 0 else "low"


def _other_cuts(found: Findings, model: str, home: str) -> Iterator[dict[str, Any]]:
    counts = (
        {}
        if found.summary["method"] == "name"
        else found.summary["scores"].get("cluster_counts", {})
    )
    for count, score in counts.items():
        command = shlex.join(["daskclust", "cut", model, "-k", str(count), "-o", f"{home}-{count}"])
        is_this_one = int(count) == len(found.sizes)
        yield {"count": count, "score": score, "command": "" if is_this_one else command}


def _yaml(values: dict[str, Any]) -> str:
    yaml, text = YAML(typ="safe", pure=True), io.StringIO()
    yaml.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    yaml.default_flow_style, yaml.width = None, 1000
    yaml.dump(values, text)
    return text.getvalue()
