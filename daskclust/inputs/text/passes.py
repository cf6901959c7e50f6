"""A pass over the lines of a text file, or of a range of it."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from daskclust.errors import InputError
from daskclust.inputs.table import spans_of
from daskclust.inputs.text.parser import Parsed, Parser
from daskclust.inputs.text.stream import BlockError, LineError, TextStream
from daskclust.runtime import progress
from daskclust.runtime.streams import map_in_order

Numbered = tuple[int, bytes]  # a block


@dataclass
class TextPass:
    stream: TextStream
    first_line: int
    parser: Parser
    map_blocks: Callable[..., Iterator[Parsed]] = map_in_order
    ends: list[int] = field(default_factory=list, init=False)  # see `TextStream.blocks`
    n_empty_below: int = field(default=0, init=False)  # so far
    _last_blocks: deque[Numbered] = field(default_factory=partial(deque, maxlen=2), init=False)

    def numbers(
        self, positions: Sequence[int], audited: Sequence[int], audit: Callable[[np.ndarray], None]
    ) -> Iterator[np.ndarray]:
        """`audit` is shown the `audited` columns."""
        for parsed in self._parsed(partial(self.parser.numbers, positions, audited)):
            audit(parsed.audited)
            yield from self._in_place(parsed, len(positions), partial(np.full, fill_value=np.nan))

    def texts(self, positions: Sequence[int], empty: Callable[..., Any]) -> Iterator[Any]:
        for parsed in self._parsed(partial(self.parser.texts, positions)):
            yield from self._in_place(parsed, len(positions), empty)

    def check_ending(self, positions: Sequence[int]) -> None:
        """After a pass that has reached the end of the file."""
        if self._last_blocks:
            text = b"".join(block for _, block in self._last_blocks)
            check = partial(self.parser.check_ending, positions=positions)
            _parse_block(check, (self._last_blocks[0][0], text))

    @contextmanager
    def blaming_lines(self) -> Iterator[None]:
        """Lines are counted only on an error, because that would slow the parse."""
        try:
            yield
        except BlockError as error:
            block, line, complaint = error.args
            line += self.first_line + self._count_lines(self.stream, block)
            if self.stream.start:
                line += self._count_lines(replace(self.stream, start=0, stop=self.stream.start))
            raise InputError(f"{self.stream.origin}, line {line + 1}: {complaint}.") from None

    def _count_lines(self, stream: TextStream, n_blocks: int | None = None) -> int:
        with closing(stream.blocks(self.first_line)) as blocks:
            return sum(block.count(b"\n") for block in islice(blocks, n_blocks))

    def _parsed(self, parse: Callable[[bytes], Parsed]) -> Iterator[Parsed]:
        for parsed in self.map_blocks(partial(_parse_block, parse), self._blocks()):
            yield parsed
            progress.report()

    def _blocks(self) -> Iterator[Numbered]:
        for numbered in enumerate(self.stream.blocks(self.first_line, ends=self.ends)):
            self._last_blocks.append(numbered)
            yield numbered

    def _in_place(self, parsed: Parsed, width: int, empty: Callable[..., Any]) -> Iterator[Any]:
        """Empty rows keep their place, so that labels line up. Those at the end are no rows."""
        if len(parsed.rows):
            for start, stop in spans_of(self.n_empty_below, width):
                yield empty((stop - start, width))
            yield parsed.rows
            self.n_empty_below = 0
        self.n_empty_below += parsed.n_empty_below


def _parse_block(parse: Callable[[bytes], Any], numbered: Numbered) -> Any:
    try:
        return parse(numbered[1])
    except LineError as error:
        raise BlockError(numbered[0], *error.args) from None
