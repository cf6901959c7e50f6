"""Gaussian mixtures, k-means and LEGClust for data larger than memory."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from daskclust.methods import METHODS as _METHODS

if TYPE_CHECKING:
    from daskclust.errors import InputError
    from daskclust.inputs.opening import open_data
    from daskclust.kmeans.estimator import KMeans
    from daskclust.legclust.estimator import LEGClust
    from daskclust.mixture.estimator import GaussianMixture
    from daskclust.report.figures import figures
    from daskclust.results.models import load_model, save_model
    from daskclust.runtime.settings import configure
    from daskclust.study import Result, open_result, run

__version__ = "0.2.0"
__all__ = [
    "GaussianMixture",
    "InputError",
    "KMeans",
    "LEGClust",
    "Result",
    "configure",
    "figures",
    "load_model",
    "open_data",
    "open_result",
    "run",
    "save_model",
]

# Imported on first use, so that `daskclust --help` does not wait for Dask and numba.
_MODULES = {
    "InputError": "errors",
    "configure": "runtime.settings",
    "figures": "report.figures",
    "load_model": "results.models",
    "open_data": "inputs.opening",
    "save_model": "results.models",
    **dict.fromkeys(("Result", "open_result", "run"), "study"),
}


def __getattr__(name: str) -> Any:
    for method in _METHODS.values():
        if method.class_name == name:
            return method.load()
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
