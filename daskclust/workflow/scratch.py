"""Where a workflow's run keeps its scratch arrays and checkpoints."""

from pathlib import Path

from daskclust.cluster.config import Config
from daskclust.locations import is_remote, short_name


def local_parent(output: Path, config: Config) -> Path:
    """For what must be on a disk: the scratch location, unless that is a URL."""
    if config.scratch and not is_remote(config.scratch):
        return config.scratch.resolve()
    return Path.cwd() if is_remote(output) else output.resolve().parent


def scratch_folders(output: Path, config: Config) -> tuple[Path, Path]:
    """The run's folder, and one on a disk. They are the same unless scratch is a URL."""
    local = local_parent(output, config) / f".daskclust-scratch-{short_name(output)}"
    if config.scratch and is_remote(config.scratch):
        return config.scratch / local.name, local
    return local, local
