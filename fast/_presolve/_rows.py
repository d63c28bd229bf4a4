"""A change of rows that makes those of the standard dictionary orthogonal.

The duality gap can then be measured in double precision whatever λ and the conditioning are, as each row's rounding
errors are in proportion to that row. The change itself cancels digits, so an ill-conditioned one is in double-double.
"""

from typing import NamedTuple

import numpy as np

from bgsc.fast._linalg._arrays import frobenius, inner, per_group, reciprocal, times
from bgsc.fast._linalg._double_double import RESOLUTION, DoubleDouble, double_double, project_off, rounded
from bgsc.fast._linalg._svd import diagonalise, jacobi_rotation, orthonormaliser, right_svd
from bgsc.fast._standard import Answer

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

    def split(self, X: np.ndarray | DoubleDouble) -> tuple[np.ndarray, np.ndarray]:
        """X (groups × signals × rows) in the new rows, and its part outside them in the old ones."""
        if not isinstance(self.basis, DoubleDouble):
            inside = times(rounded(X), self.basis)
            return inside, rounded(X) - times(inside, self.basis.T)
        count, s, n = rounded(X).shape
        signals = double_double(X).reshape(-1, n)
        coordinates = signals @ self.basis
        for rotation in self.rotations:
            coordinates = coordinates @ rotation
        outside = project_off(signals, self.basis).high
        outside[np.linalg.norm(outside, axis=1) <= RESOLUTION * np.linalg.norm(signals.high, axis=1)] = 0
        return coordinates.high.reshape(count, s, len(self.A)), outside.reshape(count, s, n)

    def to_old_rows(self, Theta: np.ndarray) -> np.ndarray:
        for rotation in reversed(self.rotations):
            Theta = times(Theta, rotation.T)
        return times(Theta, rounded(self.basis).T)

    def restore(self, answer: Answer, outside: np.ndarray, lam: float, eps: np.ndarray) -> Answer:
        """The way back: Θ in the old rows, and the part of X outside the new ones accounted for."""
        Theta = self.to_old_rows(answer.Theta)
        if not lam:  # It counts against ε.
            return answer._replace(Theta=Theta + outside * per_group(frobenius(Theta) * reciprocal(eps)))
        objective = answer.objective + inner(outside, outside) / 2  # It adds the same to the primal and to the dual.
        share = np.where(answer.objective > 0, answer.objective * reciprocal(objective), 1)
        return answer._replace(Theta=Theta + outside, objective=objective, gap=answer.gap * share)


def plain_rows(A: np.ndarray, basis: np.ndarray) -> Rows | None:
    """In double precision, or None if A is too ill-conditioned for that."""
    P, rotated, e = diagonalise(basis.T @ A)
    return Rows(rotated, basis @ P, []) if e.max() < MAX_PLAIN_CONDITION**2 * e.min() else None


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
