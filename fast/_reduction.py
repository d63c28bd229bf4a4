"""The change of variables from a user's dictionary to the standard form, and back."""

from typing import NamedTuple

import numpy as np

from bgsc._problem import Problem
from bgsc._rank import significant
from bgsc.fast._factor import reciprocal, right_svd, run, slabs, span
from bgsc.fast._standard import Spectrum, Standard, blockwise, diagonalise


class Slab(NamedTuple):
    """Blocks of one size, each with C_b = T_b Y_b and D_b C_b = A_b Y_b for the standard coefficients Y_b."""

    atoms: np.ndarray
    T: np.ndarray
    A: np.ndarray
    norms: np.ndarray  # the spectral norm of each A_b
    S: np.ndarray  # D_b = USVᵀ
    V: np.ndarray

    def truncated(self, D: np.ndarray) -> np.ndarray:
        return D[:, self.atoms].swapaxes(0, 1) @ self.V @ self.V.mT


class Reduction:
    """Truncates each block to its rank, absorbs the weights, and projects out the unpenalised blocks.

    Attributes:
        standard: The standard form, or None if no penalised block is of any use.
        scale: What the standard dictionary was divided by, to be of unit size.
        rows: In the exact and bounded forms, the orthonormal basis in which the standard form has its signals.
    """

    def __init__(self, problem: Problem, wanted: np.ndarray | None = None) -> None:
        weights, (n, self.n_atoms) = problem.weights, problem.D.shape
        self.lam, self.max_residual = problem.lam or 0.0, problem.max_residual or 0.0
        wanted = np.isfinite(weights) if wanted is None else wanted
        free, parts = _slabs(problem, wanted & (weights == 0)), _slabs(problem, wanted & (weights > 0))
        L = None
        if problem.p == 1 and problem.reconstructed and parts:
            parts = [_padded(part, max(part.A.shape[2] for part in parts)) for part in parts]
            L = np.concatenate([part.A * reciprocal(part.norms)[:, None, None] for part in parts])

        self.free_basis = span(_normalised(free, problem.D), problem._precision)
        self.free_atoms = np.concatenate([np.zeros(0, int), *(part.atoms.ravel() for part in free)])
        self.rows = None if problem.form == "penalised" else self._reach(free + parts, problem)
        self.scale = max((part.norms.max() for part in parts), default=0.0) or 1.0
        if self.free_basis.size:
            self.overlap = np.zeros((self.free_basis.shape[1], self.n_atoms))
            for part in free + parts:
                self.overlap[:, part.atoms] = (self.free_basis.T @ part.truncated(problem.D)).swapaxes(0, 1)
            self.free_inverse = np.linalg.pinv(self.overlap[:, self.free_atoms], rtol=0)
            parts = [self._projected(part, problem) for part in parts]
        self.maps = [(run(part.atoms.ravel()), part.T.mT / self.scale) for part in parts]

        A = _joined([part.A for part in parts], n)
        A /= self.scale
        self.width, self.standard = A.shape[1], None
        if A.any() and (self.rows is None or self.rows.size):
            sizes = np.concatenate([np.full(len(part.A), part.A.shape[2]) for part in parts])
            self.standard = Standard(A, np.append(0, np.cumsum(sizes)), problem.p == 1, L)
            if self.rows is not None:
                P, self.standard.A, e = diagonalise(self.rows.T @ A)
                self.rows, self.standard.made["spectrum"] = self.rows @ P, Spectrum(np.eye(len(e)), self.standard.A, e)

    def _reach(self, parts: list[Slab], problem: Problem) -> np.ndarray:
        """A basis of what the penalised blocks add to the span of the unpenalised ones."""
        everything, free = _normalised(parts, problem.D), self.free_basis
        if not everything.size:
            return everything
        (S,), (P,) = right_svd(everything.T[None], problem._precision)
        P = P[:, S > 0]
        return P @ np.linalg.svd(P.T @ free)[0][:, free.shape[1] :] if free.size else P

    def _projected(self, part: Slab, problem: Problem) -> Slab:
        """The slab outside the unpenalised span, with orthogonal atoms again at p = 2. Rounding is cut off."""
        A = self.outside_free(part.A.mT).mT
        S, V = right_svd(A, precision=0)
        keep = significant(np.column_stack([part.norms, S]), A.shape, problem._precision)[:, 1:]
        V = V * keep[:, None]
        if problem.p == 1:
            return part._replace(A=A @ V @ V.mT)
        return part._replace(T=part.T @ V, A=A @ V)

    def outside_free(self, X: np.ndarray) -> np.ndarray:
        """Rows of X, less their part in the unpenalised span. A second pass removes what rounding left of it."""
        for _ in range(2 if self.free_basis.size else 0):
            X = X - X @ self.free_basis @ self.free_basis.T
        return X

    def to_user(self, Y: np.ndarray, X: np.ndarray) -> np.ndarray:
        """The user's coefficients for standard ones. Both are groups × signals × columns."""
        C, at = np.zeros((*Y.shape[:2], self.n_atoms)), 0
        for atoms, T in self.maps:
            width = T.shape[0] * T.shape[1]
            C[..., atoms] = blockwise(Y[..., at : at + width], T)
            at += width
        if self.free_basis.size:
            C[..., self.free_atoms] = (X @ self.free_basis - C @ self.overlap.T) @ self.free_inverse.T
        return C

    def from_user(self, C: np.ndarray) -> np.ndarray:
        """Standard coefficients for the user's."""
        pieces = [blockwise(C[..., atoms], np.linalg.pinv(T)) for atoms, T in self.maps]
        return np.concatenate([C[..., :0], *pieces], axis=-1)


def _slabs(problem: Problem, wanted: np.ndarray) -> list[Slab]:
    parts = []
    for labels, atoms, stack in slabs(problem.D, problem.blocks, wanted):
        S, V = right_svd(stack, problem._precision)
        weights = np.where(problem.weights[labels] > 0, problem.weights[labels], 1)
        norms = S.max(axis=1)
        if problem.reconstructed:
            T, norms = V * reciprocal(S)[:, None], 1.0 * (norms > 0)
        elif problem.p == 2:
            T = V
        else:  # The ℓ1 norm does not survive a rotation, and a block's null space can lower it.
            T, stack = np.broadcast_to(np.eye(stack.shape[2]), (len(V), *[stack.shape[2]] * 2)), stack @ V @ V.mT
        T = T / weights[:, None, None]
        parts.append(Slab(atoms, T, (T.mT @ stack.mT).mT, norms / weights, S, V))
    return parts


def _padded(part: Slab, width: int) -> Slab:
    padding = ((0, 0), (0, 0), (0, width - part.A.shape[2]))
    return part._replace(T=np.pad(part.T, padding), A=np.pad(part.A, padding))


def _joined(stacks: list[np.ndarray], n: int) -> np.ndarray:
    """Side by side, with each atom contiguous in memory."""
    return np.concatenate([np.zeros((0, n)), *(stack.mT.reshape(-1, n) for stack in stacks)]).T


def _normalised(parts: list[Slab], D: np.ndarray) -> np.ndarray:
    """The blocks side by side at unit norm, so that their joint rank does not depend on their sizes or weights."""
    return _joined([part.truncated(D) * reciprocal(part.S.max(axis=1))[:, None, None] for part in parts], len(D))
