"""Take the numbers out of a pandas frame or series, or anything else like an array, without importing pandas."""

from numbers import Number
from typing import Any

import numpy as np

from bgsc._errors import InputError


def is_pandas(value: Any) -> bool:
    return hasattr(value, "iloc")


def as_numpy(name: str, value: Any) -> np.ndarray:
    """`np.asarray`, but numbers of mixed or nullable types get their common type, with NaN for a missing one."""
    if is_pandas(value):
        return _from_pandas(name, value.infer_objects())
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise InputError(f"{name} is not a rectangular array: its rows differ in length.") from error
    if array.dtype == object and all(isinstance(entry, Number | np.bool_) for entry in array.flat):
        return np.array(array.tolist())
    return array


def _from_pandas(name: str, value: Any) -> np.ndarray:
    dtypes = value.dtypes.items() if value.ndim == 2 else [(value.name, value.dtype)]
    numpy_dtypes = set()
    for column, dtype in dtypes:
        if dtype.name == "category":
            dtype = dtype.categories.dtype
        if dtype.kind not in "biufc":
            what = f"Its column {column!r} holds" if value.ndim == 2 else "It holds"
            raise InputError(
                f"{name} must hold real numbers. {what} {dtype.name} values: drop them, or code them with "
                "pandas.get_dummies."
            )
        numpy_dtypes.add(np.dtype(getattr(dtype, "numpy_dtype", dtype.type)))
    common = np.result_type(bool, *numpy_dtypes)
    return value.to_numpy(dtype=common if common.kind in "fc" else np.float64, na_value=np.nan)
