"""Which of a file's arrays is meant."""

from collections.abc import Collection, Mapping

from daskclust.errors import InputError, spelling_hint

MOST_LISTED = 30


def choose_array(shapes: Mapping[str, tuple[int, ...]], wanted: str | None, origin: str) -> str:
    """The one that was asked for, the only one, or the only one with several rows and columns."""
    if not shapes:
        raise InputError(f"{origin} holds no table or matrix of numbers.")
    if wanted is not None:
        if wanted.strip("/") in shapes:
            return wanted.strip("/")
        raise InputError(f"{origin} has no array {wanted!r}. {spelling_hint(wanted, shapes)}")
    matrices = [name for name, shape in shapes.items() if sum(size > 1 for size in shape) > 1]
    if len(candidates := matrices or list(shapes)) == 1:
        return candidates[0]
    names = list(dict.fromkeys([*candidates, *shapes]))
    listed = [f"{name} ({' x '.join(map(str, shapes[name]))})" for name in names]
    if len(listed) > MOST_LISTED:
        listed[MOST_LISTED:] = ["..."]
    raise InputError(
        f"{origin} holds several arrays: {', '.join(listed)}. "
        f"Choose one, as in --array {names[0]!r}."
    )


def choice_notes(names: Collection[str], chosen: str, wanted: str | None) -> list[str]:
    """What to tell the user, if the reader chose among several arrays by itself."""
    others = [name for name in names if name != chosen][:MOST_LISTED]
    if wanted is not None or not others:
        return []
    return [f"Read the array {chosen!r}. --array chooses another of: {', '.join(others)}."]
