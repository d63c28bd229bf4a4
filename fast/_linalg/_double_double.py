"""Arrays in twice the working precision (double-double), for the sums and products in which digits cancel."""

from dataclasses import dataclass
from typing import Any

import numpy as np

MANTISSA = 53  # bits of a double
RESOLUTION = 1e-28  # a result is good to this part of the size of its terms
VELTKAMP = 2.0**27 + 1  # splits a double into two halves whose products are exact


@dataclass(frozen=True, eq=False)
class DoubleDouble:
    """The unevaluated sum high + low, where `high` is the sum rounded."""

    high: np.ndarray
    low: np.ndarray

    __array_ufunc__ = None  # NumPy then leaves `array @ DoubleDouble` to this class.

    @property
    def shape(self) -> tuple[int, ...]:
        return self.high.shape

    @property
    def mT(self) -> "DoubleDouble":
        return DoubleDouble(self.high.mT, self.low.mT)

    def reshape(self, *shape: int) -> "DoubleDouble":
        return DoubleDouble(self.high.reshape(shape), self.low.reshape(shape))

    def __getitem__(self, index: Any) -> "DoubleDouble":
        return DoubleDouble(self.high[index], self.low[index])

    def __add__(self, other: "DoubleDouble | np.ndarray") -> "DoubleDouble":
        other = double_double(other)
        total = _two_sum(self.high, other.high)
        return _two_sum(total.high, total.low + (self.low + other.low))

    def __sub__(self, other: "DoubleDouble | np.ndarray") -> "DoubleDouble":
        other = double_double(other)
        return self + DoubleDouble(-other.high, -other.low)

    def __mul__(self, factor: np.ndarray | float) -> "DoubleDouble":
        """Dekker's product."""
        a_head, a_tail = _halves(self.high)
        b_head, b_tail = _halves(factor)
        product = self.high * factor
        error = (a_head * b_head - product) + a_head * b_tail + a_tail * b_head + a_tail * b_tail
        return _two_sum(product, error + self.low * factor)

    def __matmul__(self, other: "DoubleDouble | np.ndarray") -> "DoubleDouble":
        product = _matrix_product(self.high, rounded(other))
        low = product.low
        if self.low.any():
            low = low + self.low @ rounded(other)
        if isinstance(other, DoubleDouble):
            low = low + self.high @ other.low
        return _two_sum(product.high, low)

    def __rmatmul__(self, other: np.ndarray) -> "DoubleDouble":
        return double_double(other) @ self


def double_double(values: DoubleDouble | np.ndarray) -> DoubleDouble:
    return values if isinstance(values, DoubleDouble) else DoubleDouble(values, np.broadcast_to(0.0, values.shape))


def rounded(values: DoubleDouble | np.ndarray) -> np.ndarray:
    return values.high if isinstance(values, DoubleDouble) else values


def stacked(parts: list[DoubleDouble]) -> DoubleDouble:
    """Joined along the first axis."""
    return DoubleDouble(np.concatenate([part.high for part in parts]), np.concatenate([part.low for part in parts]))


def project_off(X: DoubleDouble, basis: DoubleDouble) -> DoubleDouble:
    """Rows of X, less their part in a span. The basis is orthonormal only to rounding, which a second pass removes."""
    for _ in range(2):
        X = X - (X @ basis).high @ basis.mT
    return X


def _two_sum(a: np.ndarray, b: np.ndarray) -> DoubleDouble:
    """Knuth's error-free sum."""
    total = a + b
    b_part = total - a
    return DoubleDouble(total, (a - (total - b_part)) + (b - b_part))


def _halves(values: Any) -> tuple[np.ndarray, np.ndarray]:
    scaled = VELTKAMP * values
    head = scaled - (scaled - values)
    return head, values - head


def _matrix_product(A: np.ndarray, B: np.ndarray) -> DoubleDouble:
    """Ozaki's scheme: the leading slices of A and B have so few bits that any BLAS multiplies them exactly."""
    bits = (MANTISSA - A.shape[-1].bit_length()) // 2
    balance = _power_of_two(A, axis=-2)
    A = A / balance
    B = B * (balance * A.any(axis=-2, keepdims=True)).mT
    A_first, A_rest = _leading_bits(A, bits, axis=-1)
    A_second, A_tail = _leading_bits(A_rest, bits, axis=-1)
    B_first, B_rest = _leading_bits(B, bits, axis=-2)
    B_second, B_tail = _leading_bits(B_rest, bits, axis=-2)
    partial = _two_sum(A_first @ B_first, A_first @ B_second)
    total = _two_sum(partial.high, A_second @ B_first)
    tail = A_first @ B_tail + A_second @ B_rest + A_tail @ B
    return DoubleDouble(total.high, total.low + partial.low + tail)


def _leading_bits(values: np.ndarray, bits: int, axis: int) -> tuple[np.ndarray, np.ndarray]:
    """The values rounded to so many bits of the largest along an axis, and what is left."""
    shift = _power_of_two(values, axis) * (0.75 * 2.0 ** (MANTISSA - bits))
    head = (values + shift) - shift
    return head, values - head


def _power_of_two(values: np.ndarray, axis: int) -> np.ndarray:
    """The least one above every magnitude along an axis."""
    largest = np.abs(values).max(axis=axis, keepdims=True, initial=0)
    return np.ldexp(1.0, np.frexp(largest)[1])
