"""What all parts of workflow and config files share."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationInfo, model_validator
from pydantic_core import PydanticCustomError

from daskclust.errors import spelling_hint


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


def from_file_folder(value: Any, info: ValidationInfo) -> Any:
    """A path in a file is relative to that file, so that it runs from anywhere."""
    if not isinstance(value, str | Path) or value == "":
        raise ValueError("Input should be a path")
    path = Path(value).expanduser()
    return (info.context["folder"] / path).resolve() if info.context else path


FilePath = Annotated[Path, BeforeValidator(from_file_folder)]
