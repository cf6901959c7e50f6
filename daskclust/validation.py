"""Checked options, with messages that say what to change. Python, YAML and the CLI share them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    PlainValidator,
    ValidationError,
    ValidationInfo,
    WrapValidator,
    model_validator,
)
from pydantic_core import PydanticCustomError

from daskclust.errors import InputError, did_you_mean, shown, spelling_hint
from daskclust.locations import absolute, is_remote, locate

Place = Sequence[str | int]  # the keys that lead to a value


class Section(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid", frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _require_known_keys(cls, values: Any) -> Any:
        for key in values if isinstance(values, dict) else ():
            if key not in cls.model_fields:
                raise mistake_at(key, f"Unknown key. {spelling_hint(str(key), cls.model_fields)}")
        return values


def mistake_at(key: Any, message: str) -> PydanticCustomError:
    """A mistake that a whole section finds, but that lies in one of its keys."""
    return PydanticCustomError("mistake_at", "{message}", {"key": key, "message": message})


def expecting(description: str) -> WrapValidator:
    """Replace pydantic's one complaint per member of a union by a single description."""

    def validate(value: Any, handler: Any) -> Any:
        try:
            return handler(value)
        except ValidationError:
            raise ValueError(f"Input should be {description}") from None

    return WrapValidator(validate)


def from_file_folder(value: Any, info: ValidationInfo) -> Path:
    """A path in a file is relative to that file, so that it runs from anywhere."""
    if not (isinstance(value, str) or hasattr(value, "parent")) or value == "":
        raise ValueError("Input should be a path")
    path = locate(value)
    return absolute(info.context["folder"] / path) if info.context and not is_remote(path) else path


def _as_list(value: Any) -> Any:
    return list(value) if isinstance(value, list | tuple | range) else [value]


Count = Annotated[int, Field(ge=1)]
NonNegative = Annotated[float, Field(ge=0, allow_inf_nan=False)]
AS_TEXT = PlainSerializer(lambda path: shown(absolute(path)), return_type=str, when_used="json")
FilePath = Annotated[Path, PlainValidator(from_file_folder, json_schema_input_type=str), AS_TEXT]


@dataclass
class Reference:
    """A stored result. In a workflow, it may turn out to be the name of an earlier step."""

    text: str
    path: Path
    is_step: bool = False

    @staticmethod
    def of(value: Any, info: ValidationInfo) -> Reference:
        if isinstance(value, Reference):
            return value
        return Reference(str(value), from_file_folder(value, info))

    def __str__(self) -> str:
        return self.text if self.is_step else shown(absolute(self.path))


ResultPath = Annotated[
    Reference,
    PlainValidator(Reference.of, json_schema_input_type=str),
    PlainSerializer(str, return_type=str),
]


def one_or_more(item: Any) -> BeforeValidator:
    """A lone item stands for a list of one."""
    return BeforeValidator(_as_list, json_schema_input_type=item | list[item])


def build[S: Section](kind: type[S], values: dict[str, Any]) -> S:
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        raise InputError(first_mistake(error)[1]) from None


def complaint(problem: Any) -> str:
    """One of pydantic's errors as a sentence."""
    return str(problem["msg"]).removeprefix("Value error, ")


def first_mistake(error: ValidationError) -> tuple[Place, str]:
    problem = error.errors()[0]
    place, context, message = problem["loc"], problem.get("ctx", {}), complaint(problem)
    match problem["type"]:
        case "mistake_at":
            place += (context["key"],)
        case "union_tag_invalid":
            place += ("method",)
            hint = spelling_hint(context["tag"], _quoted(context["expected_tags"]))
            message = f"Unknown method {context['tag']!r}. {hint}"
        case "union_tag_not_found" | "model_attributes_type":
            message = "Each step needs a method, as in '- method: gmm'"
        case "model_type":
            message = "Input should be indented lines of the form 'key: value'"
        case "missing":
            message = "This key is required"
        case _ if isinstance(problem["input"], str):
            choices = (each for each in _quoted(message) if each != problem["input"])
            message += f". {did_you_mean(problem['input'], choices)}".rstrip(". ")
    key = next((part for part in reversed(place) if isinstance(part, str)), place[-1])
    return place, f"{key}: {message}{'' if message[-1] in '.?' else '.'}"


def _quoted(text: str) -> list[str]:
    return re.findall("'([^']+)'", text)
