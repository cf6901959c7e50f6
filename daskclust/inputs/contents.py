"""What was given as input, opened as tables. It reads nothing until it must, and nothing twice."""

import math
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from dask.base import tokenize

from daskclust.data import checkpoints
from daskclust.data.source import Source
from daskclust.errors import InputError
from daskclust.inputs.columns import label_of
from daskclust.inputs.features import matching, share_hints
from daskclust.inputs.files import explained, find_files, open_files, with_links
from daskclust.inputs.guesses import Audit
from daskclust.inputs.objects import object_table, wine_table
from daskclust.inputs.options import Reading
from daskclust.inputs.table import Table
from daskclust.locations import WINE_EXAMPLE, locate
from daskclust.runtime import progress

_AS_IT_IS = Reading()


@dataclass
class Contents:
    data: Any = field(repr=False)
    reading: Reading = _AS_IT_IS
    _parsed: dict[tuple[int, ...], list[Source]] = field(
        default_factory=dict, init=False, repr=False
    )

    @cached_property
    def files(self) -> list[Path]:
        places = self.data if isinstance(self.data, list | tuple) else [self.data]
        is_path = (isinstance(each, str | os.PathLike) or hasattr(each, "fs") for each in places)
        return find_files(list(map(locate, places))) if places and all(is_path) else []

    @cached_property
    def files_with_links(self) -> list[Path]:
        return with_links(self.files)

    @cached_property
    def tables(self) -> list[Table]:
        if not self.files:
            return [object_table(self.data, self.reading)]
        if self.files == [Path(WINE_EXAMPLE)]:
            return [wine_table()]
        return share_hints(open_files(self.files, self.reading), self.reading)

    def numbers(self, positions: Sequence[int], audits: Iterator[Audit]) -> list[Source]:
        """From each table, the columns that the first has at these positions.

        `audits` gives one for each table, as that is parsed.
        """
        if (key := tuple(positions)) not in self._parsed:
            self._parsed[key] = self._parse(positions, audits)
        return self._parsed[key]

    def _parse(self, in_first: Sequence[int], audits: Iterator[Audit]) -> list[Source]:
        wanted = [matching(self.tables[0], table, in_first) for table in self.tables]
        for table, positions in zip(self.tables, wanted, strict=True):
            if words := [at for at in positions if not table.columns[at].is_numeric]:
                raise InputError(
                    f"Column {label_of(table, words[0])!r} of {table.origin} holds text or "
                    "annotations, not measurements. Leave it out."
                )
            _require_same_periods(self.tables[0], in_first, table, positions)
        if not self.files:
            return [self.tables[0].numbers(wanted[0])]
        parts = []
        with progress.stage("read"):
            for number, (table, positions) in enumerate(zip(self.tables, wanted, strict=True)):
                progress.describe(table.origin)
                with (
                    explained(table.origin),
                    checkpoints.within(f"file-{number}-{tokenize(positions)}"),
                ):
                    parts.append(table.audited_numbers(positions, next(audits)))
        return parts


def _require_same_periods(
    first: Table, in_first: Sequence[int], other: Table, in_other: Sequence[int]
) -> None:
    for here, there in zip(in_first, in_other, strict=True):
        ours, theirs = first.columns[here].period, other.columns[there].period
        if (
            ours
            and theirs
            and not math.isclose(ours[1] - ours[0], theirs[1] - theirs[0], rel_tol=1e-3)
        ):
            raise InputError(
                f"Column {label_of(first, here)!r} has another period in {other.origin} than in "
                f"{first.origin}. Give files in the same units, or leave it out with --exclude."
            )
