"""Arrays in twice the working precision (double-double), for the sums and products in which digits cancel."""

from dataclasses import dataclass
from typing import Any

import numpy as np

MANTISSA = 53  # bits of a double
RESOLUTION = 1e-28  # a result is good to this part of the size of its terms
VELTKAMP = 2.0**27 + 1  # splits a double into two halves whose products are exact


@dataclass(frozen=True, eq=False)
class Twofold:
    """The unevaluated sum high + low, where `high` is the sum rounded."""

    high: np.ndarray
    low: np.ndarray

    __array_ufunc__ = None  # NumPy then leaves `array @ twofold` to this class.

    @property
    def mT(self) -> "Twofold":
        return Twofold(self.high.mT, self.low.mT)

    def reshape(self, *shape: int) -> "Twofold":
        return Twofold(self.high.reshape(shape), self.low.reshape(shape))

    def __getitem__(self, index: Any) -> "Twofold":
        return Twofold(self.high[index], self.low[index])

    def __add__(self, other: "Twofold | np.ndarray") -> "Twofold":
        other = twofold(other)
        total = _two_sum(self.high, other.high)
        return _two_sum(total.high, total.low + (self.low + other.low))

    def __sub__(self, other: "Twofold | np.ndarray") -> "Twofold":
        other = twofold(other)
        return self + Twofold(-other.high, -other.low)

    def __mul__(self, factor: np.ndarray | float) -> "Twofold":
        """Dekker's product."""
        a_head, a_tail = _halves(self.high)
        b_head, b_tail = _halves(factor)
        product = self.high * factor
        error = (a_head * b_head - product) + a_head * b_tail + a_tail * b_head + a_tail * b_tail
        return _two_sum(product, error + self.low * factor)

    def __matmul__(self, other: "Twofold | np.ndarray") -> "Twofold":
        product = _matrix_product(self.high, rounded(other))
        low = product.low
        if self.low.any():
            low = low + self.low @ rounded(other)
        if isinstance(other, Twofold):
            low = low + self.high @ other.low
        return _two_sum(product.high, low)

    def __rmatmul__(self, other: np.ndarray) -> "Twofold":
        return twofold(other) @ self


def twofold(values: Twofold | np.ndarray) -> Twofold:
    return values if isinstance(values, Twofold) else Twofold(values, np.broadcast_to(0.0, values.shape))


def rounded(values: Twofold | np.ndarray) -> np.ndarray:
    return values.high if isinstance(values, Twofold) else values


def stacked(parts: list[Twofold]) -> Twofold:
    """Joined along the first axis."""
    return Twofold(np.concatenate([part.high for part in parts]), np.concatenate([part.low for part in parts]))


def _two_sum(a: np.ndarray, b: np.ndarray) -> Twofold:
    """Knuth's error-free sum."""
    total = a + b
    b_part = total - a
    return Twofold(total, (a - (total - b_part)) + (b - b_part))


def _halves(values: Any) -> tuple[np.ndarray, np.ndarray]:
    scaled = VELTKAMP * values
    head = scaled - (scaled - values)
    return head, values - head


def _matrix_product(A: np.ndarray, B: np.ndarray) -> Twofold:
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
    return Twofold(total.high, total.low + partial.low + tail)


def _leading_bits(values: np.ndarray, bits: int, axis: int) -> tuple[np.ndarray, np.ndarray]:
    """The values rounded to so many bits of the largest along an axis, and what is left."""
    shift = _power_of_two(values, axis) * (0.75 * 2.0 ** (MANTISSA - bits))
    head = (values + shift) - shift
    return head, values - head


def _power_of_two(values: np.ndarray, axis: int) -> np.ndarray:
    """The least one above every magnitude along an axis."""
    largest = np.abs(values).max(axis=axis, keepdims=True, initial=0)
    return np.ldexp(1.0, np.frexp(largest)[1])
