"""The options that say how to read and preprocess an input."""

import codecs
import re
from contextlib import suppress
from numbers import Integral
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PlainSerializer,
    PlainValidator,
    ValidationInfo,
    model_validator,
)

from daskclust.errors import listed_in, shown
from daskclust.inputs.conditions import Condition
from daskclust.locations import absolute
from daskclust.validation import (
    Count,
    FilePath,
    NonNegative,
    ResultPath,
    Section,
    expecting,
    from_file_folder,
    mistake_at,
    one_or_more,
)

WEIGHT_KEYS = ("weights", "log_weights", "bias")


def _column(value: Any) -> str:
    if isinstance(value, bool) or not isinstance(value, str | Integral):
        raise ValueError("Input should be a column's name or position. Put this name in quotes")
    return str(value)


def _known_encoding(name: str) -> str:
    try:
        return codecs.lookup(name).name
    except LookupError:
        raise ValueError("Input should be an encoding, such as utf-8 or cp1250") from None


ColumnName = Annotated[str, BeforeValidator(_column, json_schema_input_type=str | int)]
ColumnNames = Annotated[list[ColumnName], one_or_more(str | int)]
FcsState = Literal["raw", "compensated", "transformed"]


class Within(Section):
    result: ResultPath
    clusters: ColumnNames = []


def _result_and_clusters(value: Any) -> Any:
    """From the short form DIR:0,3. A URL may have a port."""
    if isinstance(value, dict | Within | None):
        return value
    if not isinstance(value, str):
        return {"result": value}
    found = re.fullmatch(r"(?s)((?:\w+://[^/]*)?[^:]*):?(.*)", value)
    assert found
    return {"result": found[1], "clusters": listed_in(found[2])}


def _sheet(value: Any, info: ValidationInfo) -> Path | dict[str, list[str]]:
    if not hasattr(value, "items"):
        return from_file_folder(value, info)
    with suppress(TypeError):
        sheet = {str(name): list(map(str, cells)) for name, cells in value.items()}
        if "file" in sheet and len(set(map(len, sheet.values()))) == 1:
            return sheet
    raise ValueError("Input should be a path, or columns of equal length, one of them 'file'")


def _sheet_as_json(sheet: Any) -> Any:
    return sheet if isinstance(sheet, dict) else shown(absolute(sheet))


def _condition(text: str) -> str:
    return Condition.parse(text).text


Conditions = Annotated[list[Annotated[str, AfterValidator(_condition)]], one_or_more(str)]
WithinClusters = Annotated[
    Within | None, BeforeValidator(_result_and_clusters, json_schema_input_type=str | Within)
]
SampleSheet = Annotated[
    Any,
    PlainValidator(_sheet, json_schema_input_type=str | dict[str, list[Any]]),
    PlainSerializer(_sheet_as_json),
]
EnergyUnit = Literal["kJ/mol", "kcal/mol", "eV", "hartree"]
BOLTZMANN = {
    "kJ/mol": 8.314462618e-3,
    "kcal/mol": 1.987204259e-3,
    "eV": 8.617333262e-5,
    "hartree": 3.166811563e-6,
}  # per kelvin


class Weighting(Section):
    weights: ColumnName | None = None
    log_weights: ColumnName | None = None
    bias: ColumnName | None = None
    temperature: Annotated[float, Field(gt=0, allow_inf_nan=False)] | None = None
    energy_unit: EnergyUnit | None = None

    @model_validator(mode="after")
    def _require_one_weight(self) -> Self:
        given = [key for key in WEIGHT_KEYS if getattr(self, key)]
        if len(given) > 1:
            raise mistake_at(given[1], f"Give either {given[0]} or {given[1]}.")
        if (self.bias or self.energy_unit) and not self.temperature:
            key = "bias" if self.bias else "energy_unit"
            raise mistake_at(key, "It needs the temperature in kelvin, as in --temperature 300.")
        return self

    @property
    def weight_column(self) -> str | None:
        return self.weights or self.log_weights or self.bias

    @property
    def thermal_energy(self) -> float | None:
        """kT, in the unit of energy."""
        return self.temperature and self.temperature * BOLTZMANN[self.energy_unit or "kJ/mol"]

    @property
    def log_unit(self) -> float | None:
        """The column over this is the weights' logarithms. None if it holds weights."""
        return self.thermal_energy if self.bias else 1.0 if self.log_weights else None


class Reading(Weighting):
    columns: Annotated[ColumnNames, Field(min_length=1)] | None = None
    exclude: ColumnNames = []
    where: Conditions = []
    within: WithinClusters = None
    samples: SampleSheet | None = None
    aliases: dict[ColumnName, ColumnName] = {}
    truth: ColumnName | None = None
    array: str | None = None
    feature_axis: int | str | None = None
    sparse_store: bool = False
    all_frames: bool = False
    delimiter: Literal[",", ";", "|", "tab", "space"] | None = None
    decimal: Literal[".", ","] | None = None
    encoding: Annotated[str, AfterValidator(_known_encoding)] | None = None
    header: bool | None = None
    skip_rows: Annotated[int, Field(ge=0)] | None = None
    fcs: FcsState | None = None
    topology: FilePath | None = None
    select: str | None = None
    features: Literal["dihedrals", "distances", "positions"] | None = None
    reference: list[float] | None = None
    smiles: ColumnName | None = None

    @property
    def format_options(self) -> dict[str, Any]:
        """Those that decide which values a file gives."""
        choices = {*Weighting.model_fields, "columns", "exclude", "where", "within", "samples"}
        return self.model_dump(include=Reading.model_fields.keys() - choices - {"truth"})


class PreprocessOptions(Section):
    packed_bits: bool | None = None
    normalize: Literal["l2", "sum", "snv"] | None = None
    log: ColumnNames = []
    log1p: bool = False
    arcsinh: Annotated[
        NonNegative | dict[ColumnName, NonNegative] | None,
        expecting("a cofactor, or a cofactor for each of some columns"),
    ] = None
    periodic: ColumnNames | None = None
    periodic_degrees: ColumnNames = []
    top_variance: Count | None = None
    standardize: bool = False
    pca: Count | None = None
    tica: Count | None = None
    lag: Count | None = None

    @model_validator(mode="after")
    def _require_one_way(self) -> Self:
        if self.log1p and isinstance(self.arcsinh, float | int):
            raise mistake_at("log1p", "Give either this or arcsinh for all columns.")
        if self.pca and self.tica:
            raise mistake_at("tica", "Give either this or pca.")
        if bool(self.tica) != bool(self.lag):
            raise mistake_at("tica", "Give its number of components, and lag, in rows.")
        return self
