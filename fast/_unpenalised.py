"""The span of the unpenalised atoms. Signals may have a huge offset along it, so it is held in twofold precision."""

import numpy as np

from bgsc._precision import DOUBLE
from bgsc.fast._factor import reciprocal
from bgsc.fast._rank import cut_blocks
from bgsc.fast._twofold import Twofold, twofold

LAST_PLACES = 3  # how many units of DOUBLE·(|X| + |D||C|) an entry of X may owe to its own rounding
REFINEMENTS = 3  # of the coefficients; each gains 16 digits, less those of the condition number


class Unpenalised:
    """All the unpenalised atoms as one block, at its numerical rank. Signals are rows."""

    def __init__(self, D: np.ndarray, atoms: np.ndarray, precision: float) -> None:
        self.atoms, self.D = atoms, D[:, atoms]
        cut = cut_blocks(self.D[None], precision, accurate=True)
        kept = cut.least_norm[0].any(axis=0)
        self.basis, self.T = twofold(cut.basis)[0][:, kept], cut.least_norm[0][:, kept]
        self.rank, self.unclear = int(kept.sum()), cut.unclear

    def project_off(self, X: Twofold) -> Twofold:
        """X less its part in the span."""
        return X * 0.0 if self.rank == len(self.D) else project_off(X, self.basis)

    def fit(self, X: Twofold) -> tuple[np.ndarray, np.ndarray]:
        """The least-squares coefficients, by iterative refinement, and the residual that they leave once rounded."""
        C = X.high @ self.basis.high @ self.T.T
        residual = self._residual(X, C)
        resolution = DOUBLE * np.linalg.norm(residual.high, axis=-1, keepdims=True)
        for _ in range(REFINEMENTS):
            C = C + (residual @ self.basis).high @ self.T.T
            # Refinement shrinks a coefficient that should be zero, but never makes it so.
            C[np.abs(C) * np.linalg.norm(self.D, axis=0) <= resolution] = 0
            residual = self._residual(X, C)
        return C, residual.high

    def fit_entrywise(self, X: Twofold) -> tuple[np.ndarray, np.ndarray]:
        """The coefficients, and whether each signal is met to the last places of every entry.

        Least squares spreads the rounding of large entries onto small ones, so a near miss is tried again weighted.
        """
        C, residual = self.fit(X)
        allowed = LAST_PLACES * DOUBLE * (np.abs(X.high) + np.abs(C) @ np.abs(self.D).T)
        met = (np.abs(residual) <= allowed).all(axis=1)
        near = np.linalg.norm(residual, axis=1) <= np.linalg.norm(allowed, axis=1)
        for i in np.flatnonzero(near & ~met):
            weights = reciprocal(allowed[i])
            step = np.linalg.lstsq(self.basis.high * weights[:, None], residual[i] * weights)[0]
            weighted = C[i : i + 1] + self.T @ step
            if (np.abs(self._residual(X[i : i + 1], weighted).high) <= allowed[i]).all():
                C[i], met[i] = weighted[0], True
        return C, met

    def remainder(self, X: np.ndarray) -> Twofold:
        """What each group (groups × signals × rows) leaves for the penalised blocks.

        That is nothing if the unpenalised atoms fit every entry to its last places: the rest is the rounding of X.
        """
        signals = twofold(X.reshape(-1, X.shape[2]))
        met = self.fit_entrywise(signals)[1].reshape(len(X), -1).all(axis=1)
        return self.project_off(signals).reshape(*X.shape) * np.where(met, 0.0, 1.0)[:, None, None]

    def _residual(self, X: Twofold, C: np.ndarray) -> Twofold:
        return X - twofold(C) @ self.D.T


def project_off(X: Twofold, basis: Twofold) -> Twofold:
    """Rows of X, less their part in a span. The basis is orthonormal only to rounding, which a second pass removes."""
    for _ in range(2):
        X = X - (X @ basis).high @ basis.mT
    return X
