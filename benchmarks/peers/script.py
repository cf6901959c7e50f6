"""What a user of scikit-learn would write instead of a command.

Usage: python script.py read|gmm|choice|kmeans|legclust DATA K OUTPUT
"""

import sys
from importlib import import_module

import numpy as np
import zarr

method, path, k, output = sys.argv[1:]
X, k = np.loadtxt(path, delimiter=",") if path.endswith(".csv") else zarr.open(path)[:], int(k)
if method == "kmeans":
    model = import_module("sklearn.cluster").KMeans(k, random_state=0)
    np.save(output, model.fit_predict(X))
elif method == "legclust":
    np.save(output, import_module("genieclust").Genie(k).fit_predict(X))
elif method != "read":
    kind = import_module("sklearn.mixture").GaussianMixture
    counts = range(1, k + 1) if method == "choice" else [k]
    models = [kind(count, random_state=0).fit(X) for count in counts]
    np.save(output, min(models, key=lambda model: model.bic(X)).predict(X))
