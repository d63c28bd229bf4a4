"""Numerical rank, which is part of a problem's definition: rounding noise must not buy new directions."""

import numpy as np


def significant(singular_values: np.ndarray, shape: tuple[int, ...], precision: float) -> np.ndarray:
    """Which singular values of a matrix, or of a stack of matrices, count by NumPy's `matrix_rank` rule."""
    largest = singular_values.max(axis=-1, keepdims=True, initial=0)
    return singular_values > largest * max(shape[-2:]) * precision
