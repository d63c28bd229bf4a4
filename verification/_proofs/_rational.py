"""Rational matrices and norms. A matrix is a NumPy array of `fmpq`, which FLINT multiplies."""

import math
from fractions import Fraction
from functools import reduce
from operator import lshift
from typing import NamedTuple

import numpy as np
from flint import fmpq, fmpq_mat, fmpz_mat

MANTISSA_BITS = 53  # of a double
# Enough to survive the cancellation in ⟨X,Θ⟩ − ε‖Θ‖. The checker takes more, so its bounds are tighter.
ROOT_BITS = 256
SCALE_BITS = 128  # kept of a factor that makes a point feasible, far more than any tol needs
ZERO, ONE, TWO = fmpq(0), fmpq(1), fmpq(2)


class Enclosure(NamedTuple):
    """Bounds on a number that may be irrational."""

    low: fmpq
    high: fmpq


def number(value: float) -> fmpq:
    return fmpq(*float(value).as_integer_ratio())


def rational(array: np.ndarray) -> fmpq_mat:
    """A 2-D array of finite floats as a FLINT matrix, with nothing rounded."""
    fractions, exponents = np.frexp(np.asarray_chkfinite(array, dtype=float))
    mantissas = np.ldexp(fractions, MANTISSA_BITS).astype(np.int64)
    least = int(exponents.min(initial=0))
    integers = map(lshift, mantissas.ravel().tolist(), (exponents - least).ravel().tolist())
    return fmpq_mat(fmpz_mat(len(mantissas), mantissas.shape[1], list(integers))) * TWO ** (least - MANTISSA_BITS)


def exact(array: np.ndarray) -> np.ndarray:
    """The same, as an array of `fmpq`."""
    return to_array(rational(array))


def to_flint(M: np.ndarray | fmpq_mat) -> fmpq_mat:
    return fmpq_mat(len(M), M.shape[1], M.ravel().tolist()) if isinstance(M, np.ndarray) else M


def to_array(M: fmpq_mat) -> np.ndarray:
    return np.fromiter(M.entries(), dtype=object).reshape(M.nrows(), M.ncols())


def zeros(*shape: int) -> np.ndarray:
    return np.full(shape, ZERO, dtype=object)


def identity(size: int) -> np.ndarray:
    return identity_columns(size, np.arange(size))


def identity_columns(size: int, columns: np.ndarray | list[int]) -> np.ndarray:
    M = zeros(size, len(columns))
    M[columns, np.arange(len(columns))] = ONE
    return M


def product(*factors: np.ndarray | fmpq_mat) -> np.ndarray:
    """The matrix product, taken from the right."""
    return to_array(reduce(lambda right, left: left * right, map(to_flint, reversed(factors))))


def inner(A: np.ndarray, B: np.ndarray) -> fmpq:
    return (fmpq_mat(1, A.size, A.ravel().tolist()) * fmpq_mat(B.size, 1, B.ravel().tolist()))[0, 0]


def weighted_means(M: np.ndarray, W: np.ndarray, parts: int) -> np.ndarray:
    """The best constant for each column, parts × columns."""
    return np.array([(W * M)[part::parts].sum(axis=0) / W[part::parts].sum(axis=0) for part in range(parts)])


def to_float(value: fmpq) -> float:
    """The nearest float, or infinity."""
    try:
        return int(value.p) / int(value.q)
    except OverflowError:
        return math.inf if value > 0 else -math.inf


def float_above(value: fmpq) -> float:
    nearest = to_float(value)
    return math.nextafter(nearest, math.inf) if nearest < math.inf and number(nearest) < value else nearest


def floats(M: np.ndarray) -> np.ndarray:
    return np.fromiter(map(to_float, M.flat), dtype=float, count=M.size).reshape(M.shape)


def to_fraction(value: fmpq) -> Fraction:
    return Fraction(int(value.p), int(value.q))


def exponent(value: fmpq) -> int:
    """log₂|value|, to within 1."""
    return value.p.bit_length() - value.q.bit_length()


def round_down(value: fmpq, bits: int = MANTISSA_BITS) -> fmpq:
    """To about so many significant bits, with no limit on the exponent."""
    unit = TWO ** (exponent(value) - bits)
    return (value / unit).floor() * unit


def round_up(value: fmpq, bits: int = MANTISSA_BITS) -> fmpq:
    return -round_down(-value, bits)


def root(value: fmpq, degree: int = 2) -> Enclosure:
    """value^(1/degree), to ROOT_BITS significant bits."""
    if degree == 1 or value == 0:
        return Enclosure(value, value)
    unit = TWO ** (exponent(value) // degree - ROOT_BITS)
    low = (value / unit**degree).floor().root(degree) * unit
    return Enclosure(low, low if low**degree == value else low + unit)


def moduli(M: np.ndarray, parts: int) -> tuple[np.ndarray, np.ndarray]:
    """Lower and upper bounds on |M|. With 2 parts, each pair of rows is a real and an imaginary part."""
    if parts == 1:
        return abs(M), abs(M)
    return np.frompyfunc(root, 1, 2)(M[0::2] ** 2 + M[1::2] ** 2)


def norm(M: np.ndarray, p: Fraction | float = 2, parts: int = 1) -> Enclosure:
    """The entrywise p-norm, for a rational or infinite p."""
    if p == 2:
        return root(inner(M, M))
    if parts == 2:
        below, above = moduli(M, parts)
        return Enclosure(norm(below, p).low, norm(above, p).high)
    if p == math.inf:
        largest = max(map(abs, M.flat), default=ZERO)
        return Enclosure(largest, largest)
    numerator, denominator = p.as_integer_ratio()
    powers = [root(abs(entry) ** numerator, denominator) for entry in M.flat]
    low = sum((power.low for power in powers), ZERO)
    high = sum((power.high for power in powers), ZERO)
    return Enclosure(root(low**denominator, numerator).low, root(high**denominator, numerator).high)
