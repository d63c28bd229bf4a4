"""The best bounds so far on a group's optimum, and the duality gap of the coefficients that are returned."""

import numpy as np

from bgsc._arguments._precision import DOUBLE
from bgsc._solution import Solution
from bgsc.reference._penalty import Penalty, p_norm
from bgsc.reference._solver import _primal
from bgsc.reference._solver._dual import Dual
from bgsc.reference._solver._reduced import LAST_PLACES, Reduced
from bgsc.reference._solver._scaled import Found, Units

LEAST_OBJECTIVE = np.finfo(float).tiny / DOUBLE  # Below this, underflow may have taken an objective's digits.
UNDERFLOW_GAP = np.inf  # the gap that is reported if the objective underflows
ROUGH = 100  # Bounds within this factor of each other are close enough to set the units.
MAX_ESTIMATES = 8
ZEROING_COST = 1e-3  # Setting blocks to exactly zero may raise the objective by at most this fraction of tol.
SOLVING_SHARE = 0.9  # The solver aims at this fraction of tol. The rest is left for exact zeros and for rounding.


class Bounds:
    """Bounds on the reduced optimum: `upper` is the objective at a feasible Y, and `lower` the dual's at a feasible θ.

    Attributes:
        exact_fit: Unpenalised coefficients that reproduce X to within a few ulps, or None. With them, the optimum is 0.
        is_zero: Whether the optimum is known to be 0, so that no solver is needed.
        closest: A Y with the least residual, in the exact and bounded forms.
        least_residual: The norm of that residual, including the part of X outside the range of D.
        gauges: Each block's gauge at the last θ that was tried. A block whose gauge is above 1 could lower the
            objective.
    """

    def __init__(self, reduced: Reduced) -> None:
        self.reduced = reduced
        self.Y = reduced.origin
        self.theta = np.zeros_like(reduced.B)
        self.lower = 0.0
        self.gauges = np.zeros(len(reduced.penalty.weights))
        self.everything = np.ones(self.Y.shape, bool)
        self.least_residual = self.allowed_misfit = 0.0
        self.exact_fit = reduced.exact_fit()
        self.upper = reduced.objective(self.Y) if reduced.lam else np.inf
        self.is_zero = self.exact_fit is not None or not (reduced.B - reduced.fit(self.Y)).any()
        self.closest = self.Y
        if not reduced.lam and self.exact_fit is None:
            self._measure_constraint()
        if self.is_zero:
            self.upper = 0.0

    def _measure_constraint(self) -> None:
        """Find the least residual.

        Under C ≥ 0, if the constraint leaves no room around the closest fit, replace B by that fit.
        """
        reduced = self.reduced
        if not self.is_zero:
            self.closest = _primal.closest_fit(reduced, Units(reduced, self.Y, reduced.first_estimate()))
        R = (reduced.B - reduced.fit(self.closest)) * reduced.nonnegative
        self.least_residual = float(np.hypot(p_norm(R, 2), p_norm(reduced.outside, 2)))
        self.allowed_misfit = max(reduced.max_residual, p_norm(R, 2))
        has_no_room = 0 < reduced.max_residual <= p_norm(R, 2) * (1 + _primal.ROUNDING)
        if reduced.nonnegative and (
            has_no_room or not _primal.is_feasible(reduced, self.units(self.closest), self.closest)
        ):
            reduced.B = reduced.B - R
            reduced.max_residual, reduced.excess = 0.0, p_norm(reduced.B, 2) ** 2
        self.is_zero |= reduced.excess <= 0 or _primal.is_feasible(reduced, self.units(self.closest), self.Y)
        if not (self.is_zero or reduced.penalty.value(self.closest)):
            self.Y, self.is_zero = self.closest, True

    def is_attainable(self, tol: float) -> bool:
        """Whether the constraint can be met, up to rounding or `tol` times what the unpenalised atoms leave of X."""
        reduced = self.reduced
        shortfall = self.least_residual - (reduced.truncated.problem.max_residual or 0) - tol * reduced.scale
        return shortfall <= 0 or shortfall <= reduced.truncated.rounding(
            reduced.terms(reduced.coefficients(self.closest))
        )

    def units(self, Y: np.ndarray | None = None) -> Units:
        """The units for the best point so far, or for a given feasible Y."""
        if Y is None:
            return Units(self.reduced, self.Y, self.upper)
        return Units(self.reduced, Y, self.reduced.objective(Y) or self.reduced.first_estimate())

    def solver_units(self, attempt: int) -> Units:
        """The units for the next program.

        Under C ≥ 0 the best feasible point may have an objective far above the optimum, and so give bad units. Every
        second attempt then takes its units from a low estimate of the optimum.
        """
        reduced = self.reduced
        least = max(self.lower, reduced.first_estimate())
        if reduced.nonnegative and not reduced.lam and attempt % 2 == 0 and self.upper > ROUGH * least:
            return Units(reduced, reduced.origin, least)
        return self.units()

    def estimate(self) -> None:
        """Find the optimum's order of magnitude without a solver."""
        reduced = self.reduced
        R = reduced.B - reduced.fit(self.Y)
        if not reduced.lam:
            self._keep(self.closest)
            self._keep_if_feasible(self.units(), self.Y)
        self._update_lower(R if reduced.lam else R * (self.upper / p_norm(R, 2)) / p_norm(R, 2), rough=True)
        if reduced.lam and reduced.nonnegative and self.upper > ROUGH * self.lower:
            self._keep(_primal.closest_fit(reduced, Units(reduced, self.Y, reduced.lam * reduced.first_estimate())))
        for _ in range(MAX_ESTIMATES):  # Each estimate is a ridge regression, in the units of the last.
            before = self.upper
            if before <= ROUGH * self.lower or self.underflows():
                break
            units = self.units()
            ridge = _primal.with_fit(reduced, units, reduced.origin, reduced.B, self.everything)
            self._keep_if_feasible(units, ridge)
            if self.upper > before / 2:
                break

    def update(self, units: Units, found: Found, atoms: np.ndarray) -> None:
        """Tighten both bounds with the points that a solver has found over these atoms."""
        may_move = np.zeros(self.Y.shape, bool)
        may_move[atoms] = True
        self._keep_if_feasible(units, _primal.with_fit(self.reduced, units, found.Y, found.fit, may_move))
        self._update_lower(found.theta)

    def _keep_if_feasible(self, units: Units, Y: np.ndarray) -> None:
        Y = _primal.without_cancellation(self.reduced, Y)
        Y = _primal.onto_bound(self.reduced, units, Y, self.everything, self.closest)
        if _primal.is_feasible(self.reduced, units, Y):
            self._keep(Y)

    def _keep(self, Y: np.ndarray) -> None:
        if (value := self.reduced.objective(Y)) < self.upper:
            self.Y, self.upper = Y, value

    def _update_lower(self, theta: np.ndarray, rough: bool = False) -> None:
        point = Dual(self.reduced, self.Y, self.upper, rough).feasible_point(theta)
        self.gauges = point.gauges
        if point.value > self.lower:
            self.theta, self.lower = point.theta, point.value

    def underflows(self, constant: float = 0) -> bool:
        return bool(self.upper + constant < LEAST_OBJECTIVE)

    def is_settled(self, tol: float, constant: float = 0) -> bool:
        """Whether to stop: the objective underflows, or the bounds are within tol once `constant` is added to both."""
        return self.underflows() or self.upper - self.lower <= SOLVING_SHARE * tol * (self.upper + constant)

    def make_zeros_exact(self, tol: float) -> None:
        """Replace Y by the sparsest point whose objective is as good.

        That point must be nearly feasible, and must have a repair that is feasible and hardly worse.
        """
        reduced = self.reduced
        units = self.units()
        for Y in _primal.sparser_points(reduced, units, self.Y):
            repaired = Y
            if not _primal.is_feasible(reduced, units, Y):
                repaired = _primal.with_fit(reduced, units, Y, reduced.B, self.everything)
                misfit = p_norm(reduced.B - reduced.fit(Y), 2)
                if misfit > ZEROING_COST * tol * reduced.scale or not _primal.is_feasible(reduced, units, repaired):
                    continue
            value, upper = reduced.objective(Y), reduced.objective(repaired)
            if value <= self.upper * (1 + ZEROING_COST * tol) and upper <= self.upper * (1 + tol / ROUGH):
                self.Y, self.upper = Y, max(value, upper)
                return

    def solution(self) -> Solution:
        """The best points, for the user's atoms and rows. The objective and the gap are measured after C is rounded."""
        reduced, problem = self.reduced, self.reduced.truncated.problem
        Z = reduced.coefficients(self.Y) if self.exact_fit is None else self.exact_fit
        C = Z[: len(problem.blocks)]
        R = reduced.residual(Z)
        penalty = Penalty.of(problem, reduced.truncated.A)
        objective = float(p_norm(R, 2) ** 2 / 2 + problem.lam * penalty.value(C)) if problem.lam else penalty.value(C)
        Theta = reduced.dual(self.theta) * (self.exact_fit is None)
        gap = max(self._gap(objective, Z, Theta), self._violation(R))
        return Solution(
            coef=C,
            intercept=Z[-1] * problem.intercept,
            objective=objective,
            gap=0.0 if self._is_optimal_nearby(Z, R, Theta) else gap,
            dual=Theta,
            active_blocks=penalty.block_norms(C, np.inf) > 0,
        )

    def _is_optimal_nearby(self, Z: np.ndarray, R: np.ndarray, Theta: np.ndarray) -> bool:
        """Whether Z has no penalty, fits X to within rounding, and is optimal for signals within a few ulps of X.

        The optimum may then be 0, where a relative gap has no meaning.
        """
        reduced = self.reduced
        if self.exact_fit is not None or not reduced.lam or reduced.penalty.value(self.Y):
            return self.exact_fit is not None
        slack = 2 * LAST_PLACES * reduced.terms(Z)
        is_near = np.abs(R - np.nan_to_num(Theta / reduced.roots)) <= slack
        return bool(p_norm(R, 2) <= p_norm(slack, 2) and is_near.all() and self.is_settled(DOUBLE**0.75))

    def _gap(self, objective: float, Z: np.ndarray, Theta: np.ndarray) -> float:
        """The relative width of an interval that holds the objective and the optimum."""
        reduced = self.reduced
        if self.is_zero and not objective:
            return 0.0
        Omega = reduced.penalty.value(self.Y)
        has_no_bound = self.lower + reduced.constant < LEAST_OBJECTIVE
        if objective < LEAST_OBJECTIVE or (has_no_bound and Omega and (reduced.lam or 1) * Omega < LEAST_OBJECTIVE):
            return UNDERFLOW_GAP
        highest = objective if reduced.lam else max(objective, self.upper)
        lower = self.lower + reduced.constant
        # B was computed with errors of DOUBLE² times its terms. Θ is the optimum's derivative with respect to X, so it
        # converts those into an error in the optimum.
        error = DOUBLE**2 * np.vdot(reduced.terms(Z), np.nan_to_num(np.abs(Theta) / reduced.roots))
        return float((max(highest, lower) - min(objective, lower) + error) / highest)

    def _violation(self, R: np.ndarray) -> float:
        """How far the residual R exceeds its bound, as a fraction of what the unpenalised atoms leave of X.

        Only the part of R in the range of D counts, and an error of a few ulps of X is allowed.
        """
        reduced = self.reduced
        if reduced.lam or not reduced.scale:
            return 0.0
        inside = [each.joint_basis.conj().T @ R[:, places] for places, each in reduced.ranges]
        misfit = p_norm(np.array([p_norm(part, 2) for part in inside]), 2)
        last_places = LAST_PLACES * p_norm(reduced.terms(reduced.coefficients(reduced.origin)), 2)
        return float((misfit - self.allowed_misfit - last_places) / reduced.scale)
