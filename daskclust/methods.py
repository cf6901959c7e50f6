"""The registry of methods. Steps, commands and stored models all find their estimator here.

It imports none of them, so that `daskclust --help` can list them at once.
"""

from importlib import import_module
from typing import Any, NamedTuple

from daskclust.errors import InputError


class Method(NamedTuple):
    estimator: str  # "package.Class", for that class in daskclust/package/estimator.py
    title: str  # in the report
    summary: str  # of its command

    @property
    def class_name(self) -> str:
        return self.estimator.rpartition(".")[2]

    @property
    def module(self) -> str:
        return f"daskclust.{self.estimator.rpartition('.')[0]}.estimator"

    def load(self) -> Any:
        """The estimator's class."""
        return getattr(import_module(self.module), self.class_name)


# By their names in commands, workflows and stored models.
METHODS = {
    "gmm": Method("mixture.GaussianMixture", "Gaussian mixture", "Fit a Gaussian mixture."),
    "kmeans": Method("kmeans.KMeans", "k-means", "Fit k-means."),
    "legclust": Method("legclust.LEGClust", "LEGClust", "Fit LEGClust, for clusters of any shape."),
}


def method_of(model: object) -> str:
    """The name under which the model's class, or the nearest that it derives from, is listed."""
    names = {(method.module, method.class_name): name for name, method in METHODS.items()}
    for kind in type(model).__mro__:
        if name := names.get((kind.__module__, kind.__name__)):
            return name
    raise InputError(f"{type(model).__name__} is not one of daskclust's estimators.")
