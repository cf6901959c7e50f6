"""The passes of an iterative algorithm over the rows."""

from functools import partial
from itertools import count

from daskclust.data.checkpoints import checkpointed
from daskclust.data.reduction import Reduction
from daskclust.data.rows import Rows
from daskclust.runtime import progress


class Passes:
    """Numbers, reports and checkpoints each pass.

    A run that resumes gets the stored results again, so it must ask in the same order.
    """

    def __init__(self, rows: Rows) -> None:
        self._rows, self._numbers = rows, count(1)

    def reduce[T](self, reduction: Reduction[T]) -> T:
        progress.describe(name := f"pass {next(self._numbers)}")
        return checkpointed(name, partial(self._rows.reduce, reduction))
