"""The span of the unpenalised atoms in double-double, for signals that have a huge offset along it."""

import numpy as np

from bgsc._arguments._precision import DOUBLE
from bgsc.fast._linalg._arrays import reciprocal
from bgsc.fast._linalg._double_double import RESOLUTION, DoubleDouble, double_double, project_off
from bgsc.fast._model._rank import truncate_weighted

LAST_PLACES = 3  # how many units of DOUBLE·(|X| + |D||C|) an entry of X may owe to its own rounding
REFINEMENTS = 3  # of the coefficients; each gains 16 digits, less those of the condition number


class ExactSpan:
    """That of roots∘atoms, at its numerical rank, for one pattern of weights.

    Signals are rows. They come without their weights, and residuals go out with them.
    """

    def __init__(self, atoms: np.ndarray, roots: np.ndarray, precision: float) -> None:
        self.atoms = atoms
        self.roots = roots
        truncated = truncate_weighted(atoms, roots[None], precision, accurate=True)
        kept = truncated.least_norm[0].any(axis=0)
        self.basis = double_double(truncated.basis)[0][:, kept]
        self.T = truncated.least_norm[0][:, kept]  # basis = roots∘atoms·T
        self.rank = int(kept.sum())
        self.unclear = truncated.unclear

    def project_off(self, X: np.ndarray | DoubleDouble) -> DoubleDouble:
        """roots∘X, less its part in the span."""
        weighted = double_double(X) * self.roots
        R = project_off(weighted, self.basis)
        is_outside = np.linalg.norm(R.high, axis=1) > RESOLUTION * np.linalg.norm(weighted.high, axis=1)
        return R * (1.0 * is_outside[:, None] * (self.rank < np.count_nonzero(self.roots)))

    def fit(self, X: DoubleDouble, start: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """The least-squares coefficients, by iterative refinement, and the residual that they leave once rounded."""
        C = X.high * self.roots @ self.basis.high @ self.T.T if start is None else start
        R = self._residual(X, C)
        resolution = DOUBLE * np.linalg.norm(R.high, axis=-1, keepdims=True)
        norms = np.linalg.norm(self.atoms * self.roots[:, None], axis=0)
        for _ in range(REFINEMENTS):
            C = C + (R @ self.basis).high @ self.T.T
            C[np.abs(C) * norms <= resolution] = 0  # Refinement shrinks a coefficient that should be 0, but never to 0.
            R = self._residual(X, C)
        return C, R.high

    def fit_entrywise(self, X: DoubleDouble, start: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """The coefficients, and whether each signal is fitted to within a few ulps in every entry.

        Least squares spreads the rounding of large entries onto small ones, so a near miss is tried again weighted.
        """
        C, R = self.fit(X, start)
        allowed = LAST_PLACES * DOUBLE * self.roots * (np.abs(X.high) + np.abs(C) @ np.abs(self.atoms).T)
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

    def _residual(self, X: DoubleDouble, C: np.ndarray) -> DoubleDouble:
        return (X - double_double(C) @ self.atoms.T) * self.roots
