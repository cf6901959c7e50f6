"""Workflows and their results from Python."""

import csv
import os
import warnings
from collections.abc import Mapping
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import dask.array as da
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from daskclust.cluster.config import Config
from daskclust.data.grids import Grid
from daskclust.errors import InputError, shown, spelling_hint
from daskclust.inputs.sheets import as_typed
from daskclust.locations import FINEST, LABELS, locate
from daskclust.results.arrays import read_lazily
from daskclust.results.folder import read_summary, steps_of
from daskclust.results.sample import Sample
from daskclust.runtime.settings import current_settings
from daskclust.validation import Section, build
from daskclust.workflow.loader import load
from daskclust.workflow.runner import run_workflow
from daskclust.workflow.schema import Workflow
from daskclust.workflow.sections import Output

type Given = str | os.PathLike[str] | Mapping[str, Any]


class Result:
    """A finished result. `run` and `open_result` give one.

    With several steps, `result["name"]` is that of one step.

    Parameters
    ----------
    path : path or URL
        The output of a command or a workflow, or a step's folder in it.

    Attributes
    ----------
    path : pathlib.Path
    summary : dict
        What summary.json holds.
    steps : list of str
        Their names.

    Examples
    --------
    >>> import daskclust
    >>> steps = [{"method": "kmeans", "sweep": {"n_clusters": [2, 3]}}]
    >>> result = daskclust.run({"input": "example:wine", "steps": steps}, "wines", report=False)
    >>> result.steps, len(result["kmeans-3"].tables["clusters"])
    (['kmeans-2', 'kmeans-3'], 3)
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = locate(path)
        self.summary = read_summary(self.path)
        if not self.summary.keys() & {"steps", "cluster_sizes"}:
            raise InputError(f"{self.path} holds a model alone. Open it with load_model.")
        self.steps = [step["name"] for step in steps_of(self.summary).values()]

    def __repr__(self) -> str:
        return f"Result({shown(self.path)!r})"

    def __getitem__(self, step: str) -> Result:
        if step not in self.steps:
            raise InputError(
                f"{self.path} has no step {step!r}. {spelling_hint(str(step), self.steps)}"
            )
        return Result(self.path / step) if "steps" in self.summary else self

    @property
    def labels(self) -> da.Array:
        """The cluster of each input row, or -1.

        For a cube they have its shape, and are a DataArray if its axes have names.

        Returns
        -------
        dask.array.Array of shape (n_rows,)

        Examples
        --------
        >>> import daskclust
        >>> flow = {"input": "example:wine", "steps": [{"method": "kmeans", "n_clusters": 3}]}
        >>> daskclust.run(flow, "wines", report=False).labels.compute().shape
        (178,)
        """
        self._require_one_step()
        return self._shaped(read_lazily(self.path / LABELS))

    @property
    def names(self) -> da.Array:
        """The finest name of each input row, which is empty for a row without a cluster.

        A row that this step left out has its name from the result that the step was `within`.

        Returns
        -------
        dask.array.Array of shape (n_rows,)

        Examples
        --------
        >>> import daskclust
        >>> steps = [{"method": "kmeans", "n_clusters": 2}]
        >>> steps += [{"method": "kmeans", "name": "parts", "n_clusters": 2, "within": "kmeans:0"}]
        >>> result = daskclust.run({"input": "example:wine", "steps": steps}, "wines", report=False)
        >>> sorted(set(result["parts"].names.compute()))
        ['0.0', '0.1', '1']
        """
        self._require_one_step()
        finest = self.summary.get("finest_names")
        own = self.summary.get("cluster_names") or map(str, range(self.summary["n_clusters"]))
        names = np.array([*(finest or own), ""], object)
        codes = read_lazily(self.path / (FINEST if finest else LABELS))
        return self._shaped(codes.map_blocks(partial(np.take, names), meta=names[:0]))

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        """The CSV files about clusters, by their names, such as "clusters" or "abundance".

        Names and the cells of a sample sheet are text. Of a whole workflow, this is its "sweep".

        Returns
        -------
        dict of str to pandas.DataFrame

        Examples
        --------
        >>> import daskclust
        >>> flow = {"input": "example:wine", "steps": [{"method": "kmeans", "n_clusters": 3}]}
        >>> daskclust.run(flow, "wines", report=False).tables["markers"]["column"][0]
        'proline'
        """
        names = (name for name in self.summary["files"] if "/" not in name and name != "labels.csv")
        return {
            name.removesuffix(".csv"): _read_table(self.path / name)
            for name in names
            if name.endswith(".csv")
        }

    @property
    def scores(self) -> dict[str, Any]:
        """The method's own, the mean `silhouette` of a sample, and with a truth its `ari`.

        Returns
        -------
        dict

        Examples
        --------
        >>> import daskclust
        >>> flow = {"input": "example:wine", "steps": [{"method": "kmeans", "n_clusters": 3}]}
        >>> round(daskclust.run(flow, "wines", report=False).scores["silhouette"], 1)
        0.6
        """
        self._require_one_step()
        scores, truth = dict(self.summary["scores"]), self.summary.get("truth")
        if "silhouette" not in scores:
            sample = Sample.read(self.path, self.summary)
            scores["silhouette"] = sample and sample.silhouette
        return scores | ({"ari": truth["ari"]} if truth else {})

    @property
    def figures(self) -> dict[str, Figure]:
        """Those that `daskclust.figures` draws.

        Returns
        -------
        dict of str to matplotlib.figure.Figure

        Examples
        --------
        >>> import daskclust
        >>> flow = {"input": "example:wine", "steps": [{"method": "kmeans", "n_clusters": 3}]}
        >>> daskclust.run(flow, "wines", report=False).figures["medians"].savefig("medians.pdf")
        """
        return import_module("daskclust.report.figures").figures(self.path)

    def _shaped(self, values: da.Array) -> Any:
        if not (found := self.summary.get("grid")):
            return values
        return Grid(**found | ({} if find_spec("xarray") else {"dims": None})).shaped(values)

    def _require_one_step(self) -> None:
        if "steps" in self.summary:
            raise InputError(
                f"{self.path} has several steps. Choose one, as in result[{self.steps[-1]!r}]."
            )


def open_result(path: str | os.PathLike[str]) -> Result:
    """Open what a command or a workflow has written.

    Parameters
    ----------
    path : path or URL
        The output folder, or a step's folder in it.

    Returns
    -------
    Result

    Raises
    ------
    InputError
        If the folder holds no finished result.

    Examples
    --------
    >>> import daskclust
    >>> flow = {"input": "example:wine", "steps": [{"method": "kmeans", "n_clusters": 3}]}
    >>> _ = daskclust.run(flow, "wines", report=False)
    >>> daskclust.open_result("wines").tables["clusters"]["size"].sum().item()
    178
    """
    return Result(path)


def run(
    workflow: Given,
    output: str | os.PathLike[str] | None = None,
    *,
    config: Given | None = None,
    report: bool | None = None,
    overwrite: bool = False,
    force: bool = False,
) -> Result:
    """Run a workflow, as `daskclust run` does. What is up to date is not run again.

    Parameters
    ----------
    workflow : path or dict
        A YAML file, or what one would hold.
    output : path or URL, optional
        The result folder, in place of the workflow's.
    config : path or dict, optional
        Where to run. Without it, `configure` and any active Dask client hold.
    report : bool, optional
        Whether to write report.html, in place of what the workflow says.
    overwrite : bool, default=False
        Replace a different result in the folder.
    force : bool, default=False
        Run every step again, and replace the result.

    Returns
    -------
    Result

    Raises
    ------
    InputError
        If the workflow or its input is not usable.

    Examples
    --------
    >>> import daskclust
    >>> flow = {"input": "example:wine", "steps": [{"method": "kmeans", "n_clusters": 3}]}
    >>> daskclust.run(flow, "wines", report=False).summary["n_clusters"]
    3
    """
    flow, where = _section(Workflow, workflow), _section(Config, config or {})
    if where.cluster == "srun":
        raise InputError("cluster: srun starts a command on each rank. Use daskclust run.")
    changes = {
        key: value for key, value in (("path", output), ("report", report)) if value is not None
    }
    flow = flow.model_copy(update={"output": build(Output, dict(flow.output) | changes)})
    where = where.model_copy(update={"scratch": where.scratch or current_settings().scratch})
    summary = run_workflow(flow, where, lambda _: None, overwrite=overwrite, force=force) or {}
    for each in (*summary.get("steps", {}).values(), summary):
        for message in each.get("warnings", ()):
            warnings.warn(message, stacklevel=2)
    return Result(flow.output.folder)


def _section[S: Section](kind: type[S], given: Given) -> S:
    return build(kind, dict(given)) if isinstance(given, Mapping) else load(kind, locate(given))


def _read_table(path: Path) -> pd.DataFrame:
    """Our files have quotes around all text, and around nothing else."""
    with path.open(encoding="utf-8-sig", newline="") as file:
        lines = csv.reader(file, quoting=csv.QUOTE_STRINGS)
        header, first = next(lines), next(lines, [])
        file.seek(0)
        texts = [at for at, cell in enumerate(first) if isinstance(cell, str)]
        blanks = {at: [] if at in texts else [""] for at in range(len(header))}
        converters = dict.fromkeys(texts, as_typed)
        table = pd.read_csv(file, keep_default_na=False, na_values=blanks, converters=converters)
    return table.set_axis(list(map(as_typed, header)), axis=1)
