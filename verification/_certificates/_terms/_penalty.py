"""The penalty Ω(C) = Σ_b g_b(C_b), where g_b = w_b‖C_b‖_p + Σ_j τ_j‖c_j‖₁ + ½ρ_b‖C_b‖², and its conjugate.

With S = (|Z| − τ)₊, or (Z − τ)₊ if C ≥ 0, and B_q the unit ball of the dual norm, g_b*(Z) = dist(S, w_b·B_q)²/2ρ_b.
At ρ_b = 0 that is the constraint ‖S‖_q ≤ w_b. The reconstructed penalty has ‖D_bC_b‖_p, and no such formula.
"""

import numpy as np

from bgsc.verification._certificates._arithmetic._balls import Ball, product
from bgsc.verification._certificates._arithmetic._norms import Bounds, conjugate_below, down, ratio, up
from bgsc.verification._certificates._terms._fit import Fit


class Penalty:
    """Over the blocks that are not excluded. `atoms` lists theirs, block after block, and `block_of` says whose."""

    def __init__(self, fit: Fit) -> None:
        problem = fit.problem
        self.fit = fit
        self.groups = fit.groups
        self.p = problem.p
        self.q = conjugate_below(problem.p)
        order = np.argsort(problem.blocks, kind="stable")
        self.atoms = order[np.isfinite(problem.weights)[problem.blocks[order]]]
        labels, self.starts, self.block_of = np.unique(
            problem.blocks[self.atoms], return_index=True, return_inverse=True
        )
        self.w = problem.weights[labels, None]
        self.rho = problem.ridge[labels, None]
        self.tau = problem.l1[self.atoms, None]

    def value(self, C: Ball) -> Bounds:
        """Ω(C) for each group."""
        moduli = self.fit.moduli(C)[self.atoms]
        if self.fit.problem.reconstructed:
            norms = self._reconstructed_norms(C)
        else:
            norms = self.groups.norms(moduli, self.p, self.starts)
        terms = norms * self.w
        if self.rho.any():
            lengths = self.groups.norms(moduli, 2, self.starts)
            terms += lengths * lengths * self.rho * 0.5
        return terms.sum() + self.groups.norms(moduli * self.tau, 1)

    def columns_of(self, b: int) -> np.ndarray:
        """The columns of A that belong to a block."""
        width = self.fit.A.shape[1] // self.fit.parts
        return (width * np.arange(self.fit.parts)[:, None] + self.atoms[self.block_of == b]).ravel()

    def _reconstructed_norms(self, C: Ball) -> Bounds:
        lower, upper = np.zeros((2, len(self.w), self.groups.count))
        for b in np.flatnonzero(self.w).tolist():
            columns = self.columns_of(b)
            norm = self.groups.norms(self.fit.moduli(product(self.fit.columns(columns), C[columns])), self.p)
            lower[b], upper[b] = norm.lower, norm.upper
        return Bounds(lower, upper)

    def sizes(self, Z: Ball) -> np.ndarray:
        """An upper bound on |Z|, or on Z₊ if C ≥ 0, in the order of `atoms`."""
        sizes = up(np.maximum(Z.centre + Z.radius, 0)) if self.fit.problem.nonnegative else self.fit.moduli(Z).largest()
        return sizes[self.atoms]

    def conjugate_above(self, sizes: np.ndarray, lam: float, C: np.ndarray) -> np.ndarray:
        """An upper bound on (λΩ)*(Z) for each group, from the sizes of Z. Nearly optimal C help to make it tight."""
        S = up(np.maximum(sizes - down(lam * self.tau), 0))
        radii = down(lam * self.w)
        is_inside = self._norms_above(S, self.q) <= radii
        terms = np.where(is_inside, 0, np.inf)
        if self.rho.any():
            distances = self._norms_above(up(np.maximum(S - self._in_ball(S, radii, lam, C), 0)), 2)
            quadratic = np.nextafter(np.nextafter(distances**2, np.inf) / down(2 * lam * self.rho), np.inf)
            terms = np.fmin(terms, quadratic)
        return up(terms.sum(axis=0), len(terms))

    def _in_ball(self, S: np.ndarray, radii: np.ndarray, lam: float, C: np.ndarray) -> np.ndarray:
        """A point of each block's ball that is near S. At an optimum the nearest is S − λρ|C|."""
        if self.q == np.inf:
            return np.minimum(S, radii[self.block_of])
        if self.q != 2:
            S = np.maximum(S - lam * self.rho[self.block_of] * np.abs(self.fit.from_real(C))[self.atoms], 0)
        factors = down(ratio(radii, self._norms_above(S, self.q)))
        return down(S * factors[np.ix_(self.block_of, self.groups.labels)])

    def _norms_above(self, M: np.ndarray, p: float) -> np.ndarray:
        return self.groups.norms(M, p, self.starts).upper
