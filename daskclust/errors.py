"""Errors that a user can mend, and the handling of the users' text that they quote."""

import csv
import re
from collections.abc import Iterable
from difflib import get_close_matches

_MOST_LISTED = 16
_USER = re.compile(r"(?<=://)([^/\s:]*:[^\s'\"]*|[^/\s]*)@")
_QUERY = re.compile(r"(://[^\s?'\"]*)\?[^\s'\"]*=[^\s'\"]*")


class InputError(ValueError):
    """The data, a parameter or a file is not usable.

    It is a `ValueError`. It is also raised if the work would exceed the memory budget, if an input
    has changed since it was first read, and if a model has not kept what is asked of it.

    Parameters
    ----------
    message : str
        The cause and the remedy. Passwords and signatures in its URLs are removed.

    Examples
    --------
    >>> from daskclust import InputError, KMeans
    >>> try:
    ...     KMeans(3).fit([[0.0], [1.0]])
    ... except InputError as error:
    ...     print(error)
    3 clusters need at least as many rows, but n_samples=2.
    """

    def __init__(self, message: str) -> None:
        super().__init__(shown(message))


class BudgetError(InputError):
    """The work needs more memory or disk than it may use."""


class ChangedInputError(InputError):
    """A file has changed since it was first read."""


class ClusterError(OSError):
    """Workers or a batch system have failed. The same command may succeed later."""


class NotKeptError(InputError, AttributeError):
    """A model lacks what was asked of it, because of how it was fitted or stored."""


def shown(text: object) -> str:
    """As valid Unicode, without the passwords and signatures that URLs in it may carry."""
    return _QUERY.sub(r"\1", _USER.sub("", str(text).encode(errors="backslashreplace").decode()))


def listed_in(text: str) -> list[str]:
    """The items between its commas. One with a comma in it goes in double quotes."""
    return [item.strip() for item in next(csv.reader([text], skipinitialspace=True), [])]


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A question that names the choice nearest to `word`, or "" if none is near."""
    by_lowercase = {choice.lower(): choice for choice in choices}
    close = get_close_matches(word.lower(), by_lowercase, n=1)
    return f"Did you mean {by_lowercase[close[0]]!r}?" if close else ""


def spelling_hint(word: str, choices: Iterable[str]) -> str:
    """Name the choice that `word` was probably meant to be, or else list the choices."""
    names = list(choices)
    listed = ", ".join(names[:_MOST_LISTED]) + (", ..." if len(names) > _MOST_LISTED else ".")
    return did_you_mean(word, names) or f"Choose from: {listed}"


def printable(text: object) -> str:
    """Names come from files, and must not act as terminal commands."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in str(text))
