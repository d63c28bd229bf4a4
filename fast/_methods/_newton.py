"""Newton's method on the active blocks, one group at a time. `_variances.py` has the step.

Its 2 to 10 steps each cost a factorisation of the size of the active atoms or of the rows. Their number hardly depends
on the conditioning or on λ, and unlike an interior point it gains from a good start. The exact and bounded forms
become a few penalised ones, by the method of multipliers.
"""

from contextlib import suppress

import numpy as np

from bgsc.fast._gap._best import BREAKDOWNS, BestIterate
from bgsc.fast._gap._repair import row_squares
from bgsc.fast._linalg._arrays import reciprocal
from bgsc.fast._methods._variances import Regressions, Variances
from bgsc.fast._model._dictionary import Dictionary
from bgsc.fast._model._penalty import Penalty
from bgsc.fast._model._standard import Standard

MAX_STEPS = 100  # for one penalised problem
TARGET_REDUCTION = 0.5  # the steps aim at this part of tol, since their own gap leaves out rounding
MAX_HALVINGS = 12  # of one step
VALUE_RESOLUTION = 1e-13  # a smaller relative change of f may be rounding. The gap, of first order, still shows it.
MAX_IDLE_STEPS = 3  # that neither lower f nor halve the least gap

MAX_ROUNDS = 25  # of the method of multipliers
FIRST_RHOS = 1e-2, 1e-4, 1e-6  # as parts of the ρ at which C = 0. Each is solved to that gap, as a start for the next.
LEAST_RHO = 1e-8  # for all later rounds. Rounding errors in the scores grow like its inverse.
LEAST_SLOPE = 0.02  # of log ‖R‖ against log ν, which is at most 1, and levels off near least squares
MAX_FACTOR = 100  # by which ν may change at once


def suits_newton(penalty: Penalty) -> bool:
    """Each block needs a weight or a ridge to give it a variance, and the thresholds must be piecewise linear."""
    has_variances = ((penalty.w > 0) | (penalty.rho[penalty.starts[:-1]] > 0)).all()
    return bool(has_variances) and penalty.L is None and not (penalty.has_l1 and penalty.parts == 2)


def newton(best: BestIterate, max_active: float = np.inf) -> None:
    """It gives up on all penalised groups once one has over `max_active` active atoms, as they share a dictionary."""
    for group in np.flatnonzero(best.unfinished()).tolist():
        with suppress(*BREAKDOWNS), np.errstate(all="raise", under="ignore"):
            if not best.standard.fit.penalised:
                _solve_constrained(best, group)
            elif _solve_penalised(best, group, max_active) > max_active:
                return


def _dictionaries(standard: Standard) -> list[Dictionary]:
    """One for all the signals of a group, or one for each."""
    count = 1 if standard.dictionary.is_shared else standard.fit.X.shape[1]
    return [standard.dictionary.of_signal(t) for t in range(count)]


def _solve_penalised(best: BestIterate, group: int, max_active: float) -> int:
    """Returns how many atoms are active."""
    penalty, _, fit = standard = best.standard.of_group(group)
    C = best.point.C[group]
    eta = penalty.block_norms(C) * (np.count_nonzero(C[0]) <= max_active)
    point = Variances(Regressions(penalty, _dictionaries(standard), fit.X[0], fit.mu[0]), eta, np.sign(C))
    point = _converge(best, group, point, TARGET_REDUCTION * best.limits.tol, max_active)
    index = np.array([group])
    if best.residual_is_dual:  # It is tried first, as the dual point that anyone can check from C.
        best.update(index, point.C[None].copy())
    if best.point.gap[group] > best.limits.tol:
        best.update(index, point.C[None], point.Theta[None])
    return point.n_active


def _solve_constrained(best: BestIterate, group: int) -> None:
    """At the optimum R = νΘ, for the ν that makes ‖R‖ = ε. Each round has R = νΘ + ρe(Θ − the last Θ) instead.

    That is a penalised problem with its own μ = ν + ρe in each row, whose squared norm is e.
    """
    penalty, dictionary, fit = standard = best.standard.of_group(group)
    dictionaries = _dictionaries(standard)
    e = row_squares(standard).reshape(len(dictionaries), -1)
    X, eps = fit.X[0], fit.eps[0]
    largest_rho = penalty.block_norms(dictionary.correlations(fit.X * reciprocal(e))).max()
    multiplier = _BoundMultiplier(eps, largest=penalty.block_norms(dictionary.correlations(fit.X)).max())
    eta, signs = np.zeros(len(penalty.w)), np.zeros(best.point.C.shape[1:])
    Theta = np.zeros(X.shape)
    tol = TARGET_REDUCTION * best.limits.tol * (1 - eps)  # As ε nears 1, Ω is this small a part of a round's objective.
    gaps = []
    continuation = [share for share in FIRST_RHOS if share > eps]  # A larger bound makes ν do the same work.
    for share in continuation + [0.0] * MAX_ROUNDS:
        proximal = max(share, LEAST_RHO) * largest_rho * e
        scales = reciprocal(np.sqrt(multiplier.nu + proximal))
        pairs = zip(dictionaries, scales, strict=True)
        scaled = [Dictionary(np.multiply(each.A, own[:, None], order="F")) for each, own in pairs]
        point = Variances(Regressions(penalty, scaled, (X + proximal * Theta) * scales, 1.0), eta, signs)
        point = _converge(best, group, point, max(tol, share))
        eta, signs, Theta = point.eta, np.sign(point.S), point.Theta * scales
        gaps.append(best.update(np.array([group]), point.C[None], Theta[None]).gap[0])
        if not best.unfinished(group) or np.argmin(gaps) + MAX_IDLE_STEPS < len(gaps):
            return
        if not share:
            multiplier.update(float(np.linalg.norm(Theta)))


class _BoundMultiplier:
    """Finds the ν with ν‖Θ‖ = ε, by the secant method on their logarithms. In the exact form it stays zero."""

    def __init__(self, eps: float, largest: float) -> None:
        """At the `largest` ν, C is zero and the residual is 1."""
        self.eps = eps
        self.nu = eps * largest
        self.last = largest, 1.0

    def update(self, dual_norm: float) -> None:
        last_nu, last_residual = self.last
        if not self.eps or self.nu == last_nu:
            return
        residual = self.nu * dual_norm
        slope = np.log(residual / last_residual) / np.log(self.nu / last_nu)
        self.last = self.nu, residual
        self.nu *= np.clip((self.eps / residual) ** (1 / np.clip(slope, LEAST_SLOPE, 1)), 1 / MAX_FACTOR, MAX_FACTOR)


def _converge(best: BestIterate, group: int, point: Variances, tol: float, max_active: float = np.inf) -> Variances:
    """Step until the gap is within `tol`, or nothing more is gained."""
    least_gap = point.gap
    idle_steps = 0
    for _ in range(MAX_STEPS):
        has_given_up = idle_steps == MAX_IDLE_STEPS or point.n_active > max_active
        if point.gap <= tol or has_given_up or not best.unfinished(group):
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
