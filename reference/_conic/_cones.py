"""The product of cones K, row by row."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse


@dataclass(frozen=True, eq=False)
class Cones:
    """The cones in the order of their rows, which is CVXPY's.

    The non-negative, second-order and power cones are all {(u, w) : Π u_i^α_i ≥ ‖w‖, u ≥ 0}. The u_i are its factors.

    Attributes:
        zero, nonnegative: How many equalities and linear inequalities there are.
        second_order: The size of each. It has one factor, or two with α = ½ if it is `rotated`.
        semidefinite: The order of each. Its rows are the upper triangle by columns, times √2 off the diagonal.
        exponential: How many there are, each {(x, y, z) : y·exp(x/y) ≤ z}.
        power: The exponents α of each. It has one w.
    """

    zero: int
    nonnegative: int
    second_order: tuple[int, ...]
    rotated: np.ndarray
    semidefinite: tuple[int, ...]
    exponential: int
    power: tuple[tuple[float, ...], ...]

    def with_second_order(self, size: int) -> "Cones":
        """With one more second-order cone, just after the linear rows."""
        return replace(self, second_order=(size, *self.second_order), rotated=np.append(False, self.rotated))

    @property
    def linear(self) -> int:
        return self.zero + self.nonnegative

    @cached_property
    def sizes(self) -> np.ndarray:
        """The number of rows of each cone. A linear row is a cone of its own."""
        triangles = [order * (order + 1) // 2 for order in self.semidefinite]
        powers = [len(exponents) + 1 for exponents in self.power]
        return np.array([*[1] * self.linear, *self.second_order, *triangles, *[3] * self.exponential, *powers], int)

    @cached_property
    def labels(self) -> np.ndarray:
        """The cone of each row."""
        return np.repeat(np.arange(len(self.sizes)), self.sizes)

    @cached_property
    def starts(self) -> dict[str, np.ndarray]:
        """The first row of each cone, by kind."""
        kinds = ("zero", "nonnegative", "second_order", "semidefinite", "exponential", "power")
        counts = [self.zero, self.nonnegative, len(self.second_order), len(self.semidefinite), self.exponential]
        return dict(zip(kinds, np.split(np.cumsum(self.sizes) - self.sizes, np.cumsum(counts)), strict=True))

    @cached_property
    def exponents(self) -> np.ndarray:
        """α in the row of each factor, and 0 in all others."""
        exponents = np.zeros(len(self.labels))
        exponents[self.starts["nonnegative"]] = 1
        exponents[self.starts["second_order"]] = 1
        exponents[self.rotated_rows] = 0.5
        for start, alphas in zip(self.starts["power"], self.power, strict=True):
            exponents[start : start + len(alphas)] = alphas
        return exponents

    @cached_property
    def rotated_rows(self) -> np.ndarray:
        """The two factors of each rotated cone, one cone to a row."""
        return self.starts["second_order"][self.rotated, None] + np.arange(2)

    @cached_property
    def exponential_rows(self) -> np.ndarray:
        return self.starts["exponential"][:, None] + np.arange(3)

    @cached_property
    def matrices(self) -> list[np.ndarray]:
        """For each semidefinite cone, the row that holds each entry of its matrix."""
        matrices = []
        for start, order in zip(self.starts["semidefinite"], self.semidefinite, strict=True):
            lower = np.zeros((order, order), dtype=int)
            lower[np.tril_indices(order)] = np.arange(order * (order + 1) // 2)
            matrices.append(start + np.maximum(lower, lower.T))
        return matrices

    @cached_property
    def interior(self) -> np.ndarray:
        """A point inside both K and its dual cone, and 0 in the equalities."""
        point = np.sign(self.exponents)
        point[self.exponential_rows] = (-1, 1, 1)
        for matrix in self.matrices:
            point[matrix.diagonal()] = 1
        return point

    @cached_property
    def leaders(self) -> np.ndarray:
        """The rows whose scales may be chosen freely: equalities, factors, diagonals, and one in each exponential."""
        is_leader = self.interior != 0
        is_leader[: self.zero] = True
        is_leader[self.exponential_rows[:, 1:]] = False
        return np.flatnonzero(is_leader)

    @cached_property
    def scalings(self) -> sparse.csr_array:
        """From the logarithms of the leaders' scales to those of all rows. Such a scaling maps K onto itself."""
        count = len(self.labels)
        leaders = self.leaders
        follows = np.ones(count)
        follows[leaders] = 0
        shares = self.exponents.copy()
        shares[self.starts["exponential"]] = 1
        shape = (count, len(self.sizes))
        by_cone = sparse.csr_array((follows, (np.arange(count), self.labels)), shape)
        by_row = sparse.csr_array((shares, (self.labels, np.arange(count))), shape[::-1])
        by_row.eliminate_zeros()  # With them, the product would reserve the square of each cone's size.
        scalings = by_cone @ by_row
        scalings += sparse.diags_array(1 - follows)
        for matrix in self.matrices:
            i, j = np.nonzero(~np.eye(len(matrix), dtype=bool))
            scalings += sparse.csr_array((np.full(len(i), 0.5), (matrix[i, j], matrix[i, i])), (count, count))
        return scalings[:, leaders]

    def largest(self, values: np.ndarray) -> np.ndarray:
        """For each row, the largest of these non-negative values in its cone."""
        return largest_by_label(values, self.labels, count=len(self.sizes))[self.labels]

    def rotation(self, factor: float) -> sparse.csr_array:
        """The map that replaces the factors (p, q) of each rotated cone by (p + q, p − q) times this factor."""
        count = len(self.labels)
        p, q = self.rotated_rows.T
        diagonal = np.ones(count)
        diagonal[p] = factor
        diagonal[q] = -factor
        values = np.append(diagonal, np.full(2 * len(p), factor))
        rows = np.concatenate([np.arange(count), p, q])
        columns = np.concatenate([np.arange(count), q, p])
        return sparse.csr_array((values, (rows, columns)), (count, count))


def largest_by_label(values: np.ndarray, labels: np.ndarray, count: int) -> np.ndarray:
    """For each of `count` labels, the largest of its values, or 0."""
    largest = np.zeros(count)
    np.maximum.at(largest, labels, values)
    return largest
