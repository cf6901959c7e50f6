"""What was given as input, opened as tables. It reads nothing until it must, and nothing twice."""

import math
import os
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import zarr
from dask.base import tokenize

from daskclust.data import checkpoints
from daskclust.data.relay import relayed
from daskclust.data.scratch import workers_reach_scratch
from daskclust.data.source import Source, joined
from daskclust.errors import InputError
from daskclust.inputs.columns import label_of
from daskclust.inputs.copies import copy_rows
from daskclust.inputs.cubes import is_cube
from daskclust.inputs.features import join_spellings, matching, share_hints
from daskclust.inputs.files import (
    explained,
    find_files,
    is_loaded_whole,
    open_files,
    takes,
    with_links,
)
from daskclust.inputs.guesses import Audit
from daskclust.inputs.joins import chunk_spans
from daskclust.inputs.molecules import with_smiles
from daskclust.inputs.objects import is_anndata_object, object_table, wine_table
from daskclust.inputs.options import Reading
from daskclust.inputs.sheets import Sheet, samples_of
from daskclust.inputs.table import Table
from daskclust.inputs.versions import FilesVersion
from daskclust.locations import WINE_EXAMPLE, locate
from daskclust.runtime import progress
from daskclust.runtime.blas import one_blas_thread
from daskclust.runtime.budget import active_client
from daskclust.runtime.reach import workers_see
from daskclust.runtime.schedulers import on_driver, side_by_side

_AS_IT_IS = Reading()


class _Parsed(NamedTuple):
    positions: Sequence[int]
    parts: list[Source]
    is_audited: bool

    def serves(self, positions: Sequence[int], needs_audit: bool) -> bool:
        """Only a copy is worth reading for some of its columns."""
        is_copy = all(part.is_copy for part in self.parts)
        has_all = set(positions) <= set(self.positions) if is_copy else positions == self.positions
        return has_all and (self.is_audited or not needs_audit)


