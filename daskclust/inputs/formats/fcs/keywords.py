"""The HEADER and TEXT segments of an FCS file.

flowio is not used, because it takes an empty value for a doubled delimiter and loses a keyword.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO

from daskclust.errors import InputError

HEADER_BYTES = 58
Segment = tuple[int, int]  # its first and its last byte. 0 stands for "not given"

# The keywords on which the values depend.
_VITAL = re.compile(
    r"\$(P\d+([BEGNRS]|DATATYPE)|PAR|TOT|BYTEORD|DATATYPE|(BEGIN|END)DATA|COMP)|\$?SPILL(OVER)?"
)


@dataclass(frozen=True)
class Keywords:
    origin: str
    values: dict[str, str]  # by keyword in capitals, without those that are blank
    text: Segment
    data: Segment  # according to the HEADER

    def get(self, keyword: str, default: str = "") -> str:
        return self.values.get(keyword, default).strip()

    def required(self, keyword: str) -> str:
        if keyword not in self.values:
            raise damaged(self.origin, f"it lacks the keyword {keyword}")
        return self.get(keyword)

    def integer(self, keyword: str, default: int | None = None) -> int:
        if default is not None and keyword not in self.values:
            return default
        if not (text := self.required(keyword)).isdecimal():
            raise self.invalid(keyword)
        return int(text)

    def numbers(self, keyword: str, default: tuple[float, ...]) -> tuple[float, ...]:
        """As many as the default has. R writes NA for a number that it does not know."""
        if (text := self.get(keyword, "NA")) == "NA":
            return default
        try:
            return tuple(float(each) for each, _ in zip(text.split(","), default, strict=True))
        except ValueError:
            raise self.invalid(keyword) from None

    def segment(self, name: str) -> Segment:
        first, last = self.get(f"$BEGIN{name}"), self.get(f"$END{name}")
        return _offset(first), _offset(last)

    def invalid(self, keyword: str) -> InputError:
        return damaged(self.origin, f"its keyword {keyword} has the value {self.get(keyword)!r}")


def damaged(origin: str, cause: str) -> InputError:
    return InputError(f"{origin} is damaged: {cause}. Export it again.")


def read_keywords(file: IO[bytes], origin: str) -> Keywords:
    header = file.read(HEADER_BYTES).decode("latin-1")
    if not header.startswith("FCS"):
        raise InputError(f"{origin} is no FCS file: it does not begin with 'FCS'.")
    first, last, data_first, data_last = (_offset(header[at : at + 8]) for at in (10, 18, 26, 34))
    if not 0 < first < last:
        raise damaged(origin, "its HEADER does not say where the keywords are")
    last -= last == data_first  # some writers give the byte after the end
    if len(text := _read(file, (first, last))) < last - first:
        raise InputError(f"{origin} is cut short: it ends among its keywords.")
    keywords = Keywords(origin, _parse(text, origin), (first, last), (data_first, data_last))
    # Some instruments keep other things than keywords in the supplemental TEXT.
    if (more := keywords.segment("STEXT"))[0] and _read(file, (more[0], more[0])) == text[:1]:
        for keyword, value in _parse(_read(file, more), origin).items():
            keywords.values.setdefault(keyword, value)
    return keywords


def _offset(text: str) -> int:
    return int(text) if text.strip().isdecimal() else 0


def _read(file: IO[bytes], segment: Segment) -> bytes:
    file.seek(segment[0])
    return file.read(max(segment[1] + 1 - segment[0], 0))


def _parse(text: bytes, origin: str) -> dict[str, str]:
    values: dict[str, str] = {}
    for keyword, value in _pairs(text):
        if values.setdefault(keyword, value).strip() != value.strip() and _VITAL.fullmatch(keyword):
            raise damaged(origin, f"it gives two values for {keyword}")
    if lost := [each for each in values.values() if _VITAL.fullmatch(each) and each not in values]:
        raise damaged(origin, f"a stray delimiter before {lost[0]} has shifted its keywords")
    return values


def _pairs(text: bytes) -> Iterator[tuple[str, str]]:
    """Two delimiters after a keyword enclose an empty value. Within a value, they stand for one."""
    delimiter = text[:1].decode(errors="replace")
    pair = r"([^@]++)@((?:[^@]++|@@)*+)@?".replace("@", re.escape(delimiter))
    for keyword, value in re.findall(pair, text.decode(errors="replace")):
        if value.strip():
            yield keyword.strip().upper(), value.replace(2 * delimiter, delimiter)
