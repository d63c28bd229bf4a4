"""The losses other than squares, for one group. Arrays are signals × rows.

Each is Σ W·KL(x, m) over some outcomes x and their means m at η, where KL(x, m) = x·log(x/m) − x + m. The dual point
Θ stands for the means X − Θ/W, and its Fenchel–Young gap at η is the same sum with those in place of x.
"""

import numpy as np
from scipy.special import expit, log_expit, log_softmax

LEAST_MEAN = 1e-300


class Poisson:
    """A loss gives its outcomes, the logarithms of their means, and its first two derivatives in η."""

    def __init__(self, X: np.ndarray, W: np.ndarray) -> None:
        self.X, self.W = X, W
        self.observed = self.outcomes(0.0)
        self._logs = np.log(np.maximum(self.observed, LEAST_MEAN))

    def outcomes(self, residual: np.ndarray | float) -> np.ndarray:
        """Those of X − residual."""
        return self.X - residual

    def log_means(self, eta: np.ndarray) -> np.ndarray:
        return eta

    def residual_and_curvature(self, eta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """X − M, and the derivative of M."""
        M = np.exp(eta)
        return self.X - M, M

    def value(self, log_means: np.ndarray, outcomes: np.ndarray | None = None) -> float:
        """Written as x·(e^δ − 1 − δ), with δ = log(m/x), so that large counts do not cancel."""
        x = np.maximum(self.observed if outcomes is None else outcomes, LEAST_MEAN)
        delta = log_means - (self._logs if outcomes is None else np.log(x))
        rise = np.where(delta < 1, x * np.expm1(np.minimum(delta, 1)), np.exp(log_means) - x)
        return float((self.W * (rise - x * delta)).sum())

    def outside_domain(self, residual: np.ndarray) -> np.ndarray:
        """By how much each entry of X − residual is no mean."""
        return np.maximum(-self.outcomes(residual), 0)


class Logistic(Poisson):
    def outcomes(self, residual: np.ndarray | float) -> np.ndarray:
        return np.array([self.X - residual, (1 - self.X) + residual])

    def log_means(self, eta: np.ndarray) -> np.ndarray:
        of_likelier = log_expit(np.abs(eta))
        return np.array([of_likelier + np.minimum(eta, 0), of_likelier - np.maximum(eta, 0)])

    def residual_and_curvature(self, eta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        M, complement = expit(eta), expit(-eta)
        return self.X * complement - (1 - self.X) * M, M * complement


class Multinomial(Poisson):
    """Its Hessian in a row is diag(M) − MMᵀ, and the curvature that it gives is that M."""

    def log_means(self, eta: np.ndarray) -> np.ndarray:
        return log_softmax(eta, axis=0)

    def residual_and_curvature(self, eta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        M = np.exp(self.log_means(eta)) * self.X.sum(axis=0)
        residual = self.X - M
        residual[M.argmax(axis=0), np.arange(M.shape[1])] -= residual.sum(axis=0)  # That one has lost the most digits.
        return residual, M

    def outside_domain(self, residual: np.ndarray) -> np.ndarray:
        return super().outside_domain(residual) + np.abs(residual.sum(axis=0)) / len(residual)


LOSSES = {"logistic": Logistic, "multinomial": Multinomial, "poisson": Poisson}
Loss = Poisson
