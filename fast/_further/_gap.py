"""The duality gap with the further terms. With the weights in A and X, and the free atoms projected out, it is between

    minimise Ω(C) + f(X − CAᵀ),    f(R) = ‖R‖²/2λ,  or R = 0,  or ‖R‖ ≤ ε,
    maximise ⟨X, Θ⟩ − (λ/2)‖Θ‖² − ε‖Θ‖ − Ω*(ΘA).

Each signal may have an A of its own. λ is 0 unless penalised.
"""

from typing import Protocol

import numpy as np

from bgsc._precision import DOUBLE
from bgsc.fast._further._penalty import Penalty
from bgsc.fast._linalg._arrays import inner, per_group, reciprocal
from bgsc.fast._linalg._nnls import ROUNDING_UNITS, nnls


class Fit(Protocol):
    """The data of some groups of one size."""

    @property
    def X(self) -> np.ndarray:
        """Groups × signals × rows."""

    @property
    def eps(self) -> np.ndarray:
        """Zero unless bounded."""

    def correlations(self, Theta: np.ndarray) -> np.ndarray:
        """ΘA."""

    def atoms(self, group: int, signal: int, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Some columns of one signal's A, and their norms before the free atoms were projected out."""


def dual_bound(
    penalty: Penalty, fit: Fit, lam: float, Theta: np.ndarray, Z: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A feasible dual point near Θ for each group, and its value. Z is ΘA."""
    if penalty.costless.any():
        Theta = _in_polar_cone(fit, Theta, Z, np.flatnonzero(penalty.costless))
        Z = fit.correlations(Theta)
    return scaled_dual_bound(penalty, fit.X, fit.eps, lam, Theta, Z)


def scaled_dual_bound(
    penalty: Penalty, X: np.ndarray, eps: np.ndarray | float, lam: float, Theta: np.ndarray, Z: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The same, by scaling alone, for a Θ that the costless atoms allow already."""
    along, squared_norm = inner(X, Theta), inner(Theta, Theta)
    linear = along - eps * np.sqrt(squared_norm)
    excess = penalty.excess(Z)
    gauges = penalty.gauges(excess)

    def value(alpha: np.ndarray) -> np.ndarray:
        dual = alpha * linear - lam * alpha**2 * squared_norm / 2
        if not penalty.rho.any():
            return dual
        own_excess = excess if (alpha == 1).all() else penalty.excess(Z * per_group(alpha))
        return dual - own_excess @ reciprocal(2 * penalty.rho)

    # A ridge allows any Z, but a slight one at so high a price that it is better to scale Θ for its block too.
    has_ridge = penalty.rho[penalty.starts[:-1]] > 0
    alpha = 1 / gauges[:, ~has_ridge].max(axis=1, initial=1)
    dual = value(alpha)
    if has_ridge.any():
        smaller = 1 / gauges.max(axis=1)
        other = value(smaller)
        alpha, dual = np.where(other > dual, smaller, alpha), np.maximum(other, dual)
    return Theta * per_group(alpha * (dual > 0)), np.maximum(dual, 0)


def _in_polar_cone(fit: Fit, Theta: np.ndarray, Z: np.ndarray, costless: np.ndarray) -> np.ndarray:
    """The nearest Θ with ΘA ≤ 0, up to rounding, on the atoms that cost nothing. No multiple of Θ need have that."""
    Theta = Theta.copy()
    for group, signal in np.argwhere((Z[..., costless] > 0).any(axis=2)):
        A, norms = fit.atoms(group, signal, costless)
        theta = Theta[group, signal]
        if (theta @ A > ROUNDING_UNITS * DOUBLE * np.linalg.norm(theta) * norms).any():
            Theta[group, signal] = nnls(A, theta, norms)[1]
    return Theta
