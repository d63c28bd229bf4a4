"""The algebra of a product of second-order cones {(t, u): ‖u‖ ≤ t}, for the interior-point method.

A point is one flat vector: the heads t of all the cones, and then all their tails u.
"""

from typing import NamedTuple

import numpy as np


class Scaling(NamedTuple):
    """Nesterov and Todd's scaling of a pair x, y: W = β·rotate(w, ·), for which Wy = W⁻¹x."""

    beta: np.ndarray
    w: np.ndarray
    point: np.ndarray  # Wy


class Cones:
    def __init__(self, owner: np.ndarray, count: int) -> None:
        """`owner` gives the cone of each tail entry. A cone with no tail is the ray t ≥ 0."""
        self.count = count
        self.owner = np.concatenate([np.arange(self.count), owner])
        self.sign = np.where(np.arange(len(self.owner)) < self.count, 1.0, -1.0)
        self.identity = (1 + self.sign) / 2

    def sums(self, x: np.ndarray) -> np.ndarray:
        return np.bincount(self.owner, x, self.count)

    def tail_norms(self, x: np.ndarray) -> np.ndarray:
        return np.sqrt(self.sums(x * x * (1 - self.identity)))

    def det(self, x: np.ndarray) -> np.ndarray:
        """t² − ‖u‖², which is positive inside the cone."""
        heads = x[: self.count]
        tails = self.tail_norms(x)
        return (heads - tails) * (heads + tails)

    def product(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """The Jordan product x∘y."""
        result = x[self.owner] * y + y[self.owner] * x
        result[: self.count] = self.sums(x * y)
        return result

    def divide(self, y: np.ndarray, x: np.ndarray) -> np.ndarray:
        """The z with x∘z = y."""
        heads = self.sums(self.sign * x * y) / self.det(x)
        result = (y - heads[self.owner] * x) / x[self.owner]
        result[: self.count] = heads
        return result

    def rotate(self, w: np.ndarray, x: np.ndarray) -> np.ndarray:
        """Apply to x the hyperbolic rotation that takes the identity to w, where det w = 1."""
        heads = self.sums(w * x)
        result = x + w * ((heads + x[: self.count]) / (1 + w[: self.count]))[self.owner]
        result[: self.count] = heads
        return result

    def nt_scaling(self, x: np.ndarray, y: np.ndarray) -> Scaling:
        x_size, y_size = np.sqrt(self.det(x)), np.sqrt(self.det(y))
        unit_x, unit_y = x / x_size[self.owner], y / y_size[self.owner]
        w = (unit_x + self.sign * unit_y) / np.sqrt(2 + 2 * self.sums(unit_x * unit_y))[self.owner]
        beta = np.sqrt(x_size / y_size)[self.owner]
        return Scaling(beta, w, beta * self.rotate(w, y))

    def scale(self, scaling: Scaling, y: np.ndarray) -> np.ndarray:
        """Wy."""
        return scaling.beta * self.rotate(scaling.w, y)

    def unscale(self, scaling: Scaling, x: np.ndarray) -> np.ndarray:
        """W⁻¹x."""
        return self.rotate(self.sign * scaling.w, x) / scaling.beta

    def max_step(self, x: np.ndarray, direction: np.ndarray) -> float:
        """How far x can move along the direction and stay inside."""
        size = np.sqrt(self.det(x))[self.owner]
        scaled = self.rotate(self.sign * x / size, direction / size)
        return 1 / max((self.tail_norms(scaled) - scaled[: self.count]).max(), 1e-300)
