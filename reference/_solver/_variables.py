"""Variables in which a problem with further terms is well conditioned, and the way back to C and μ."""

from typing import Any

import cvxpy as cp
import numpy as np

from bgsc.reference._complex import product
from bgsc.reference._solver._cut import FurtherCut
from bgsc.reference._solver._least_squares import WeightedSpan, accurate_product
from bgsc.reference._solver._presolve._rank import atom_norms
from bgsc.reference._solver._scaling import without_tiny_columns


class Variables:
    """The step from the free fit, over atoms that give the same fits at the same cost.

    Atoms that pay only through D_bC_b are made orthonormal, and so are the free ones. All others are projected off the
    free span, so that an offset in X or in D costs no digits. Under C ≥ 0 only the intercept can be used so.

    Attributes:
        origin: C of the free fit.
        X: What that fit leaves.
        D, penalty_D: The new atoms in the fit, and in the reconstructed penalty.
        is_signed: The free columns of [D, 1] that may have either sign.
    """

    def __init__(self, cut: FurtherCut) -> None:
        self.cut = cut
        self.origin = cut.free_fit.Z[:-1]
        self.X = without_tiny_columns(cut.least_squares.residual(cut.free_fit.Z))
        self.is_signed = cut.free & np.append(np.full(len(self.origin), not cut.problem.nonnegative), True)

        self._transforms = []
        self.penalty_D = cut.D.copy()
        for atoms, span in [] if cut.problem.nonnegative else cut.reconstructed:
            self._transforms.append((atoms, T := _padded(span.coefficients(span.basis), atoms.sum())))
            self.penalty_D[:, atoms] = accurate_product(cut.D[:, atoms], T)

        self._is_observed = cut.least_squares.W.max(axis=1) > 0
        self.D = self._off_free_span() if self.is_signed.any() else self.penalty_D

    def _off_free_span(self) -> np.ndarray:
        D, rows = self.cut.D, self._is_observed
        F = self.cut.least_squares.A[:, self.is_signed]
        span = WeightedSpan(F, 1.0 * rows, self.cut.problem._precision)
        G = span.coefficients(self.penalty_D)
        projected = accurate_product(F, -G, plus=D)
        for atoms, T in self._transforms:
            projected[:, atoms] = accurate_product(np.hstack([D[:, atoms], F]), np.vstack([T, -G[:, atoms]]))

        basis = span.basis
        if self.cut.problem.intercept:
            centred = basis - np.outer(rows, basis[rows].mean(axis=0))
            basis = np.linalg.svd(centred, full_matrices=False).U[:, : span.rank - 1]
        free_atoms = self.is_signed[:-1]
        projected[:, free_atoms] = accurate_product(F, _padded(span.coefficients(basis), free_atoms.sum()))
        return projected * rows[:, None]

    def rank_constraints(self, coef: Any, intercept: Any) -> list[cp.Constraint]:
        """No signal may move the free columns along a direction that the rank rule cuts on its own rows."""
        least_squares = self.cut.least_squares
        F = np.column_stack([self.D, self._is_observed])[:, self.is_signed]
        norms = atom_norms(F)
        constraints = []
        for t, span in enumerate(least_squares.spans(self.is_signed)):
            if span.rank < len(norms):
                triangle = np.linalg.qr(F[least_squares.W[:, t] > 0] / norms, mode="r")
                null = np.linalg.svd(triangle).Vh[span.rank :] * norms
                step = cp.hstack([coef[:, t], intercept[t : t + 1]])
                constraints.append(product(null, step[np.flatnonzero(self.is_signed)]) == 0)
        return constraints

    def back(self, step: np.ndarray) -> np.ndarray:
        """C, with μ as one more row. The signed free columns fit what the others leave once they are rounded."""
        step = step * ~self.is_signed[:-1, None]
        for atoms, T in self._transforms:
            step[atoms] = T @ step[atoms]
        Z = self.cut.free_fit.Z.copy()
        Z[:-1] = np.maximum(self.origin + step, 0) if self.cut.problem.nonnegative else self.origin + step
        return self.cut.least_squares.refined(Z, [self.is_signed] * Z.shape[1])


def _padded(M: np.ndarray, columns: int) -> np.ndarray:
    return np.pad(M, [(0, 0), (0, columns - M.shape[1])])
