"""The fit √W∘(X − DC − 1μᵀ), in real numbers.

The intercept is one more atom, of ones, and μ one more row of C. Complex arrays become their real parts above their
imaginary ones, and the dictionary becomes [[Re, −Im], [Im, Re]]. Nothing is rounded, and a sparse D stays sparse.
"""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from bgsc import Problem
from bgsc._problem import weights_by_entry
from bgsc.verification._certificates._arithmetic._balls import UNIT_ROUNDOFF, Ball, product, residual, sparse_product
from bgsc.verification._certificates._arithmetic._norms import Bounds, Groups

MAX_DENSE_ENTRIES = 2**22  # of a sparse D, or of the part in use, that is made an array


class Fit:
    """A is the dictionary in those terms. X is 0 wherever W is.

    Attributes:
        parts: 2 if the problem is complex, and otherwise 1.
        is_excluded, is_free, is_nonnegative: For each column of A. A free one has w = τ = ρ = 0, as the intercept does.
    """

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.parts = 2 if problem._is_complex else 1
        self.groups = Groups(problem.groups)
        self.W = np.tile(weights_by_entry(problem), (self.parts, 1))
        self.X = self.to_real(problem.X.reshape(len(problem.X), -1)) * (self.W > 0)
        self.root_W = Ball(np.sqrt(self.W), 2 * UNIT_ROUNDOFF * np.sqrt(self.W))

        join = sparse.block_array if problem._is_sparse else np.block
        A = join([[problem._D, np.ones((len(problem.X), 1))]]) if problem.intercept else problem._D
        A = join([[A.real, -A.imag], [A.imag, A.real]]) if problem._is_complex else A
        self.A: Any = sparse.csc_array(A) if problem._is_sparse else A

        weights = problem.weights[problem.blocks]
        self.is_excluded = self.by_column(np.isinf(weights), False)
        self.is_free = self.by_column((weights == 0) & (problem.l1 == 0) & (problem.ridge[problem.blocks] == 0), True)
        self.is_nonnegative = self.by_column(np.full(len(weights), problem.nonnegative), False)

    def by_column(self, by_atom: np.ndarray, of_intercept: Any) -> np.ndarray:
        return np.tile(np.append(by_atom, of_intercept) if self.problem.intercept else by_atom, self.parts)

    def to_real(self, M: np.ndarray) -> np.ndarray:
        return np.vstack([M.real, M.imag]) if self.parts == 2 else M

    def from_real(self, M: np.ndarray) -> np.ndarray:
        return M[: len(M) // 2] + 1j * M[len(M) // 2 :] if self.parts == 2 else M

    def moduli(self, M: Ball) -> Ball:
        """Of the entries that M stands for."""
        centre = np.abs(self.from_real(M.centre))
        radius = M.radius.reshape(self.parts, *centre.shape).sum(axis=0)
        return Ball(centre, radius) if self.parts == 1 else Ball(centre, radius) * Ball.near_one()

    def coefficients(self, C: np.ndarray, intercept: Any = None) -> np.ndarray:
        """The user's C and μ as coefficients of A. By default μ is the best for C, to rounding."""
        if not self.problem.intercept:
            return self.to_real(C)
        if intercept is None:
            intercept = np.zeros(C.shape[1])
            for _ in range(2):  # The second mends the rounding of the first.
                R = self.residual(self.coefficients(C, intercept))
                intercept = intercept + self.from_real(self._means(R).centre)[0]
        return self.to_real(np.vstack([C, np.broadcast_to(intercept, C.shape[1:])]))

    def user_coefficients(self, C: np.ndarray) -> np.ndarray:
        return self.from_real(C)[: len(self.problem.blocks)]

    def residual(self, C: np.ndarray) -> Ball:
        """X − AC, which means nothing where W is 0. Only columns that are held as an array get extra digits."""
        used = np.asarray(C.any(axis=1))
        X = self.X if self.W.all() else np.where(self.W > 0, self.X, self.A @ C)  # so that cancellation is noticed
        if not sparse.issparse(self.A) or used.sum() * len(X) <= MAX_DENSE_ENTRIES:
            return residual(X, self.columns(used), C[used])
        is_intercept = self.by_column(np.zeros(len(self.problem.blocks), dtype=bool), True)
        offset_free = residual(X, self.columns(is_intercept), C[is_intercept])
        return offset_free - sparse_product(self.A, Ball.exact(C * ~is_intercept[:, None]))

    def centred(self, R: Ball) -> Ball:
        """The residual with exactly the best intercept."""
        return R - self._means(R)[np.arange(len(self.X)) // len(self.problem.X)]

    def correlations(self, Theta: Ball) -> Ball:
        """AᵀΘ."""
        return sparse_product(self.A.T, Theta) if sparse.issparse(self.A) else product(self.A.T, Theta)

    def misfit(self, R: Ball) -> Bounds:
        """‖√W∘R‖ for each group."""
        return self.groups.norms(R * self.root_W)

    def columns(self, which: np.ndarray) -> np.ndarray:
        """Those of A, as an array."""
        return self.A[:, which].toarray() if sparse.issparse(self.A) else self.A[:, which]

    @cached_property
    def column_norms(self) -> np.ndarray:
        return np.sqrt((self.A**2).sum(axis=0))

    def _means(self, R: Ball) -> Ball:
        """The weighted mean of each part of each signal, parts × signals."""
        summing = sparse.kron(sparse.eye_array(self.parts), np.ones((1, len(self.problem.X))), "csr")
        total = sparse_product(summing, Ball.exact(self.W))
        return sparse_product(summing, R * self.W) * total.reciprocal()
