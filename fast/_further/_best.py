"""The best point so far for each group, in orthogonal rows. The methods propose points, and the gap ranks them."""

import numpy as np

from bgsc.fast._further._gap import dual_bound
from bgsc.fast._further._patterns import Rotated
from bgsc.fast._further._penalty import Penalty
from bgsc.fast._gap import Limits
from bgsc.fast._linalg._arrays import frobenius, inner, per_group, reciprocal
from bgsc.fast._standard import ridge_for_bound


class Best:
    """The best coefficients and the best dual point are kept apart, as they may come from different iterates."""

    def __init__(self, penalty: Penalty, fit: Rotated, lam: float, limits: Limits, iterations: np.ndarray) -> None:
        """`iterations` have been spent already."""
        count, s, _ = fit.X.shape
        self.penalty = penalty
        self.fit = fit
        self.lam = lam
        self.limits = limits
        self.iterations = iterations.copy()
        self.C = np.zeros((count, s, len(penalty.tau)))
        self.Theta = np.zeros(fit.X.shape)
        self.dual = np.zeros(count)
        self.primal = self._primal(fit, self.C)

    @property
    def gap(self) -> np.ndarray:
        return self._gap(self.primal, slice(None))

    def unfinished(self) -> np.ndarray:
        """Which groups still want work."""
        return (self.gap > self.limits.tol) & (self.iterations < self.limits.max_iter) & (not self.limits.stop)

    def restart(self, groups: np.ndarray, X: np.ndarray, eps: np.ndarray) -> None:
        """Give these groups other data, and forget their points."""
        self.fit.X[groups], self.fit.eps[groups] = X, eps
        self.C[groups] = self.Theta[groups] = self.dual[groups] = 0
        self.primal[:, groups] = self._primal(self.fit.take(groups), self.C[groups])

    def update_dual(self, groups: np.ndarray, Theta: np.ndarray) -> None:
        fit = self.fit.take(groups)
        Theta, dual = dual_bound(self.penalty, fit, self.lam, Theta, fit.correlations(Theta))
        better = dual > self.dual[groups]
        self.Theta[groups[better]] = Theta[better]
        self.dual[groups[better]] = dual[better]

    def update_primal(self, groups: np.ndarray, C: np.ndarray) -> None:
        primal = self._primal(self.fit.take(groups), C)
        better = self._gap(primal, groups) < self.gap[groups]
        self.C[groups[better]] = C[better]
        self.primal[:, groups[better]] = primal[:, better]

    def _primal(self, fit: Rotated, C: np.ndarray) -> np.ndarray:
        """The objective, the larger of that and the nearest point's that fits, and the relative violation."""
        R = fit.X - fit.image(C)
        value = self.penalty.value(C)
        if self.lam:
            value += inner(R, R) / (2 * self.lam)
            return np.array([value, value, np.zeros(len(C))])
        repaired = C + fit.correlations(shortest_step(fit, R))
        violation = (frobenius(R) - fit.eps) * reciprocal(frobenius(fit.X))
        return np.array([value, np.maximum(value, self.penalty.value(repaired)), violation])

    def _gap(self, primal: np.ndarray, groups: np.ndarray | slice) -> np.ndarray:
        """Nearly feasible is not enough: the nearest point that fits has to be as good."""
        value, upper, violation = primal
        dual = self.dual[groups]
        constant = self.fit.outside[groups] / (2 * self.lam) if self.lam else 0
        excess = np.maximum(upper - dual, dual - value)
        return np.maximum(excess * reciprocal(np.maximum(upper, dual) + constant), violation)


def shortest_step(fit: Rotated, R: np.ndarray) -> np.ndarray:
    """The V for which VA is the shortest step that brings the residual R within ε."""
    e = fit.e
    rows = R if len(e) == 1 else R.reshape(1, 1, -1)
    return R * reciprocal(e + per_group(ridge_for_bound(rows, e.ravel(), fit.eps)))
