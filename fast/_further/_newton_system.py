"""The linear system of one interior-point step with the further terms, for one group, with signals as rows:

    K(ΔC) − ΔΘ·A = b,      ΔC·Aᵀ + M(ΔΘ) = c.

K is the curvature of the ridge and of the cones' barriers. Its inverse is a diagonal plus one rank-one term per block,
and M is a multiple of the identity less one rank-one term. So one matrix is factored for each signal, never the lifted.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dtrtrs

from bgsc.fast._further._patterns import Rotated
from bgsc.fast._further._penalty import Penalty
from bgsc.fast._linalg._arrays import reciprocal


class Curvature(NamedTuple):
    """(h + vvᵀ)⁻¹ on each of some cones, shaped as C. h is constant on each cone, and 0 where there is none."""

    h: np.ndarray
    v: np.ndarray


class NewtonSystem:
    """With K = ρ + the curvatures of the blocks and of the entries, and M(Θ) = μΘ − u⟨u, Θ⟩."""

    def __init__(
        self, penalty: Penalty, fit: Rotated, blocks: Curvature, entries: Curvature, mu: float, u: np.ndarray
    ) -> None:
        self.penalty = penalty
        self.fit = fit
        self.u = u
        self.phases = None
        along = entries.v
        if (
            penalty.parts == 2
        ):  # Each complex entry is turned so that its v is real, which makes its curvature diagonal.
            self.phases = np.exp(1j * np.angle(entries.v.view(complex)))
            along = np.abs(entries.v.view(complex)).astype(complex).view(float)
        others = penalty.rho + reciprocal(entries.h + along**2)
        self.diagonal = 1 / (others + reciprocal(blocks.h))

        # Sherman and Morrison's formula, with its denominator as a sum in which nothing cancels.
        v = self._turn(blocks.v, -1)
        denominators = blocks.h * (blocks.h + self._block_totals(v**2 * others * self.diagonal))
        self.rank_one = self._turn(v * self.diagonal * np.sqrt(reciprocal(denominators)), 1)

        self.factors = self._cholesky_factors(mu)
        self.directions, self.damping = self._woodbury_terms()
        self.schur_u = self._schur(u) if u.any() else u

    def solve(self, b: np.ndarray, c: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """ΔC and ΔΘ."""
        base = self._covariance(b)
        Theta = self._schur(c - self.fit.image(base[None])[0])
        Theta += self.schur_u * (np.vdot(self.u, Theta) / (1 - np.vdot(self.u, self.schur_u)))
        return base + self._covariance(self.fit.correlations(Theta[None])[0]), Theta

    def _turn(self, Z: np.ndarray, sense: int) -> np.ndarray:
        return Z if self.phases is None else (np.ascontiguousarray(Z).view(complex) * self.phases**sense).view(float)

    def _block_totals(self, Z: np.ndarray) -> np.ndarray:
        return self.penalty.per_column(self.penalty.block_sums(Z.sum(axis=0)))

    def _covariance(self, Z: np.ndarray) -> np.ndarray:
        """Apply K⁻¹."""
        return self._turn(self.diagonal * self._turn(Z, -1), 1) + self.rank_one * self._block_totals(self.rank_one * Z)

    def _cholesky_factors(self, mu: float) -> np.ndarray:
        """Of A·K⁻¹·Aᵀ + μ without K's rank-one terms, for each signal. A row of zeros gets a 1."""
        A = self.fit.A
        if self.phases is not None:
            A = (A.view(complex) * self.phases.conj()[:, None]).view(float)
        roots = (A * np.sqrt(self.diagonal)[:, None]).mT
        ridge = np.sqrt(np.where(self.fit.e > 0, mu, mu or 1.0))[:, None] * np.eye(A.shape[1])
        if ridge.any():
            roots = np.concatenate([roots, np.broadcast_to(ridge, (len(roots), *ridge.shape[1:]))], axis=1)
        return np.asarray(np.linalg.qr(roots, mode="r"))

    def _woodbury_terms(self) -> tuple[np.ndarray, np.ndarray]:
        """The directions along which K's rank-one terms shrink the whitened inverse, and by what factors."""
        blocks = [slice(*ends) for ends, w in zip(pairwise(self.penalty.starts), self.penalty.w, strict=True) if w]
        if not blocks:
            return np.zeros((self.u.size, 0)), np.zeros(0)
        terms = np.concatenate([self.fit.A[..., block] @ self.rank_one[:, block, None] for block in blocks], axis=2)
        whitened = self._triangular(terms, "T").reshape(-1, len(blocks))
        directions, singular_values, _ = np.linalg.svd(whitened, full_matrices=False)
        return directions, 1 / (1 + singular_values**2)

    def _schur(self, right: np.ndarray) -> np.ndarray:
        """Apply (A·K⁻¹·Aᵀ + μ)⁻¹. The rank-one terms enter by Woodbury's identity."""
        whitened = self._triangular(right, "T").ravel()
        along = whitened @ self.directions
        whitened = whitened - self.directions @ along
        whitened += self.directions @ (along * self.damping - whitened @ self.directions)
        return self._triangular(whitened.reshape(right.shape), "N")

    def _triangular(self, rights: np.ndarray, trans: str) -> np.ndarray:
        """By LAPACK itself, as SciPy's checks take longer than a small solve. To it each factor is transposed."""
        pairs = zip(self.factors, rights, strict=True)
        results = [dtrtrs(factor.T, right, lower=True, trans=trans == "N") for factor, right in pairs]
        if any(info for _, info in results):
            raise np.linalg.LinAlgError("A factor is singular.")
        return np.array([solution for solution, _ in results])
