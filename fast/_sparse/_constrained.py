"""The bounded and exact forms for one group, each by a sequence of penalised problems. Their dual is

maximise Re⟨X, Θ⟩ − ε‖Θ‖ − Ω*(Z),   with Z the correlations of Θ,

and a dual point of any penalised problem, divided by its λ, is feasible for it.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bgsc._precision import DOUBLE
from bgsc.fast._gap import Limits
from bgsc.fast._linalg._arrays import reciprocal
from bgsc.fast._sparse._blocks import BlockPenalty, as_real
from bgsc.fast._sparse._descent import descend
from bgsc.fast._sparse._design import Design
from bgsc.fast._sparse._duality import DualPoint
from bgsc.fast._sparse._penalised import Point, fit_free_atoms, refitted, solve_penalised

MAX_SUBPROBLEMS = 100
LOOSEST_TOL = 1e-3  # of a subproblem
LAM_FACTOR = 4  # the most by which λ changes at once
MIN_SLOPE = 0.01  # of log ‖R‖ in log λ, as the secant method takes it. The true slope lies between 0 and 1.
RESIDUAL_FACTOR = 4  # by which a step of the multipliers must lower the residual, or else λ falls
CONE_LIMITS = Limits(1e-12, 1000, [])  # of the search for the nearest point of the non-negative cone
CONE_SWEEPS = 50  # between looks at its residual,
LEVEL = 1e-2  # which has levelled off if it moved by no more than this part of itself


class Constraint(NamedTuple):
    """‖X − design(C)‖ ≤ ε. A residual may pass ε by `rounding`."""

    design: Design
    X: np.ndarray
    eps: float
    rounding: float

    def excess(self, C: np.ndarray) -> float:
        return float(np.linalg.norm(self.X - self.design.apply(C))) - self.eps


def out_of_reach(constraint: Constraint, nonnegative: bool) -> np.ndarray | None:
    """The least residual that any C leaves, if that is found to exceed ε."""
    design, X, eps, rounding = constraint
    size = np.linalg.norm(X)
    if size <= eps + rounding:
        return None
    if nonnegative:
        return _outside_the_cone(constraint)
    C, has_converged = design.least_squares(X, enough=(eps + rounding / 2) / size)
    return X - design.apply(C) if has_converged and constraint.excess(C) > rounding else None


def _outside_the_cone(constraint: Constraint) -> np.ndarray | None:
    """Non-negative least squares. Its dual bound is dear, so that is asked for only if the residual levels off."""
    design, X, eps, rounding = constraint
    m = design.A.shape[1]
    nothing = BlockPenalty(np.arange(m + 1), np.zeros(m), np.zeros(m), np.zeros(m), True)
    C, R = np.zeros((len(X), m)), X
    for _ in range(CONE_LIMITS.max_iter // CONE_SWEEPS):
        C = descend(design, nothing, C, R, CONE_LIMITS._replace(max_iter=CONE_SWEEPS)).C if m else C
        last_R, R = R, X - design.apply(C)
        if np.linalg.norm(R) <= eps + rounding:
            break
        if np.linalg.norm(R - last_R) <= LEVEL * np.linalg.norm(R):
            point = solve_penalised(design, nothing, X, C, CONE_LIMITS)
            return point.R if point.dual.value > (eps + rounding) ** 2 / 2 else None
    return None


def solve_constrained(constraint: Constraint, penalty: BlockPenalty, start: np.ndarray, limits: Limits) -> Point:
    """Minimise Ω(C) under the constraint. The gap also counts what is left of its excess, relative to ‖X‖."""
    design, X, eps, rounding = constraint
    C, R = fit_free_atoms(design, penalty, X)
    best = Point(C, R, DualPoint(np.zeros_like(X), 0.0), 0.0, 0.0)
    if np.linalg.norm(R) <= eps + rounding:
        return best
    best = best._replace(gap=np.inf)
    lam = _first_lam(design, penalty, R)
    method = _secant_method if eps else _method_of_multipliers
    for C, upper, dual, sweeps in method(constraint, penalty, start, lam, limits):
        objective = penalty.at(C)
        values = [objective, dual.value, objective if upper is None else upper]
        gap = max(np.ptp(values) / (max(values) or 1), (constraint.excess(C) - rounding) / np.linalg.norm(X))
        gap = max(gap, 1.0) if upper is None else gap  # Nearly feasible is not enough.
        if gap <= best.gap:
            best = Point(C.copy(), R, dual, objective, float(gap))
        best = best._replace(sweeps=sweeps)
        if gap <= limits.tol or sweeps >= limits.max_iter or limits.stop:
            break
    return best


def _first_lam(design: Design, penalty: BlockPenalty, R: np.ndarray) -> float:
    """λ_max, but an atom with only a ridge counts by the λ at which it starts to fit R."""
    Z = design.correlations(R)
    of_ridges = np.abs(Z) ** 2 * reciprocal(penalty.rho) * (penalty.slopes == 0) / np.vdot(R, R).real
    return penalty.lam_max(as_real(Z), of_ridges.max(initial=0)) or 1.0


class Proposal(NamedTuple):
    C: np.ndarray
    upper: float | None  # Ω at a feasible point near C, if one was found
    dual: DualPoint
    sweeps: int  # so far


def _dual_point(constraint: Constraint, penalised: DualPoint, X: np.ndarray, lam: float) -> DualPoint:
    """From that of the penalised problem for X, whose value holds λΩ*."""
    Theta = penalised.Theta / lam
    conjugate = np.vdot(X - penalised.Theta / 2, Theta).real - penalised.value / lam
    return DualPoint(Theta, np.vdot(constraint.X, Theta).real - constraint.eps * np.linalg.norm(Theta) - conjugate)


def _secant_method(
    constraint: Constraint, penalty: BlockPenalty, C: np.ndarray, lam: float, limits: Limits
) -> Iterator[Proposal]:
    """Find the λ at which log(‖R‖/ε) = 0."""
    design, X, eps, _ = constraint
    error = np.log(np.linalg.norm(X) / eps)
    slope, tol, sweeps = 1.0, LOOSEST_TOL, 0
    for _ in range(MAX_SUBPROBLEMS):
        step = np.clip(-error / slope, -np.log(LAM_FACTOR), np.log(LAM_FACTOR))
        lam *= np.exp(step)
        point = solve_penalised(design, penalty.times(lam), X, C, Limits(tol, limits.max_iter - sweeps, limits.stop))
        sweeps += point.sweeps
        scaled = _scaled_to_bound(X - point.R, point.R, eps) * C
        is_feasible = constraint.excess(scaled) <= constraint.rounding
        upper = penalty.at(scaled) if is_feasible else None
        yield Proposal(scaled, upper, _dual_point(constraint, point.dual, X, lam), sweeps)

        last_error, error = error, np.log(max(np.linalg.norm(point.R) / eps, DOUBLE))
        slope = np.clip((error - last_error) / step, MIN_SLOPE, 1) if step else slope
        final_tol = limits.tol / 4 * lam * penalty.at(C) / point.objective
        tol = min(max(final_tol, LOOSEST_TOL * error**2), LOOSEST_TOL)


def _scaled_to_bound(fit: np.ndarray, R: np.ndarray, eps: float) -> float:
    """The 1 + t nearest to 1 with ‖R − t·fit‖ = ε, or 1 if there is none."""
    slope, excess = np.vdot(fit, R).real, np.vdot(R, R).real - eps**2
    discriminant = slope**2 - np.vdot(fit, fit).real * excess
    return max(1 + excess / (slope + np.sqrt(discriminant)), 0) if slope > 0 and discriminant >= 0 else 1.0


def _method_of_multipliers(
    constraint: Constraint, penalty: BlockPenalty, C: np.ndarray, lam: float, limits: Limits
) -> Iterator[Proposal]:
    """Solve the penalised form for X + λΘ, whose residual over λ is the next Θ."""
    design, X, _, rounding = constraint
    Theta = np.zeros_like(X)
    size = residual = np.linalg.norm(X)
    lam, sweeps = lam / LAM_FACTOR**2, 0
    for _ in range(MAX_SUBPROBLEMS):
        own_limits = Limits(max(limits.tol / 4, LOOSEST_TOL * residual / size), limits.max_iter - sweeps, limits.stop)
        shifted = X + lam * Theta
        point = solve_penalised(design, penalty.times(lam), shifted, C, own_limits)
        sweeps += point.sweeps
        last_residual, residual = residual, np.linalg.norm(point.R - lam * Theta)
        Theta = point.R / lam
        is_near = residual <= np.sqrt(limits.tol) * size  # The repair's error is of second order.
        answer, upper = _repaired(constraint, penalty, C, limits.tol) if is_near else (C, None)
        yield Proposal(answer, upper, _dual_point(constraint, point.dual, shifted, lam), sweeps)

        if residual > max(last_residual / RESIDUAL_FACTOR, limits.tol * size, rounding):
            lam /= LAM_FACTOR


def _repaired(
    constraint: Constraint, penalty: BlockPenalty, C: np.ndarray, tol: float
) -> tuple[np.ndarray, float | None]:
    """C fitted to X on its own support, and Ω at a feasible point near that, for which any atom may help."""
    design, X, _, rounding = constraint
    atoms = np.flatnonzero(C.any(axis=0))
    answer = np.zeros_like(C)
    answer[:, atoms] = refitted(design.take(atoms), penalty, X, C[:, atoms], C[:, atoms] != 0)
    needs_others = rounding < constraint.excess(answer) <= tol * np.linalg.norm(X)
    feasible = refitted(design, penalty, X, answer, True) if needs_others else answer
    return answer, penalty.at(feasible) if constraint.excess(feasible) <= rounding else None
