"""The scikit-learn interface to LEGClust."""

import math
from functools import partial
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field
from sklearn.base import ClusterMixin
from sklearn.utils.validation import check_is_fitted

from daskclust.data import checkpoints
from daskclust.data.checkpoints import checkpointed
from daskclust.data.missing import is_complete
from daskclust.data.preprocessing import Preprocessing
from daskclust.data.rows import Rows, RowValues, gather, relabelled
from daskclust.data.scratch import (
    Scratch,
    ScratchArray,
    require_scratch_space,
    unshared_scratch,
    workers_reach_scratch,
)
from daskclust.data.selection import Selection
from daskclust.errors import InputError, NotKeptError
from daskclust.estimator import (
    Estimator,
    Footprint,
    Interface,
    RandomState,
    Verbosity,
    generator,
    require_distinct,
    require_rows,
)
from daskclust.inputs.weights import weighted
from daskclust.legclust.agglomeration import scratch_bytes_per_point, task_bytes_per_point
from daskclust.legclust.dendrogram import Dendrogram
from daskclust.legclust.entropy import ranking_bytes
from daskclust.legclust.hierarchy import Demands, build_hierarchy
from daskclust.legclust.layers import Layers, find_layers, global_bandwidth
from daskclust.legclust.noise import mark_noise, noise_radii
from daskclust.legclust.pairwise import merge_pairwise, pairwise_bytes
from daskclust.legclust.populations import cluster_sums, group_sums
from daskclust.legclust.probe import USUAL_LAYERS, SearchPlan, most_default_layers, plan_search
from daskclust.legclust.rowwise import nearest_labels, row_groups, row_layers
from daskclust.neighbors.buckets import StoredBuckets
from daskclust.neighbors.cells import CELL_ROWS
from daskclust.neighbors.choice import (
    Accuracy,
    choose_search,
    first_search,
    is_bounded,
    largest_task_bytes,
    plan_space_partition,
)
from daskclust.neighbors.graph import NeighborGraph
from daskclust.neighbors.index import MOST_ROWS, Index, StoredTree, build_index, index_bytes
from daskclust.neighbors.search import NeighborSearch, StoredCells
from daskclust.neighbors.words import in_words
from daskclust.runtime import progress
from daskclust.runtime.budget import current_budget, room_for_tasks
from daskclust.runtime.schedulers import on_driver
from daskclust.validation import Count, expecting

Bandwidth = Annotated[
    Literal["local", "global"] | Annotated[float, Field(gt=0, allow_inf_nan=False)],
    expecting("'local', 'global' or a positive number"),
]
Resolution = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Metric = Literal["auto", "euclidean", "cosine", "correlation", "tanimoto"]
MOST_NEIGHBORS = 1000
PAIRWISE_CONNECTIONS = 3
LARGEST_UNKEPT_BYTES = 2**30


def _footprint_on_driver(needed: int) -> Footprint:
    with on_driver():
        room = current_budget().driver
    if needed > room:
        raise unshared_scratch("LEGClust", needed, room)
    return Footprint(needed)


def _complete_rows(rows: Rows) -> Rows:
    """Those without a missing value. Their results line up with `rows`, not with the input."""
    plan = rows.plan(None)
    selection = Selection.of(rows.blocks(plan).map(is_complete), plan.spans)
    if selection and selection.n_chosen < 2:
        raise InputError("Fewer than two rows have no missing value. Use fewer columns.")
    return rows.but(missing="error", selection=None, input_chunks=None).chosen(selection)


