"""A workflow's input and output."""

import glob
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, PlainValidator, ValidationInfo

from daskclust.errors import InputError
from daskclust.inputs.contents import Contents
from daskclust.inputs.dataset import Dataset
from daskclust.inputs.files import find_files
from daskclust.inputs.options import PreprocessOptions, Reading
from daskclust.locations import WINE_EXAMPLE, is_remote, locate
from daskclust.validation import AS_TEXT, FilePath, Section, from_file_folder, one_or_more


def _input_path(value: Any, info: ValidationInfo) -> Path:
    path = Path(value) if str(value) == WINE_EXAMPLE else from_file_folder(value, info)
    if info.context and glob.has_magic(str(value)) and not (is_remote(path) or path.exists()):
        path = Path(glob.escape(str(info.context["folder"].resolve())), locate(value))
    find_files([path])
    return path


InputPath = Annotated[Path, PlainValidator(_input_path, json_schema_input_type=str), AS_TEXT]


class Input(Reading):
    path: Annotated[list[InputPath], Field(min_length=1), one_or_more(str)]

    def opened(self, preprocess: PreprocessOptions) -> Dataset:
        return Dataset(Contents(self.path, self), preprocess)

    def changed(self, changes: dict[str, Any]) -> Input:
        return self.model_copy(update=changes)

    def resolved(self) -> dict[str, Any]:
        values = self.model_dump(mode="json", exclude_defaults=True)
        return {"path": values["path"], **values}


class Output(Section):
    path: FilePath | None = None
    labels_per_file: bool = False
    fcs_copies: bool = False
    obs_copy: bool = False
    report: bool = True
    embedding: Literal["discriminant", "pca", "umap"] = "discriminant"

    @property
    def folder(self) -> Path:
        if self.path is None:
            raise InputError(
                "The workflow names no output. Add 'output: DIR' to it, or pass -o DIR."
            )
        return self.path


def _path_alone(value: Any) -> Any:
    return value if isinstance(value, dict | Section) or value is None else {"path": value}


InputSection = Annotated[
    Input, BeforeValidator(_path_alone, json_schema_input_type=str | list[str] | Input)
]
OutputSection = Annotated[Output, BeforeValidator(_path_alone, json_schema_input_type=str | Output)]
