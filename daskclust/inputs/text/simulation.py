"""What PLUMED's COLVAR files and GROMACS's .xvg files say about their columns."""

import math
import re
from collections.abc import Sequence

from daskclust.errors import InputError
from daskclust.inputs.table import Column, Role

FIELDS = "#! FIELDS"
_BIAS = re.compile(r"(?i)(.*[._@])?(r?bias|rct|work|force2|zed|neff|nker|acc|logweights?)")


def colvar_columns(comments: Sequence[str], width: int, origin: str) -> list[Column] | None:
    names = next((line.split()[2:] for line in comments if line.startswith(FIELDS)), None)
    if names is None:
        return None
    if len(names) != width:
        raise InputError(f"{origin} lists {len(names)} FIELDS, but its rows have {width} cells.")
    settings = dict(re.findall(r"#! SET +(\S+) +(\S+)", "".join(comments)))
    return [Column(name, _colvar_role(name), period=_period(name, settings)) for name in names]


def xvg_columns(comments: Sequence[str], columns: list[Column], is_rising: bool) -> list[Column]:
    """The first column is the x axis. That is time, unless it is labelled otherwise or falls."""
    text = "".join(comments)
    axes = dict(re.findall(r'@ *([xy])axis +label +"(.*)"', text))
    legends = {int(n) + 1: name for n, name in re.findall(r'@ *s(\d+) +legend +"(.*)"', text)}
    names = {0: axes.get("x")} | (legends or {1: axes.get("y")})
    columns = [each._replace(name=names.get(at) or each.name) for at, each in enumerate(columns)]
    is_time = axes["x"].lower().startswith("time") if "x" in axes else is_rising
    if is_time:
        columns[0] = columns[0]._replace(role="time")
    return columns


def _colvar_role(name: str) -> Role:
    if name == "time":
        return "time"
    return "bias" if _BIAS.fullmatch(name) else "feature"


def _period(name: str, settings: dict[str, str]) -> tuple[float, float] | None:
    low, high = settings.get(f"min_{name}"), settings.get(f"max_{name}")
    return (_bound(low), _bound(high)) if low and high else None


def _bound(text: str) -> float:
    factor, pi, divisor = text.lower().partition("pi")
    if not pi:
        return float(text)
    factor = factor.rstrip("*")
    if factor in ("", "+", "-"):
        factor += "1"
    return float(factor) * math.pi / float(divisor.lstrip("/") or 1)
