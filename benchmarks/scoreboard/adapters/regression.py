"""What an adapter is given: one group of signals, and the blocks that it may use."""

from dataclasses import dataclass

import numpy as np

Fit = tuple[np.ndarray, np.ndarray | float]  # the coefficients, with a row for each atom, and the intercept


@dataclass(frozen=True)
class Regression:
    """Minimise ½‖X − DC − 1μᵀ‖² + λ Σ_b w_b ‖C_b‖, or the penalty within `max_residual` if λ is 0."""

    D: np.ndarray
    X: np.ndarray
    blocks: np.ndarray
    weights: np.ndarray
    lam: float
    max_residual: float
    intercept: bool
    nonnegative: bool

    @property
    def y(self) -> np.ndarray:
        """X, as a vector if it is one signal."""
        return self.X[:, 0] if self.X.shape[1] == 1 else self.X

    @property
    def alpha(self) -> float:
        """λ for a loss that is divided by the number of rows."""
        return self.lam / len(self.D)

    @property
    def members(self) -> list[np.ndarray]:
        """The atoms of each block."""
        return [np.flatnonzero(self.blocks == block) for block in range(len(self.weights))]

    @property
    def coefficient_scale(self) -> float:
        """The unit of C, for a tolerance that is absolute."""
        return float(np.linalg.norm(self.X) / (np.linalg.norm(self.D) or 1)) or 1.0
