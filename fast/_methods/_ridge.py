"""Ridge regression with a variance v for each atom, which is what the penalised form becomes once those are fixed:

    minimise ‖X − CAᵀ‖²/2μ + Σ_i ‖column i of C‖²/2v_i,    so that    Θ = XK⁻¹,  C = ΘA·diag(v),  K = μ + A·diag(v)·Aᵀ.

A `shift` adds the linear term ⟨shift, C⟩, which is an ℓ1 term whose signs are known. It is taken off ΘA in C.
Signals are rows. Only the `active` atoms have v > 0, and the matrix that is factored is of their size or of the rows'.
Each form also gives the curvature ⟨U_b A_bᵀ, U_c A_cᵀ K⁻¹⟩ between blocks b and c along directions U, for the active
atoms followed by the `joining` ones. `starts` says where each block starts among those.
"""

import numpy as np
from scipy.linalg.blas import dtrsm
from scipy.linalg.lapack import dpotrf, dpotri, dpotrs

from bgsc.fast._model._dictionary import Dictionary

WHOLE_GRAM_ATOMS = 4  # with at most this many atoms for each one that is wanted, the Gram matrix of all is formed once
MANY_ATOMS = 1000


class RidgeByRows:
    """Factors K itself."""

    def __init__(
        self, dictionary: Dictionary, active: np.ndarray, v: np.ndarray, X: np.ndarray, mu: float, shift: np.ndarray
    ) -> None:
        self.dictionary = dictionary
        self.active = active
        atoms = dictionary.A.T[active]
        scaled = atoms * np.sqrt(v)[:, None]
        self.L = cholesky(scaled.T @ scaled, mu)
        self.Theta = _solve(self.L, X + (v * shift) @ atoms)
        self.C = (self.Theta @ atoms.T - shift) * v
        self.R = X - self.C @ atoms

    def curvature(self, joining: np.ndarray, U: np.ndarray, starts: np.ndarray) -> np.ndarray:
        atoms = self.dictionary.A.T[np.append(self.active, joining)]
        if len(U) == 1 or _are_wide(len(atoms), max(len(self.L), len(U) * len(starts))):
            # For one signal, each block acts as one vector.
            return np.sum([self._whitened_gram(_row_sums(atoms * u[:, None], starts)) for u in U], axis=0)
        return _block_sums(self._whitened_gram(atoms), U, starts)

    def _whitened_gram(self, vectors: np.ndarray) -> np.ndarray:
        whitened = dtrsm(1.0, self.L, vectors.T, lower=1, overwrite_b=1)
        return whitened.T @ whitened


class RidgeByAtoms:
    """Factors N = G + μ/v, where G = AᵀA on the active atoms."""

    def __init__(
        self, dictionary: Dictionary, active: np.ndarray, v: np.ndarray, X: np.ndarray, mu: float, shift: np.ndarray
    ) -> None:
        self.dictionary = dictionary
        self.active = active
        self.v = v
        self.mu = mu
        atoms = dictionary.A.T[active]
        self.G = gram(dictionary, active, active)
        self.L = cholesky(self.G.copy(), mu / v)
        self.C = _solve(self.L, X @ atoms.T - mu * shift)
        self.Theta = (X - self.C @ atoms) / mu
        # Dividing by a tiny μ magnifies the errors of C. One step of refinement restores ΘA = C/v + shift.
        correction = _solve(self.L, self.Theta @ atoms.T - self.C / v - shift)
        self.C += mu * correction
        self.Theta -= correction @ atoms
        self.R = X - self.C @ atoms

    def curvature(self, joining: np.ndarray, U: np.ndarray, starts: np.ndarray) -> np.ndarray:
        """From M = AᵀK⁻¹A. Woodbury's identity gives μM = G − GN⁻¹G, which cancels unless both atoms have v = 0."""
        k, n = len(self.active), len(self.dictionary.A)
        if _are_wide(len(joining), n):
            by_rows = RidgeByRows(self.dictionary, self.active, self.v, np.zeros((1, n)), self.mu, np.zeros(k))
            return by_rows.curvature(joining, U, starts)
        cross_gram = gram(self.dictionary, joining, self.active)
        regression = _solve(self.L, cross_gram)
        M = np.empty((k + len(joining),) * 2)
        M[:k, :k] = self._among_active()
        M[k:, :k] = regression / self.v
        M[:k, k:] = M[k:, :k].T
        M[k:, k:] = (gram(self.dictionary, joining, joining) - regression @ cross_gram.T) / self.mu
        return _block_sums(M, U, starts)

    def _among_active(self) -> np.ndarray:
        """M = N⁻¹G/v. Off the diagonal that is −μN⁻¹/vvᵀ, which needs no product of matrices."""
        if not len(self.L):
            return self.L
        triangle = dpotri(self.L, lower=1)[0]
        inverse = triangle + triangle.T
        np.fill_diagonal(inverse, triangle.diagonal())
        diagonal = np.einsum("ij,ij->i", inverse, self.G) / self.v
        inverse *= np.outer(-self.mu / self.v, 1 / self.v)
        np.fill_diagonal(inverse, diagonal)
        return inverse


Ridge = RidgeByRows | RidgeByAtoms


def ridge_regression(
    dictionary: Dictionary, active: np.ndarray, v: np.ndarray, X: np.ndarray, mu: float, shift: np.ndarray | None = None
) -> Ridge:
    """In the smaller form, which is also the one that stays well conditioned as μ goes to zero."""
    form = RidgeByAtoms if len(active) < len(dictionary.A) else RidgeByRows
    return form(dictionary, active, v, X, mu, np.zeros(len(v)) if shift is None else shift)


def _are_wide(atoms: int, side: int) -> bool:
    """Whether a matrix for each pair of so many atoms is large, and far larger than one with that side."""
    return atoms > max(MANY_ATOMS, WHOLE_GRAM_ATOMS * side)


def cholesky(matrix: np.ndarray, shift: np.ndarray | float) -> np.ndarray:
    """The lower factor of a symmetric matrix with this added to its diagonal. The matrix is overwritten."""
    matrix.flat[:: len(matrix) + 1] += shift
    L, info = dpotrf(matrix.T, lower=1, overwrite_a=1)
    if info:
        raise np.linalg.LinAlgError("The matrix is not positive definite.")
    return L


def _solve(L: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return dpotrs(L, rows.T, lower=1)[0].T if rows.size else rows


def gram(dictionary: Dictionary, some: np.ndarray, others: np.ndarray) -> np.ndarray:
    if dictionary.A.shape[1] <= WHOLE_GRAM_ATOMS * len(others):
        return dictionary.gram().take(some, axis=0).take(others, axis=1)
    atoms = dictionary.A.T[some]
    return atoms @ (atoms if others is some else dictionary.A.T[others]).T


def _block_sums(M: np.ndarray, U: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Of M times UᵀU, entry by entry. M is overwritten."""
    if len(U) == 1:
        M *= U
        M *= U.T
    else:
        M *= U.T @ U
    return M if len(starts) == len(M) else _row_sums(np.add.reduceat(M, starts, axis=1), starts)


def _row_sums(rows: np.ndarray, starts: np.ndarray) -> np.ndarray:
    return rows if len(starts) == len(rows) else np.add.reduceat(rows, starts)
