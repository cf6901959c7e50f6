"""Conditions on rows, such as `CD45 > 100`. They are parsed, and never run as code."""

import math
import operator
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from daskclust.errors import listed_in

_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_PLAIN = r"[^<>=!\"']"
_TERM = rf"\"[^\"]*\"|'[^']*'|{_PLAIN}[^<>=!]*?"
_COMPARISON = re.compile(rf"({_TERM})\s*(==|!=|<=|>=|<|>|=)\s*({_TERM})")
_MEMBERSHIP = re.compile(rf"({_TERM})\s+(not in|in)\s+((?:\"[^\"]*\"|[^<>=!\"])+)")
LONGEST = 2000


class Condition(NamedTuple):
    text: str
    column: str
    relation: str  # "in", "not in", or one of the four orders
    values: Sequence[str]

    @staticmethod
    def parse(text: str) -> Condition:
        line = text.strip() if len(text) <= LONGEST else ""
        if found := _COMPARISON.fullmatch(line):
            relation = {"==": "in", "=": "in", "!=": "not in"}.get(found[2], found[2])
            values = [_unquoted(found[3])]
        elif found := _MEMBERSHIP.fullmatch(line):
            relation, values = found[2], list(map(_unquoted, listed_in(found[3].strip("[]()"))))
        else:
            raise ValueError(
                f"{text[:80]!r} should be one comparison, such as 'CD45 > 100', 'group == treated' "
                "or 'donor in A, B'. Give each condition by itself, and put a name with <, >, = "
                "or ! in quotes"
            )
        if relation in _ORDERS and math.isnan(_number(values[0])):
            raise ValueError(f"{text!r} should compare a column with a number, after {relation}")
        return Condition(line, _unquoted(found[1]), relation, values)

    @property
    def is_numeric(self) -> bool:
        """Whether floats can tell it. A long whole number is an ID, and they would round it."""
        numbers = list(map(_number, self.values))
        return self.relation in _ORDERS or all(abs(each) < 2**53 for each in numbers)

    def holds_for_numbers(self, numbers: np.ndarray) -> np.ndarray:
        """A missing value meets no condition."""
        numbers, limits = np.asarray(numbers, float), list(map(_number, self.values))
        for limit in (each for each in limits if not each.is_integer() and abs(each) < 2**24):
            numbers = np.where(numbers == float(np.float32(limit)), limit, numbers)  # as stored
        if self.relation in _ORDERS:
            return _ORDERS[self.relation](numbers, limits[0])
        return np.isin(numbers, limits, invert=self.relation == "not in") & ~np.isnan(numbers)

    def holds_for_texts(self, texts: Sequence[str]) -> np.ndarray:
        """Only an order takes them for numbers, so 01 is not 1."""
        texts = [text.strip() for text in texts]
        if self.relation in _ORDERS:
            return self.holds_for_numbers(np.array(list(map(_number, texts))))
        is_wanted = self.relation == "in"
        return np.array([bool(text) and (text in self.values) == is_wanted for text in texts], bool)


def _unquoted(term: str) -> str:
    term = term.strip()
    return term[1:-1] if len(term) > 1 and term[0] == term[-1] and term[0] in "\"'" else term


def _number(text: Any) -> float:
    """NaN unless it is one. Python would also read the name 1_2 as 12."""
    if text.casefold() in ("false", "true"):
        return float(text.casefold() == "true")
    try:
        return math.nan if "_" in text else float(text)
    except ValueError:
        return math.nan
