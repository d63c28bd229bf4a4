"""The penalty of the standard form,  Ω(C) = Σ_cells ‖(CLᵀ)_cell‖₂.  Arrays are groups × signals × columns.

At p = 2 a cell is a block across the group's signals, and at p = 1 it is one entry. L is the identity, except for the
reconstructed penalty at p = 1, where it holds an orthonormal basis of each block. Presolve has absorbed the weights.

The conjugate Ω*(Q) is 0 if Q = ZL for some Z with `dual_norm(Z)` ≤ 1, and infinite otherwise. The proximal operator
runs compiled: it is `_soft_threshold_factors` in `_kernels/_splitting.py`, and `_shrink_N` in `_kernels/_sweep.py`.
"""

from dataclasses import dataclass

import numpy as np

from bgsc.fast._linalg._arrays import blockwise


@dataclass(frozen=True, eq=False)
class Penalty:
    starts: np.ndarray  # block b is columns starts[b] to starts[b + 1]
    entrywise: bool  # whether a cell is one entry
    L: np.ndarray | None = None  # blocks × n × width

    @classmethod
    def of(cls, sizes: np.ndarray, p: float, L: np.ndarray | None = None) -> "Penalty":
        """For consecutive blocks of these sizes."""
        return cls(np.append(0, np.cumsum(sizes)), p == 1, L)

    def value(self, C: np.ndarray) -> np.ndarray:
        """Ω(C) for each group."""
        return self.cell_norms(self.analyse(C)).sum(axis=1)

    def dual_norm(self, Z: np.ndarray) -> np.ndarray:
        """The largest norm of a cell, for each group."""
        return self.cell_norms(Z).max(axis=1)

    def cell_norms(self, Z: np.ndarray) -> np.ndarray:
        """The norm of each cell, one row per group."""
        if self.entrywise:
            return np.abs(Z).reshape(len(Z), -1)
        return np.sqrt(np.add.reduceat(np.einsum("gsm,gsm->gm", Z, Z), self.starts[:-1], axis=1))

    def per_cell(self, values: np.ndarray) -> np.ndarray:
        """One value per cell, as from `cell_norms`, shaped to multiply groups × signals × columns."""
        if self.entrywise:
            return values.reshape(len(values), -1, self.starts[-1])
        return np.repeat(values, np.diff(self.starts), axis=1)[:, None]

    def cell_starts(self, s: int) -> np.ndarray:
        """Where each cell starts, for a kernel. It sees an entrywise group of s signals as one long signal."""
        return np.arange(s * self.starts[-1] + 1) if self.entrywise else self.starts

    def analyse(self, C: np.ndarray) -> np.ndarray:
        """CLᵀ, along the last axis."""
        return C if self.L is None else blockwise(C, self.L.mT)

    def synthesise(self, Z: np.ndarray) -> np.ndarray:
        """ZL, along the last axis."""
        return Z if self.L is None else blockwise(Z, self.L)
