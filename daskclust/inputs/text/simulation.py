"""What the files of PLUMED, Colvars and GROMACS say about their columns."""

import math
import re
from collections.abc import Sequence

import numpy as np

from daskclust.errors import InputError
from daskclust.inputs.table import Column, Role
from daskclust.inputs.tally import FEWEST_COUNTED, tally_of

FIELDS = "#! FIELDS"
VECTOR_MARKS = b"(,)"  # Colvars writes a vector as ( x , y , z )

_DECLARATION = re.compile(
    r"#! (?P<fields>FIELDS) .*|#! SET +(?P<bound>m(?:in|ax)_\S+) .*|# +(?P<step>step) .*"
    r'|@ *(?P<label>s\d+ +legend|[xy]axis +label) +".*'
)
_PLUMED_BIAS = re.compile(
    r"(?i)(.*[._@])?(r?bias|logweights?)|.*\.(rct|work|force2|zed|neff|nl?ker|acc)"
    r"|.*\..+_(cntr|work|kappa|min|v?fict)"
)
_HILLS_FIELD = re.compile(r"sigma_.*|height|biasf|clock")
_COLVARS_BIAS = re.compile(r"(?:fa|ft|x0|r|vr|Ep|Ek)_(?P<variable>.+)|[EW]_.+")
_BOUND = re.compile(r"([-+]?)(?:([^*p]+)\*?)?pi(?:\*([^/]+))?(?:/(.+))?")
_RESIDUE = re.compile(r"[A-Z][A-Z0-9]{2,3}-\d+")
_DEGREES = (-180.0, 180.0)


def declaration(line: str) -> tuple[str, str] | None:
    """What a line of a header speaks of, and what it says."""
    if not (found := _DECLARATION.fullmatch(line.strip())):
        return None
    kind = found.lastgroup or ""
    value = " ".join(found[0][found.end(kind) :].split())
    return "names" if kind == "step" else " ".join(found[kind].split()), value


def plumed_columns(declared: dict[str, str], width: int, origin: str) -> list[Column]:
    names = declared["FIELDS"].split()
    if len(names) != width:
        raise InputError(f"{origin} lists {len(names)} FIELDS, but its rows have {width} cells.")
    # An action with a bias is no variable, so its other components describe that bias too.
    biases = tuple(name.removesuffix("bias") for name in names if name.endswith(".bias"))
    is_hills = "biasf" in names

    def role(name: str) -> Role:
        if name == "time":
            return "time"
        is_bias = _PLUMED_BIAS.fullmatch(name) or (is_hills and _HILLS_FIELD.fullmatch(name))
        return "bias" if is_bias or name.startswith(biases) else "feature"

    return [Column(name, role(name), period=_period(name, declared, origin)) for name in names]


def is_colvars(text: Sequence[str], origin: str) -> bool:
    """Other programs also begin with "# step", but none with this spacing, name or vectors."""
    lines = (line for line in text if line.strip())
    if not re.match(r"# +step\s", header := next(lines, "")):
        return False
    has_its_name = re.search(r"(?i)(colvars|\.traj)[^/]*$", origin)
    return bool(has_its_name or header.startswith("# step" + " " * 7) or "(" in next(lines, ""))


def colvars_columns(text: Sequence[str], width: int, origin: str) -> list[Column]:
    """Each component of a vector is a column. `text` still has the vectors' brackets."""
    names = next(line for line in text if line.strip()).split()[2:]
    row = next(line for line in text if line.strip() and not line.startswith("#"))
    sizes = [value.count(",") + 1 for value in re.findall(r"\([^)]*\)|\S+", row)[1:]]
    if len(sizes) != len(names) or sum(sizes) + 1 != width:
        raise InputError(
            f"{origin} names {len(names)} variables, but its rows do not all have a value for "
            "each. Correct the header, or split the file where the variables change."
        )
    columns = [Column("step", "time")]
    for name, size in zip(names, sizes, strict=True):
        found = _COLVARS_BIAS.fullmatch(name)
        is_bias = found and name != names[0] and found["variable"] in (None, *names)
        parts = [name] if size == 1 else [f"{name}_{at + 1}" for at in range(size)]
        columns += [Column(part, "bias" if is_bias else "feature") for part in parts]
    return columns


def xvg_columns(
    preamble: Sequence[str],
    declared: dict[str, str],
    columns: list[Column],
    x_values: np.ndarray,
    last_cells: Sequence[str],
) -> list[Column]:
    """The first column is the x axis. That is time, unless it is labelled otherwise or falls."""
    labels = {subject: value.strip('"') for subject, value in declared.items()}
    x_label, y_label = labels.get("xaxis label"), labels.get("yaxis label", "")
    legends = {at: labels.get(f"s{at - 1} legend") for at in range(1, len(columns))}
    names = {0: x_label} | (legends if any(legends.values()) else {1: y_label})
    columns = [each._replace(name=names.get(at) or each.name) for at, each in enumerate(columns)]
    header = "".join(preamble).lower()
    if _is_ramachandran(header, [column.name for column in columns], last_cells):
        period = (-math.pi, math.pi) if "rad" in y_label.lower() else _DEGREES
        return [Column(each.name, period=period) for each in columns[:2]] + columns[2:]
    if "degree" in y_label.lower() and re.search("dihedral|torsion", header):
        columns[1:] = [each._replace(period=_DEGREES) for each in columns[1:]]
    if x_label and x_label.lower().startswith("time"):
        columns[0] = Column(x_label, "time")
    elif not x_label and len(columns) > 1 and _rises(x_values):
        columns[0] = Column(columns[0].name, "time", guess="time")
    return columns


def _is_ramachandran(header: str, names: list[str | None], last_cells: Sequence[str]) -> bool:
    """Without a header, `gmx rama` is still known by the residue that ends each row."""
    axes = [(name or "").lower()[:3] for name in names[:2]]
    if axes == ["phi", "psi"] or re.search(r'@ *title +"ramachandran', header):
        return True
    return names == [None] * 3 and all(map(_RESIDUE.fullmatch, last_cells))


def _rises(values: np.ndarray) -> bool:
    first = values[:FEWEST_COUNTED]
    return bool((first[1:] > first[:-1]).all()) and tally_of(values).is_ordered


def _period(name: str, declared: dict[str, str], origin: str) -> tuple[float, float] | None:
    low, high = declared.get(f"min_{name}"), declared.get(f"max_{name}")
    if not (low and high):
        return None
    try:
        return _bound(low), _bound(high)
    except ValueError, ZeroDivisionError:
        raise InputError(
            f"{origin} gives {name!r} the range {low} to {high}. Write each end as a number, or "
            "as a multiple of pi such as 2*pi."
        ) from None


def _bound(text: str) -> float:
    if not (found := _BOUND.fullmatch(text.lower())):
        return float(text)
    sign, before, after, divisor = found.groups()
    return float(f"{sign}{before or 1}") * math.pi * float(after or 1) / float(divisor or 1)
