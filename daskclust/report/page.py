"""The report: one HTML file that needs no other, and no network."""

import io
import shlex
from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined, Template
from ruamel.yaml import YAML

from daskclust.methods import METHODS
from daskclust.report.explorer import explorer_data, script_digest, scripts
from daskclust.report.figures import panels, read_steps, styled
from daskclust.report.findings import Findings
from daskclust.report.pictures import draw_pictures
from daskclust.report.style import Panel, number
from daskclust.results.shares import Shares

LARGEST_PAGE_BYTES, CAPTION_BYTES = 4_900_000, 1000
MOST_EXPLORED, MOST_SWEPT_IN_FULL = 12, 3  # steps
# A column describes a cluster from this many standard deviations on.
NOTABLE, MOST_TRAITS = 0.5, 3


def render_page(folder: Path, summary: dict[str, Any], home: str) -> str:
    """`home` is where the user finds the result, for the commands on the page."""
    steps, sweep = read_steps(folder, summary), summary.get("sweep", [])
    first, swept = next(iter(steps.values())).summary, [row["step"] for row in sweep]
    brief = swept if len(swept) > MOST_SWEPT_IN_FULL else []
    drawable = (name for name, found in steps.items() if found.sample and len(found.drawn))
    explored = [name for name in drawable if name not in brief][:MOST_EXPLORED]
    views = {}
    for name, found in steps.items():
        model = f"{home}/{name}" if len(steps) > 1 else home
        views[name] = _view(found, model, home, is_brief=name in brief)
        if name in explored:
            views[name]["explorer"] = explorer_data(found, len(explored), model, home)
    code = scripts() if explored else []
    render = partial(
        _template().render,
        steps=list(views.values()),
        titles={name: method.title for name, method in METHODS.items()},
        first=first,
        agreement=[each for each in summary.get("agreement", []) if each["steps"][0] not in swept],
        sweep=sweep,
        scripts=code,
        allowed=" ".join(map(script_digest, code)) or "'none'",
        workflow=_yaml(first["workflow"]),
    )
    with styled():
        shown = {name: _shown_panels(found, name in brief) for name, found in steps.items()}
        every = [panel for each in shown.values() for panel in each]
        room = LARGEST_PAGE_BYTES - len(render().encode(errors="replace"))
        pictures = iter(draw_pictures(every, room - CAPTION_BYTES * len(every)))
    for name, view in views.items():
        view["pictures"] = list(islice(pictures, len(shown[name])))
    return render()


def _template() -> Template:
    environment = Environment(
        loader=PackageLoader("daskclust.report", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["count"] = "{:,}".format
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment.get_template("page.html")


def _view(found: Findings, model: str, home: str, is_brief: bool) -> dict[str, Any]:
    return found.summary | {
        "is_weighted": found.is_weighted,
        "unit": found.summary.get("thermal_energy", [None, None])[1],
        "attention": list(_attention(found)),
        "clusters": [] if is_brief else list(_clusters(found)),
        "other_cuts": [] if is_brief else list(_other_cuts(found, model, home)),
        "explorer": None,
        "pictures": [],
    }


def _shown_panels(found: Findings, is_brief: bool) -> list[Panel]:
    """Clusters that a later step names are shown in full there."""
    steps, every = found.summary["workflow"]["steps"], panels(found)
    if is_brief:
        return [each for each in every if each.name == "scatter"]
    if any(each["method"] == "name" and each["model"] == found.summary["name"] for each in steps):
        return [each for each in every if each.section in ("answer", "method")]
    return [each for each in every if each.section]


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
    columns = found.profile.columns
    are_components = np.isnan(columns.effects[:, : len(found.names)]).all() and len(found.drawn) > 1
    if are_components or found.is_sketched:
        for column in np.argsort(-columns.effects[label], kind="stable")[:MOST_TRAITS]:
            if columns.effects[label, column] > 0:
                yield {"side": "high", "name": found.described.names[column][:80], "value": ""}
        return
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
    for count, score in found.summary["scores"].get("cluster_counts", {}).items():
        command = shlex.join(["daskclust", "cut", model, "-k", str(count), "-o", f"{home}-{count}"])
        is_this_one = int(count) == len(found.sizes)
        yield {"count": count, "score": score, "command": "" if is_this_one else command}


def _yaml(values: dict[str, Any]) -> str:
    yaml, text = YAML(typ="safe", pure=True), io.StringIO()
    yaml.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    yaml.default_flow_style, yaml.width = None, 1000
    yaml.dump(values, text)
    return text.getvalue()
