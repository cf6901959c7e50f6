"""The options that say how to read and preprocess an input."""

import codecs
from numbers import Integral
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from daskclust.validation import Count, NonNegative, Section, expecting, mistake_at, one_or_more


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


class Reading(Section):
    columns: Annotated[ColumnNames, Field(min_length=1)] | None = None
    exclude: ColumnNames = []
    weights: ColumnName | None = None
    log_weights: ColumnName | None = None
    truth: ColumnName | None = None
    array: str | None = None
    sparse_store: bool = False
    all_frames: bool = False
    delimiter: Literal[",", ";", "|", "tab", "space"] | None = None
    decimal: Literal[".", ","] | None = None
    encoding: Annotated[str, AfterValidator(_known_encoding)] | None = None
    header: bool | None = None
    skip_rows: Annotated[int, Field(ge=0)] | None = None
    fcs: FcsState | None = None

    @model_validator(mode="after")
    def _require_one_weight(self) -> Self:
        if self.weights and self.log_weights:
            raise mistake_at("log_weights", "Give either weights or log_weights.")
        return self


class PreprocessOptions(Section):
    log: ColumnNames = []
    arcsinh: Annotated[
        NonNegative | dict[ColumnName, NonNegative] | None,
        expecting("a cofactor, or a cofactor for each of some columns"),
    ] = None
    periodic: ColumnNames | None = None
    periodic_degrees: ColumnNames = []
    standardize: bool = False
    pca: Count | None = None
