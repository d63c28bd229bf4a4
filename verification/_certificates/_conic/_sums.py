"""Sparse products that are rounded only once, so that cancellation loses no digits and an exact zero is seen."""

import math

import numpy as np
from scipy import sparse

from bgsc.verification._certificates._arithmetic._balls import INFLATION, LEAST_SIZE, UNIT_ROUNDOFF, Ball

SPLITTER = 2.0**27 + 1  # Veltkamp's: it splits a double into two halves whose products are exact
LARGEST_SIZE = 1 / LEAST_SIZE  # between the two, no product of halves overflows or underflows


def residual(b: np.ndarray, A: sparse.csr_array, x: Ball) -> Ball:
    """b − Ax. The radius is infinite if a number is too large, and holds the terms that have a factor too small."""
    factors = np.array([-A.data, x.centre[A.indices]])
    if not ((np.abs(factors) < LARGEST_SIZE).all() and (np.abs(b) < LARGEST_SIZE**2).all()):
        return Ball(np.zeros(len(b)), np.full(len(b), np.inf))
    is_tiny = (np.abs(factors) < LEAST_SIZE).any(axis=0)
    left_out = is_tiny * _above(factors).prod(axis=0)

    rows = np.repeat(np.arange(len(b)), np.diff(A.indptr))
    parts = _exact_sums(b, rows, *(factors * ~is_tiny))
    centre = np.fromiter(map(math.fsum, parts.tolist()), float, len(b))
    errors = left_out + _above(A.data) * _above(x.radius)[A.indices]
    return Ball(centre, (UNIT_ROUNDOFF * _above(centre) + np.bincount(rows, errors, len(b))) * INFLATION)


def exact_residual(b: np.ndarray, A: sparse.csr_array, x: np.ndarray) -> np.ndarray | None:
    """A few columns whose sum is exactly b − Ax. It is None if a product could overflow or underflow."""
    rows = np.repeat(np.arange(len(b)), np.diff(A.indptr))
    (used,) = (A.data * (x != 0)[A.indices]).nonzero()
    factors = np.array([-A.data[used], x[A.indices[used]]])
    sizes = np.abs(factors)
    if not (
        sizes.min(initial=1) >= LEAST_SIZE
        and sizes.max(initial=1) < LARGEST_SIZE
        and (np.abs(b) < LARGEST_SIZE**2).all()
    ):
        return None
    return _exact_sums(b, rows[used], *factors)


def _exact_sums(b: np.ndarray, rows: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Columns that add up to b plus the products in each row, by the extraction of Rump, Ogita and Oishi.

    Adding and subtracting a power of two σ rounds each term to a multiple of σ's last place. If σ is over twice the sum
    of a row's absolute terms, those leading parts add up exactly, in any order. What is left is split again.
    """
    terms = np.concatenate([b, *_two_product(first, second)])
    rows = np.concatenate([np.arange(len(b)), rows, rows])
    parts: list[np.ndarray] = [np.zeros(len(b))]
    while (is_left := terms != 0).any():
        terms, rows = terms[is_left], rows[is_left]
        sigma = np.ldexp(4.0, np.frexp(np.bincount(rows, np.abs(terms), len(b)))[1])[rows]
        leading = (sigma + terms) - sigma
        terms -= leading
        parts.append(np.bincount(rows, leading, len(b)))
    return np.column_stack(parts[1:] or parts)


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
