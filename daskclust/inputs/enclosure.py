"""The clusters of a stored result, within which rows are clustered again."""

import json
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import zarr

from daskclust.data.grids import by_rows
from daskclust.data.relay import relayed
from daskclust.data.source import Source, StoredSource
from daskclust.errors import InputError, shown, spelling_hint
from daskclust.inputs.contents import Contents
from daskclust.inputs.files import explained
from daskclust.inputs.formats.wholeness import require_whole
from daskclust.inputs.formats.zarr_arrays import read_slice
from daskclust.locations import FINEST, LABELS, SUMMARY, zarr_store
from daskclust.runtime.reach import workers_see

MOST_IN_A_NAME = 4  # clusters


class Enclosure(NamedTuple):
    """A *code* stands for a row's finest name. A result's own clusters are its first codes."""

    codes: Path  # an array with one for each row, or -1
    names: Sequence[str]  # by code
    chosen: Sequence[int]
    prefix: str  # of the names of the clusters that are found within

    @staticmethod
    def of(folder: Path, clusters: Sequence[str], contents: Contents) -> Enclosure:
        """Clusters go by their names or numbers. With none, all are chosen."""
        summary = _summary(folder)
        if contents.files and not contents.version.is_that_of(summary.get("origin", {})):
            raise InputError(
                f"{folder.name} is a result for other files, or they have moved or changed. Label "
                "these first, with daskclust predict, and give that result."
            )
        numbers = list(map(str, range(summary["n_clusters"])))
        own = summary.get("cluster_names") or numbers
        labels = {name: at for names in (numbers, own) for at, name in enumerate(names)}
        for name in clusters:
            if name not in labels:
                raise InputError(
                    f"{folder.name} has no cluster {name!r}. {spelling_hint(name, own)}"
                )
        chosen = sorted({labels[name] for name in clusters or own})
        names, prefix = summary.get("finest_names"), "+".join(own[label] for label in chosen)
        if len(chosen) > MOST_IN_A_NAME:
            prefix = (
                "all" if len(chosen) == len(own) else f"{own[chosen[0]]}+{len(chosen) - 1} more"
            )
        return Enclosure(folder / (FINEST if names else LABELS), names or own, chosen, prefix)

    @staticmethod
    def around(folder: Path, summary: dict[str, Any]) -> Enclosure | None:
        """That of a stored result, from its own files. The outer result may be gone."""
        if not (within := summary.get("within")):
            return None
        chosen = [*range(summary["n_clusters"]), *within["codes"]]
        return Enclosure(folder / FINEST, summary["finest_names"], chosen, within["prefix"])

    def source(self, n_rows: int) -> Source:
        with explained(shown(self.codes), "Zarr store"):
            require_whole(
                array := zarr.open_array(zarr_store(self.codes), mode="r"), shown(self.codes), False
            )
        codes = by_rows(array)
        source = StoredSource(
            shape=(codes.shape[0], 1), read_rows=partial(_column, codes, shown(self.codes))
        )
        if source.shape[0] != n_rows:
            raise InputError(
                f"{self.codes.parent} has labels for {source.shape[0]:,} rows, and the input has "
                f"{n_rows:,}. Give the input of that result."
            )
        return source if workers_see([self.codes]) else relayed(source)


def _column(codes: Any, origin: str, start: int, stop: int) -> np.ndarray:
    return read_slice(codes, origin, slice(start, stop))[:, None]


def _summary(folder: Path) -> dict[str, Any]:
    try:
        summary = dict(json.loads((folder / SUMMARY).read_bytes()))
    except OSError, ValueError, TypeError:
        summary = {}
    if "steps" in summary:
        steps = ", ".join(str(folder / name) for name in summary["steps"])
        raise InputError(f"{folder} holds a result for each step. Name one: {steps}.")
    if "n_clusters" not in summary:
        raise InputError(f"{folder} holds no result of a command, and is no earlier step.")
    return summary
