"""A config: where a workflow runs, and with how much."""

import re
from typing import Annotated, Any, Literal, Self, get_args

from dask.utils import parse_timedelta
from pydantic import BeforeValidator, Field, model_validator

from daskclust.runtime.settings import ByteSize, Folder
from daskclust.validation import Count, FilePath, Section, expecting, mistake_at

BatchSystem = Literal["slurm", "pbs", "lsf", "sge", "oar", "moab", "htcondor"]
BATCH_SYSTEMS = get_args(BatchSystem)


def _seconds(duration: Any) -> float:
    try:
        if isinstance(duration, str) and duration.count(":") == 2:
            hours, minutes, seconds = map(int, duration.split(":"))
            return 3600 * hours + 60 * minutes + seconds
        # A bare number means minutes to Slurm and seconds to PBS.
        if str(duration)[-1].isalpha():
            return float(parse_timedelta(re.sub("mins?$", "m", duration)))
    except ValueError, KeyError, IndexError, TypeError:
        pass
    raise ValueError("Input should be a duration, such as 90s, 20m, 4h or '04:00:00'")


Duration = Annotated[float, Field(gt=0), BeforeValidator(_seconds, json_schema_input_type=str)]
Word = Annotated[str, Field(pattern=r"^[\w.,:@+-]+$"), expecting("a name without spaces")]
Directive = Annotated[str, Field(pattern=r"^[^\r\n]+$"), expecting("a single line")]


class Job(Section):
    """What to ask a batch system for."""

    cores: Count = 1
    memory: ByteSize = 4 * 2**30
    walltime: Duration = 3600
    queue: Word | None = None
    account: Word | None = None
    directives: list[Directive] = Field(default_factory=list)
    setup: list[str] = Field(default_factory=list)

    @property
    def clock_time(self) -> str:
        minutes, seconds = divmod(round(self.walltime), 60)
        return f"{minutes // 60:02}:{minutes % 60:02}:{seconds:02}"


class DriverJob(Job):
    """The job that `daskclust submit` asks for."""

    system: Literal["slurm", "pbs"] | None = None
    requeues: Annotated[int, Field(ge=0)] = 20


_NETWORKED = ("srun", *BATCH_SYSTEMS)
# The keys that only some kinds of cluster take.
_TAKEN_BY = {
    "address": ("existing",),
    "scheduler_file": ("existing",),
    "workers": ("threads", "processes", *_NETWORKED),
    "job": BATCH_SYSTEMS,
    "interface": _NETWORKED,
    "dashboard": ("processes", *_NETWORKED),
}


class Config(Section):
    cluster: Literal["threads", "processes", "existing", "srun", BatchSystem] = "threads"
    workers: Count | None = None
    memory: ByteSize | None = None
    scratch: Folder | None = None
    address: str | None = None
    scheduler_file: FilePath | None = None
    job: Job | None = None
    driver: DriverJob = DriverJob()
    interface: Word | None = None
    dashboard: str | None = None
    wait: Duration | None = None

    @model_validator(mode="after")
    def _require_fitting_keys(self) -> Self:
        for key, takers in _TAKEN_BY.items():
            if getattr(self, key) is not None and self.cluster not in takers:
                raise mistake_at(key, f"It does not go with cluster: {self.cluster}. Leave it out.")
        if self.cluster == "existing" and bool(self.address) == bool(self.scheduler_file):
            raise mistake_at("cluster", "It needs either an address or a scheduler_file.")
        return self

    @property
    def patience(self) -> float:
        """Seconds to wait while there is no worker. Jobs may have to queue."""
        return self.wait or (3600 if self.cluster in BATCH_SYSTEMS else 120)
