"""The tightest proved bounds on each group's optimum so far, and their witnesses."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from bgsc import Problem
from bgsc._problem import take
from bgsc.verification._certificates._arithmetic._balls import Ball
from bgsc.verification._certificates._arithmetic._norms import Bounds
from bgsc.verification._certificates._arithmetic._spans import CutBlock
from bgsc.verification._certificates._certificate import BLOCK_CUT, DEPENDENT
from bgsc.verification._certificates._conic._bounds import ConicBounds
from bgsc.verification._certificates._terms._cone_program import cone_program
from bgsc.verification._certificates._terms._dual import Dual
from bgsc.verification._certificates._terms._fit import Fit
from bgsc.verification._certificates._terms._penalty import Penalty
from bgsc.verification._certificates._terms._repair import repairs

NEGLIGIBLE = 1e-8  # of the objective: a repair that costs less ends the search, and is worth it to avoid a caveat
MAX_CONE_ENTRIES = 2 * 10**7  # of A times a group's signals, as for the reference


class TermsOptimum:
    """`Theta` is a dual point of value `lower`, and `best` a feasible point of objective at most `upper`.

    Attributes:
        lower_caveats: For each group, what its lower bound needs.
        is_projected: Where `best` is only feasible for a signal within rounding of X.
    """

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.fit = fit = Fit(problem)
        self.penalty = Penalty(fit)
        self.dual = Dual(fit, self.penalty)
        self.Theta = np.zeros(fit.X.shape)
        self.lower = np.zeros(fit.groups.count)
        self.lower_caveats: list[tuple[str, ...]] = [()] * fit.groups.count
        self.best = np.zeros((fit.A.shape[1], fit.X.shape[1]))
        self.upper = np.full(fit.groups.count, np.inf)
        self.is_projected = np.zeros(fit.groups.count, dtype=bool)

    def objective(self, C: Ball, R: Ball) -> Bounds:
        """From the coefficients and their residual."""
        if self.problem.lam is None:
            return self.penalty.value(C)
        misfit = self.fit.misfit(R)
        return misfit * misfit * 0.5 + self.penalty.value(C) * self.problem.lam

    def update_lower(self, proposal: np.ndarray) -> None:
        if not self.problem.reconstructed:
            Theta, lower, is_cut = self.dual.lower_bound(proposal, self.best)
            self._keep_dual(Theta, lower, (BLOCK_CUT,) * is_cut)

    def _keep_dual(self, Theta: np.ndarray, lower: np.ndarray, caveats: tuple[str, ...]) -> None:
        is_higher = lower > self.lower
        self.Theta = np.where(is_higher[self.problem.groups], Theta, self.Theta)
        self.lower = np.where(is_higher, lower, self.lower)
        for group in np.flatnonzero(is_higher):
            self.lower_caveats[group] = caveats

    def update_upper(self, C: np.ndarray, groups: np.ndarray) -> None:
        point, upper, is_projected = self.made_feasible(C, groups)
        self.keep(point.centre, upper, is_projected)

    def keep(self, C: np.ndarray, upper: np.ndarray, is_projected: np.ndarray) -> None:
        """Keep a feasible point in the groups where it is the best yet."""
        is_lower = _rank(upper, is_projected) < _rank(self.upper, self.is_projected)
        self.best = np.where(is_lower[self.problem.groups], C, self.best)
        self.upper = np.where(is_lower, upper, self.upper)
        self.is_projected = np.where(is_lower, is_projected, self.is_projected)

    def made_feasible(self, C: np.ndarray, groups: np.ndarray) -> tuple[Ball, np.ndarray, np.ndarray]:
        """A ball around a feasible point near C, a bound on its objective, and where it is projected."""
        fit = self.fit
        C = np.where(fit.is_excluded[:, None] | (fit.is_nonnegative[:, None] & (C < 0)), 0, C)
        point = Ball.exact(C.copy())
        is_projected = np.zeros(fit.groups.count, dtype=bool)
        R = fit.residual(C)
        upper = self.objective(point, R).upper
        if self.problem.lam:
            return point, upper, is_projected
        is_outside = ~(fit.misfit(R).upper <= (self.problem.max_residual or 0))
        unrepaired, upper = upper, np.where(is_outside, np.inf, upper)
        for g in np.flatnonzero(is_outside & groups):
            signals = np.flatnonzero(self.problem.groups == g)
            part = self._part(signals)
            for repaired in repairs(part.fit, C[:, signals]):
                value = part.penalty.value(repaired.point).upper.item()
                if _rank(value, repaired.is_projected) < _rank(upper[g], is_projected[g]):
                    point[:, signals], upper[g], is_projected[g] = repaired.point, value, repaired.is_projected
                if not is_projected[g] and upper[g] <= (1 + NEGLIGIBLE) * unrepaired[g]:
                    break
        return point, upper, is_projected

    def conic_steps(self, group: int) -> Iterator[None]:
        """Tighten one group's bounds by its cone program, one solve at each step."""
        signals = np.flatnonzero(self.problem.groups == group)
        part = self._part(signals)
        if part.fit.A.size * len(signals) > MAX_CONE_ENTRIES:
            return
        A, is_cut = part._cut_dictionary()
        bounds = ConicBounds(cone_program(part.fit, part.penalty, A))
        is_group = np.arange(len(self.lower)) == group
        while True:
            if bounds.dual:
                multipliers = np.zeros(part.fit.X.shape)
                multipliers[part.fit.W > 0] = -bounds.dual.in_cone.centre[: np.count_nonzero(part.fit.W)]
                caveats = (BLOCK_CUT,) * is_cut or (DEPENDENT,) * bounds.dual.is_cut
                self._keep_dual(_placed(multipliers, signals, self.Theta), bounds.lower * is_group, caveats)
            if bounds.solver.last:
                self.update_upper(_placed(bounds.solver.last.x[bounds.program.coef], signals, self.best), is_group)
            yield
            if not bounds.can_tighten:
                return
            bounds.tighten()

    def _part(self, signals: np.ndarray) -> "TermsOptimum":
        return self if len(self.lower) == 1 else TermsOptimum(take(self.problem, signals=signals))

    def _cut_dictionary(self) -> tuple[sparse.csr_array, bool]:
        """A, less the rounding noise of the columns whose coefficients cost nothing, and whether it had any."""
        fit, penalty = self.fit, self.penalty
        costless = [np.flatnonzero(fit.is_free & ~fit.is_nonnegative)]
        if self.problem.reconstructed and not self.problem.nonnegative:
            pays_for_coefficients = np.bincount(penalty.block_of, penalty.tau[:, 0], len(penalty.w)) + penalty.rho[:, 0]
            blocks = np.flatnonzero((penalty.w[:, 0] > 0) & (pays_for_coefficients == 0))
            costless += map(penalty.columns_of, blocks.tolist())
        A = sparse.lil_array(fit.A)
        is_cut = False
        for columns in costless:
            atoms = fit.columns(columns)
            if atoms.any() and (block := CutBlock(atoms, np.arange(len(columns)), self.problem._precision)).is_changed:
                A[:, columns] = atoms - block.removed.centre
                is_cut = True
        return A.tocsr(), is_cut


def _rank(upper: np.ndarray | float, is_projected: np.ndarray | bool) -> np.ndarray:
    """The order in which feasible points are preferred."""
    return np.where(is_projected, np.nextafter(upper * (1 + NEGLIGIBLE), np.inf), upper)


def _placed(part: np.ndarray, signals: np.ndarray, whole: np.ndarray) -> np.ndarray:
    whole = whole.copy()
    whole[:, signals] = part
    return whole
