"""The fit weights of some signals, and the span of their unpenalised atoms. Both are taken out of the problem together:

    X becomes P(√W∘X), and each atom a becomes P(√W∘a),    where P projects off that span.

Arrays are groups × signals × rows. Whatever depends on W has axes of length 1 there if all signals share their weights.
"""

from collections.abc import Iterator
from copy import copy

import numpy as np

from bgsc.fast._linalg._arrays import times
from bgsc.fast._linalg._double_double import double_double, rounded
from bgsc.fast._model._exact_span import ExactSpan
from bgsc.fast._model._rank import truncate_weighted

MIN_REMAINDER = 1e-3  # If less than this part of a vector lies outside the span, it is found in double-double.


class Span:
    """`atoms` are the unpenalised ones as columns, with the intercept's. There may be none.

    Attributes:
        roots: √W.
        is_shared: Whether all signals have the same weights.
        basis: Orthonormal rows, or rows of zeros past the numerical rank.
        T: From coordinates in the basis to the atoms' coefficients.
        norms: Bounds on those of the weighted atoms.
        unclear: Whether a rank was a close call.
    """

    def __init__(self, atoms: np.ndarray, W: np.ndarray, precision: float) -> None:
        self.atoms = atoms
        self.precision = precision
        self.is_shared = W.ndim == 1
        self.is_weighted = not self.is_shared or bool(np.count_nonzero(W != 1))
        self.roots = np.sqrt(W[None, None] if self.is_shared else W)
        self.basis = np.empty((*self.roots.shape[:2], 0, len(atoms)))
        self.T = self.basis[..., :0]
        self.norms = np.sqrt(np.vecdot(atoms.T, atoms.T)) * self.roots.max() if atoms.size else np.empty(0)
        self.unclear = False
        self._exact: dict[bytes, ExactSpan] = {}
        if atoms.size:
            truncated = truncate_weighted(atoms, self.roots.reshape(-1, len(atoms)), precision)
            parts = (np.ascontiguousarray(stack.mT) for stack in (rounded(truncated.basis), truncated.least_norm))
            self.basis, self.T = (stack.reshape(*self.roots.shape[:2], *stack.shape[1:]) for stack in parts)
            self.unclear = truncated.unclear

    def take(self, groups: np.ndarray | slice) -> "Span":
        if self.is_shared:
            return self
        span = copy(self)
        span.roots, span.basis, span.T = self.roots[groups], self.basis[groups], self.T[groups]
        return span

    def weighted(self, X: np.ndarray) -> np.ndarray:
        return self.roots * X if self.is_weighted else X

    def coordinates(self, R: np.ndarray) -> np.ndarray:
        """In the basis, for an R that has its weights."""
        return times(R, self.basis[0, 0].T) if self.is_shared else np.einsum("...fn,...n->...f", self.basis, R)

    def coefficients(self, coordinates: np.ndarray) -> np.ndarray:
        """Those of the atoms, for coordinates in the basis."""
        return (coordinates[..., None, :] @ self.T)[..., 0, :]

    def project_off(self, R: np.ndarray) -> np.ndarray:
        """PR."""
        return R - self._combination(self.coordinates(R)) if self.atoms.size else R

    def remainder(self, X: np.ndarray, are_signals: bool = True) -> np.ndarray:
        """P(√W∘X), however large X is along the span. It is zero for a group of signals if all is rounding."""
        weighted = self.weighted(X)
        if not self.atoms.size:
            return weighted
        coordinates = self.coordinates(weighted)
        R = self._combination(-coordinates)
        R += weighted
        has_lost_digits = np.vecdot(R, R) < MIN_REMAINDER**2 * np.vecdot(coordinates, coordinates)
        if not has_lost_digits.any():
            return R
        is_met = np.asarray(~R.any(axis=2))  # in every entry, to within a few ulps
        for roots, places in self.patterns(has_lost_digits):
            exact = self.exact(roots)
            R[places] = exact.project_off(X[places]).high
            is_met[places] = are_signals and exact.fit_entrywise(double_double(X[places]))[1]
        R[is_met.all(axis=1)] = 0
        return R

    def patterns(self, wanted: np.ndarray) -> Iterator[tuple[np.ndarray, tuple[np.ndarray, ...]]]:
        """Each distinct √W among the wanted groups × signals, and the places that have it."""
        places = wanted.nonzero()
        if self.is_shared:
            yield from [(self.roots[0, 0], places)] * bool(places[0].size)
            return
        alike: dict[bytes, list[int]] = {}
        for i, roots in enumerate(self.roots[places]):
            alike.setdefault(roots.tobytes(), []).append(i)
        for key, own in alike.items():
            yield np.frombuffer(key), (places[0][own], places[1][own])

    def exact(self, roots: np.ndarray) -> ExactSpan:
        """Two threads may both make it, to the same effect."""
        if (key := roots.tobytes()) not in self._exact:
            self._exact[key] = ExactSpan(self.atoms, roots, self.precision)
        return self._exact[key]

    def _combination(self, coordinates: np.ndarray) -> np.ndarray:
        if self.basis.shape[2] == 1:  # as for an intercept, where a matrix product is several times as slow
            return coordinates * self.basis[..., 0, :]
        if self.is_shared:
            return times(coordinates, self.basis[0, 0])
        return np.einsum("...f,...fn->...n", coordinates, self.basis)
