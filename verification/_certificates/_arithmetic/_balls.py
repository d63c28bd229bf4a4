"""Ball arithmetic: arrays that carry a proved bound on their rounding errors.

It assumes IEEE double precision, and a matrix product that adds up its terms, in any order. An overflow ends as a
radius that is infinite or NaN, which proves nothing.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

UNIT_ROUNDOFF = 2.0**-53
INFLATION = 1 + 2.0**-20  # covers the rounding of a radius itself, in sums of up to 2³⁰ terms
LEAST_SIZE = 2.0**-480  # smaller factors count as this large, so that a product's radius covers its underflow
ACCURATE = 1e-12  # a residual whose radius is a larger part of it than this has lost digits to cancellation
OPERATOR_ROUNDING = 64  # epsilons of ‖A‖‖b‖, by which an entry of an operator's product Ab may be wrong
OPERATOR_NORM_FACTOR = 10  # by which its norm may exceed the estimate

Operand: TypeAlias = "Ball | np.ndarray"  # a plain array is exact


class Ball:
    """An array whose entries are each known to lie within `radius` of `centre`."""

    __array_ufunc__ = None  # so that NumPy leaves `array @ ball` to this class

    def __init__(self, centre: np.ndarray, radius: np.ndarray) -> None:
        self.centre = centre
        self.radius = radius

    @classmethod
    def exact(cls, array: np.ndarray) -> "Ball":
        return cls(array, np.zeros(array.shape))

    @classmethod
    def near_one(cls) -> "Ball":
        """The factor that stands for an error of a few ulps."""
        return cls(np.ones(1), np.full(1, 4 * UNIT_ROUNDOFF))

    @classmethod
    def join(cls, balls: list["Ball"], axis: int) -> "Ball":
        centre = np.concatenate([ball.centre for ball in balls], axis)
        radius = np.concatenate([ball.radius for ball in balls], axis)
        return cls(centre, radius)

    @property
    def T(self) -> "Ball":
        return Ball(self.centre.T, self.radius.T)

    def largest(self) -> np.ndarray:
        """An upper bound on each absolute value."""
        return (np.abs(self.centre) + self.radius) * (1 + 4 * UNIT_ROUNDOFF)

    def least(self) -> np.ndarray:
        """A lower bound on each absolute value."""
        return np.fmax(np.abs(self.centre) - self.radius, 0) * (1 - 4 * UNIT_ROUNDOFF)

    def __getitem__(self, index: Any) -> "Ball":
        return Ball(self.centre[index], self.radius[index])

    def __setitem__(self, index: Any, other: "Ball") -> None:
        self.centre[index] = other.centre
        self.radius[index] = other.radius

    def reciprocal(self) -> "Ball":
        return _rounded(1 / self.centre, self.radius / self.least() / np.abs(self.centre))

    def __neg__(self) -> "Ball":
        return Ball(-self.centre, self.radius)

    def __add__(self, other: Operand) -> "Ball":
        if isinstance(other, Ball):
            return _rounded(self.centre + other.centre, self.radius + other.radius)
        return _rounded(self.centre + other, self.radius)

    def __sub__(self, other: Operand) -> "Ball":
        return self + -other

    def __rsub__(self, other: np.ndarray) -> "Ball":
        return -self + other

    def __mul__(self, other: Operand) -> "Ball":
        return _multiply(np.multiply, self, other, terms=1)

    def __matmul__(self, other: Operand) -> "Ball":
        return matmul(self, other)

    def __rmatmul__(self, other: np.ndarray) -> "Ball":
        return matmul(other, self)


def centre(operand: Operand) -> np.ndarray:
    return operand.centre if isinstance(operand, Ball) else operand


def matmul(A: Operand, B: Operand) -> Ball:
    return _multiply(np.matmul, A, B, terms=len(centre(B)))


def sparse_product(A: Any, B: Ball) -> Ball:
    """AB for a SciPy array A in compressed rows or columns. No sum has more terms than the longest row of A."""
    size_of_A = type(A)((_size(A.data), A.indices, A.indptr), A.shape)
    terms = np.diff(A.indptr) if A.format == "csr" else np.bincount(A.indices, minlength=1)
    error_of_B = terms.max() * UNIT_ROUNDOFF * _size(B.centre) + _size(B.radius)
    return _rounded(A @ B.centre, size_of_A @ error_of_B)


def operator_product(A: Any, B: Ball, norm: float, epsilon: float) -> Ball:
    """AB for an `Operator`. This is the one bound that is trusted, and not proved."""
    rounding = OPERATOR_ROUNDING * epsilon * np.linalg.norm(_size(B.centre), axis=0)
    error = norm * (rounding + OPERATOR_NORM_FACTOR * np.linalg.norm(_size(B.radius), axis=0))
    return _rounded(A @ B.centre, error)


def _multiply(operation: Callable[..., np.ndarray], A: Operand, B: Operand, terms: int) -> Ball:
    """A sum of k products is off by at most about k·u·|A||B|, to which the radii of A and B add."""
    size_of_B = _size(centre(B))
    error_of_B = terms * UNIT_ROUNDOFF * size_of_B
    if isinstance(B, Ball):
        radius_of_B = _size(B.radius)
        size_of_B += radius_of_B
        error_of_B += radius_of_B
    radius = operation(_size(centre(A)), error_of_B)
    if isinstance(A, Ball):
        radius += operation(_size(A.radius), size_of_B)
    return _rounded(operation(centre(A), centre(B)), radius)


def _size(array: np.ndarray) -> np.ndarray:
    size = np.abs(array)
    return np.maximum(size, LEAST_SIZE, out=size, where=size > 0)


def _rounded(value: np.ndarray, radius: np.ndarray) -> Ball:
    return Ball(value, (radius + UNIT_ROUNDOFF * np.abs(value)) * INFLATION)


def residual(X: np.ndarray, A: np.ndarray, B: Operand) -> Ball:
    """X − AB. If its terms cancel, it is redone with about twenty more bits, by Ozaki's error-free split."""
    plain = X - matmul(A, B)
    if (plain.radius.sum(axis=0) <= ACCURATE * np.abs(plain.centre).sum(axis=0)).all():
        return plain
    # The products of the leading parts are whole multiples of one unit, and their sums stay below 2⁵³ of it.
    bits = (53 - A.shape[1].bit_length()) // 2
    # The scale of each column of A is moved onto its row of B, so that the leading parts hold the largest terms.
    column_exponents = np.frexp(np.maximum(np.abs(A).max(axis=0), LEAST_SIZE))[1]
    leading_A = _leading(A, -column_exponents, bits, axis=1)
    leading_B = _leading(centre(B), column_exponents[:, None], bits, axis=0)
    leading = leading_A @ leading_B
    # They are exact, unless they underflow.
    underflow = np.minimum(plain.radius, len(leading_B) * UNIT_ROUNDOFF * LEAST_SIZE**2)
    trailing = matmul(leading_A, B - leading_B) + matmul(A - leading_A, B)
    return X - Ball(leading, underflow) - trailing


def product(A: np.ndarray, B: Operand) -> Ball:
    """AB, as accurately as `residual`."""
    return -residual(np.zeros(()), A, B)


def _leading(M: np.ndarray, shift: np.ndarray, bits: int, axis: int) -> np.ndarray:
    """M, truncated where the largest entry of M·2^shift along the axis has had so many bits."""
    exponents = np.frexp(M)[1] + shift
    top = exponents.max(axis=axis, keepdims=True, where=M != 0, initial=-(2**12))
    unit = top - shift - bits
    return np.ldexp(np.trunc(np.ldexp(M, -unit)), unit)


def distance_from_identity(M: Ball) -> float:
    """An upper bound on the largest row sum of |M − I|. For a symmetric M it bounds the spectral norm too."""
    row_sums = (M - np.eye(len(M.centre))).largest().sum(axis=1)
    return float(row_sums.max(initial=0) * INFLATION)


def solve_near_identity(distance: float, B: Ball) -> Ball:
    """M⁻¹B for any M within that distance α of I. By the Neumann series, it is B ± α/(1 − α)·max|B| in each column."""
    growth = distance / (1 - distance) if distance < 1 else np.inf
    return _rounded(B.centre, B.radius + growth * _size(B.largest().max(axis=0, initial=0)))
