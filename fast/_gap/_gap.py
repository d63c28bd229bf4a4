"""The duality gap of the standard form (`_model/_standard.py`), with every term. The dual is

    maximise ⟨X, Θ⟩ − (μ/2)‖Θ‖² − ε‖Θ‖ − Ω*(ΘA).

Without a ridge, the conjugate Ω* is 0 if every block's gauge (`Penalty.gauges`) is at most 1, and infinite otherwise.
So Θ is made feasible by scaling it down until that holds.
"""

from typing import NamedTuple

import numpy as np

from bgsc._arguments._precision import DOUBLE
from bgsc.fast._gap._repair import nearest_feasible
from bgsc.fast._linalg._arrays import frobenius, inner, per_group, reciprocal
from bgsc.fast._model._dictionary import Dictionary
from bgsc.fast._model._standard import Standard

RESIDUAL_HEADROOM = 100  # The rounding errors of a residual must be this many times smaller than `tol`.
ROUNDING_UNITS = 4  # A residual may be wrong by this many times DOUBLE, relative to the size of its terms.
MAX_DUAL_NORM = 1e100  # A larger R/μ is scaled down first, so that its square does not overflow.
TINY = 1e-300  # stands in for an objective of zero


class Measured(NamedTuple):
    """Coefficients and a dual point for each group, and how good they are."""

    C: np.ndarray
    R: np.ndarray
    primal: np.ndarray  # the objective at C
    upper: np.ndarray  # an upper bound on both `primal` and the objective at a feasible point near C
    violation: np.ndarray  # by how much the residual exceeds ε
    Theta: np.ndarray  # dual feasible
    dual: np.ndarray  # the dual's value at Θ
    gap: np.ndarray  # relative
    correlations: np.ndarray  # ΘA, before Θ was made feasible


def is_small_lam(mu: np.ndarray | float, tol: float) -> bool:
    """Whether R/μ is too inaccurate a dual point for `tol`. Rounding C alone moves its correlations by DOUBLE/μ."""
    return bool(np.count_nonzero(mu * tol < RESIDUAL_HEADROOM * DOUBLE))


def relative_gap(primal: np.ndarray, upper: np.ndarray, violation: np.ndarray, dual: np.ndarray) -> np.ndarray:
    """The relative width of an interval that holds the optimum and the objective, or `violation` if that is larger."""
    highest = np.maximum(upper, dual)
    return np.maximum((highest - np.minimum(primal, dual)) / (highest + TINY), violation)


def measure(
    standard: Standard,
    C: np.ndarray,
    Theta: np.ndarray | None = None,
    cells: np.ndarray | None = None,
    *,
    R: np.ndarray | None = None,
    counts_rounding: bool = False,
) -> Measured:
    """The gap between C and the dual point Θ, once Θ is made feasible. R is the residual of C, if that is known.

    In the penalised form, Θ is R/μ by default. If the penalty has an L, `cells` is a guess at the Z with ZL = ΘA. With
    `counts_rounding`, the upper bound includes the effect of the residual's rounding errors.
    """
    penalty, dictionary, fit = standard
    R = standard.residual(C) if R is None else R
    misfit = frobenius(R)
    upper = primal = standard.cost(C)
    if fit.penalised:
        upper = primal = primal + misfit * misfit / (2 * fit.mu)
        violation = np.zeros(len(C))
    else:  # A slightly infeasible C can be far below the optimum, so the nearest feasible point is measured too.
        upper = np.maximum(primal, standard.cost(nearest_feasible(standard, C, R)))
        violation = np.maximum(misfit - fit.eps, 0)

    is_residual = Theta is None
    if Theta is None:
        Theta = R / per_group(np.maximum(fit.mu, misfit / MAX_DUAL_NORM)) if fit.penalised else np.zeros(R.shape)
    if counts_rounding:
        upper = upper + _rounding(standard, C, Theta)
    Z = correlations = dictionary.correlations(Theta)
    if penalty.unpenalised.size:
        Theta = dictionary.feasible_for_unpenalised(penalty, Theta, C)
        Z = dictionary.correlations(Theta)
    if penalty.L is not None:
        Z = penalty.analyse(Z) if cells is None else cells + penalty.analyse(Z - penalty.synthesise(cells))
    alpha, dual = _best_multiple(standard, Theta, Z, may_grow=not (is_residual or penalty.has_l1))
    gap = relative_gap(primal, upper, violation, dual)
    return Measured(C, R, primal, upper, violation, Theta * per_group(alpha), dual, gap, correlations)


def _rounding(standard: Standard, C: np.ndarray, Theta: np.ndarray) -> np.ndarray:
    """How much the residual's rounding errors may change the objective. Θ is the optimum's derivative in X.

    This matters when some coefficients have a tiny penalty, and so can be huge.
    """
    _, dictionary, fit = standard
    if dictionary.has_orthogonal_rows:
        errors = DOUBLE * (np.abs(fit.X) + Dictionary(np.abs(dictionary.A)).image(np.abs(C)))
        return inner(np.abs(Theta), errors)
    error = ROUNDING_UNITS * DOUBLE * (frobenius(fit.X) + np.linalg.norm(np.abs(C) @ dictionary.norms(), axis=1))
    return error * (frobenius(Theta) + error / fit.mu)


def _best_multiple(standard: Standard, Theta: np.ndarray, Z: np.ndarray, may_grow: bool) -> tuple[np.ndarray, ...]:
    """The α that makes αΘ feasible, and the dual's value at αΘ. Z is the correlations ΘA.

    α is at most 1 unless Θ `may_grow`, which helps with an interior point's Θ, as that is strictly inside its limits.
    """
    penalty, _, fit = standard
    squared_norm = inner(Theta, Theta)
    slope = inner(fit.X, Theta) if fit.penalised else inner(fit.X, Theta) - fit.eps * np.sqrt(squared_norm)
    curvature = fit.mu * squared_norm
    gauges = penalty.gauges(Z)
    least_divisor = np.maximum(curvature * reciprocal(slope), DOUBLE) if may_grow else 1
    alpha = (slope > 0) / np.maximum(gauges.max(axis=1), least_divisor)
    dual = alpha * (slope - alpha * curvature / 2)
    if not penalty.has_ridge:
        return alpha, dual

    def conjugate(alpha: np.ndarray, rho: np.ndarray) -> np.ndarray:
        """Ω*(αZ), on the columns where this ρ is not zero."""
        if not rho.any():
            return np.zeros(len(alpha))
        E = penalty.beyond_subdifferential(Z * per_group(alpha))
        with np.errstate(over="ignore"):
            return np.einsum("gsm,gsm->gm", E, E) @ reciprocal(2 * rho) / fit.ridge

    # With a ridge any Z is feasible, and Ω*(Z) is subtracted. That beats scaling Θ down for such a block, unless the
    # ridge is tiny. So both are tried.
    dual -= conjugate(alpha, penalty.rho * penalty.per_column(penalty.slopes == 0))
    larger = 1 / gauges[:, penalty.rho[penalty.starts[:-1]] == 0].max(axis=1, initial=1)
    other = larger * (slope - larger * curvature / 2) - conjugate(larger, penalty.rho)
    alpha, dual = np.where(other > dual, larger, alpha), np.maximum(other, dual)
    return alpha * (dual > 0), np.maximum(dual, 0)
