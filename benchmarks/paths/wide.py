"""Rows shaped like mass cytometry, with this processor's vectors and with those of AVX2."""

import os
import subprocess
import sys
from functools import partial

import faiss
import peers
from common import side_by_side
from cytometry_like import cytometry_like
from peers.clusterers import flowsom
from sklearn import cluster, neighbors

from daskclust import KMeans, LEGClust
from paths.passes import our_pass

# For numba, which FlowSOM uses too, and for OpenBLAS, NumPy and faiss.
AVX2 = {
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "+avx2,+fma,+bmi,+bmi2,+popcnt",
    "OPENBLAS_CORETYPE": "Haswell",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
    "FAISS_OPT_LEVEL": "AVX2",
    "FAISS_SIMD_LEVEL": "AVX2",
}


def wide(targets):
    X, truth = cytometry_like(200_000)
    k, new = truth.max() + 1, X[::20] + 0.01

    def compare(name, ours, theirs, peer="scikit-learn"):
        targets.beside(f"200,000 x 32, {name}", *side_by_side(ours, theirs), 1, peer)

    for kind in ("diag", "full"):
        times = our_pass(X, X[:k], kind), peers.scikit_learn(X, k, kind)
        targets.beside(f"200,000 x 32, pass, {kind}", *times, 5)
    KMeans(200).fit(X[:30_000]), LEGClust().fit(X[:70_000]), flowsom(X[:5000], k)  # they compile
    fits = (partial(kind(k, random_state=0).fit, X) for kind in (KMeans, cluster.KMeans))
    compare("kmeans fit", *fits)

    ours = KMeans(1000, random_state=0, max_iter=6)  # enough for the inertia of faiss's 25 passes
    theirs = faiss.Kmeans(X.shape[1], 1000, niter=25, max_points_per_centroid=len(X))
    compare("k=1,000 fit", partial(ours.fit, X), partial(theirs.train, X), "faiss")
    compare("k=1,000 predict", partial(ours.predict, X), partial(theirs.assign, X), "faiss")

    ours = LEGClust()
    compare("legclust fit", partial(ours.fit, X), partial(flowsom, X, k), "FlowSOM")
    theirs = neighbors.KNeighborsClassifier(1).fit(X, ours.labels_)
    compare("legclust predict", partial(ours.predict, new), partial(theirs.predict, new))


def avx2(targets):
    print("With AVX2:", flush=True)
    again = subprocess.run(
        [sys.executable, sys.argv[0], "wide"], env=os.environ | AVX2, check=False
    )
    targets.missed += again.returncode
