"""Other tools' labels, with the settings that their users start from."""

import random

import igraph
import numpy as np
from genieclust import Genie
from scipy.sparse import triu
from sklearn.cluster import HDBSCAN
from sklearn.neighbors import kneighbors_graph

LEIDEN_NEIGHBORS = 20


def genie(rows, k):
    return Genie(n_clusters=k).fit_predict(rows)


def hdbscan(rows, _):
    size = max(len(rows) // 100, 5)
    return HDBSCAN(min_cluster_size=size, min_samples=min(size, 10), copy=True).fit_predict(rows)


def leiden(rows, resolution):
    """By modularity, on the graph of exact neighbours with Jaccard weights."""
    near = kneighbors_graph(rows, LEIDEN_NEIGHBORS)
    a, b = triu(near + near.T).nonzero()
    shared = np.ravel(near[a].multiply(near[b]).sum(axis=1))
    graph = igraph.Graph(len(rows), np.c_[a, b])
    random.seed(0)
    found = graph.community_leiden(
        "modularity", shared / (2 * LEIDEN_NEIGHBORS - shared), resolution=resolution
    )
    return np.array(found.membership)


def flowsom(rows, k):
    from flowsom.models import FlowSOMEstimator  # noqa: PLC0415 - slow to import

    return FlowSOMEstimator(n_clusters=k, seed=0).fit_predict(np.asarray(rows, float))
