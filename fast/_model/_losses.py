"""The logistic, Poisson and multinomial losses, for one group. Arrays are signals × rows.

Each loss is Σ W·KL(x, m), where KL(x, m) = x·log(x/m) − x + m. The outcomes x come from X, and their means m from the
linear predictor η. For the logistic loss, each entry has two outcomes: X and 1 − X.

A dual point Θ corresponds to the means X − Θ/W. The loss's part of the duality gap (the Fenchel–Young gap) is the same
sum, with those in place of X.
"""

import numpy as np
from scipy.special import expit, log_expit, log_softmax

from bgsc._arguments._precision import DOUBLE

LEAST_MEAN = 1e-300  # replaces 0 under a logarithm


class Poisson:
    """The Poisson loss, and the base class of the others, which override the methods that differ."""

    def __init__(self, X: np.ndarray, W: np.ndarray) -> None:
        self.X, self.W = X, W
        self.observed = self.outcomes(0.0)
        self._logs = np.log(np.maximum(self.observed, LEAST_MEAN))

    def outcomes(self, residual: np.ndarray | float) -> np.ndarray:
        """The outcomes x of X − residual."""
        return self.X - residual

    def log_means(self, eta: np.ndarray) -> np.ndarray:
        """log m for each outcome."""
        return eta

    def link(self, means: np.ndarray) -> np.ndarray:
        """The η that has these means."""
        return np.log(means)

    def starting_eta(self) -> np.ndarray:
        """A finite η that fits roughly: its means lie halfway between X and the average of X."""
        average = (self.W * self.X).sum(axis=1, keepdims=True) / self.W.sum(axis=1, keepdims=True)
        return self.link((self.X + average) / 2 + DOUBLE)

    def exact_curvature(self) -> np.ndarray:
        """A bound on the second derivative at an η that fits X exactly."""
        return self.X

    def residual_and_curvature(self, eta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """X − M and dM/dη, where M is the mean of X. They are minus the loss's first derivative, and its second."""
        M = np.exp(eta)
        return self.X - M, M

    def value(self, log_means: np.ndarray, outcomes: np.ndarray | None = None) -> float:
        """Σ W·KL(x, m), for the observed outcomes unless others are given.

        KL is computed as x·(e^δ − 1 − δ), with δ = log(m/x), so that no digits cancel for large counts.
        """
        x = np.maximum(self.observed if outcomes is None else outcomes, LEAST_MEAN)
        delta = log_means - (self._logs if outcomes is None else np.log(x))
        rise = np.where(delta < 1, x * np.expm1(np.minimum(delta, 1)), np.exp(log_means) - x)
        return float((self.W * (rise - x * delta)).sum())

    def outside_domain(self, residual: np.ndarray) -> np.ndarray:
        """How far each entry of X − residual is outside the range of possible means."""
        return np.maximum(-self.outcomes(residual), 0)


class Logistic(Poisson):
    def outcomes(self, residual: np.ndarray | float) -> np.ndarray:
        return np.array([self.X - residual, (1 - self.X) + residual])

    def log_means(self, eta: np.ndarray) -> np.ndarray:
        of_likelier = log_expit(np.abs(eta))
        return np.array([of_likelier + np.minimum(eta, 0), of_likelier - np.maximum(eta, 0)])

    def link(self, means: np.ndarray) -> np.ndarray:
        return np.log(means / (1 - means + 2 * DOUBLE))

    def residual_and_curvature(self, eta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        M, complement = expit(eta), expit(-eta)
        return self.X * complement - (1 - self.X) * M, M * complement


class Multinomial(Poisson):
    """The signals are the classes. The Hessian of one row is diag(M) − MMᵀ, and the curvature returned is M."""

    def log_means(self, eta: np.ndarray) -> np.ndarray:
        return log_softmax(eta, axis=0)

    def residual_and_curvature(self, eta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        M = np.exp(self.log_means(eta)) * self.X.sum(axis=0)
        residual = self.X - M
        # A row's residuals must sum to 0. The likeliest class has lost the most digits, so it takes the correction.
        residual[M.argmax(axis=0), np.arange(M.shape[1])] -= residual.sum(axis=0)
        return residual, M

    def outside_domain(self, residual: np.ndarray) -> np.ndarray:
        return super().outside_domain(residual) + np.abs(residual.sum(axis=0)) / len(residual)


LOSSES = {"logistic": Logistic, "multinomial": Multinomial, "poisson": Poisson}
