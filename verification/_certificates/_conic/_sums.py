"""Sparse products that are rounded only once, so that cancellation costs nothing and an exact zero is seen."""

import math
from itertools import pairwise

import numpy as np
from scipy import sparse

from bgsc.verification._certificates._arithmetic._balls import INFLATION, LEAST_SIZE, UNIT_ROUNDOFF, Ball

SPLITTER = 2.0**27 + 1  # Veltkamp's: it cuts a double into two halves whose products are exact
LARGEST_SIZE = 1 / LEAST_SIZE  # between the two, no product of halves overflows or underflows


def residual(b: np.ndarray, A: sparse.csr_array, x: Ball) -> Ball:
    """b − Ax. The radius is infinite if a number is too large, and holds the terms that have a factor too small."""
    factors = np.array([-A.data, x.centre[A.indices]])
    if not (np.abs(factors) < LARGEST_SIZE).all():
        return Ball(np.zeros(len(b)), np.full(len(b), np.inf))
    is_tiny = (np.abs(factors) < LEAST_SIZE).any(axis=0)
    left_out = is_tiny * _above(factors).prod(axis=0)

    terms = np.column_stack(_two_product(*(factors * ~is_tiny))).ravel().tolist()
    ranges = pairwise((2 * A.indptr).tolist())
    sums = [math.fsum([constant, *terms[start:end]]) for constant, (start, end) in zip(b.tolist(), ranges, strict=True)]
    centre = np.array(sums, dtype=float)

    errors = left_out + _above(A.data) * _above(x.radius)[A.indices]
    rows = np.repeat(np.arange(len(b)), np.diff(A.indptr))
    return Ball(centre, (UNIT_ROUNDOFF * _above(centre) + np.bincount(rows, errors, len(b))) * INFLATION)


def absolute_product(A: sparse.csr_array, sizes: np.ndarray) -> np.ndarray:
    """An upper bound on |A|·sizes."""
    return sparse.csr_array((_above(A.data), A.indices, A.indptr), A.shape) @ _above(sizes) * INFLATION


def _above(values: np.ndarray) -> np.ndarray:
    """Absolute values, raised so that no product of two underflows. Zero stays zero."""
    return np.where(values == 0, 0, np.maximum(np.abs(values), LEAST_SIZE))


def _two_product(a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Dekker's: the rounded product, and exactly what it lacks."""
    a_high, a_low = _halves(a)
    b_high, b_low = _halves(b)
    product = a * b
    return product, a_high * b_high - product + a_high * b_low + a_low * b_high + a_low * b_low


def _halves(a: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    spread = SPLITTER * a
    high = spread - (spread - a)
    return high, a - high
