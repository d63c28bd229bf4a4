"""Proved bounds on entrywise norms, for each group, and on sums and products of them."""

from dataclasses import dataclass

import numpy as np

from bgsc.verification._certificates._arithmetic._balls import INFLATION, UNIT_ROUNDOFF, Ball, Operand

QUOTIENT_ERROR = 4 * UNIT_ROUNDOFF  # of a difference of two floats divided by a third, and of applying this
POWER_ROUNDINGS = 64  # what a norm adds to the roundings of its sum: two powers of a few ulps each, and 1/p


def conjugate(p: float) -> float:
    """The q with 1/p + 1/q = 1."""
    if p in (1, np.inf):
        return np.inf if p == 1 else 1.0
    return p / (p - 1)


def conjugate_below(p: float) -> float:
    """The same, rounded down where it is rounded. A norm falls as q rises, so that is the safe side."""
    return conjugate(p) if p in (1, 2, np.inf) else max(conjugate(p) * (1 - 8 * UNIT_ROUNDOFF), 1)


def ratio(top: np.ndarray | float, bottom: np.ndarray) -> np.ndarray:
    """top/bottom, and zero where bottom is."""
    return np.divide(top, bottom, out=np.zeros(np.broadcast(top, bottom).shape), where=bottom != 0)


def starts_of(sizes: list[int]) -> np.ndarray:
    """Where each part starts, if they come one after another."""
    return np.cumsum([0, *sizes])[:-1]


def up(value: np.ndarray, roundings: int = 0) -> np.ndarray:
    """An upper bound on a sum of non-negative terms, which was rounded so many times and once more. Zero is exact."""
    return np.nextafter(value * (1 + 2 * roundings * UNIT_ROUNDOFF), 2 * value)


def down(value: np.ndarray, roundings: int = 0) -> np.ndarray:
    """A lower bound on the same, or on a product. After an overflow, it is near the largest float."""
    return np.nextafter(value, 0) * (1 - 2 * roundings * UNIT_ROUNDOFF)


@dataclass(frozen=True)
class Bounds:
    """Bounds on quantities that are not negative."""

    lower: np.ndarray
    upper: np.ndarray

    def __add__(self, other: "Bounds") -> "Bounds":
        return Bounds(down(self.lower + other.lower), up(self.upper + other.upper))

    def __mul__(self, other: "Bounds | np.ndarray | float") -> "Bounds":
        lower, upper = (other.lower, other.upper) if isinstance(other, Bounds) else (other, other)
        is_zero = (self.upper == 0) | (upper == 0)  # Any other zero is an underflow.
        return Bounds(down(self.lower * lower), np.where(is_zero, 0, np.nextafter(self.upper * upper, np.inf)))

    def sum(self) -> "Bounds":
        """Along the first axis."""
        terms = len(self.lower)
        return Bounds(down(self.lower.sum(axis=0), terms), up(self.upper.sum(axis=0), terms))

    def estimate(self) -> np.ndarray:
        return self.lower / 2 + self.upper / 2


class Groups:
    """Reduces a matrix with one column per signal to one value per group.

    Given `starts`, the first row of each block, there is one value per block and group.
    """

    def __init__(self, labels: np.ndarray) -> None:
        self.labels = labels
        sizes = np.bincount(labels)
        self.count = len(sizes)
        self._largest_size = int(sizes.max())
        self._order = np.argsort(labels, kind="stable")
        self._starts = np.cumsum(sizes) - sizes

    def reduce(self, operation: np.ufunc, M: np.ndarray, starts: np.ndarray | None = None) -> np.ndarray:
        by_signal = operation.reduce(M, axis=0, initial=0) if starts is None else operation.reduceat(M, starts)
        return operation.reduceat(by_signal[..., self._order], self._starts, axis=-1)

    def any(self, M: np.ndarray) -> np.ndarray:
        return self.reduce(np.logical_or, M != 0)

    def inner_below(self, A: Ball, B: Ball) -> np.ndarray:
        """A lower bound on ⟨A, B⟩, or zero if that is more."""
        terms = A * B
        error = terms.radius + self._terms(terms.centre) * UNIT_ROUNDOFF * np.abs(terms.centre)
        return down(np.fmax(self.reduce(np.add, terms.centre) - self.reduce(np.add, error) * INFLATION, 0))

    def norms(self, M: Operand, p: float = 2, starts: np.ndarray | None = None) -> Bounds:
        if isinstance(M, Ball):
            least = M.least()
            lower = down(self.estimate(least, p, starts), self._terms(least) + POWER_ROUNDINGS)
            return Bounds(lower, self.norms_above(M, p, starts))
        estimate = self.estimate(M, p, starts)
        roundings = self._terms(M) + POWER_ROUNDINGS
        return Bounds(down(estimate, roundings), up(estimate, roundings))

    def norms_above(self, M: Ball, p: float = 2, starts: np.ndarray | None = None) -> np.ndarray:
        largest = M.largest()
        return up(self.estimate(largest, p, starts), self._terms(largest) + POWER_ROUNDINGS)

    def estimate(self, M: np.ndarray, p: float = 2, starts: np.ndarray | None = None) -> np.ndarray:
        """The p-norms in plain floating point, scaled so that no power overflows."""
        M = np.abs(M)
        if p in (1, np.inf):
            return self.reduce(np.add if p == 1 else np.maximum, M, starts)
        largest = self.reduce(np.maximum, M, starts)
        scale = np.where(largest > 0, largest, 1)[..., self.labels]
        if starts is not None:
            scale = scale[np.searchsorted(starts, np.arange(len(M)), side="right") - 1]
        return largest * self.reduce(np.add, (M / scale) ** p, starts) ** (1 / p)

    def _terms(self, M: np.ndarray) -> int:
        """The most additions that any entry goes through: down its column, and then across its group."""
        return len(M) + self._largest_size


def quotient_above(difference: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """An upper bound on difference/whole. It is zero if the difference is not positive, and infinite for NaN."""
    quotient = np.nextafter(difference / whole * (1 + QUOTIENT_ERROR), np.inf)
    return np.where(difference <= 0, 0, np.fmin(quotient, np.inf))


def quotient_below(difference: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """A lower bound on difference/whole, where that is positive."""
    return np.nextafter(difference / whole * (1 - QUOTIENT_ERROR), 0)
