"""Tells whether a fit in Python has the input of an earlier one."""

from typing import Any

import numpy as np
from dask.base import is_dask_collection, tokenize

from daskclust.data.stamps import Stamp
from daskclust.errors import InputError, shown
from daskclust.inputs.dataset import as_dataset
from daskclust.locations import real


def input_fingerprint(data: Any) -> str:
    """Files go by their status, and arrays in memory by their values."""
    dataset = as_dataset(data)
    options = [dataset.reading.model_dump_json(), dataset.preprocess.model_dump_json()]
    if files := dataset.contents.files_with_links:
        return tokenize(options, [(shown(real(file)), Stamp.of(file).state) for file in files])
    if all(map(_is_in_memory, values if isinstance(values := dataset.data, list) else [values])):
        return tokenize(options, values)
    raise InputError(
        "A fit can resume only on files, NumPy arrays and pandas objects, of which it can tell "
        f"whether they have changed, and not on {type(values).__name__}. Give the file's path."
    )


def _is_in_memory(values: Any) -> bool:
    is_pandas = hasattr(values, "iloc") and not is_dask_collection(values)
    return is_pandas or isinstance(values, np.ndarray | np.number | list | tuple | int | float)
