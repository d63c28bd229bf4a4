"""What an adapter is given: one group of signals, and the blocks that it may use."""

from dataclasses import dataclass

import numpy as np

Fit = tuple[np.ndarray, np.ndarray | float]  # the coefficients, with a row for each atom, and the intercept


class Declined(Exception):
    """The library has no way to state this problem."""


def require(is_possible: bool) -> None:
    if not is_possible:
        raise Declined


@dataclass(frozen=True)
class Regression:
    """A `bgsc.Problem` with one group. λ is 0 in the bounded form. `lams` are those of a path, or λ alone."""

    D: np.ndarray
    X: np.ndarray
    blocks: np.ndarray
    weights: np.ndarray
    l1: np.ndarray
    ridge: np.ndarray
    fit_weights: np.ndarray
    offset: np.ndarray
    lam: float
    lams: np.ndarray
    max_residual: float
    intercept: bool
    nonnegative: bool
    loss: str

    @property
    def y(self) -> np.ndarray:
        """X, as a vector if it is one signal."""
        return self.X[:, 0] if self.X.shape[1] == 1 else self.X

    @property
    def row_weights(self) -> np.ndarray:
        require(bool((self.fit_weights == self.fit_weights[:, :1]).all()))
        return self.fit_weights[:, 0].copy()

    @property
    def total(self) -> float:
        """The sum of the rows' weights, by which most libraries divide their loss."""
        return float(self.row_weights.sum())

    @property
    def alpha(self) -> float:
        """λ for such a loss."""
        return self.lam / self.total

    @property
    def members(self) -> list[np.ndarray]:
        """The atoms of each block."""
        return np.split(np.argsort(self.blocks, kind="stable"), np.cumsum(np.bincount(self.blocks))[:-1])

    @property
    def mixing(self) -> float:
        """The a of an elastic net a·w‖c‖ + ½(1 − a)·w‖c‖², whose λ is then ours over a."""
        ratios = self.ridge[self.weights > 0] / self.weights[self.weights > 0]
        ratio = ratios.max(initial=0)
        require(np.allclose(self.ridge, ratio * self.weights, rtol=1e-14, atol=0))
        return 1 / (1 + ratio)

    @property
    def has_labels(self) -> bool:
        """Whether X has both 0 and 1, and nothing else."""
        return set(self.X.ravel()) == {0, 1}