class LEGClust(ClusterMixin, Estimator):
    """Clusters of any shape, from layered entropic subgraphs.

    Each row's nearest neighbours are ranked by entropy, and the ranks form layers of a graph.
    Clusters that the graph connects are merged into a dendrogram, which is then cut.

    Parameters
    ----------
    n_clusters : int or None, default=None
        The number of clusters, in place of an automatic cut.
    metric : {"auto", "euclidean", "cosine", "correlation", "tanimoto"}, default="auto"
        The distance between preprocessed rows. "cosine" ignores a row's size, and "correlation"
        also its offset. "tanimoto" compares rows of 0 and 1. "auto" is that for molecules and
        packed bits, and otherwise "euclidean".
    resolution : float, default=1.0
        How fine the automatic cut is, where higher gives more clusters. Above 1 it takes less
        evidence to split a cluster, and below 1 more.
    n_neighbors : int or None, default=None
        The number of layers, M, in place of one that follows the data. That is 24 if its
        neighbourhoods extend in four or more dimensions, 6 for curves that lie side by side, and
        otherwise or for bits 15, but never above the square root of the rows.
    min_connections : int or None, default=None
        Ignore thinner connections. With the dendrogram, it counts the paths of one or two steps
        that join an edge's ends (None: 1). With pairwise merging, the edges between two clusters
        (None: 3).
    bandwidth : {"local", "global"} or float, default="local"
        The kernel width of the entropy estimate. It is half of each point's distance to its
        neighbours, the authors' rule for the whole data, or the given number.
    merge : {"dendrogram", "pairwise"}, default="dendrogram"
        How clusters are merged. "pairwise" is the published rule. It fragments large data, and has
        no dendrogram to cut.
    min_cluster_size : int or None, default=None
        Clusters of fewer rows join the nearest larger one. With None, a cluster forms at a quarter
        of the square root of the rows, but at no less than 10 unless the data is tiny.
    noise : bool, default=False
        Label rows -1 that lie far more sparsely than their cluster.
    neighbors : {"auto", "exact", "approximate"}, default="auto"
        The kind of neighbour search. "approximate" finds at least 95% of the true neighbours.
        "auto" is exact unless that is slow. From 65,536 rows of over seven columns on, it does the
        same work for each row however many there are, and may find far fewer.
    missing : {"error", "drop"}, default="error"
        What to do with rows that lack a value. "drop" leaves them out, and labels them -1.
    random_state : int, RandomState or None, default=0
        Seeds a search that is not exact. Nothing else depends on it.
    verbose : bool or int, default=0
        Show the progress of a fit. All levels above 0 show the same.

    Attributes
    ----------
    labels_ : array of shape (n_samples,)
        The cluster of each fitted row, numbered from the largest down. Noise and dropped rows get
        -1. A Dask array unless X was in memory.
    n_neighbors_ : int
        The number of layers that were used.
    group_of_row_ : array of shape (n_samples,)
        The leaf of `linkage_` that holds each row.
    recall_ : float or None
        The fraction of the true neighbours that an approximate search found, on a sample. None if
        the search was exact.
    preprocessing_ : Preprocessing or None
        What is done to rows before the model sees them. Its `invert` gives the input's units.
    n_features_in_ : int
        The number of columns that were used, before preprocessing.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if they have any.
    cluster_names_ : list of str or None
        By label, after `with_names`.

    See Also
    --------
    GaussianMixture : For clusters that overlap, and for probabilities.
    KMeans : For many clusters of equal spread.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.datasets import make_moons
    >>> from daskclust import LEGClust
    >>> X, _ = make_moons((300, 200), noise=0.05, random_state=0)
    >>> np.bincount(LEGClust().fit(X).labels_).tolist()
    [300, 200]
    """

    group_of_row_: RowValues
    group_sums_: np.ndarray | None

    _interface = Interface(flags={"n_clusters": "-k"}, neutral={"resolution": 1, "metric": "auto"})
    _most_rows = MOST_ROWS
    _stored_attributes = (
        "n_neighbors_",
        "recall_",
        "tree_",
        "cells_",
        "buckets_",
        "group_of_point_",
        "group_of_row_",
        "label_of_group_",
        "dendrogram_",
        "noise_radii_",
        "clusters_by_layer_",
        "group_sums_",
    )
    _stored_records: ClassVar = {
        "tree_": StoredTree,
        "cells_": StoredCells,
        "buckets_": StoredBuckets,
        "dendrogram_": Dendrogram,
    }

    def __init__(
        self,
        n_clusters: Count | None = None,
        *,
        metric: Metric = "auto",
        resolution: Resolution = 1.0,
        n_neighbors: Annotated[int, Field(ge=1, le=MOST_NEIGHBORS)] | None = None,
        min_connections: Count | None = None,
        bandwidth: Bandwidth = "local",
        merge: Literal["dendrogram", "pairwise"] = "dendrogram",
        min_cluster_size: Count | None = None,
        noise: bool = False,
        neighbors: Accuracy = "auto",
        missing: Literal["error", "drop"] = "error",
        random_state: RandomState = 0,
        verbose: Verbosity = 0,
    ) -> None:
        self.n_clusters = n_clusters
        self.metric = metric
        self.resolution = resolution
        self.n_neighbors = n_neighbors
        self.min_connections = min_connections
        self.bandwidth = bandwidth
        self.merge = merge
        self.min_cluster_size = min_cluster_size
        self.noise = noise
        self.neighbors = neighbors
        self.missing = missing
        self.random_state = random_state
        self.verbose = verbose

    def _require_one_way_to_cut(self) -> None:
        if self.n_clusters and self.resolution != 1:
            raise InputError("A resolution chooses the number of clusters. Give one of the two.")

    def _footprint(self, rows: Rows) -> Footprint:
        if self.bandwidth == "global" and self._metric(rows.preprocessing) == "tanimoto":
            raise InputError("The global bandwidth is a rule for numbers, not bits. Leave it out.")
        return self._footprint_in_metric(self._in_metric(rows))

    def _footprint_in_metric(self, rows: Rows) -> Footprint:
        n, n_layers, budget = rows.n_rows, self._n_layers(rows), current_budget()
        require_rows(rows, self.n_clusters or 1)
        self._require_one_way_to_cut()
        self._require_within_limit(n)
        if n < 2:
            raise InputError(f"LEGClust needs at least 2 rows, but n_samples={n}.")
        ranking = ranking_bytes(min(n_layers, n - 1))
        budget.require(f"Ranking {n_layers} neighbours", task=ranking, remedy="lower n_neighbors")
        driver = 0
        if self.merge == "pairwise":
            if self.n_clusters or self.min_cluster_size or self.noise or self.resolution != 1:
                raise InputError(
                    "merge='pairwise' finds its own clusters and takes neither n_clusters, "
                    "resolution, min_cluster_size nor noise. Leave them out, or use the default "
                    "merge."
                )
            driver = pairwise_bytes(n, n_layers)
            budget.require("Pairwise merging", driver=driver, remedy="use the default merge")
        arrays = index_bytes(n, rows.n_columns)
        arrays += n * scratch_bytes_per_point(
            n_layers, rows.n_columns, is_bounded(rows, self.neighbors)
        )
        if not workers_reach_scratch():
            return _footprint_on_driver(driver + 2 * arrays + rows.n_bytes)
        in_cells = min(n, budget.workers * CELL_ROWS) * task_bytes_per_point(n_layers)
        tasks = min(in_cells, budget.workers * budget.task)
        # Checkpoints refer to files, and small fits are quicker to repeat than to keep.
        in_memory = LARGEST_UNKEPT_BYTES if checkpoints.are_kept() else budget.driver
        if driver + 2 * arrays <= min(in_memory, budget.driver):
            return Footprint(driver + arrays, tasks=tasks)
        require_scratch_space("LEGClust", arrays)
        return Footprint(driver, scratch=arrays, tasks=tasks)

    def _n_layers(self, rows: Rows) -> int:
        """The most that the fit may use."""
        default = USUAL_LAYERS if self.merge == "pairwise" else most_default_layers(rows.n_columns)
        return self.n_neighbors or min(default, math.isqrt(rows.n_rows))

    def _fit(self, rows: Rows) -> None:
        unweighted = self._in_metric(rows.but(weights=None, pinned=None) if rows.weights else rows)
        are_words = self._metric(rows.preprocessing) == "tanimoto"
        if workers_reach_scratch():
            self._fit_tree(unweighted, are_words)
        else:  # tasks could not hand their arrays to each other
            gathered = unweighted.gathered()
            with on_driver():
                self._fit_tree(gathered, are_words)
        self.group_sums_ = None
        if rows.weights:
            self.group_sums_ = group_sums(rows, self.group_of_row_, len(self.label_of_group_))
        self.layers_ = rows.numbered_like_input(self._layers)
        self.group_of_row_ = rows.like_input(self.group_of_row_)
        self.labels_ = relabelled(self.group_of_row_, self.label_of_group_)

    def _metric(self, steps: Preprocessing | None) -> Metric:
        if self.metric != "auto":
            return self.metric
        return "tanimoto" if steps and steps.gives_bits else "euclidean"

    def _in_metric(self, rows: Rows) -> Rows:
        """On a sphere, the chord between two rows grows with their angle."""
        if (metric := self._metric(rows.preprocessing)) == "euclidean":
            return rows
        if metric == "tanimoto":
            return in_words(rows)
        steps = Preprocessing.none(rows.n_columns)._replace(
            norm="l2" if metric == "cosine" else "snv"
        )
        return rows.but(
            source=rows.as_source(), preprocessing=steps, is_resident=False, pinned=None
        )

    @property
    def _uses_distances(self) -> bool:
        return self._metric(self.preprocessing_) == "euclidean"

    def _fit_tree(self, rows: Rows, are_words: bool) -> None:
        scratch = Scratch.for_tasks(fits_in_memory=self._footprint_in_metric(rows).scratch == 0)
        task_bytes = task_bytes_per_point(self._n_layers(rows))
        with (
            room_for_tasks(largest_task_bytes(rows, self.neighbors, task_bytes)),
            checkpoints.within("legclust", worthwhile=scratch.folder is not None),
        ):
            if rows.missing == "error":
                self._fit_in(scratch, rows, are_words)
            else:
                self._fit_in(scratch, complete := _complete_rows(rows.resident()), are_words)
                self.group_of_row_ = complete.like_input(self.group_of_row_)
                self.layers_ = complete.numbered_like_input(self._layers)

    def _fit_in(self, scratch: Scratch, rows: Rows, are_words: bool) -> None:
        n_layers, rng = self._n_layers(rows), generator(self.random_state)
        task_bytes = task_bytes_per_point(n_layers)
        copies = n_layers + 1 if self.merge == "pairwise" else 1
        with progress.stage("index"):
            rows = rows.resident()
            bandwidth = self._fixed_bandwidth(rows)
            cut = partial(plan_space_partition, rows, are_words, self.neighbors, task_bytes)
            cells = checkpointed("partition", partial(cut, rng.spawn(1)[0]))
            build = partial(build_index, rows, cells, scratch, copies, task_bytes)
            index = checkpointed("index", build)
        require_distinct(index.n_points, self.n_clusters or 1)
        with progress.stage("neighbours"):
            first = checkpointed("first", partial(first_search, index, cells, scratch))
            graph = NeighborGraph(index, first, scratch)
            plan = checkpointed("plan", partial(self._plan_search, graph, n_layers))
            self.n_neighbors_, apart = plan.n_layers, plan.apart(graph)
            choose = partial(choose_search, index, first, self.neighbors, plan.n_layers, apart, rng)
            search, self.recall_ = checkpointed("search", choose)
            graph = NeighborGraph(index, search, scratch)
            layers = checkpointed("layers", partial(find_layers, graph, plan, bandwidth))
        self.tree_, self.cells_, self.buckets_ = search
        self.layers_ = row_layers(index, layers.neighbors)
        self.dendrogram_: Dendrogram | None = None
        self.noise_radii_: np.ndarray | None = None
        self.clusters_by_layer_: list[int] | None = None
        with progress.stage("merge"):
            if self.merge == "pairwise":
                self._merge_pairwise(index, scratch)
            else:
                self._merge_to_dendrogram(graph, layers)
        self.group_of_row_ = row_groups(index.blocks, self.group_of_point_, rows.lazy)

    def _plan_search(self, graph: NeighborGraph, most: int) -> SearchPlan:
        most = min(most, graph.n_points - 1)
        if self.merge == "pairwise":
            return SearchPlan(most)
        if graph.holds_bits:
            return SearchPlan(min(most, self.n_neighbors or USUAL_LAYERS))
        return plan_search(graph, most, self.n_neighbors is not None)

    def _fixed_bandwidth(self, rows: Rows) -> float | None:
        if self.bandwidth == "local":
            return None
        return global_bandwidth(rows) if self.bandwidth == "global" else float(self.bandwidth)

    def _merge_pairwise(self, index: Index, scratch: Scratch) -> None:
        min_connections = self.min_connections or PAIRWISE_CONNECTIONS
        labels, self.clusters_by_layer_ = merge_pairwise(gather(self._layers), min_connections)
        self.group_of_point_: ScratchArray = scratch.store(labels[index.first_rows.view()])
        self.label_of_group_ = np.arange(labels.max() + 1, dtype=np.int32)

    def _merge_to_dendrogram(self, graph: NeighborGraph, layers: Layers) -> None:
        demands = Demands(self.n_clusters or 1, self.min_cluster_size, self.min_connections or 1)
        build = partial(build_hierarchy, graph, layers, demands)
        self.dendrogram_, self.group_of_point_, sums = checkpointed("hierarchy", build)
        self.label_of_group_ = self._cut(self.dendrogram_)
        if self.noise:
            self.noise_radii_ = noise_radii(sums, self.label_of_group_, layers.dimension)
            self.group_of_point_ = mark_noise(
                graph, layers, self.group_of_point_, self.noise_radii_
            )

    def _cut(self, dendrogram: Dendrogram) -> np.ndarray:
        return dendrogram.cut(self.n_clusters or dendrogram.best_count(self.resolution))

    def _fit_summary(self, rows: Rows | None = None) -> dict[str, Any]:
        search = "exact" if self.recall_ is None else "approximate"
        summary = {"n_neighbors": self.n_neighbors_, "neighbors": search, "recall": self.recall_}
        return summary | ({"cluster_counts": self.cluster_counts_} if self.dendrogram_ else {})

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Find the clusters.

        Parameters
        ----------
        X : array or dataframe of shape (n_samples, n_features), paths, or opened data
        y : ignored
        sample_weight : array of shape (n_samples,), optional
            They give `populations_` and `cluster_centers_`. The clusters follow from the rows
            alone, so a state that was sampled well is found however little it weighs.

        Returns
        -------
        self

        Examples
        --------
        >>> from daskclust import LEGClust
        >>> X = [[x] for x in [*range(30), *range(100, 120)]]
        >>> LEGClust().fit(X).n_clusters_
        2
        """
        with self._fitting(X, sample_weight):
            self._fit_rows(weighted(self._open_rows(X), sample_weight))
        return self

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> RowValues:
        """Find the clusters, and return that of each row.

        Parameters
        ----------
        X : array or dataframe of shape (n_samples, n_features), paths, or opened data
        y : ignored
        sample_weight : array of shape (n_samples,), optional
            As in `fit`.

        Returns
        -------
        array of shape (n_samples,)
            `labels_`. A Dask array unless X is in memory.

        Examples
        --------
        >>> from daskclust import LEGClust
        >>> X = [[x] for x in [*range(30), *range(100, 120)]]
        >>> LEGClust().fit_predict(X)[28:32].tolist()
        [0, 0, 1, 1]
        """
        return self.fit(X, sample_weight=sample_weight).labels_

    def predict(self, X: Any) -> RowValues:
        """For each row, the cluster of the nearest fitted row.

        Parameters
        ----------
        X : array or dataframe of shape (n_samples, n_features), paths, or opened data

        Returns
        -------
        array of shape (n_samples,)
            Noise and dropped rows get -1. A lazy Dask array unless X is in memory.

        Examples
        --------
        >>> from daskclust import LEGClust
        >>> X = [[x] for x in [*range(30), *range(100, 120)]]
        >>> model = LEGClust().fit(X)
        >>> model.predict([[35], [90]]).tolist()
        [0, 1]
        """
        rows = self._in_metric(self._model_rows(X))
        search = NeighborSearch(self.tree_, self.cells_, self.buckets_)
        tables = (self.group_of_point_, self.label_of_group_, self.noise_radii_)
        label = partial(nearest_labels, search, *tables)
        # In a large block, more rows share each part of the tree that is fetched.
        extra_columns = 50 if self.buckets_ else 6
        return rows.map_rows(label, np.int32, extra_columns=extra_columns, in_cache=False)

    def cut(self, n_clusters: int | None = None, *, resolution: float = 1.0) -> RowValues:
        """The labels of the fitted rows for another count or resolution, without a new search.

        Parameters
        ----------
        n_clusters : int, optional
        resolution : float, default=1.0
            Of the automatic cut, if there is no `n_clusters`.

        Returns
        -------
        array of shape (n_samples,)
            A Dask array unless the fitted rows were in memory.

        Examples
        --------
        >>> from daskclust import LEGClust
        >>> X = [[x] for x in [*range(30), *range(100, 120)]]
        >>> model = LEGClust().fit(X)
        >>> model.cut(1)[28:32].tolist()
        [0, 0, 0, 0]
        """
        return self.with_clusters(n_clusters, resolution=resolution).labels_

    def with_clusters(self, n_clusters: int | None = None, *, resolution: float = 1.0) -> Self:
        """A copy of this fitted model, cut at another count or resolution.

        Parameters
        ----------
        n_clusters : int, optional
        resolution : float, default=1.0
            Of the automatic cut, if there is no `n_clusters`.

        Returns
        -------
        LEGClust
            With the same dendrogram.

        Examples
        --------
        >>> from daskclust import LEGClust
        >>> X = [[x] for x in [*range(30), *range(100, 120)]]
        >>> model = LEGClust().fit(X)
        >>> model.with_clusters(1).predict([[35], [90]]).tolist()
        [0, 0]
        """
        other = type(self)()
        other.__dict__.update(self.__dict__, n_clusters=n_clusters, resolution=resolution)
        other.cluster_names_ = None
        other._check_parameters()
        other._require_one_way_to_cut()
        other.label_of_group_ = other._cut(self._dendrogram)
        other.labels_ = relabelled(self.group_of_row_, other.label_of_group_)
        return other

    @property
    def n_clusters_(self) -> int:
        """The number of clusters, which does not count noise.

        Returns
        -------
        int

        Examples
        --------
        >>> from daskclust import LEGClust
        >>> X = [[x] for x in [*range(30), *range(100, 120)]]
        >>> model = LEGClust().fit(X)
        >>> model.n_clusters_
        2
        """
        return int(self.label_of_group_.max()) + 1

    _n_labels = n_clusters_

    def _merge_labels(self, new_of_old: np.ndarray) -> None:
        self.label_of_group_ = new_of_old[self.label_of_group_]

    @property
    def populations_(self) -> np.ndarray:
        """Each cluster's share of the weight, after a fit with weights.

        Returns
        -------
        ndarray of shape (n_clusters_,)

        Examples
        --------
        >>> from daskclust import LEGClust
        >>> X = [[x] for x in [*range(30), *range(100, 120)]]
        >>> LEGClust().fit(X, sample_weight=[2] * 30 + [1] * 20).populations_.tolist()
        [0.75, 0.25]
        """
        weights = self._cluster_sums[:, 0]
        return weights[:-1] / weights.sum()

    @property
    def cluster_centers_(self) -> np.ndarray:
        """Each cluster's weighted mean on the preprocessed scale, after a fit with weights.

        Returns
        -------
        ndarray of shape (n_clusters_, n_features)

        Examples
        --------
        >>> from daskclust import LEGClust
        >>> X = [[x] for x in [*range(30), *range(100, 120)]]
        >>> LEGClust().fit(X, sample_weight=[2] * 30 + [1] * 20).cluster_centers_.tolist()
        [[14.5], [109.5]]
        """
        weights, sums = np.split(self._cluster_sums[:-1], [1], axis=1)
        return sums / np.where(weights > 0, weights, np.nan)

    @property
    def _cluster_sums(self) -> np.ndarray:
        if self.group_sums_ is None:
            raise NotKeptError("Populations and centres exist after a fit with weights.")
        return cluster_sums(self.group_sums_, self.label_of_group_)

    @property
    def cluster_counts_(self) -> dict[int, float]:
        """The plausible numbers of clusters with their scores, best first.

        Returns
        -------
        dict of int to float
            A convincing split adds up to 1 to the score, and a chance one takes about 1 away.

        Examples
        --------
        >>> from daskclust import LEGClust
        >>> X = [[x] for x in [*range(30), *range(100, 120)]]
        >>> model = LEGClust().fit(X)
        >>> next(iter(model.cluster_counts_))
        2
        """
        return self._dendrogram.plausible_counts()

    @property
    def linkage_(self) -> np.ndarray:
        """The top of the dendrogram, for `scipy.cluster.hierarchy`.

        Returns
        -------
        ndarray of shape (n_leaves - 1, 4)
            The leaves are small groups of rows, as `group_of_row_` gives them.

        Examples
        --------
        >>> from daskclust import LEGClust
        >>> X = [[x] for x in [*range(30), *range(100, 120)]]
        >>> model = LEGClust().fit(X)
        >>> from scipy.cluster.hierarchy import fcluster
        >>> cluster_of_leaf = fcluster(model.linkage_, 2, "maxclust")
        >>> len(set(cluster_of_leaf[model.group_of_row_[:30]]))
        1
        """
        return self._dendrogram.linkage

    @property
    def layers_(self) -> RowValues:
        """Each row's neighbours as row numbers, lowest entropy first.

        Returns
        -------
        array of shape (n_samples, n_neighbors_)
            With the dendrogram, repeated rows are one point, which goes by the first of them.

        Examples
        --------
        >>> from daskclust import LEGClust
        >>> X = [[x] for x in [*range(30), *range(100, 120)]]
        >>> model = LEGClust().fit(X)
        >>> model.layers_.shape == (50, model.n_neighbors_)
        True
        """
        if not hasattr(self, "_layers"):
            raise NotKeptError("layers_ exists after fit. It is stored only on request (--layers).")
        return gather(self._layers) if isinstance(self._row_labels, np.ndarray) else self._layers

    @layers_.setter
    def layers_(self, layers: RowValues) -> None:
        self._layers = layers

    @property
    def _dendrogram(self) -> Dendrogram:
        check_is_fitted(self)
        if self.dendrogram_ is None:
            raise NotKeptError("merge='pairwise' makes no dendrogram. Fit with the default merge.")
        return self.dendrogram_
