"""The scikit-learn interface to LEGClust."""

import math
from functools import partial
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field
from sklearn.base import ClusterMixin

from daskclust.data.rows import Rows, RowValues
from daskclust.data.scratch import Scratch, ScratchArray, require_scratch_space
from daskclust.errors import InputError
from daskclust.estimator import (
    Count,
    Estimator,
    Footprint,
    expecting,
    require_distinct,
    require_rows,
)
from daskclust.legclust.agglomeration import scratch_bytes_per_point, task_bytes_per_point
from daskclust.legclust.cluster_count import choose_count
from daskclust.legclust.connections import weighting
from daskclust.legclust.dendrogram import Dendrogram
from daskclust.legclust.hierarchy import build_hierarchy
from daskclust.legclust.layers import Layers, find_layers, global_bandwidth
from daskclust.legclust.pairwise import merge_pairwise, pairwise_bytes
from daskclust.legclust.rowwise import RowLayers, nearest_labels, row_groups, row_labels
from daskclust.neighbors.index import MOST_ROWS, Index, StoredTree, build_index, index_bytes
from daskclust.runtime import progress
from daskclust.runtime.budget import current_budget

Bandwidth = Annotated[
    Literal["local", "global"] | Annotated[float, Field(gt=0, allow_inf_nan=False)],
    expecting("'local', 'global' or a positive number"),
]
MOST_DEFAULT_NEIGHBORS = 15
MOST_NEIGHBORS = 1000
PAIRWISE_CONNECTIONS = 3


