"""Lets the workers of a cluster parse a text file, each a range of its bytes."""

import sys
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from pyarrow import ArrowInvalid

from daskclust.data.checkpoints import resumable
from daskclust.data.scratch import Scratch, ScratchArray
from daskclust.data.source import Source, StoredSource, joined
from daskclust.inputs.copies import source_of, spool
from daskclust.inputs.guesses import Audit
from daskclust.inputs.table import blocks_of
from daskclust.inputs.text.passes import TextPass
from daskclust.inputs.text.stream import BLOCK_BYTES, BlockError
from daskclust.runtime.budget import MIB
from daskclust.runtime.tasks import Tasks

# They do not follow the number of workers, so that a run resumes with any.
SMALLEST_RANGE, LARGEST_RANGE, USUAL_RANGES = 2 * BLOCK_BYTES, 128 * MIB, 64


class _Range(NamedTuple):
    ends: list[int]  # the offsets of its first line, and of the line after its last
    mistake: tuple[Any, ...] = ()  # the arguments of a BlockError
    copies: tuple[ScratchArray, ...] = ()  # the wanted columns, and the audited ones
    n_empty_below: int = 0


def parse_on_workers(
    whole: TextPass, size: int | None, positions: Sequence[int], audit: Audit
) -> Source:
    """Without a `size`, the file can only be read from its start, and so by one task."""
    scratch, origin = Scratch(on_disk=True), whole.stream.origin
    parse = partial(_parse_range, scratch, positions, audit.positions)
    passes = [_within(whole, *each) for each in _ranges(size)] if size else [whole]
    parsed = resumable("ranges", Tasks.over(parse, passes)).compute()
    parts, n_waiting = [], 0
    for number, text in enumerate(passes):
        # A quoted cell of several lines may reach from one range into the next.
        if number and parsed[number].ends[0] != (start := parsed[number - 1].ends[1]):
            text = _within(whole, start, text.stream.stop)  # noqa: PLW2901
            (parsed[number],) = Tasks.over(partial(parse, is_aligned=True), [text]).compute()
        if mistake := parsed[number].mistake:
            with text.blaming_lines():
                raise BlockError(*mistake)
        rows, *audited = (
            source_of(scratch.adopted(copy), origin) for copy in parsed[number].copies
        )
        for block in blocks_of(audited[0]) if audited else ():
            audit.add(block)
        if rows.shape[0]:
            parts += [_empty_rows(n_waiting, rows), rows] if n_waiting else [rows]
            n_waiting = 0
        n_waiting += parsed[number].n_empty_below
    audit.conclude()
    return joined(parts or [rows], is_one_file=True)


def _ranges(size: int) -> list[tuple[int, int]]:
    count = max(size // min(max(size // USUAL_RANGES, SMALLEST_RANGE), LARGEST_RANGE), 1)
    return list(pairwise([*(size * i // count for i in range(count)), sys.maxsize]))


def _within(whole: TextPass, start: int, stop: int) -> TextPass:
    return replace(whole, stream=replace(whole.stream, start=start, stop=stop))


def _parse_range(
    scratch: Scratch,
    positions: Sequence[int],
    audited: Sequence[int],
    text: TextPass,
    is_aligned: bool = False,
) -> _Range:
    text = replace(text, map_blocks=map)
    others = scratch.growing(len(audited)) if audited else None
    try:
        blocks = text.numbers(positions, audited, others.append if others else lambda _: None)
        rows = spool(scratch, blocks, len(positions))
        if text.stream.stop == sys.maxsize:
            text.check_ending(positions)
    except BlockError as error:  # neither of these is a mistake if the range began within a cell
        return _Range(text.ends, error.args)
    except ArrowInvalid:
        if is_aligned or not text.stream.start:
            raise
        return _Range([-1])
    return _Range(text.ends, (), (rows, others) if others else (rows,), text.n_empty_below)


def _empty_rows(count: int, like: Source) -> Source:
    read = partial(_missing_values, like.shape[1])
    return StoredSource(
        shape=(count, like.shape[1]), origin=like.origin, is_copy=True, read_rows=read
    )


def _missing_values(width: int, start: int, stop: int) -> np.ndarray:
    return np.full((stop - start, width), np.nan)
