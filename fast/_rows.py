"""A change of rows that makes those of the standard dictionary orthogonal.

The duality gap can then be measured in double precision whatever λ and the conditioning are, as each row's rounding
errors are in proportion to that row. The change itself cancels digits, so it is twofold unless it is well-conditioned.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dgejsv

from bgsc.fast._factor import reciprocal, right_svd
from bgsc.fast._rank import orthonormaliser
from bgsc.fast._standard import diagonalise, times
from bgsc.fast._twofold import RESOLUTION, Twofold, rounded, twofold
from bgsc.fast._unpenalised import project_off

MAX_PLAIN_CONDITION = 1e3  # up to here, a change of rows in double precision moves the optimum by under 1e-12
MAX_COSINE = 1e-11  # between rows that count as orthogonal
MAX_ROTATIONS = 10  # each resolves 16 more digits of the spread of the atoms' sizes
SVD_RESOLUTION = 1e-13  # a singular value of unit atoms is told from zero down to here, and to its square in two passes


class Rows(NamedTuple):
    """The dictionary in new rows, which are those of `basis` turned by each of `rotations`."""

    A: np.ndarray
    basis: np.ndarray | Twofold
    rotations: list[np.ndarray]

    def split(self, X: np.ndarray | Twofold) -> tuple[np.ndarray, np.ndarray]:
        """X (groups × signals × rows) in the new rows, and its part outside them in the old ones."""
        if not isinstance(self.basis, Twofold):
            inside = times(rounded(X), self.basis)
            return inside, rounded(X) - times(inside, self.basis.T)
        count, s, n = rounded(X).shape
        signals = twofold(X).reshape(-1, n)
        coordinates = signals @ self.basis
        for rotation in self.rotations:
            coordinates = coordinates @ rotation
        outside = project_off(signals, self.basis).high
        outside[np.linalg.norm(outside, axis=1) <= RESOLUTION * np.linalg.norm(signals.high, axis=1)] = 0
        return coordinates.high.reshape(count, s, len(self.A)), outside.reshape(count, s, n)

    def restore(self, Theta: np.ndarray) -> np.ndarray:
        """From the new rows to the old ones."""
        for rotation in reversed(self.rotations):
            Theta = times(Theta, rotation.T)
        return times(Theta, rounded(self.basis).T)


def plain_rows(A: np.ndarray, basis: np.ndarray) -> Rows | None:
    """In double precision, or None if A is too ill-conditioned for that."""
    P, rotated, e = diagonalise(basis.T @ A)
    return Rows(rotated, basis @ P, []) if e.max() < MAX_PLAIN_CONDITION**2 * e.min() else None


def twofold_rows(A: Twofold, basis: Twofold) -> Rows:
    """In twofold precision."""
    atoms, rotations = A.mT @ basis, []
    for _ in range(MAX_ROTATIONS):
        unit = atoms.high * reciprocal(np.linalg.norm(atoms.high, axis=0))
        if np.abs(np.triu(unit.T @ unit, 1)).max(initial=0) <= MAX_COSINE:
            break
        rotations.append(_jacobi_rotation(atoms.high) if rotations else right_svd(atoms.high[None])[1][0])
        atoms = atoms @ rotations[-1]
    return Rows(np.ascontiguousarray(atoms.high.T), basis, rotations)


def leading_range(unit_atoms: Twofold, rank: int) -> Twofold:
    """The leading left singular vectors."""
    (S,), (V,) = right_svd(unit_atoms.high[None])
    leading = np.argsort(-S)[:rank]
    basis = unit_atoms @ (V[:, leading] / S[leading])
    return basis @ orthonormaliser(basis.high)


def whole_range(unit_atoms: Twofold) -> Twofold:
    """An orthonormal basis of every direction that twofold precision can tell from zero."""
    (S,), (V,) = right_svd(unit_atoms.high[None])
    magnified = unit_atoms @ (V / np.maximum(S, SVD_RESOLUTION))
    (S,), _ = right_svd(magnified.high[None])
    return leading_range(magnified, np.count_nonzero(S > SVD_RESOLUTION))


def _jacobi_rotation(tall: np.ndarray) -> np.ndarray:
    """V of the SVD by Jacobi's method, which stays accurate however much the columns differ in size."""
    return dgejsv(tall, joba=0, jobu=3, jobv=0, jobr=0)[2]
