"""The penalty Σ_b w_b‖C_b‖₂ + Σ_j τ_j‖c_j‖₁ + ½Σ_b ρ_b‖C_b‖², over consecutive blocks. Arrays are signals × atoms."""

from typing import NamedTuple

import numpy as np

from bgsc._precision import DOUBLE
from bgsc.fast._linalg._arrays import reciprocal

MAX_NEWTON_STEPS = 100


class BlockPenalty(NamedTuple):
    starts: np.ndarray
    weights: np.ndarray
    l1: np.ndarray
    ridge: np.ndarray
    nonnegative: bool

    def take(self, blocks: np.ndarray) -> tuple["BlockPenalty", np.ndarray]:
        """The penalty of some blocks, and their atoms."""
        sizes = self.starts[blocks + 1] - self.starts[blocks]
        starts = np.append(0, np.cumsum(sizes))
        atoms = np.arange(starts[-1]) + np.repeat(self.starts[blocks] - starts[:-1], sizes)
        return BlockPenalty(starts, self.weights[blocks], self.l1[atoms], self.ridge[blocks], self.nonnegative), atoms

    def times(self, lam: float) -> "BlockPenalty":
        return self._replace(weights=lam * self.weights, l1=lam * self.l1, ridge=lam * self.ridge)

    def per_atom(self, values: np.ndarray) -> np.ndarray:
        return np.repeat(values, np.diff(self.starts))

    def sums(self, values: np.ndarray) -> np.ndarray:
        by_atom = values.sum(axis=0) if len(values) > 1 else values[0]
        return by_atom if len(by_atom) == len(self.weights) else np.add.reduceat(by_atom, self.starts[:-1])

    def free_atoms(self) -> np.ndarray:
        return self.per_atom((self.weights == 0) & (self.ridge == 0)) & (self.l1 == 0)

    def value(self, C: np.ndarray) -> float:
        sizes = np.abs(C)
        squares = self.sums(sizes**2)
        return self.weights @ np.sqrt(squares) + (sizes @ self.l1).sum() + self.ridge @ squares / 2

    def _sizes(self, Z: np.ndarray) -> np.ndarray:
        return np.maximum(Z, 0) if self.nonnegative else np.abs(Z)

    def excess(self, Z: np.ndarray) -> np.ndarray:
        """‖(|Z| − τ)₊‖ − w, for each block."""
        return np.sqrt(self.sums(np.maximum(self._sizes(Z) - self.l1, 0) ** 2)) - self.weights

    def conjugate(self, Z: np.ndarray) -> float:
        """Of the blocks with a ridge."""
        return np.maximum(self.excess(Z), 0) ** 2 @ reciprocal(self.ridge) / 2

    def gauges(self, Z: np.ndarray) -> np.ndarray:
        """Each block's least α with ‖(|Z| − ατ)₊‖ ≤ αw."""
        sizes = self._sizes(Z)
        alpha = np.zeros(len(self.weights))
        for _ in range(MAX_NEWTON_STEPS):
            S = np.maximum(sizes - self.per_atom(alpha) * self.l1, 0)
            norms = np.sqrt(self.sums(S**2))
            slope = self.sums(S * self.l1) * reciprocal(norms) + self.weights
            step = (norms - alpha * self.weights) * reciprocal(slope)
            alpha += step
            if not self.l1.any() or (step <= 4 * DOUBLE * alpha).all():
                break
        return np.where((slope == 0) & (norms > 0), np.inf, alpha)
