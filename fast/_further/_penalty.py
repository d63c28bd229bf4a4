"""The penalty with every term,  Ω(C) = Σ_b w_b‖C_b‖ + Σ_j τ_j‖c_j‖₁ + ½Σ_j ρ_j‖c_j‖²,  and C ≥ 0 if asked.

Arrays are real, and groups × signals × columns. A complex entry is two neighbouring columns. At p = 1 each atom is a
block, and its weight is part of τ.
"""

from dataclasses import dataclass

import numpy as np

from bgsc.fast._linalg._arrays import reciprocal

BISECTIONS = 64  # of an interval whose ends differ by less than a factor of 2¹¹, down to the last place


@dataclass(frozen=True, eq=False)
class Penalty:
    starts: np.ndarray  # block b is columns starts[b] to starts[b + 1]
    w: np.ndarray  # by block
    tau: np.ndarray  # by column
    rho: np.ndarray  # by column, and constant on each block
    nonnegative: bool
    parts: int  # the columns of one entry: 2 if it is complex

    @property
    def slopes(self) -> np.ndarray:
        """w + τ for each column: how fast Ω grows as one entry leaves zero."""
        return self.per_column(self.w) + self.tau

    @property
    def costless(self) -> np.ndarray:
        """The columns that are bound by C ≥ 0 alone."""
        return (self.slopes == 0) & (self.rho == 0)

    def value(self, C: np.ndarray) -> np.ndarray:
        """Ω(C) for each group, whatever the signs of C."""
        squares = _column_squares(C)
        value = np.sqrt(self.block_sums(squares)) @ self.w + squares @ self.rho / 2
        return value + self.moduli(C).sum(axis=1) @ self.tau / self.parts if self.tau.any() else value

    def prox(self, V: np.ndarray, t: np.ndarray | float) -> np.ndarray:
        """The minimiser of tΩ(C) + ½‖C − V‖², where t is a number or groups × 1 × 1."""
        S = self._soft_threshold(V, t)
        return S * self._block_shrinkage(S, t) / (1 + t * self.rho)

    def excess(self, Z: np.ndarray, t: float = 1.0) -> np.ndarray:
        """The squared norm of each column of E = Z − its projection on t·∂Ω(0), one row per group.

        The conjugate Ω*(Z) is Σ‖E_j‖²/2ρ_j at t = 1, so it is infinite unless E_j = 0 wherever ρ_j is.
        """
        squares = _column_squares(self._soft_threshold(Z, t))
        norms = np.sqrt(self.block_sums(squares))
        return squares * self.per_column((np.maximum(norms - t * self.w, 0) * reciprocal(norms)) ** 2)

    def gauges(self, excess: np.ndarray) -> np.ndarray:
        """For each group and block, a divisor that brings Z into ∂Ω(0), in the columns with a slope.

        That set is convex and holds every E with ‖E/(w + τ)‖ ≤ 1, so 1 + ‖E/(w + τ)‖ will do.
        """
        return 1 + np.sqrt(self.block_sums(excess * reciprocal(self.slopes) ** 2))

    def lam_max(self, Z: np.ndarray, at_least: float) -> float:
        """The largest root of ‖(|Z_b| − λτ)₊‖ = λw_b, in the columns with a slope, or `at_least` if that is more."""
        ratios = self._soft_threshold(Z, 0.0) * reciprocal(self.slopes)
        low = max(self.moduli(ratios).max(initial=0), at_least)
        high = np.sqrt(self.block_sums(_column_squares(ratios))).max(initial=0)
        Z = Z * (self.slopes > 0)
        for _ in range(BISECTIONS):
            middle = (low + high) / 2
            if not low < middle < high:
                break
            is_above = self.excess(Z, middle).any(axis=1)
            low, high, Z = (middle, high, Z[is_above]) if is_above.any() else (low, middle, Z)
        return float(low if high <= low or low == at_least else high)

    def moduli(self, C: np.ndarray) -> np.ndarray:
        """The modulus of each entry, in each of its columns."""
        return np.abs(C) if self.parts == 1 else np.repeat(np.hypot(C[..., ::2], C[..., 1::2]), 2, axis=-1)

    def block_sums(self, columns: np.ndarray) -> np.ndarray:
        return np.add.reduceat(columns, self.starts[:-1], axis=-1)

    def per_column(self, blocks: np.ndarray) -> np.ndarray:
        return np.repeat(blocks, np.diff(self.starts), axis=-1)

    def _soft_threshold(self, V: np.ndarray, t: np.ndarray | float) -> np.ndarray:
        if self.nonnegative:
            return np.maximum(V - t * self.tau, 0)
        if not self.tau.any():
            return V
        if self.parts == 1:
            return V - np.clip(V, -t * self.tau, t * self.tau)
        moduli = self.moduli(V)
        return V * (np.maximum(moduli - t * self.tau, 0) * reciprocal(moduli))

    def _block_shrinkage(self, S: np.ndarray, t: np.ndarray | float) -> np.ndarray:
        """(1 − tw_b/‖S_b‖)₊, shaped to multiply S."""
        norms = np.sqrt(self.block_sums(_column_squares(S)))[:, None]
        return self.per_column(np.maximum(norms - t * self.w, 0) * reciprocal(norms))


def _column_squares(C: np.ndarray) -> np.ndarray:
    return np.einsum("gsm,gsm->gm", C, C)
