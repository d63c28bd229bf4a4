"""The linear system of one interior-point step, for one group, with signals as rows:

    ΔC·Lᵀ − H(ΔZ) = a,      ΔZ·L − ΔΘ·A = b,      ΔC·Aᵀ + M(ΔΘ) = c.

H is a diagonal plus one rank-one term per cell, and M is a multiple of the identity less one rank-one term. So only
matrices of the size of the dictionary are factored, never the lifted one.
"""

from itertools import pairwise

import numpy as np
from scipy.linalg import cho_solve, solve_triangular

from bgsc.fast._penalty import Penalty

Triple = tuple[np.ndarray, np.ndarray, np.ndarray]


class NewtonSystem:
    """With H(Z) = h·Z + Σ_cells v⟨v, Z⟩ and M(Θ) = μΘ − u⟨u, Θ⟩, where h is constant on each cell."""

    def __init__(self, penalty: Penalty, A: np.ndarray, h: np.ndarray, v: np.ndarray, mu: float, u: np.ndarray) -> None:
        self.penalty = penalty
        self.A = A
        self.h = h + v * v if penalty.entrywise else h  # A cell of one entry makes its rank-one term diagonal.
        self.v = v
        self.mu = mu
        self.u = u
        if penalty.L is not None:
            self.block_roots = self._block_roots(penalty.L)
        self.factors = self._cholesky_factors()
        if not penalty.entrywise:
            self.directions, self.damping = self._woodbury_terms()
        self.schur_u = self._schur(u) if u.any() else u

    def _block_roots(self, L: np.ndarray) -> np.ndarray:
        """R⁻¹ for each signal and block, where LᵀH⁻¹L = RᵀR. The unit rows stand in for the columns that pad L."""
        s = len(self.h)
        weighted = L / np.sqrt(self.h).reshape(s, len(L), -1, 1)
        padding = np.eye(L.shape[2]) * ~L.any(axis=1, keepdims=True)
        padding = np.broadcast_to(padding, (s, *padding.shape))
        return np.linalg.inv(np.linalg.qr(np.concatenate([weighted, padding], axis=2), mode="r"))

    def _cholesky_factors(self) -> list:
        """Of A·(LᵀH⁻¹L)⁻¹·Aᵀ + μ without H's rank-one terms: one for each signal if entrywise, and else one for all."""
        A, L = self.A, self.penalty.L
        if L is None:
            roots = [A * np.sqrt(row) for row in (self.h if self.penalty.entrywise else self.h[:1])]
        else:
            by_block = A.reshape(len(A), len(L), -1).swapaxes(0, 1)
            roots = [(by_block @ root).swapaxes(0, 1).reshape(A.shape) for root in self.block_roots]
        ridge = np.sqrt(self.mu) * np.eye(len(A) if self.mu else 0, len(A))
        return [np.linalg.qr(np.vstack([root.T, ridge]), mode="r") for root in roots]

    def _woodbury_terms(self) -> tuple[np.ndarray, np.ndarray]:
        """The directions along which H's rank-one terms shrink the whitened inverse, and by what factors."""
        blocks = pairwise(self.penalty.starts)
        terms = np.stack([self.v[:, first:last] @ self.A[:, first:last].T for first, last in blocks])
        whitened = self._triangular(terms.reshape(-1, len(self.A)), "T").reshape(len(terms), -1)
        directions, singular_values, _ = np.linalg.svd(whitened.T, full_matrices=False)
        return directions, 1 / (1 + singular_values**2)

    def solve(self, *right: np.ndarray) -> Triple:
        """(ΔC, ΔZ, ΔΘ). Near the optimum the system is very ill-conditioned, so the answer is refined twice."""
        answer = self._eliminate(*right)
        for _ in range(2):
            correction = self._eliminate(*(want - got for want, got in zip(right, self._apply(*answer), strict=True)))
            answer = (answer[0] + correction[0], answer[1] + correction[1], answer[2] + correction[2])
        return answer

    def _apply(self, C: np.ndarray, Z: np.ndarray, Theta: np.ndarray) -> Triple:
        return (
            self.penalty.analyse(C) - self._H(Z),
            self.penalty.synthesise(Z) - Theta @ self.A,
            C @ self.A.T + self.mu * Theta - self.u * np.vdot(self.u, Theta),
        )

    def _eliminate(self, a: np.ndarray, b: np.ndarray, c: np.ndarray) -> Triple:
        plain = self.penalty.L is None
        base = a + self._H(b) if plain else self._covariance(b + self.penalty.synthesise(a / self.h))
        Theta = self._schur(c - base @ self.A.T)
        Theta += self.schur_u * (np.vdot(self.u, Theta) / (1 - np.vdot(self.u, self.schur_u)))
        correlations = Theta @ self.A
        C = base + self._covariance(correlations)
        return C, b + correlations if plain else (self.penalty.analyse(C) - a) / self.h, Theta

    def _H(self, Z: np.ndarray) -> np.ndarray:
        if self.penalty.entrywise:
            return self.h * Z
        starts = self.penalty.starts
        return self.h * Z + self.v * np.repeat(np.add.reduceat((self.v * Z).sum(axis=0), starts[:-1]), np.diff(starts))

    def _covariance(self, correlations: np.ndarray) -> np.ndarray:
        """Apply (LᵀH⁻¹L)⁻¹."""
        if self.penalty.L is None:
            return self._H(correlations)
        roots = self.block_roots
        return (roots @ (roots.mT @ correlations.reshape(*roots.shape[:3], 1))).reshape(correlations.shape)

    def _schur(self, right: np.ndarray) -> np.ndarray:
        """Apply (A·(LᵀH⁻¹L)⁻¹·Aᵀ + μ)⁻¹. The rank-one terms of H enter by Woodbury's identity."""
        if self.penalty.entrywise:
            pairs = zip(self.factors, right, strict=True)
            return np.array([cho_solve((factor, False), row, check_finite=False) for factor, row in pairs])
        whitened = self._triangular(right, "T").ravel()
        along = whitened @ self.directions
        whitened = whitened - self.directions @ along
        whitened += self.directions @ (along * self.damping - whitened @ self.directions)
        return self._triangular(whitened.reshape(right.shape), "N")

    def _triangular(self, rows: np.ndarray, trans: str) -> np.ndarray:
        return solve_triangular(self.factors[0], rows.T, trans=trans, check_finite=False).T
