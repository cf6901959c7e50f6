"""The parameters that name candidate models or give starting values."""

import math
import re
from contextlib import suppress
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BeforeValidator, Field

from daskclust.errors import InputError
from daskclust.estimator import require_shape
from daskclust.mixture.covariance import CovarianceName, CovarianceType, inverses
from daskclust.mixture.model import Mixture
from daskclust.mixture.start import require_distinct_means
from daskclust.validation import Count, expecting

MOST_COUNTS = 200


def listed(value: Any) -> Any:
    """Several choices as a list, whichever way they were written. Anything else is unchanged."""
    if isinstance(value, str) and (ends := re.fullmatch(r"(\d+)\.\.(\d+)", value)):
        value = range(int(ends[1]), int(ends[2]) + 1)
    if isinstance(value, range | tuple | list | np.ndarray):
        return [
            each.item() if isinstance(each, np.generic) else each
            for each in value[: MOST_COUNTS + 1]
        ]
    return value


def choices(value: Any) -> list[Any]:
    value = listed(value)
    return list(dict.fromkeys(value)) if isinstance(value, list) else [value]


Counts = Annotated[
    Count | Literal["auto"] | Annotated[list[Count], Field(min_length=1, max_length=MOST_COUNTS)],
    BeforeValidator(
        listed,
        json_schema_input_type=Count
        | list[Count]
        | Annotated[str, Field(pattern=r"^(auto|\d+\.\.\d+)$")],
    ),
    expecting(f"a count, 'auto', or up to {MOST_COUNTS} counts as a list or a range such as 2..12"),
]
ClusterCount = Annotated[Count | Literal["auto"] | None, expecting("a count or 'auto'")]
CovarianceNames = Annotated[
    CovarianceName | Annotated[list[CovarianceName], Field(min_length=1)],
    BeforeValidator(listed),
    expecting("'full', 'tied', 'diag', 'spherical' or a list of these"),
]


def given_start(
    weights: Any, means: Any, precisions: Any, kind: CovarianceType, k: int, d: int
) -> dict[str, np.ndarray]:
    """The fields of a `Mixture` for which there are starting values."""
    given = {}
    if weights is not None:
        weights = given["weights"] = require_shape("weights_init", weights, (k,))
        if weights.min() < 0 or not math.isclose(weights.sum(), 1, abs_tol=1e-6):
            raise InputError("weights_init must not be negative and must sum to 1.")
    if means is not None:
        given["means"] = require_shape("means_init", means, (k, d))
    if precisions is not None:
        stored = require_shape("precisions_init", precisions, kind.shape(k, d))
        covariances = covariances_from_precisions("precisions_init", stored, kind)
        given["covariances"] = kind.expand(covariances, k, d)
    elif means is not None:
        require_distinct_means(given["means"])
    return given


def checked_mixture(
    weights: Any, means: Any, covariances: Any, kind: CovarianceType, k: int, d: int
) -> Mixture:
    """From fitted attributes. The kernels would read past the end of a wrong shape."""
    stored = require_shape("covariances_", covariances, kind.shape(k, d))
    return Mixture(
        require_shape("weights_", weights, (k,)),
        require_shape("means_", means, (k, d)),
        kind.expand(stored, k, d),
    )


def covariances_from_precisions(name: str, precisions: Any, kind: CovarianceType) -> np.ndarray:
    """Both are in scikit-learn's shapes."""
    precisions = np.asarray(precisions, float)
    stack = precisions.reshape(-1, *(precisions.shape[-2:] if kind.has_matrices else (1,)))
    if not kind.has_matrices or _are_symmetric(stack):
        with suppress(np.linalg.LinAlgError):
            return inverses(stack).reshape(precisions.shape)
    raise InputError(f"{name} must be symmetric and positive definite.")


def covariances_from_factors(factors: Any, kind: CovarianceType) -> np.ndarray:
    """From Cholesky factors of the precisions. Both are in scikit-learn's shapes."""
    factors = np.asarray(factors, float)
    precisions = factors @ factors.mT if kind.has_matrices else factors**2
    return covariances_from_precisions("The square of precisions_cholesky_", precisions, kind)


def _are_symmetric(matrices: np.ndarray) -> bool:
    if matrices.ndim != 3 or matrices.shape[1] != matrices.shape[2]:
        return False
    return bool(np.abs(matrices - matrices.mT).max() <= 1e-6 * np.abs(matrices).max())
