"""The bounded form with ε just under ‖X‖, where the optimum fits a tiny part of X and ‖X − DC‖ − ε cancels to nothing.

The methods solve it for a smaller ε, which gives the direction of C. Its length, and the gap, then come from the
surplus ‖X‖² − ε², in formulas that cancel nothing.
"""

import numpy as np

from bgsc._arguments._precision import DOUBLE
from bgsc.fast._gap._gap import RESIDUAL_HEADROOM, measure
from bgsc.fast._linalg._double_double import DoubleDouble, double_double
from bgsc.fast._methods._dual_norm import largest_dual_norm
from bgsc.fast._model._standard import Answer, Standard

MAX_MARGIN = 1e-4  # a wider one would turn the direction of C by more than any tol gains


def widen_margin(standard: Standard, tol: float) -> tuple[Standard, list[int]]:
    """Lower each ε that is too near ‖X‖ = 1 for a gap of `tol` to be measured. Also returns those groups."""
    eps = standard.fit.eps
    margin = min(RESIDUAL_HEADROOM * DOUBLE / tol, MAX_MARGIN)
    is_near = (np.abs(1 - eps) < margin) & (not standard.penalty.unpenalised.size)
    fit = standard.fit._replace(eps=np.where(is_near, 1 - margin, eps))
    return standard._replace(fit=fit), np.flatnonzero(is_near).tolist()


def surplus_of(X: DoubleDouble, bound: float) -> float:
    """‖X‖² − ε², for one group."""
    entries = X.reshape(1, -1)
    return (entries @ entries.mT - double_double(np.array(bound)) * bound).high.item()


def shrink_to_bound(standard: Standard, answer: Answer, g: int, surplus: float) -> None:
    """Replace the answer of group g by the multiple of it that just meets the true bound."""
    if surplus <= 0:
        answer.C[g] = answer.Theta[g] = answer.objective[g] = answer.gap[g] = 0
        return
    penalty, dictionary, fit = group = standard.of_group(g)
    C = answer.C[g : g + 1]
    F = dictionary.image(C)
    along = np.vdot(fit.X, F)
    discriminant = along**2 - surplus * np.vdot(F, F)
    if not (along > 0 and discriminant >= 0):  # The methods found no direction.
        answer.gap[g] = 1
        return
    length = surplus / (along + np.sqrt(discriminant))
    C *= length
    answer.objective[g] = primal = group.cost(C)[0]

    # With R = X − F on the bound, ⟨X, R⟩ − ε‖R‖ = ⟨F, R⟩. So Θ = tR has the value that it has in the exact form for F.
    R = fit.X - length * F
    answer.Theta[g] = Theta = R / (largest_dual_norm(penalty, dictionary.correlations(R), 0.0) or 1)
    dual = np.vdot(length * F, Theta)
    if penalty.has_ridge:
        exact_form = group._replace(fit=fit._replace(X=length * F, eps=np.zeros(1)))
        slope = np.vdot(penalty.subgradient(C, fit.ridge), C) / np.vdot(length * F, R)
        point = measure(exact_form, C, slope * R)
        answer.Theta[g], dual = point.Theta[0], point.dual[0]
    answer.gap[g] = max(1 - dual / primal, 0)
