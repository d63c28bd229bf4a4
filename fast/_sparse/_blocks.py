"""The penalty of `_further/`, for one group's signals × atoms, real or complex, and for a subset of its blocks."""

from dataclasses import dataclass, replace

import numpy as np

from bgsc.fast._further._penalty import Penalty


def as_real(Z: np.ndarray) -> np.ndarray:
    """As a `Penalty` takes it: a batch of one group. Of a complex entry only the modulus matters to it."""
    return (np.abs(Z) if np.iscomplexobj(Z) else Z)[None]


@dataclass(frozen=True, eq=False)
class BlockPenalty(Penalty):
    parts: int = 1

    def take(self, blocks: np.ndarray) -> tuple["BlockPenalty", np.ndarray]:
        """The penalty of some blocks, and their atoms."""
        sizes = self.starts[blocks + 1] - self.starts[blocks]
        starts = np.concatenate([[0], sizes.cumsum()])
        atoms = np.arange(starts[-1]) + np.repeat(self.starts[blocks] - starts[:-1], sizes)
        return replace(self, starts=starts, w=self.w[blocks], tau=self.tau[atoms], rho=self.rho[atoms]), atoms

    def block_sums(self, columns: np.ndarray) -> np.ndarray:
        """NumPy is slow to add up the lasso's blocks of one."""
        return columns if len(self.w) == len(self.tau) else super().block_sums(columns)

    def blocks_of(self, atoms: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.starts, atoms, side="right") - 1

    def times(self, lam: float) -> "BlockPenalty":
        return replace(self, w=lam * self.w, tau=lam * self.tau, rho=lam * self.rho)

    def at(self, C: np.ndarray) -> float:
        """Ω(C)."""
        return float(self.value(as_real(C))[0])

    def violations(self, Z: np.ndarray, t: float = 1.0) -> np.ndarray:
        """‖(|Z_b| − tτ)₊‖ − tw_b. Where it is positive, zero is not optimal for the block under tΩ."""
        S = self._soft_threshold(as_real(Z), t)[0]
        return np.sqrt(self.block_sums(np.einsum("sm,sm->m", S, S))) - t * self.w

    def free_blocks(self) -> np.ndarray:
        """The blocks that cost nothing. Each is one atom, so the rest of the penalty does not see them."""
        first = self.starts[:-1]
        return (self.w == 0) & (self.tau[first] == 0) & (self.rho[first] == 0)
