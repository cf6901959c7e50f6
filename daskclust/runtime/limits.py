"""The limits that the system enforces on this process's memory, in bytes. Infinity is none."""

import math
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

import psutil

OWN_CGROUPS, CGROUP_ROOT = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# The files of cgroups version 1, and of version 2.
_CGROUP_FILES = ("memory.limit_in_bytes", "memory.max", "memory.high")
# The part of each that data may fill. Libraries and threads reserve address space and leave it be.
_RLIMIT_SHARES = {"RLIMIT_RSS": 1, "RLIMIT_DATA": 1, "RLIMIT_AS": 0.5}


def cgroup_limit() -> float:
    """The lowest among this process's cgroups and their ancestors."""
    limits = [math.inf]
    for folder in _memory_cgroups():
        for name in _CGROUP_FILES:
            with suppress(OSError, ValueError):  # it is absent, or says "max"
                limits.append(int((folder / name).read_text()))
    return min(limits)


def rlimit() -> float:
    """The lowest of those that `ulimit` sets."""
    limits = [math.inf]
    for name, share in _RLIMIT_SHARES.items():
        if hasattr(psutil, name):
            soft, _ = psutil.Process().rlimit(getattr(psutil, name))
            limits.append(share * soft if soft > 0 else math.inf)
    return min(limits)


def _memory_cgroups() -> Iterator[Path]:
    with suppress(OSError):
        for line in OWN_CGROUPS.read_text().splitlines():
            _, controllers, name = line.split(":", 2)
            if not controllers or "memory" in controllers.split(","):  # version 2 names none
                group = PurePosixPath(name.lstrip("/"))
                yield from (CGROUP_ROOT / controllers / each for each in (group, *group.parents))
