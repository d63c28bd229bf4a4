"""Numerical rank, which is part of a problem's definition: rounding noise must not buy new directions."""

from typing import Any

import numpy as np

DOUBLE, SINGLE = float(np.finfo(np.float64).eps), float(np.finfo(np.float32).eps)


def precision_of(value: Any) -> float:
    """The machine epsilon of an array as it was given. Half precision, which LAPACK lacks, counts as single."""
    dtype = value.dtype if isinstance(getattr(value, "dtype", None), np.dtype) else np.asarray(value).dtype
    return SINGLE if dtype.kind == "f" and dtype.itemsize <= 4 else DOUBLE


def significant(singular_values: np.ndarray, shape: tuple[int, ...], precision: float) -> np.ndarray:
    """Which singular values of a matrix, or of a stack of matrices, count by NumPy's `matrix_rank` rule."""
    largest = singular_values.max(axis=-1, keepdims=True, initial=0)
    return singular_values > largest * max(shape[-2:]) * precision
