"""The free atoms and the intercept's column of ones, as an array. Signals are rows.

Whatever depends on W has one row for all signals, or one for each.
"""

from collections.abc import Iterator

import numpy as np

from bgsc._problem import Problem
from bgsc.fast._linalg._double_double import DoubleDouble, double_double, rounded
from bgsc.fast._presolve._rank import cut_blocks
from bgsc.fast._presolve._restate import restated
from bgsc.fast._presolve._unpenalised import Unpenalised

MIN_REMAINDER = 1e-4  # If less than this part of a signal lies outside the span, it is found in double-double.


class FreeSpan:
    """The span of the weighted `atoms`, at its numerical rank: Q = (√W∘atoms)·T, and P = I − QQᴴ projects off it."""

    def __init__(self, problem: Problem, atoms: np.ndarray, root_weights: np.ndarray) -> None:
        self.problem = problem
        self.atoms = atoms
        self.root_weights = root_weights
        self.Q, self.T, self.unclear = root_weights[:, :, None] * atoms, np.empty((len(root_weights), 0, 0)), False
        if not atoms.size:
            return
        cut = cut_blocks(_embedded(self.Q), problem._precision)
        self.Q, self.T, self.unclear = rounded(cut.basis), cut.least_norm, cut.unclear
        if np.iscomplexobj(atoms):  # Each direction comes twice, as q and iq, so each counts for half.
            self.Q, self.T = (_joined(part, axis=1) / np.sqrt(2) for part in (self.Q, self.T))

    def coordinates(self, R: np.ndarray) -> np.ndarray:
        """QᴴR."""
        return (R.conj()[:, None] @ self.Q)[:, 0].conj()

    def project_off(self, R: np.ndarray) -> np.ndarray:
        """PR."""
        for _ in range(2 if self.atoms.size else 0):  # The second pass removes what rounding left of the span.
            R = R - np.einsum("...nr,...r->...n", self.Q, self.coordinates(R))
        return R

    def remainder(self, X: np.ndarray) -> np.ndarray:
        """P(√W∘X), however large X is along the span. It is zero if it is only the rounding of X."""
        R = self.project_off(self.root_weights * X)
        for t, unpenalised, x in self._nearly_inside(X, R):
            own = rounded(unpenalised.remainder(x.reshape(1, 1, -1))).ravel()
            R[t] = _joined(own, axis=0) if np.iscomplexobj(X) else own
        return R

    def fit(self, X: np.ndarray) -> np.ndarray:
        """The coefficients of weighted least squares."""
        C = np.zeros((len(X), self.atoms.shape[1]), X.dtype)
        for _ in range(2):  # The second pass refines them.
            R = self.root_weights * (X - C @ self.atoms.T)
            C += np.einsum("...kr,...r->...k", self.T, self.coordinates(R))
        for t, unpenalised, x in self._nearly_inside(X, R):
            own = unpenalised.fit_entrywise(x.reshape(1, -1))[0][0]
            C[t] = _joined(own, axis=0) if np.iscomplexobj(X) else own
        return C

    def _nearly_inside(self, X: np.ndarray, R: np.ndarray) -> Iterator[tuple[int, Unpenalised, DoubleDouble]]:
        """Each signal whose residual R has lost digits, with the real form of its span and of its √W∘X."""
        sizes = np.linalg.norm(self.root_weights * X, axis=1)
        for t in np.flatnonzero(np.linalg.norm(R, axis=1) < MIN_REMAINDER * sizes).tolist():
            roots = self.root_weights[t % len(self.root_weights)]
            atoms = _embedded((roots[:, None] * self.atoms).astype(X.dtype))
            x = np.concatenate([X[t].real, X[t].imag]) if np.iscomplexobj(X) else X[t]
            unpenalised = Unpenalised(restated(self.problem, D=atoms), np.arange(atoms.shape[1]))
            yield t, unpenalised, double_double(x) * np.resize(roots, len(x))


def _embedded(A: np.ndarray) -> np.ndarray:
    """The real matrix that acts on real parts followed by imaginary parts as A does."""
    return np.block([[A.real, -A.imag], [A.imag, A.real]]) if np.iscomplexobj(A) else A


def _joined(parts: np.ndarray, axis: int) -> np.ndarray:
    real, imaginary = np.split(parts, 2, axis)
    return real + 1j * imaginary
