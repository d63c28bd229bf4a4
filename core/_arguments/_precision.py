"""The precision in which an array was given. It says how much of the array may be rounding error."""

from typing import Any

import numpy as np

from bgsc._arguments._frames import as_numpy

DOUBLE = float(np.finfo(np.float64).eps)
SINGLE = float(np.finfo(np.float32).eps)


def precision_of(value: Any) -> float:
    """The machine epsilon of an array as it was given. Half precision, which LAPACK lacks, counts as single."""
    if hasattr(value, "matvec"):  # An operator's type may be a name, or missing.
        value = np.empty(0, getattr(value, "dtype", None))
    dtype = value.dtype if isinstance(getattr(value, "dtype", None), np.dtype) else as_numpy("It", value).dtype
    return SINGLE if dtype.char in "efF" else DOUBLE


def as_given(array: Any, precision: float) -> Any:
    """An array in double precision, real or complex, back in the type that has this epsilon."""
    if precision != SINGLE or not hasattr(array, "astype"):  # An operator has no entries.
        return array
    return array.astype(np.complex64 if np.iscomplexobj(array) else np.float32)
