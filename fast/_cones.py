"""The algebra of a product of second-order cones {(t, u): ‖u‖ ≤ t}, for the interior-point method.

A point is one flat vector: the heads t of all the cones, and then all their tails u.
"""

import numpy as np


class Cones:
    def __init__(self, owner: np.ndarray) -> None:
        """`owner` gives the cone of each tail entry."""
        self.count = int(owner.max()) + 1
        self.owner = np.concatenate([np.arange(self.count), owner])
        self.sign = np.where(np.arange(len(self.owner)) < self.count, 1.0, -1.0)
        self.identity = (1 + self.sign) / 2

    def sums(self, x: np.ndarray) -> np.ndarray:
        return np.bincount(self.owner, x, self.count)

    def tail_norms(self, x: np.ndarray) -> np.ndarray:
        return np.sqrt(self.sums(x * x * (1 - self.identity)))

    def det(self, x: np.ndarray) -> np.ndarray:
        """t² − ‖u‖², which is positive inside the cone."""
        heads, tails = x[: self.count], self.tail_norms(x)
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

    def boost(self, w: np.ndarray, x: np.ndarray) -> np.ndarray:
        """Apply to x the hyperbolic rotation that takes the identity to w, where det w = 1."""
        heads = self.sums(w * x)
        result = x + w * ((heads + x[: self.count]) / (1 + w[: self.count]))[self.owner]
        result[: self.count] = heads
        return result

    def scaling(self, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Nesterov and Todd's β and w, for which W = β·boost(w, ·) has Wy = W⁻¹x."""
        x_size, y_size = np.sqrt(self.det(x)), np.sqrt(self.det(y))
        x, y = x / x_size[self.owner], y / y_size[self.owner]
        w = (x + self.sign * y) / np.sqrt(2 + 2 * self.sums(x * y))[self.owner]
        return np.sqrt(x_size / y_size)[self.owner], w

    def reach(self, x: np.ndarray, direction: np.ndarray) -> float:
        """How far x can move along the direction and stay inside."""
        size = np.sqrt(self.det(x))[self.owner]
        seen = self.boost(self.sign * x / size, direction / size)
        return 1 / max((self.tail_norms(seen) - seen[: self.count]).max(), 1e-300)
