"""The parameters that name candidate models or give starting values."""

import math
import re
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BeforeValidator, Field

from daskclust.errors import InputError
from daskclust.estimator import require_shape
from daskclust.mixture.covariance import CovarianceName, CovarianceType, inverses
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
        given["covariances"] = _covariances_from(kind.expand(stored, k, d))
    elif means is not None:
        require_distinct_means(given["means"])
    return given


def _covariances_from(precisions: np.ndarray) -> np.ndarray:
    message = "precisions_init must be symmetric and positive definite."
    if precisions.ndim == 3:
        asymmetry = np.abs(precisions - precisions.transpose(0, 2, 1)).max()
        if asymmetry > 1e-6 * np.abs(precisions).max():
            raise InputError(message)
    try:
        return inverses(precisions)
    except np.linalg.LinAlgError:
        raise InputError(message) from None
