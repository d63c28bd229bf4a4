"""A change of rows that makes those of the standard dictionary orthogonal.

The duality gap can then be measured in double precision whatever λ and the conditioning are, as each row's rounding
errors are in proportion to that row. The change itself cancels digits, so an ill-conditioned one is in double-double.
"""

from typing import NamedTuple

import numpy as np

from bgsc.fast._linalg._arrays import reciprocal
from bgsc.fast._linalg._double_double import RESOLUTION, DoubleDouble, project_off, rounded
from bgsc.fast._linalg._svd import diagonalise, jacobi_rotation, orthonormaliser, right_svd

MAX_PLAIN_CONDITION = 1e3  # up to here, a change of rows in double precision moves the optimum by under 1e-12
MAX_COSINE = 1e-11  # between rows that count as orthogonal
MAX_ROTATIONS = 10  # each resolves 16 more digits of the spread of the atoms' sizes
SVD_RESOLUTION = 1e-13  # a singular value of unit atoms is told from zero down to here, and to its square in two passes


class Rows(NamedTuple):
    """The dictionary in new rows, which are those of `basis` turned by each of `rotations`."""

    A: np.ndarray
    basis: np.ndarray | DoubleDouble
    rotations: list[np.ndarray]

    @property
    def is_double_double(self) -> bool:
        return isinstance(self.basis, DoubleDouble)

    def split(self, X: DoubleDouble) -> tuple[np.ndarray, np.ndarray]:
        """Signals in the new rows, and their part outside them in the old ones."""
        if not isinstance(self.basis, DoubleDouble):
            inside = X.high @ self.basis
            return inside, (X.high - inside @ self.basis.T) * (len(self.A) < len(self.basis))
        coordinates = X @ self.basis
        for rotation in self.rotations:
            coordinates = coordinates @ rotation
        outside = project_off(X, self.basis).high
        outside[np.linalg.norm(outside, axis=1) <= RESOLUTION * np.linalg.norm(X.high, axis=1)] = 0
        return coordinates.high, outside

    def to_old_rows(self, Theta: np.ndarray) -> np.ndarray:
        for rotation in reversed(self.rotations):
            Theta = Theta @ rotation.T
        return Theta @ rounded(self.basis).T


def plain_rows(A: np.ndarray, basis: np.ndarray | None = None) -> Rows | None:
    """In double precision and within a basis, or None if A is too ill-conditioned for that."""
    P, rotated, e = diagonalise(A if basis is None else basis.T @ A)
    return Rows(rotated, P if basis is None else basis @ P, []) if e.max() < MAX_PLAIN_CONDITION**2 * e.min() else None


def double_double_rows(A: DoubleDouble, basis: DoubleDouble) -> Rows:
    """In double-double."""
    atoms = A.mT @ basis
    rotations: list[np.ndarray] = []
    for _ in range(MAX_ROTATIONS):
        unit = atoms.high * reciprocal(np.linalg.norm(atoms.high, axis=0))
        if np.abs(np.triu(unit.T @ unit, 1)).max(initial=0) <= MAX_COSINE:
            break
        rotations.append(jacobi_rotation(atoms.high) if rotations else right_svd(atoms.high[None])[1][0])
        atoms = atoms @ rotations[-1]
    return Rows(np.ascontiguousarray(atoms.high.T), basis, rotations)


def leading_range(unit_atoms: DoubleDouble, rank: int) -> DoubleDouble:
    """The leading left singular vectors."""
    (S,), (V,) = right_svd(unit_atoms.high[None])
    leading = np.argsort(-S)[:rank]
    return _orthonormal_image(unit_atoms, V[:, leading] / S[leading])


def whole_range(unit_atoms: DoubleDouble) -> DoubleDouble:
    """An orthonormal basis of every direction that double-double can tell from zero."""
    (S,), (V,) = right_svd(unit_atoms.high[None])
    if S.min() * MAX_PLAIN_CONDITION > S.max():  # No direction is in doubt.
        return _orthonormal_image(unit_atoms, V / S)
    magnified = unit_atoms @ (V / np.maximum(S, SVD_RESOLUTION))
    (S,), _ = right_svd(magnified.high[None])
    return leading_range(magnified, int(np.count_nonzero(S > SVD_RESOLUTION)))


def _orthonormal_image(unit_atoms: DoubleDouble, T: np.ndarray) -> DoubleDouble:
    """The atoms times T, whose columns are nearly orthonormal already."""
    basis = unit_atoms @ T
    return basis @ orthonormaliser(basis.high)