@dataclass
class Contents:
    data: Any = field(repr=False)
    reading: Reading = _AS_IT_IS
    _parsed: list[_Parsed] = field(default_factory=list, repr=False)

    def reread(self, reading: Reading) -> Contents:
        """The same input with other options. What they leave alone is not read again."""
        if reading.format_options != self.reading.format_options:
            return Contents(self.data, reading)
        other = Contents(self.data, reading, self._parsed)
        kept = ["files", "files_with_links", "version"]
        kept += ["tables"] if reading.columns == self.reading.columns else []
        vars(other).update({name: vars(self)[name] for name in kept if name in vars(self)})
        return other

    @cached_property
    def files(self) -> list[Path]:
        places = self.data if isinstance(self.data, list | tuple) else [self.data]
        is_path = (isinstance(each, str | os.PathLike) or hasattr(each, "fs") for each in places)
        return find_files(list(map(locate, places))) if places and all(is_path) else []

    @cached_property
    def files_with_links(self) -> list[Path]:
        topology = [locate(self.reading.topology)] if self.reading.topology else []
        return with_links(self.files) + topology

    def takes(self, option: str) -> bool:
        """Whether this option, which only some kinds of input have, applies to it."""
        if self.files:
            return any(takes(file, option) for file in self.files)
        if option == "array":
            return is_anndata_object(self.data)
        if option == "smiles":
            frames = self.data if isinstance(self.data, list | tuple) else [self.data]
            return all(hasattr(each, "columns") for each in frames)
        return option == "feature_axis" and is_cube(self.data, None)

    @cached_property
    def version(self) -> FilesVersion:
        """As the files were when this was first asked."""
        return FilesVersion.of(self.files_with_links)

    @cached_property
    def tables(self) -> list[Table]:
        if not self.files:
            if (smiles := self.reading.smiles) and not self.takes("smiles"):
                raise InputError(
                    "smiles names a column of a dataframe or a file. Give one of those."
                )
            table = object_table(self.data, self.reading)
            tables = [with_smiles(table, smiles) if smiles else table]
        elif self.files == [Path(WINE_EXAMPLE)]:
            tables = [wine_table()]
        else:
            tables = open_files(self.files, self.reading)
        if self.reading.aliases:
            join_spellings(tables, self.reading.aliases)
        return share_hints(tables, self.reading)

    @cached_property
    def sheet(self) -> Sheet:
        """With a line for each file. It is empty if there is none."""
        return samples_of(self.files, self.reading.samples) if self.reading.samples else {}

    def numbers(
        self, positions: Sequence[int], audits: Iterator[Audit] | None, lasting: bool
    ) -> list[Source]:
        """From each table, the columns that the first has at these positions.

        `audits` gives one for each table, as that is parsed. `lasting` is for many passes.
        """
        wanted = self._matched(positions)
        if not self.files:  # what is computed for one fit is not kept for the next
            table = self.tables[0]
            return [table.lasting_numbers(wanted[0]) if lasting else table.numbers(wanted[0])]
        found = next((each for each in self._parsed if each.serves(positions, bool(audits))), None)
        if found is None:
            with (
                progress.stage("read"),
                nullcontext() if self._workers_parse else on_driver(),
                self._checkpoints(positions),
            ):
                no_audits = (Audit(table.origin, {}) for table in self.tables)
                found = _Parsed(positions, self._parse(wanted, audits or no_audits), bool(audits))
            self._parsed.append(found)
        places = {position: place for place, position in enumerate(found.positions)}
        return [part.selected([places[at] for at in positions]) for part in found.parts]

    def for_workers(self, parts: Sequence[Source], positions: Sequence[int]) -> Source:
        """The parts joined, in a place where the workers can read them."""
        whole = joined(parts)
        if not active_client() or not (stored := self._stored_files):
            return whole
        has_copies = any(part.is_copy for part in parts)
        if workers_see(stored):
            return relayed(whole) if has_copies and not workers_reach_scratch() else whole
        if not workers_reach_scratch():
            return relayed(whole)
        with progress.stage("read"), on_driver(), self._checkpoints(positions):
            return joined([_copied(number, part) for number, part in enumerate(parts)])

    def _checkpoints(self, positions: Sequence[int]) -> AbstractContextManager[None]:
        """A run may read several inputs, and several choices of columns from each."""
        origins = [table.origin for table in self.tables]
        return checkpoints.within(tokenize(origins, self.reading.format_options, list(positions)))

    @property
    def _stored_files(self) -> list[Path]:
        """Those that our tasks read. The tasks of a Dask collection are its own affair."""
        if self.files:
            return [] if self.files == [Path(WINE_EXAMPLE)] else self.files_with_links
        return self.tables[0].files if isinstance(self.data, zarr.Array) else []

    @property
    def _workers_parse(self) -> bool:
        return not active_client() or (workers_see(self._stored_files) and workers_reach_scratch())

    def _matched(self, in_first: Sequence[int]) -> list[Sequence[int]]:
        wanted = [matching(self.tables[0], table, in_first) for table in self.tables]
        for table, positions in zip(self.tables, wanted, strict=True):
            if words := [at for at in positions if not table.columns[at].is_numeric]:
                raise InputError(
                    f"Column {label_of(table, words[0])!r} of {table.origin} holds text or "
                    "annotations, not measurements. Leave it out."
                )
            _require_same_periods(self.tables[0], in_first, table, positions)
        return list(wanted)

    def _parse(self, wanted: list[Sequence[int]], audits: Iterator[Audit]) -> list[Source]:
        files = (range(len(self.tables)), self.tables, wanted, audits)
        if active_client() and len(wanted) > 1 and not any(map(is_loaded_whole, self.files)):
            with one_blas_thread():
                return side_by_side(_parse_file, *files)
        return list(map(_parse_file, *files, strict=True))


def _parse_file(number: int, table: Table, positions: Sequence[int], audit: Audit) -> Source:
    progress.describe(table.origin)
    with explained(table.origin), checkpoints.within(f"file-{number}"):
        return table.audited_numbers(positions, audit)


def _copied(number: int, part: Source) -> Source:
    if part.is_copy:
        return part
    with checkpoints.within(f"copy-{number}"):
        return copy_rows(part, chunk_spans(part))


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
