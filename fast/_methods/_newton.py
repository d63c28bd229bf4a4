"""Newton's method on the active blocks, one group at a time. `_variances.py` has the step.

Its 2 to 10 steps each cost a factorisation of the size of the active atoms or of the rows. Their number hardly depends
on the conditioning or on λ, and unlike an interior point it gains from a good start. The exact form becomes a few
penalised ones, by the method of multipliers.
"""

from contextlib import suppress

import numpy as np

from bgsc.fast._gap import BREAKDOWNS, BestIterate
from bgsc.fast._methods._variances import Variances

MAX_STEPS = 100  # for one penalised problem
TARGET_REDUCTION = 0.5  # the steps aim at this part of tol, since their own gap leaves out rounding
MAX_HALVINGS = 12  # of one step
VALUE_RESOLUTION = 1e-13  # a smaller relative change of f may be rounding. The gap, of first order, still shows it.
MAX_IDLE_STEPS = 3  # that neither lower f nor halve the least gap
MU_SHARES = 1e-2, 1e-4, 1e-6, 1e-8, 1e-8, 1e-8, 1e-8  # of the μ at which C = 0, for the exact form


def newton(best: BestIterate, start: np.ndarray | None) -> None:
    for group in np.flatnonzero(best.unfinished()).tolist():
        with suppress(*BREAKDOWNS), np.errstate(all="raise", under="ignore"):
            if best.batch.penalised:
                _solve_penalised(best, group, start)
            else:
                _solve_exact(best, group)


def _solve_penalised(best: BestIterate, group: int, start: np.ndarray | None) -> None:
    """The residual is tried first, as it is the dual point that anyone can check from C."""
    C = best.point.C[group] if start is None or best.point.C[group].any() else start[group]
    eta = best.standard.penalty.cell_norms(C[None])[0]
    point = Variances(best.standard, best.batch.X[group], best.batch.mu[group], eta)
    point = _converge(best, group, point, TARGET_REDUCTION * best.limits.tol)
    index, C = np.array([group]), point.coefficients()[None]
    if best.residual_is_dual:
        best.update(index, C)
    if best.point.gap[group] > best.limits.tol:
        best.update(index, C, point.Theta[None])


def _solve_exact(best: BestIterate, group: int) -> None:
    """Each round fits X + μΘ, with the last round's Θ. The rows are whitened, so that μ means the same in them all."""
    whitened = best.standard.whitened()
    row_norms = np.sqrt(best.standard.spectrum().e)
    X = best.batch.X[group] / row_norms
    largest_mu = whitened.penalty.dual_norm((X @ whitened.A)[None])[0]
    Theta = np.zeros(X.shape)
    eta = np.zeros(len(whitened.penalty.cell_starts(1)) - 1)
    for share in MU_SHARES:
        mu = share * largest_mu
        point = Variances(whitened, X + mu * Theta, mu, eta)
        point = _converge(best, group, point, max(TARGET_REDUCTION * best.limits.tol, share))
        eta, Theta = point.eta, point.Theta
        best.update(np.array([group]), point.coefficients()[None], (Theta / row_norms)[None])
        if not best.unfinished(group):
            return


def _converge(best: BestIterate, group: int, point: Variances, tol: float) -> Variances:
    """Step until the gap is within `tol`, or nothing more is gained."""
    least_gap = point.gap
    idle_steps = 0
    for _ in range(MAX_STEPS):
        if point.gap <= tol or idle_steps == MAX_IDLE_STEPS or not best.unfinished(group):
            break
        best.iterations_left[group] -= 1
        following = _line_search(point, point.newton_target())
        if following is None:
            break
        has_gained = following.value < (1 - VALUE_RESOLUTION) * point.value or following.gap < least_gap / 2
        idle_steps = 0 if has_gained else idle_steps + 1
        least_gap = min(least_gap, following.gap)
        point = following
    return point


def _line_search(point: Variances, target: np.ndarray) -> Variances | None:
    """Any fall will do. Armijo's rule would ask too much, as the slope at η = 0 grows like 1/μ² and f like 1/μ."""
    if not point.slope_to(target) < 0:
        return None
    for length in 0.5 ** np.arange(MAX_HALVINGS):
        with suppress(np.linalg.LinAlgError):
            trial = point.at((1 - length) * point.eta + length * target)
            if trial.value <= (1 + VALUE_RESOLUTION) * point.value:
                return trial
    return None
