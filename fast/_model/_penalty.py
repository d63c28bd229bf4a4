"""The penalty with every term,  Ω(C) = Σ_b w_b‖C_b‖ + Σ_j τ_j‖c_j‖₁ + ½Σ_j ρ_j‖c_j‖²,  and C ≥ 0 if asked.

Arrays are real, and shaped groups × signals × columns. A complex entry takes two neighbouring columns. At p = 1 the
weights are added to τ, and w is 0. A block with w = 0 is split into single entries, since no term ties them together.

Only the reconstructed penalty at p = 1 has another form: Ω(C) = Σ_b ‖C_b·L_bᵀ‖₁, where L_b is an orthonormal basis of
block b. The entries of C_b·L_bᵀ are called cells. This form has no proximal operator in closed form.
"""

import numpy as np

from bgsc.fast._kernels._terms import Terms
from bgsc.fast._linalg._arrays import blockwise, reciprocal

MANY_ENTRIES = 10_000
BISECTIONS = 200  # on a logarithmic scale, which is more than enough for full precision


class Penalty:
    """Ω and its operators. Block b is columns starts[b] to starts[b + 1]. `w` is by block, `tau` and `rho` by column.

    Attributes:
        parts: The number of columns for one entry: 2 if it is complex, and otherwise 1.
        L: The bases L_b, blocks × rows × columns, or None.
        is_entrywise: Whether rotating a block, or the signals, would change Ω.
        slopes: For each block, the least rate at which Ω grows as the block moves away from zero.
        unpenalised: The indices of the columns that no term applies to.
    """

    def __init__(
        self,
        sizes: np.ndarray,
        w: np.ndarray,
        tau: np.ndarray,
        rho: np.ndarray,
        nonnegative: bool = False,
        parts: int = 1,
        L: np.ndarray | None = None,
    ) -> None:
        self.sizes = sizes
        self.starts = np.zeros(len(sizes) + 1, np.intp)
        sizes.cumsum(out=self.starts[1:])
        self._common_size = sizes[0] if len(tau) > MANY_ENTRIES and sizes.min() == sizes.max() else 0
        self.w, self.tau, self.rho = w, tau, rho
        self.nonnegative = nonnegative
        self.parts = parts
        self.L = L
        self.has_l1 = bool(np.count_nonzero(tau))
        self.has_ridge = bool(np.count_nonzero(rho))
        self.is_entrywise = self.has_l1 or nonnegative or L is not None
        self.slopes = w + self.by_block(np.minimum, tau) if self.has_l1 else w
        self.least_slope = float(self.slopes.min(initial=1))
        self.unpenalised = np.empty(0, np.intp)
        if not self.least_slope:
            self.unpenalised = np.flatnonzero((self.per_column(self.slopes) == 0) & (rho == 0))

    def take(self, blocks: np.ndarray) -> tuple["Penalty", np.ndarray]:
        """The penalty of some blocks, and their columns."""
        columns = self.columns_of(blocks)
        L = None if self.L is None else self.L[blocks]
        own = self.sizes[blocks], self.w[blocks], self.tau[columns], self.rho[columns]
        return Penalty(*own, self.nonnegative, self.parts, L), columns

    def columns_of(self, blocks: np.ndarray) -> np.ndarray:
        if len(self.w) == len(self.tau):
            return blocks
        sizes = self.sizes[blocks]
        return np.arange(sizes.sum()) + (self.starts[blocks + 1] - sizes.cumsum()).repeat(sizes)

    def with_ridge_times(self, factor: float) -> "Penalty":
        return Penalty(self.sizes, self.w, self.tau, factor * self.rho, self.nonnegative, self.parts, self.L)

    def for_kernel(self) -> Terms:
        return Terms(self.starts, self.w, self.tau, self.rho, self.is_entrywise, self.nonnegative, self.parts)

    def value(self, C: np.ndarray, ridge: np.ndarray | float = 1.0) -> np.ndarray:
        """Ω(C) for each group. C ≥ 0 is not checked. `ridge` is each group's factor on ρ."""
        if self.L is not None:
            return np.abs(self.analyse(C)).sum(axis=(-2, -1))
        squares = _column_squares(C)
        value = np.sqrt(self.by_block(np.add, squares)) @ self.w
        if self.has_l1:
            value = value + self.moduli(C).sum(axis=-2) @ self.tau / self.parts
        return value + ridge * (squares @ self.rho) / 2 if self.has_ridge else value

    def prox(self, V: np.ndarray, t: float) -> np.ndarray:
        """The minimiser of tΩ(C) + ½‖C − V‖²: soft-threshold each entry, shrink each block, and divide by 1 + tρ."""
        shrunk = self.beyond_subdifferential(V, t)
        return shrunk / (1 + t * self.rho) if self.has_ridge else shrunk

    def beyond_subdifferential(self, Z: np.ndarray, t: float = 1.0) -> np.ndarray:
        """E = Z − its projection on t·∂Ω(0). At t = 1 the conjugate Ω*(Z) is Σ‖E_j‖²/2ρ_j, with 0/0 = 0."""
        S = self.soft_threshold(Z, t)
        norms = self.block_norms(S)
        return S * self.per_column(np.maximum(norms - t * self.w, 0) * reciprocal(norms))[..., None, :]

    def subgradient(self, C: np.ndarray, ridge: np.ndarray) -> np.ndarray:
        """The subgradient of Ω at C that is zero wherever C is zero."""
        of_blocks = self.per_column(self.w * reciprocal(self.block_norms(C))) + ridge[:, None] * self.rho
        return C * (of_blocks[:, None] + (self.tau * reciprocal(self.moduli(C)) if self.has_l1 else 0))

    def gauges(self, Z: np.ndarray, near: float = 1.0) -> np.ndarray:
        """For each group and block, the least t with Z_b ∈ t·∂Ω(0). A zero block is optimal if its gauge is at most 1.

        Without an ℓ1 term the gauge is ‖Z_b‖/w. In general it is the root of ‖(|Z_b| − tτ)₊‖ − tw, which is estimated
        by one step from t = `near` along the least slope. The estimate is on the same side of `near` as the root, and
        above `near` it is an upper bound. A block with no slope gets `near`.

        With L, Z has one entry per cell, and the correlations are `synthesise(Z)`.
        """
        if self.L is not None:
            return np.abs(Z).reshape(*Z.shape[:2], len(self.w), -1).max(axis=(1, 3))
        if not self.has_l1 and self.least_slope:
            return self.block_norms(self.soft_threshold(Z, 0.0)) / self.w
        beyond = (Z if self.nonnegative else self.moduli(Z)) - near * self.tau
        norms = self.block_norms(np.maximum(beyond, 0) if self.parts == 1 else self.soft_threshold(Z, near))
        shortfalls = np.minimum(self.by_block(np.maximum, beyond.max(axis=-2)), 0)
        return near + (norms + shortfalls - near * self.w) * reciprocal(self.slopes)

    def lam_max(self, Z: np.ndarray, at_least: float) -> float:
        """The largest gauge among the blocks with a slope, to full precision, or `at_least` if that is larger."""
        if not self.has_l1:
            return float(self.gauges(Z, 0.0).max(initial=at_least))
        slopes = self.per_column(self.w) + self.tau
        ratios = self.soft_threshold(Z, 0.0) * reciprocal(slopes)
        low, high = self.moduli(ratios).max(initial=at_least), self.block_norms(ratios).max(initial=0)
        Z = Z * (slopes > 0)
        for _ in range(BISECTIONS):
            middle = np.sqrt(low) * np.sqrt(high)
            if not low < middle < high:
                break
            is_above = (self.block_norms(self.soft_threshold(Z, middle)) > middle * self.w).any(axis=1)
            low, high, Z = (middle, high, Z[is_above]) if is_above.any() else (low, middle, Z)
        return float(low if high <= low or low == at_least else high)

    def soft_threshold(self, V: np.ndarray, t: float) -> np.ndarray:
        """Each entry shrunk by tτ, and clipped at 0 under C ≥ 0."""
        if self.nonnegative:
            return np.maximum(V - t * self.tau if self.has_l1 else V, 0)
        if not self.has_l1:
            return V
        if self.parts == 1:
            return V - np.clip(V, -t * self.tau, t * self.tau)
        moduli = self.moduli(V)
        return V * (np.maximum(moduli - t * self.tau, 0) * reciprocal(moduli))

    def moduli(self, C: np.ndarray) -> np.ndarray:
        """The modulus of each entry. A complex entry has it in both of its columns."""
        return np.abs(C) if self.parts == 1 else np.repeat(np.hypot(C[..., ::2], C[..., 1::2]), 2, axis=-1)

    def block_norms(self, C: np.ndarray) -> np.ndarray:
        """‖C_b‖ for each group and block."""
        if self._common_size > 1 and C.shape[-2] == 1:  # This is twice as quick for many blocks.
            blocks = C.reshape(*C.shape[:-1], -1, self._common_size)
            return np.sqrt(np.einsum("...sbk,...sbk->...b", blocks, blocks))
        return np.sqrt(self.by_block(np.add, _column_squares(C)))

    def by_block(self, operation: np.ufunc, columns: np.ndarray) -> np.ndarray:
        """Reduce the last axis over each block. Blocks of one column skip `reduceat`, which is slow for them."""
        return columns if len(self.w) == len(self.tau) else operation.reduceat(columns, self.starts[:-1], axis=-1)

    def per_column(self, blocks: np.ndarray) -> np.ndarray:
        """Repeat each block's value for each of its columns."""
        return blocks if len(self.w) == len(self.tau) else blocks.repeat(self.sizes, axis=-1)

    def analyse(self, C: np.ndarray) -> np.ndarray:
        """The cells CLᵀ, along the last axis."""
        return C if self.L is None else blockwise(C, self.L.mT)

    def synthesise(self, Z: np.ndarray) -> np.ndarray:
        """ZL, along the last axis."""
        return Z if self.L is None else blockwise(Z, self.L)


def _column_squares(C: np.ndarray) -> np.ndarray:
    return np.square(C[..., 0, :]) if C.shape[-2] == 1 else np.einsum("...sm,...sm->...m", C, C)
