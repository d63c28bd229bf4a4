"""The best weighted fit of each signal by some atoms and the intercept, at their rank on its observed rows."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy.optimize import nnls

from bgsc._problem import Problem, weights_by_entry
from bgsc.reference._penalty import p_norm
from bgsc.reference._solver._presolve import _rank
from bgsc.reference._solver._presolve._double_double import widen

REFINEMENTS = 3  # of a fit or a projection. Each after the first removes the rounding errors of the one before.
NNLS_STEPS = 30  # for each atom. Lawson and Hanson's method seldom needs three.


class WeightedSpan:
    """The span of the columns √w ∘ A. With ν their norms on the rows where w > 0, √w ∘ A/ν = basis·triangle·S·Vᴴ.

    Attributes:
        basis: Orthonormal, and zero where w is.
    """

    def __init__(self, A: np.ndarray, w: np.ndarray, precision: float) -> None:
        observed = np.flatnonzero(w)
        self.norms = _rank.atom_norms(A[observed])
        U, S, Vh = np.linalg.svd(A[observed] / self.norms, full_matrices=False)
        self.rank, self.unclear = _rank.numerical_rank(S, len(observed), A[observed].any(axis=0).sum(), precision)
        self.is_everything = self.rank == len(observed)
        self.S = S[: self.rank]
        self.Vh = Vh[: self.rank] * A[observed].any(axis=0)

        heaviest_first = np.argsort(-w[observed], kind="stable")  # so that QR is accurate in the light rows too
        weighted = np.sqrt(w[observed, None]) * U[:, : self.rank]
        self.basis = np.zeros((len(w), self.rank), A.dtype)
        self.basis[observed[heaviest_first]], self.triangle = np.linalg.qr(weighted[heaviest_first])

    def coefficients(self, r: np.ndarray) -> np.ndarray:
        """The c that brings √w ∘ Ac nearest to r, and has the least norm for unit atoms. r may have columns."""
        coordinates = np.linalg.solve(self.triangle, self.basis.conj().T @ r)
        return (self.Vh.conj().T / self.S / self.norms[:, None]) @ coordinates

    def outside(self, r: np.ndarray) -> np.ndarray:
        """The part of r that is orthogonal to the span."""
        for _ in range(REFINEMENTS):
            r = r - self.basis @ (self.basis.conj().T @ r)
        return r * (not self.is_everything)

    def nonnegative_coefficients(self, r: np.ndarray, is_signed: np.ndarray) -> np.ndarray:
        """The best c for r, if only the columns that are `is_signed` may have negative multiples."""
        if not (self.rank and r.any()):
            return np.zeros(len(is_signed))
        columns = self.triangle * self.S @ self.Vh
        columns = np.hstack([columns, -columns[:, is_signed]])
        norms = _rank.atom_norms(columns)
        size = p_norm(r, 2)
        multiples, _ = nnls(columns / norms, self.basis.T @ r / size, maxiter=NNLS_STEPS * columns.shape[1])
        c, negatives = np.split(multiples / norms, [len(is_signed)])
        c[is_signed] -= negatives
        return c * size / self.norms


class Fit(NamedTuple):
    """The best fit of each signal.

    Attributes:
        Z: C, with μ as one more row.
        residual: √W ∘ (X − DC − 1μᵀ), as it was before Z was rounded.
        terms: √W ∘ (|X| + |D||C| + 1|μ|ᵀ), the size of what is summed in each entry of that.
    """

    Z: np.ndarray
    residual: np.ndarray
    terms: np.ndarray

    @property
    def least_residual(self) -> float:
        return float(p_norm(self.residual, 2))


class LeastSquares:
    """Fits of a problem's signals X by the columns of A = [D, 1]. A set of columns is a mask."""

    def __init__(self, problem: Problem, D: np.ndarray) -> None:
        self.problem = problem
        self.W = weights_by_entry(problem)
        self.X = np.where(self.W > 0, problem.X.reshape(self.W.shape), 0).astype(np.result_type(D, problem.X))
        self.A = np.hstack([D, np.ones((len(D), 1))])
        self._spans: dict[bytes, WeightedSpan] = {}

    def spans(self, columns: np.ndarray) -> list[WeightedSpan]:
        """Their span for each signal."""
        return [self._span(columns, w) for w in self.W.T]

    def _span(self, columns: np.ndarray, w: np.ndarray) -> WeightedSpan:
        key = columns.tobytes() + w.tobytes()
        if key not in self._spans:
            self._spans[key] = WeightedSpan(self.A[:, columns], w, self.problem._precision)
        return self._spans[key]

    def fit(self, columns: np.ndarray, nonnegative: bool) -> Fit:
        if nonnegative:
            Z, supports = self._nonnegative_start(columns)
        else:
            Z, supports = np.zeros((len(columns), self.X.shape[1]), self.X.dtype), [columns] * self.X.shape[1]
        Z = self.refined(Z, supports)
        R = np.sqrt(self.W) * self.residual(Z)
        outside = [self._span(support, w).outside(r) for support, w, r in zip(supports, self.W.T, R.T, strict=True)]
        if nonnegative:
            Z[:-1] = np.maximum(Z[:-1], 0)
        return Fit(Z, np.column_stack(outside), self.terms(Z))

    def refined(self, Z: np.ndarray, supports: Iterable[np.ndarray]) -> np.ndarray:
        """Z, with the best values in each signal's own set of columns."""
        Z = Z.copy()
        for _ in range(REFINEMENTS):
            R = np.sqrt(self.W) * self.residual(Z)
            for t, support in enumerate(supports):
                Z[support, t] += self._span(support, self.W[:, t]).coefficients(R[:, t])
        return Z

    def _nonnegative_start(self, columns: np.ndarray) -> tuple[np.ndarray, list[np.ndarray]]:
        """Z with C ≥ 0, and each signal's support. An offset is taken out first, since it would hide the rest.

        A support may be dependent once it has the intercept, and its fit of least norm be negative. So Z is needed too.
        """
        is_intercept = columns & (np.arange(len(columns)) == len(columns) - 1)
        Z, centred, _ = self.fit(is_intercept, nonnegative=False)
        for t, span in enumerate(self.spans(columns)):
            Z[columns, t] += span.nonnegative_coefficients(centred[:, t], is_intercept[columns])
        return Z, list((Z.T > 0) | is_intercept)

    def residual(self, Z: np.ndarray) -> np.ndarray:
        """X − AZ on the observed entries, however much cancels in it."""
        return accurate_product(self.A, -Z, plus=self.X) * (self.W > 0)

    def terms(self, Z: np.ndarray) -> np.ndarray:
        return np.sqrt(self.W) * (np.abs(self.X) + np.abs(self.A) @ np.abs(Z))


def accurate_product(A: np.ndarray, B: np.ndarray, plus: np.ndarray | float = 0.0) -> np.ndarray:
    """AB + plus, real or complex, rounded only once."""
    plus = np.broadcast_to(plus, (len(A), B.shape[1]))
    if np.result_type(A, B, plus).kind != "c":
        return (widen(A) @ B + plus).high
    parts = np.hstack([A.real, A.imag])
    real = accurate_product(parts, np.vstack([B.real, -B.imag]), plus.real)
    imaginary = accurate_product(parts, np.vstack([B.imag, B.real]), plus.imag)
    return real + 1j * imaginary
