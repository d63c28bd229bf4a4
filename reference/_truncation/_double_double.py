"""Matrices in twice the working precision, for sums in which nearly everything cancels."""

from dataclasses import dataclass
from typing import Any

import numpy as np

SLICES = 3  # of about 20 bits each, after which the rest of a product can be rounded
SPLITTER = 2.0**27 + 1  # Veltkamp's, which splits a double into two halves whose products are exact


@dataclass(frozen=True, eq=False)
class DoubleDouble:
    """The unevaluated sum high + low, real or complex, where `high` is that sum rounded. NumPy sees only `high`."""

    high: np.ndarray
    low: np.ndarray

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        return self.high

    def __getitem__(self, index: Any) -> "DoubleDouble":
        return DoubleDouble(self.high[index], self.low[index])

    def __setitem__(self, index: Any, other: "DoubleDouble") -> None:
        self.high[index] = other.high
        self.low[index] = other.low

    def __mul__(self, factors: np.ndarray) -> "DoubleDouble":
        """Dekker's product with real factors, entry by entry."""
        if (factors == 1).all():
            return self
        a, a_rest = _halves(self.high)
        b, b_rest = _halves(factors)
        product = self.high * factors
        error = a * b - product + a * b_rest + a_rest * b + a_rest * b_rest
        return _sum([product], error + self.low * factors)

    def __add__(self, other: "Matrix") -> "DoubleDouble":
        other = widen(other)
        return _sum([self.high, other.high], self.low + other.low)

    def __sub__(self, other: "Matrix") -> "DoubleDouble":
        other = widen(other)
        return self + DoubleDouble(-other.high, -other.low)

    def __matmul__(self, other: "Matrix") -> "DoubleDouble":
        """The scheme of Ozaki et al.: slices of the factors are so short that BLAS multiplies them without error."""
        other = widen(other)
        if not (self.high.any() and other.high.any()):
            return widen(np.zeros((len(self.high), other.high.shape[1]), np.result_type(self.high, other.high)))
        if np.iscomplexobj(self.high) or np.iscomplexobj(other.high):
            A = DoubleDouble(*(np.hstack([M.real, M.imag]) for M in (self.high, self.low)))
            real = A @ DoubleDouble(*(np.vstack([M.real, -M.imag]) for M in (other.high, other.low)))
            imaginary = A @ DoubleDouble(*(np.vstack([M.imag, M.real]) for M in (other.high, other.low)))
            return DoubleDouble(real.high + 1j * imaginary.high, real.low + 1j * imaginary.low)
        # Slices are taken row by row, so a small column would otherwise fall below all of them.
        sizes = np.abs(self.high).max(axis=0)
        balance = _power_of_two(sizes)
        bits = (53 - (SLICES * len(balance)).bit_length()) // 2
        left, left_rests = _slices(self.high / balance, bits, axis=1)
        balanced = np.where(sizes > 0, balance, 0)[:, None]
        right, right_rests = _slices(other.high * balanced, bits, axis=0)

        exact: list = [sum(left[i] @ right[order - i] for i in range(order + 1)) for order in range(SLICES)]
        rest = sum(left[i] @ right_rests[SLICES - i] for i in range(SLICES)) + left_rests[SLICES] @ right_rests[0]
        return _sum(exact, rest + self.high @ other.low + self.low @ other.high)


Matrix = DoubleDouble | np.ndarray


def widen(M: Matrix) -> DoubleDouble:
    return M if isinstance(M, DoubleDouble) else DoubleDouble(M, np.zeros(M.shape, M.dtype))


def _halves(M: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    spread = SPLITTER * M
    leading = spread - (spread - M)
    return leading, M - leading


def _power_of_two(sizes: np.ndarray) -> np.ndarray:
    """The next one above each size."""
    return np.ldexp(1.0, np.frexp(sizes)[1])


def _slices(M: np.ndarray, bits: int, axis: int) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """The slices of M, and what is left of M without the first 0, 1, … of them."""
    shift = 1.5 * _power_of_two(np.abs(M).max(axis=axis, keepdims=True)) * 2.0**52
    slices = []
    rests = [M]
    for _ in range(SLICES):
        shift = shift / 2.0**bits
        slices.append(rests[-1] + shift - shift)
        rests.append(rests[-1] - slices[-1])
    return slices, rests


def _sum(terms: list[np.ndarray], small: np.ndarray) -> DoubleDouble:
    """The sum of the terms and of `small`, which is no larger than their rounding errors."""
    total = terms[0]
    for term in terms[1:]:
        total, error = _two_sum(total, term)
        small = small + error
    return DoubleDouble(*_two_sum(total, small))


def _two_sum(a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Knuth's: the rounded sum, and its exact error."""
    total = a + b
    b_rounded = total - a
    return total, (a - (total - b_rounded)) + (b - b_rounded)
