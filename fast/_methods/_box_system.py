"""The linear system of one step on the box path, for a batch of groups × signals × columns:

    ΔC·Lᵀ − h∘ΔZ = a,      ΔZ·L − ΔΘ·A = b,      ΔC·Aᵀ + μΔΘ − u⟨u, ΔΘ⟩ = c.

Only u, in the bounded form, ties a group's signals together. So each signal has its own small factors, which NumPy
finds and applies in stacks. They come from QR, since near the optimum h spans more digits than a Gram matrix holds.
"""

from typing import NamedTuple

import numpy as np

from bgsc.fast._linalg._arrays import inner, per_group, times
from bgsc.fast._model._penalty import Penalty

REFINEMENTS = 2


class Change(NamedTuple):
    C: np.ndarray
    Z: np.ndarray
    Theta: np.ndarray


class BoxSystem:
    def __init__(self, penalty: Penalty, A: np.ndarray, h: np.ndarray, mu: np.ndarray, u: np.ndarray | None) -> None:
        assert penalty.L is not None
        self.penalty = penalty
        self.A = A
        self.h = h
        self.mu = per_group(mu)
        self.u = u
        self.block_roots = block_roots(penalty.L, h)
        self.schur_root = self._schur_root()
        if u is not None:  # Sherman and Morrison's formula
            solved = times_square(self.schur_root, u)
            self.update = solved / per_group(1 - inner(u, solved))

    def solve(self, a: np.ndarray, b: np.ndarray, c: np.ndarray) -> Change:
        base = times_square(self.block_roots, b + self.penalty.synthesise(a / self.h))
        Theta = times_square(self.schur_root, c - times(base, self.A.T))
        if self.u is not None:
            Theta += self.update * per_group(inner(self.u, Theta))
        C = base + times_square(self.block_roots, times(Theta, self.A))
        return Change(C, (self.penalty.analyse(C) - a) / self.h, Theta)

    def solve_refined(self, a: np.ndarray, b: np.ndarray, c: np.ndarray) -> Change:
        """The first equation holds by construction, and the errors of the other two are solved for again."""
        C, Z, Theta = self.solve(a, b, c)
        for _ in range(REFINEMENTS):
            dual = self.penalty.synthesise(Z) - times(Theta, self.A)
            primal = times(C, self.A.T) + self.mu * Theta
            if self.u is not None:
                primal -= self.u * per_group(inner(self.u, Theta))
            correction = self.solve(np.zeros(1), b - dual, c - primal)
            C, Z, Theta = C + correction.C, Z + correction.Z, Theta + correction.Theta
        return Change(C, Z, Theta)

    def _schur_root(self) -> np.ndarray:
        """Of (A·(LᵀH⁻¹L)⁻¹·Aᵀ + μ)⁻¹, for each signal."""
        n, m = self.A.shape
        weighted = self.block_roots.mT @ self.A.T.reshape(-1, self.block_roots.shape[-1], n)
        ridge = np.sqrt(self.mu[..., None]) * np.eye(n)
        return _inverse_root(weighted.reshape(*self.h.shape[:2], m, n), ridge)


def block_roots(L: np.ndarray, h: np.ndarray) -> np.ndarray:
    """Of (LᵀH⁻¹L)⁻¹, for each signal and block. The unit rows stand in for the columns that pad L."""
    weighted = L / np.sqrt(h).reshape(*h.shape[:-1], len(L), -1, 1)
    return _inverse_root(weighted, np.eye(L.shape[2]) * ~L.any(axis=1, keepdims=True))


def _inverse_root(upper: np.ndarray, lower: np.ndarray) -> np.ndarray:
    """R⁻¹, for stacks of matrices with RᵀR = upperᵀ·upper + lowerᵀ·lower."""
    if lower.any():
        upper = np.concatenate([upper, np.broadcast_to(lower, (*upper.shape[:-2], *lower.shape[-2:]))], axis=-2)
    return np.linalg.inv(np.linalg.qr(upper, mode="r"))


def times_square(roots: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """roots·rootsᵀ times each vector, or times each of its blocks."""
    columns = vectors.reshape(*roots.shape[:-1], 1)
    return (roots @ (roots.mT @ columns)).reshape(vectors.shape)
