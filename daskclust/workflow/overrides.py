"""Changes to a workflow or a config from the command line, as in --set gmm.n_components=5."""

from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from daskclust.errors import InputError, spelling_hint
from daskclust.locations import absolute, locate

_PATH_KEYS = ("path", "model", "warm_start", "scratch", "scheduler_file")
_SHORT_FOR_PATH = ("input", "output")


def override_value(values: dict[str, Any], override: str) -> tuple[str | int, ...]:
    """Returns the keys that lead to the changed value. A step goes by its name or its number."""
    key, is_pair, text = override.partition("=")
    if not (key and is_pair):
        raise InputError(f"--set {override}: write it as key=value, such as seed=3.")
    keys: list[Any] = key.split(".") + (["path"] if key in _SHORT_FOR_PATH else [])
    if keys[0] == "steps" or keys[0] in _step_names(values):
        keys = _in_step(values, keys[keys[0] == "steps" :], override)
    section: Any = values
    for each in keys[:-1]:
        found = section[each] if isinstance(each, int) else section.get(each) or {}
        # A copy, because an alias may share it with another place.
        section[each] = (
            found.copy() if isinstance(found, dict) or each == "steps" else {"path": found}
        )
        section = section[each]
    section[keys[-1]] = _value(keys[-1], text, override)
    return tuple(keys)


def _step_names(values: dict[str, Any]) -> list[str]:
    steps = values.get("steps")
    if not (isinstance(steps, list) and all(isinstance(step, dict) for step in steps)):
        return []
    return [str(step.get("name", step.get("method"))) for step in steps]


def _in_step(values: dict[str, Any], keys: list[str], override: str) -> list[Any]:
    names = _step_names(values)
    places = {str(place): place for place in range(len(names))} | {
        n: p for p, n in enumerate(names)
    }
    if len(keys) < 2 or keys[0] not in places:
        hint = spelling_hint("".join(keys[:1]), names)
        raise InputError(f"--set {override}: name a step and one of its keys. {hint}")
    return ["steps", places[keys[0]], *keys[1:]]


def _value(key: str, text: str, override: str) -> Any:
    if key in _PATH_KEYS and text not in ("", "null") and not text.startswith("["):
        # Unlike a path in the file, it is relative to the current folder.
        return str(absolute(locate(text)))
    try:
        return YAML(typ="safe", pure=True).load(text)
    except YAMLError, ValueError:
        raise InputError(f"--set {override}: the value is not YAML. Put it in quotes.") from None
