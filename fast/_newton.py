"""The linear system of one interior-point step, for one group, with signals as rows:

    ΔC·Lᵀ − H(ΔZ) = a,      ΔZ·L − ΔΘ·A = b,      ΔC·Aᵀ + M(ΔΘ) = c.

H is a diagonal plus one rank-one term per cell, and M is a multiple of the identity less one rank-one term. So only
matrices of the size of the dictionary are factored, never the lifted one.
"""

import numpy as np
from scipy.linalg import cho_solve, solve_triangular

from bgsc.fast._standard import Standard

Triple = tuple[np.ndarray, np.ndarray, np.ndarray]


class Newton:
    """With H(Z) = h·Z + Σ_cells v⟨v, Z⟩ and M(Θ) = μΘ − u⟨u, Θ⟩, where h is constant on each cell."""

    def __init__(
        self, standard: Standard, A: np.ndarray, h: np.ndarray, v: np.ndarray, mu: float, u: np.ndarray
    ) -> None:
        self.standard, self.A, self.h, self.v, self.mu, self.u = standard, A, h, v, mu, u
        if standard.entrywise:
            self.h = h + v * v
        if (L := standard.L) is None:
            roots = [A * np.sqrt(row) for row in (self.h if standard.entrywise else h[:1])]
        else:
            # Each block's Lᵀ·H⁻¹·L is RᵀR. The unit rows stand in for the columns that pad L.
            weighted = L / np.sqrt(self.h).reshape(len(h), len(L), -1, 1)
            padding = np.eye(L.shape[2]) * ~L.any(axis=1, keepdims=True)
            padding = np.broadcast_to(padding, (len(h), *padding.shape))
            self.root = np.linalg.inv(np.linalg.qr(np.concatenate([weighted, padding], axis=2), mode="r"))
            by_block = A.reshape(len(A), len(L), -1).swapaxes(0, 1)
            roots = [(by_block @ root).swapaxes(0, 1).reshape(A.shape) for root in self.root]
        ridge = np.sqrt(mu) * np.eye(len(A) if mu else 0, len(A))
        self.factors = [np.linalg.qr(np.vstack([root.T, ridge]), mode="r") for root in roots]
        if not standard.entrywise:
            edges = zip(standard.starts[:-1], standard.starts[1:], strict=True)
            spikes = np.stack([v[:, low:high] @ A[:, low:high].T for low, high in edges])
            whitened = self._triangular(spikes.reshape(-1, len(A)), "T").reshape(len(spikes), -1)
            self.directions, sizes, _ = np.linalg.svd(whitened.T, full_matrices=False)
            self.damping = 1 / (1 + sizes**2)
        self.lifted_u = self._schur(u) if u.any() else u

    def solve(self, *right: np.ndarray) -> Triple:
        """(ΔC, ΔZ, ΔΘ). Near the optimum the system is very ill-conditioned, so the answer is refined twice."""
        answer = self._eliminate(*right)
        for _ in range(2):
            fix = self._eliminate(*(want - got for want, got in zip(right, self._apply(*answer), strict=True)))
            answer = (answer[0] + fix[0], answer[1] + fix[1], answer[2] + fix[2])
        return answer

    def _apply(self, C: np.ndarray, Z: np.ndarray, Theta: np.ndarray) -> Triple:
        return (
            self.standard.analyse(C) - self._H(Z),
            self.standard.synthesise(Z) - Theta @ self.A,
            C @ self.A.T + self.mu * Theta - self.u * np.vdot(self.u, Theta),
        )

    def _eliminate(self, a: np.ndarray, b: np.ndarray, c: np.ndarray) -> Triple:
        plain = self.standard.L is None
        base = a + self._H(b) if plain else self._covariance(b + self.standard.synthesise(a / self.h))
        Theta = self._schur(c - base @ self.A.T)
        Theta += self.lifted_u * (np.vdot(self.u, Theta) / (1 - np.vdot(self.u, self.lifted_u)))
        scores = Theta @ self.A
        C = base + self._covariance(scores)
        return C, b + scores if plain else (self.standard.analyse(C) - a) / self.h, Theta

    def _H(self, Z: np.ndarray) -> np.ndarray:
        if self.standard.entrywise:
            return self.h * Z
        starts = self.standard.starts
        return self.h * Z + self.v * np.repeat(np.add.reduceat((self.v * Z).sum(axis=0), starts[:-1]), np.diff(starts))

    def _covariance(self, scores: np.ndarray) -> np.ndarray:
        """Apply (LᵀH⁻¹L)⁻¹."""
        if self.standard.L is None:
            return self._H(scores)
        return (self.root @ (self.root.mT @ scores.reshape(*self.root.shape[:3], 1))).reshape(scores.shape)

    def _schur(self, right: np.ndarray) -> np.ndarray:
        """Apply (A·(LᵀH⁻¹L)⁻¹·Aᵀ + μ)⁻¹. The rank-one terms of H enter by Woodbury's identity."""
        if self.standard.entrywise:
            pairs = zip(self.factors, right, strict=True)
            return np.array([cho_solve((factor, False), row, check_finite=False) for factor, row in pairs])
        whitened = self._triangular(right, "T").ravel()
        along = whitened @ self.directions
        whitened = whitened - self.directions @ along
        whitened += self.directions @ (along * self.damping - whitened @ self.directions)
        return self._triangular(whitened.reshape(right.shape), "N")

    def _triangular(self, rows: np.ndarray, trans: str) -> np.ndarray:
        return solve_triangular(self.factors[0], rows.T, trans=trans, check_finite=False).T
