"""The command of a method. Its options are the keys of that method's workflow step."""

from collections.abc import Iterator
from types import UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import click
from pydantic.fields import FieldInfo

from daskclust.cli import options
from daskclust.cli.actions import run_step
from daskclust.methods import METHODS
from daskclust.validation import Reference
from daskclust.workflow.fit_steps import FIT_STEPS, FitStep

# The options for these are shared by all methods, and `random_state` is --seed.
_NOT_OPTIONS = (*FitStep.model_fields, "random_state")


def command(method: str) -> click.Command:
    def run(**given: Any) -> None:
        run_step(method, **given)

    step = FIT_STEPS[method]
    flags = step.kind._interface.flags
    own = [
        click.option(flags.get(key) or _flag(key, field), key, **_settings(field, form))
        for key, field in step.model_fields.items()
        if key not in _NOT_OPTIONS and (form := _form(field.annotation))
    ]
    with_options = options.together(*own, options.weights, options.fitting)(run)
    return click.command(method, help=METHODS[method].summary)(with_options)


def _flag(key: str, field: FieldInfo) -> str:
    word = key.replace("_", "-")
    return f"--{word}/--no-{word}" if field.default is True else f"--{word}"


def _settings(field: FieldInfo, form: dict[str, Any]) -> dict[str, Any]:
    """An option that is left out is None, and the step then applies its default."""
    if field.is_required():
        return form | {"help": f"{field.description} [required]", "callback": _unless_swept}
    is_shown = field.default is not None and field.default is not False
    default = f" [default: {field.default}]" if is_shown else ""
    return form | {"help": f"{field.description or ''}{default}", "default": None}


def _unless_swept(context: click.Context, option: click.Parameter, value: Any) -> Any:
    if value is None and option.name not in (context.params.get("sweep") or ()):
        raise click.MissingParameter(ctx=context, param=option)
    return value


def _form(annotation: Any) -> dict[str, Any] | None:
    """How to read a value of this type, which the step then checks. None for an array."""
    members = list(_members(annotation))
    words = [each for each in members if isinstance(each, str)]
    numbers = [name for kind, name in ((int, "N"), (float, "NUMBER")) if kind in members]
    if Reference in members:
        return {"metavar": "MODEL_DIR"}
    if members == [bool]:
        return {"is_flag": True}
    if not (numbers or list in members):
        return {"type": click.Choice(words)} if words else None
    if not (words or list in members):
        return {"type": float if float in members else int, "metavar": numbers[-1]}
    parse = options.number_or_word if float in members else options.one_or_more
    more = ",..." if list in members else ""
    return {"type": parse, "metavar": f"[{'|'.join(words + numbers)}]{more}"}


def _members(annotation: Any) -> Iterator[Any]:
    """The types and the literal values that an annotation allows."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Literal:
        yield from arguments
    elif origin in (Union, UnionType, Annotated):
        for each in arguments[:1] if origin is Annotated else arguments:
            yield from _members(each)
    else:
        yield origin or annotation
