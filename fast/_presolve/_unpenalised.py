"""Project the span of the unpenalised atoms out of the signals and the other blocks. Least squares is the way back.

Signals may have a huge offset along that span, so it is held in double-double.
"""

import numpy as np

from bgsc._precision import DOUBLE
from bgsc._problem import Problem
from bgsc.fast._linalg._arrays import per_group, reciprocal
from bgsc.fast._linalg._double_double import DoubleDouble, double_double, project_off, residual
from bgsc.fast._linalg._svd import right_svd
from bgsc.fast._presolve._blocks import BlockStack
from bgsc.fast._presolve._rank import cut_blocks

LAST_PLACES = 3  # how many units of DOUBLE·(|X| + |D||C|) an entry of X may owe to its own rounding
REFINEMENTS = 3  # of the coefficients; each gains 16 digits, less those of the condition number


class Unpenalised:
    """All the unpenalised atoms as one block, at its numerical rank. Signals are rows."""

    def __init__(self, problem: Problem, atoms: np.ndarray) -> None:
        self.atoms = atoms
        self.D = problem.D[:, atoms]
        cut = cut_blocks(self.D[None], problem._precision, accurate=True)
        kept = cut.least_norm[0].any(axis=0)
        self.basis = double_double(cut.basis)[0][:, kept]
        self.T = cut.least_norm[0][:, kept]  # basis = D·T
        self.rank = int(kept.sum())
        self.unclear = cut.unclear

    @classmethod
    def of(cls, problem: Problem) -> "Unpenalised | None":
        """None if every block is penalised."""
        atoms = np.flatnonzero((problem.weights == 0)[problem.blocks])
        return cls(problem, atoms) if atoms.size else None

    def project_blocks(self, stack: BlockStack, p: float) -> BlockStack:
        """The blocks outside the span, with orthogonal atoms again at p = 2."""
        basis = self.basis.high
        A = stack.A * (self.rank < len(self.D))
        for _ in range(2):  # The second pass removes what rounding left of the span.
            A = A - basis @ (basis.T @ A)
        if p == 1:
            return stack._replace(A=A)
        V = right_svd(A)[1]
        return stack._replace(T=stack.T @ V, A=A @ V, exact_T=double_double(stack.exact_T) @ V)

    def restore(self, D: np.ndarray, C: np.ndarray, X: np.ndarray | DoubleDouble) -> None:
        """The way back: fill in the unpenalised columns of C, to fit what the others leave of X."""
        count, s, n = X.shape
        R = residual(D, C, X).reshape(-1, n)
        alone = np.repeat(~C.any(axis=(1, 2)), s)
        own = np.empty((count * s, len(self.atoms)))
        own[alone] = self.fit_entrywise(R[alone])[0]
        own[~alone] = self.fit(R[~alone])[0]
        C[..., self.atoms] = own.reshape(count, s, -1)

    def project_off(self, X: DoubleDouble) -> DoubleDouble:
        """X less its part in the span."""
        return X * 0.0 if self.rank == len(self.D) else project_off(X, self.basis)

    def fit(self, X: DoubleDouble) -> tuple[np.ndarray, np.ndarray]:
        """The least-squares coefficients, by iterative refinement, and the residual that they leave once rounded."""
        C = X.high @ self.basis.high @ self.T.T
        R = self._residual(X, C)
        resolution = DOUBLE * np.linalg.norm(R.high, axis=-1, keepdims=True)
        for _ in range(REFINEMENTS):
            C = C + (R @ self.basis).high @ self.T.T
            # Refinement shrinks a coefficient that should be zero, but never makes it so.
            C[np.abs(C) * np.linalg.norm(self.D, axis=0) <= resolution] = 0
            R = self._residual(X, C)
        return C, R.high

    def fit_entrywise(self, X: DoubleDouble) -> tuple[np.ndarray, np.ndarray]:
        """The coefficients, and whether each signal is met to the last places of every entry.

        Least squares spreads the rounding of large entries onto small ones, so a near miss is tried again weighted.
        """
        C, R = self.fit(X)
        allowed = LAST_PLACES * DOUBLE * (np.abs(X.high) + np.abs(C) @ np.abs(self.D).T)
        met = (np.abs(R) <= allowed).all(axis=1)
        near = np.linalg.norm(R, axis=1) <= np.linalg.norm(allowed, axis=1)
        for i in np.flatnonzero(near & ~met):
            weights = reciprocal(allowed[i])
            step = np.linalg.lstsq(self.basis.high * weights[:, None], R[i] * weights)[0]
            weighted = C[i : i + 1] + self.T @ step
            if (np.abs(self._residual(X[i : i + 1], weighted).high) <= allowed[i]).all():
                C[i] = weighted[0]
                met[i] = True
        return C, met

    def remainder(self, X: np.ndarray | DoubleDouble) -> DoubleDouble:
        """What each group (groups × signals × rows) leaves for the penalised blocks.

        That is nothing if the unpenalised atoms fit every entry to its last places: the rest is the rounding of X.
        """
        signals = double_double(X.reshape(-1, X.shape[2]))
        met = self.fit_entrywise(signals)[1].reshape(X.shape[0], -1).all(axis=1)
        return self.project_off(signals).reshape(*X.shape) * per_group(np.where(met, 0.0, 1.0))

    def _residual(self, X: DoubleDouble, C: np.ndarray) -> DoubleDouble:
        return X - double_double(C) @ self.D.T