class LEGClust(ClusterMixin, Estimator):
    """Clusters of any shape, from layered entropic subgraphs.

    Parameters
    ----------
    n_clusters : int or None
        None cuts the dendrogram automatically.
    n_neighbors : int or None
        The number of layers, M. None is 15, or the square root of the rows if that is less.
    min_connections : int or None
        With the dendrogram, the paths of one or two steps that must join an edge's ends for it to
        count (None: 1). With pairwise merging, the edges that two clusters need to merge (None: 3).
    bandwidth : "local", "global" or float
        Of the entropy estimate: half of each point's distance to its neighbours, the authors'
        rule for the whole data, or a number.
    merge : "dendrogram" or "pairwise"
        "pairwise" is the published rule. It fragments large data, and takes no `n_clusters`.
    min_cluster_size : int or None
        Smaller clusters join the nearest larger one. None is a quarter of the square root of the
        rows, but at least 10 unless the data is tiny.

    Attributes
    ----------
    labels_, n_clusters_, n_neighbors_
    layers_ : array of shape (n_rows, n_neighbors_)
        Each row's neighbours as row numbers, lowest entropy first. With the dendrogram, repeated
        rows are one point, which goes by the first of them.
    """

    method = "legclust"
    stored_attributes = (
        "n_clusters_",
        "n_neighbors_",
        "tree_",
        "group_of_point_",
        "group_of_row_",
        "label_of_group_",
        "dendrogram_",
    )
    stored_records = {"tree_": StoredTree, "dendrogram_": Dendrogram}  # noqa: RUF012

    def __init__(
        self,
        n_clusters: Count | None = None,
        *,
        n_neighbors: Annotated[int, Field(ge=1, le=MOST_NEIGHBORS)] | None = None,
        min_connections: Count | None = None,
        bandwidth: Bandwidth = "local",
        merge: Literal["dendrogram", "pairwise"] = "dendrogram",
        min_cluster_size: Count | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.n_neighbors = n_neighbors
        self.min_connections = min_connections
        self.bandwidth = bandwidth
        self.merge = merge
        self.min_cluster_size = min_cluster_size

    def footprint(self, rows: Rows) -> Footprint:
        n, n_layers, budget = rows.n_rows, self._n_layers(rows), current_budget()
        require_rows(rows, self.n_clusters or 1)
        if not 2 <= n <= MOST_ROWS:
            raise InputError(f"LEGClust takes 2 to {MOST_ROWS:,} rows, but n_samples={n}.")
        driver = 0
        if self.merge == "pairwise":
            if self.n_clusters or self.min_cluster_size:
                raise InputError(
                    "merge='pairwise' finds its own clusters and takes neither n_clusters nor "
                    "min_cluster_size. Leave them out, or use the default merge."
                )
            driver = pairwise_bytes(n, n_layers)
            budget.require("Pairwise merging", driver=driver, remedy="use the default merge")
        arrays = index_bytes(n, rows.n_columns) + n * scratch_bytes_per_point(
            n_layers, rows.n_columns
        )
        if driver + 2 * arrays <= budget.driver:
            return Footprint(driver + arrays)
        require_scratch_space("LEGClust", arrays)
        return Footprint(driver, scratch=arrays)

    def _n_layers(self, rows: Rows) -> int:
        return self.n_neighbors or min(MOST_DEFAULT_NEIGHBORS, math.isqrt(rows.n_rows))

    def _fit(self, rows: Rows) -> None:
        scratch = Scratch.for_tasks(fits_in_memory=self.footprint(rows).scratch == 0)
        n_layers = self._n_layers(rows)
        with progress.stage("index"):
            rows = rows.resident()
            bandwidth = global_bandwidth(rows) if self.bandwidth == "global" else self.bandwidth
            copies = n_layers + 1 if self.merge == "pairwise" else 1
            index = build_index(rows, scratch, copies, task_bytes_per_point(n_layers))
        require_distinct(index.n_points, self.n_clusters or 1)
        self.n_neighbors_ = min(n_layers, index.n_points - 1)
        with progress.stage("neighbours"):
            fixed = None if bandwidth == "local" else float(bandwidth)
            layers = find_layers(index, scratch, self.n_neighbors_, fixed)
        self._row_layers = RowLayers(index.blocks, layers.neighbors, index.first_rows, rows.lazy)
        with progress.stage("merge"):
            if self.merge == "pairwise":
                self._merge_pairwise(index, scratch)
            else:
                self._merge_to_dendrogram(index, layers, scratch)
        self.tree_ = index.tree
        self.n_clusters_ = int(self.label_of_group_.max()) + 1
        self.group_of_row_ = row_groups(index.blocks, self.group_of_point_, rows.lazy)
        self.labels_ = row_labels(self.group_of_row_, self.label_of_group_)

    def _merge_pairwise(self, index: Index, scratch: Scratch) -> None:
        layers = np.asarray(self._row_layers._replace(lazy=False).join())
        labels = merge_pairwise(layers, self.min_connections or PAIRWISE_CONNECTIONS)
        self.group_of_point_: ScratchArray = scratch.store(labels[index.first_rows.view()])
        self.label_of_group_ = np.arange(labels.max() + 1, dtype=np.int32)
        self.dendrogram_: Dendrogram | None = None

    def _merge_to_dendrogram(self, index: Index, layers: Layers, scratch: Scratch) -> None:
        rule = weighting(layers, index.n_rows, self.n_neighbors_, self.min_connections or 1)
        self.dendrogram_, self.group_of_point_ = build_hierarchy(
            index, layers, rule, self.n_clusters or 1, self.min_cluster_size, scratch
        )
        self.label_of_group_ = self.dendrogram_.cut(
            self.n_clusters or choose_count(self.dendrogram_)
        )

    @property
    def n_labels(self) -> int:
        return self.n_clusters_

    def fit_summary(self, rows: Rows) -> dict[str, Any]:
        return {"n_neighbors": self.n_neighbors_}

    def fit_predict(self, X: Any, y: Any = None) -> RowValues:
        return self.fit(X).labels_

    def predict(self, X: Any) -> RowValues:
        """The cluster of the nearest fitted row."""
        rows = self.model_rows(X)
        label = partial(nearest_labels, self.tree_, self.group_of_point_, self.label_of_group_)
        return rows.map_rows(label, np.int32, extra_columns=4)

    @property
    def layers_(self) -> RowValues:
        if not hasattr(self, "_row_layers"):
            raise AttributeError("layers_ exists after fit, and is not part of a stored model.")
        return self._row_layers.join()
