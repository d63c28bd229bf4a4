"""The fit √W∘(X − DC − 1μᵀ), in real numbers.

The intercept is one more atom, of ones, and μ one more row of C. Each row of a complex array becomes two, its real and
its imaginary part, and each entry a + ib of the dictionary [[a, −b], [b, a]]. Nothing is rounded.
"""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from bgsc import Problem
from bgsc._operator import Operator
from bgsc._problem import weights_by_entry
from bgsc.verification._certificates._arithmetic._balls import (
    OPERATOR_NORM_FACTOR,
    UNIT_ROUNDOFF,
    Ball,
    Operand,
    operator_product,
    product,
    residual,
    sparse_product,
)
from bgsc.verification._certificates._arithmetic._norms import Bounds, Groups
from bgsc.verification._certificates._losses import LOSSES
from bgsc.verification._proofs._problem import from_parts, to_parts

MAX_DENSE_ENTRIES = 2**22  # of a sparse D, or of the part in use, that is made an array


class Fit:
    """A is the dictionary in those terms. X is 0 wherever W is.

    Attributes:
        loss: None for squares. With another, X here is minus the offset, so that a residual X − AC is minus η.
        is_implicit: Whether A is no array, but a large sparse matrix or an operator.
        parts: 2 if the problem is complex, and otherwise 1.
        is_excluded, is_unpenalised, is_nonnegative: For each column of A. The intercept is unpenalised.
    """

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.parts = 2 if problem._is_complex else 1
        self.groups = Groups(problem.groups)
        self.W = weights_by_entry(problem).repeat(self.parts, axis=0)
        self.X = self.to_real(problem.X.reshape(len(problem.X), -1)) * (self.W > 0)
        self.loss = None
        if problem.loss != "squares":
            self.loss = LOSSES[problem.loss](problem.loss, self.X, self.W, self.groups)
            self.X = -problem.offset.reshape(len(problem.X), -1) * (self.W > 0)
        self.roots = roots_of(self.W)

        n, m = problem._D.shape
        self.is_operator = problem._is_operator
        is_large_and_sparse = problem._is_sparse and n * m > MAX_DENSE_ENTRIES and not problem.reconstructed
        self.is_implicit = self.is_operator or is_large_and_sparse
        self.A: Any = self._as_operator() if self.is_operator else self._as_matrix()

        weights = problem.weights[problem.blocks]
        self.has_no_terms = self.by_column((problem.l1 == 0) & (problem.ridge[problem.blocks] == 0), True)
        self.is_excluded = self.by_column(np.isinf(weights), False)
        self.is_unpenalised = self.by_column(weights == 0, True) & self.has_no_terms
        self.is_nonnegative = self.by_column(np.full(m, problem.nonnegative), False)
        self.is_intercept = self.by_column(np.zeros(m, bool), True)

    def by_column(self, by_atom: np.ndarray, of_intercept: Any) -> np.ndarray:
        return (np.append(by_atom, of_intercept) if self.problem.intercept else by_atom).repeat(self.parts)

    def to_real(self, M: np.ndarray) -> np.ndarray:
        return to_parts(M, self.parts)

    def from_real(self, M: np.ndarray) -> np.ndarray:
        return from_parts(M, self.parts)

    def moduli(self, M: Operand) -> Operand:
        """Something with the absolute values of the entries that M stands for."""
        if self.parts == 1:
            return M
        M = M if isinstance(M, Ball) else Ball.exact(M)
        return Ball(np.abs(self.from_real(M.centre)), M.radius[0::2] + M.radius[1::2]) * Ball.near_one()

    def coefficients(self, C: np.ndarray, intercept: Any) -> np.ndarray:
        """The user's C and μ as coefficients of A."""
        return self.to_real(np.vstack([C, np.broadcast_to(intercept, C.shape[1:])]) if self.problem.intercept else C)

    def user_coefficients(self, C: np.ndarray) -> np.ndarray:
        return self.from_real(C)[: len(self.problem.blocks)]

    def with_best_intercept(self, C: np.ndarray) -> tuple[Ball, Ball]:
        """Balls around C with exactly the best μ, and around its residual."""
        C = C.copy()
        for _ in range(2):  # The second mends the rounding of the first.
            C[self.is_intercept] += self._means(self.given_residual(C)).centre
        R = self.given_residual(C)
        means = self._means(R)
        point = Ball.exact(C)
        point[self.is_intercept] = means + C[self.is_intercept]
        return point, R - means[np.arange(len(self.X)) % self.parts]

    def given_residual(self, C: np.ndarray, X: np.ndarray | None = None) -> Ball:
        """X − AC, which means nothing where W is 0. Only columns that are held as an array get extra digits."""
        used = np.asarray(C.any(axis=1))
        if X is None:
            X = self.X if self.W.all() else np.where(self.W > 0, self.X, self.A @ C)  # so that cancellation is noticed
        if not self.is_implicit or (used.sum() * len(self.X) <= MAX_DENSE_ENTRIES and not self.is_operator):
            return residual(X, self.columns(used), C[used])
        held = self.is_unpenalised if self.is_operator else self.is_intercept
        return residual(X, self.columns(held), C[held]) - self._product(self.A, Ball.exact(C * ~held[:, None]))

    def given_correlations(self, Theta: Ball) -> Ball:
        """AᵀΘ."""
        return self._product(self.A.T, Theta) if self.is_implicit else product(self.A.T, Theta)

    def weighted(self, M: Ball) -> Ball:
        """√W∘M."""
        return M if self.roots is None else M * self.roots

    def misfit(self, R: Ball) -> Bounds:
        """‖√W∘R‖ for each group."""
        return self.groups.norms(self.weighted(R))

    def columns(self, which: np.ndarray) -> np.ndarray:
        """These columns of A, as an array. An operator provides only its unpenalised columns."""
        if self.is_operator:
            return self._unpenalised_columns[
                :, np.searchsorted(np.flatnonzero(self.is_unpenalised), np.flatnonzero(which))
            ]
        return self.A[:, which].toarray() if self.is_implicit else self.A[:, which]

    @cached_property
    def column_norms(self) -> np.ndarray:
        """The norms of A's columns. For an operator's penalised columns they are only upper bounds."""
        if not self.is_operator:
            return np.sqrt((self.A**2).sum(axis=0))
        norms = np.full(self.A.shape[1], OPERATOR_NORM_FACTOR * self.problem._D.norm)
        norms[self.is_unpenalised] = np.linalg.norm(self._unpenalised_columns, axis=0)
        return norms

    @cached_property
    def _unpenalised_columns(self) -> np.ndarray:
        return self.A[:, self.is_unpenalised].toarray()

    def _product(self, A: Any, B: Ball) -> Ball:
        """With an implicit A or its transpose."""
        D = self.problem._D
        return operator_product(A, B, D.norm, D.epsilon) if self.is_operator else sparse_product(A, B)

    def _as_matrix(self) -> Any:
        problem = self.problem
        A = problem._D if self.is_implicit else problem.D
        library: Any = sparse if self.is_implicit else np
        if problem.intercept:
            A = library.hstack([A, np.ones((A.shape[0], 1))])
        if problem._is_complex:
            A = library.kron(A.real, np.eye(2)) + library.kron(A.imag, np.array([[0, -1], [1, 0]]))
        return sparse.csc_array(A) if self.is_implicit else A

    def _as_operator(self) -> Operator:
        D, has_ones = self.problem._D, self.problem.intercept
        n, m = D.shape

        def forward(c: np.ndarray) -> np.ndarray:
            C = self.from_real(c[:, None])
            return self.to_real(D @ C[:m] + C[m:].sum()).ravel()

        def adjoint(r: np.ndarray) -> np.ndarray:
            R = self.from_real(r[:, None])
            return self.to_real(np.vstack([D.T @ R, *[R.sum(axis=0)] * has_ones])).ravel()

        return Operator((self.parts * n, self.parts * (m + has_ones)), np.dtype(float), forward, adjoint)

    def _means(self, R: Ball) -> Ball:
        """The weighted mean of each part of each signal, parts × signals."""
        summing = sparse.kron(np.ones((1, len(self.problem.X))), sparse.eye_array(self.parts), "csr")
        total = sparse_product(summing, Ball.exact(self.W))
        return sparse_product(summing, R * self.W) * total.reciprocal()


def roots_of(W: np.ndarray) -> Ball | None:
    """√W, or None if that is 1 everywhere, which spares the work and the rounding of a product."""
    return None if (W == 1).all() else Ball(np.sqrt(W), 2 * UNIT_ROUNDOFF * np.sqrt(W))
