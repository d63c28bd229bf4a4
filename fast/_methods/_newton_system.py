"""The linear system of one interior-point step, for one group, with signals as rows:

    K(ΔC) − ΔΘ·A = b,      ΔC·Aᵀ + M(ΔΘ) = c.

K is the curvature of the ridge and of the cones' barriers. Its inverse is a diagonal plus one rank-one term per block,
and M is a multiple of the identity less one rank-one term. So one matrix is factored for each signal, never the lifted.
If the penalty has an L, K is LᵀH⁻¹L for a diagonal H instead, and is factored block by block.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dtrtrs

from bgsc.fast._gap._repair import row_squares
from bgsc.fast._linalg._arrays import reciprocal
from bgsc.fast._methods._box_system import block_roots, times_square
from bgsc.fast._model._standard import Standard


class Curvature(NamedTuple):
    """(h + vvᵀ)⁻¹ on each of some cones, shaped as C. h is constant on each cone, and 0 where there is none."""

    h: np.ndarray
    v: np.ndarray


class NewtonSystem:
    """With K = ρ + the curvatures of the blocks and of the entries, and M(Θ) = μΘ − u⟨u, Θ⟩."""

    def __init__(self, group: Standard, blocks: Curvature, entries: Curvature, mu: float, u: np.ndarray) -> None:
        self.penalty, self.dictionary, _ = group
        self.A = self.dictionary.A.reshape(-1, *self.dictionary.A.shape[-2:])  # one for all signals, or one for each
        self.u = u
        if self.penalty.L is None:
            roots = self._set_covariance(blocks, entries)
        else:
            self.block_roots = block_roots(self.penalty.L, entries.h + entries.v**2)
            by_block = self.A.mT.reshape(len(self.A), len(self.penalty.L), -1, self.A.shape[1])
            roots = (self.block_roots.mT @ by_block).reshape(len(u), -1, self.A.shape[1])
        self.factors = _cholesky_factors(roots, np.where(row_squares(group) > 0, mu, mu or 1.0))
        self.directions, self.damping = self._woodbury_terms()
        self.schur_u = self._schur(u) if u.any() else u

    def _set_covariance(self, blocks: Curvature, entries: Curvature) -> np.ndarray:
        """Find K⁻¹. Returns a root of A·K⁻¹·Aᵀ for each signal, without K's rank-one terms."""
        penalty, A = self.penalty, self.A
        self.phases = None
        along = entries.v
        if penalty.parts == 2:  # Each entry is turned so that its v is real, which makes its curvature diagonal.
            self.phases = np.exp(1j * np.angle(entries.v.view(complex)))
            along = np.abs(entries.v.view(complex)).astype(complex).view(float)
            A = (np.ascontiguousarray(A).view(complex) * self.phases.conj()[:, None]).view(float)
        others = penalty.rho + reciprocal(entries.h + along**2)
        self.diagonal = 1 / (others + reciprocal(blocks.h))

        # Sherman and Morrison's formula, with its denominator as a sum in which nothing cancels.
        v = self._turn(blocks.v, -1)
        denominators = blocks.h * (blocks.h + self._block_totals(v**2 * others * self.diagonal))
        self.rank_one = self._turn(v * self.diagonal * np.sqrt(reciprocal(denominators)), 1)
        return (A * np.sqrt(self.diagonal)[:, None]).mT

    def solve(self, b: np.ndarray, c: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """ΔC and ΔΘ."""
        base = self._covariance(b)
        Theta = self._schur(c - self.dictionary.image(base[None])[0])
        Theta += self.schur_u * (np.vdot(self.u, Theta) / (1 - np.vdot(self.u, self.schur_u)))
        return base + self._covariance(self.dictionary.correlations(Theta[None])[0]), Theta

    def _turn(self, Z: np.ndarray, sense: int) -> np.ndarray:
        return Z if self.phases is None else (np.ascontiguousarray(Z).view(complex) * self.phases**sense).view(float)

    def _block_totals(self, Z: np.ndarray) -> np.ndarray:
        return self.penalty.per_column(self.penalty.by_block(np.add, Z.sum(axis=0)))

    def _covariance(self, Z: np.ndarray) -> np.ndarray:
        """Apply K⁻¹."""
        if self.penalty.L is not None:
            return times_square(self.block_roots, Z)
        return self._turn(self.diagonal * self._turn(Z, -1), 1) + self.rank_one * self._block_totals(self.rank_one * Z)

    def _woodbury_terms(self) -> tuple[np.ndarray, np.ndarray]:
        """The directions along which K's rank-one terms shrink the whitened inverse, and by what factors."""
        blocks = [slice(*ends) for ends, w in zip(pairwise(self.penalty.starts), self.penalty.w, strict=True) if w]
        if not blocks or self.penalty.L is not None:
            return np.zeros((self.u.size, 0)), np.zeros(0)
        terms = np.concatenate([self.A[..., block] @ self.rank_one[:, block, None] for block in blocks], axis=2)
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


def _cholesky_factors(roots: np.ndarray, ridge: np.ndarray) -> np.ndarray:
    """Of rootsᵀ·roots + diag(ridge), for each signal. QR keeps the digits that forming the product would lose."""
    if ridge.any():
        diagonal = np.sqrt(ridge)[..., None] * np.eye(roots.shape[2])
        roots = np.concatenate([roots, np.broadcast_to(diagonal, (len(roots), *diagonal.shape[-2:]))], axis=1)
    return np.asarray(np.linalg.qr(roots, mode="r"))
