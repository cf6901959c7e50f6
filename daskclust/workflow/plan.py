"""What a step will need, worked out before it runs."""

from typing import NamedTuple

from daskclust.data.planning import BLOCK_COPIES
from daskclust.data.rows import Rows
from daskclust.estimator import Footprint
from daskclust.results.profile import require_room_for_profile
from daskclust.runtime.budget import PROCESS_BYTES, current_budget, memory_budget
from daskclust.runtime.schedulers import shares_memory


class StepPlan(NamedTuple):
    title: str
    n_rows: int
    n_columns: int
    n_blocks: int
    workers: int
    stays_in_memory: bool
    memory: int  # expected bytes in this process
    budget: int
    scratch: int


def plan_step(title: str, rows: Rows, footprint: Footprint) -> StepPlan:
    require_room_for_profile(rows.source.shape[1], footprint.n_clusters)
    spans, workers, resident = (
        rows.plan(None, 0).spans,
        current_budget().workers,
        rows.fits_in_memory(),
    )
    memory = PROCESS_BYTES + footprint.driver
    if shares_memory():
        block = 8 * rows.read_width * max(stop - start for start, stop in spans)
        reading = min(workers, len(spans)) * (BLOCK_COPIES * block + rows.source.decode_bytes)
        memory += max(reading, footprint.tasks) + rows.n_bytes * resident
    return StepPlan(
        title=title,
        n_rows=rows.n_rows,
        n_columns=rows.n_columns,
        n_blocks=len(spans),
        workers=workers,
        stays_in_memory=resident,
        memory=memory,
        budget=memory_budget(),
        scratch=footprint.scratch,
    )
