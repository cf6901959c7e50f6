"""AnnData as a table: one of its matrices, and beside it the annotations of the rows."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from daskclust.data import checkpoints
from daskclust.data.source import Source
from daskclust.errors import InputError
from daskclust.inputs.formats.choice import choice_notes, choose_array
from daskclust.inputs.frames import Frame
from daskclust.inputs.joins import side_by_side
from daskclust.inputs.table import Cells, Column, Table


class Choice(NamedTuple):
    """X, a layer or an entry of obsm."""

    shape: tuple[int, ...]
    open: Callable[[], Table]
    holds_genes: bool = True


def annotated_table(choices: Mapping[str, Choice], obs: Frame, wanted: str | None) -> Table:
    """The first column of `obs` is its index."""
    shapes = {name: choice.shape for name, choice in choices.items()}
    name = choose_array(shapes, wanted or ("X" if "X" in shapes else None), obs.origin)
    matrix = choices[name].open()
    if matrix.n_rows != obs.n_rows:
        raise InputError(
            f"{obs.origin} is damaged: {name} has {matrix.n_rows:,} rows, and obs {obs.n_rows:,}."
        )
    index, *others = obs.columns
    index_name = "cell" if (index.name or "index").endswith("index") else index.name
    return _Annotated(
        origin=obs.origin,
        columns=[
            *(_as_feature(column, f"{name}_{at}") for at, column in enumerate(matrix.columns)),
            Column(index_name, "ID", is_numeric=False),
            *(column._replace(role="annotation") for column in others),
        ],
        n_rows=obs.n_rows,
        files=matrix.files,
        hints=choice_notes(shapes, name, wanted),  # X is no guess
        has_records=True,
        holds_genes=choices[name].holds_genes,
        has_genes_beside="X" in choices and not choices[name].holds_genes,
        matrix=matrix,
        obs=obs,
    )


def _as_feature(column: Column, default_name: str) -> Column:
    name = default_name if column.name is None else column.name
    return Column(name, "feature" if column.is_numeric else "text", column.is_numeric)


@dataclass(kw_only=True)
class _Annotated(Table):
    matrix: Table
    obs: Frame

    @property
    def candidates(self) -> range:
        return range(self._width)

    def numbers(self, positions: Sequence[int]) -> Source:
        genes, fields = self._split(positions)
        if not fields:
            return self.matrix.numbers(genes)
        with checkpoints.within("obs"):
            annotations = self.obs.numbers([at - self._width for at in fields])
        if not genes:
            return annotations
        place = {at: number for number, at in enumerate([*genes, *fields])}
        both = side_by_side(self.matrix.numbers(genes), annotations)
        return both.selected([place[at] for at in positions])

    def cells(self, positions: Sequence[int]) -> Iterator[Cells]:
        genes, fields = self._split(positions)
        for rows, found in self._batches(genes, len(positions)):
            found |= {at: self.obs.texts(at - self._width, rows) for at in fields}
            yield [found[at] for at in positions]

    @property
    def _width(self) -> int:
        return len(self.matrix.columns)

    def _split(self, positions: Sequence[int]) -> tuple[list[int], list[int]]:
        """Those in the matrix, and those in obs."""
        width = self._width
        return [at for at in positions if at < width], [at for at in positions if at >= width]

    def _batches(self, genes: list[int], width: int) -> Iterator[tuple[slice, dict[int, Any]]]:
        """Some rows at a time, with their values of these columns of the matrix."""
        if not genes:
            yield from ((rows, {}) for rows in self.obs.batches(width))
            return
        start = 0
        for cells in self.matrix.cells(genes):
            yield slice(start, start + len(cells[0])), dict(zip(genes, cells, strict=True))
            start += len(cells[0])
