"""The best bounds so far on one group's optimum, and the verdict that they give on an answer."""

from typing import Literal

import numpy as np
from flint import fmpq

from bgsc.verification._proofs._group import Group
from bgsc.verification._proofs._penalty import ByBlock
from bgsc.verification._proofs._rational import ZERO, Enclosure, inner, number, product, root, to_array, zeros
from bgsc.verification._proofs._repair import refit_unpenalised, repair

Verdict = Literal["pass", "fail", "undecided"]
ULPS = 4  # the units in the last place of each entry of X that a constraint is allowed, and an optimum of zero
LAST_PLACES = fmpq(ULPS, 2**52)


class Bounds:
    """For the answer C of a group, with its intercept, given a feasible point nearby.

    Attributes:
        value: The objective of C, leaving out any excluded block that it uses.
        repair: The feasible point that a pass also judges. It is C if C is feasible.
        distance: An upper bound on the norms in Ω(repair − C). Its ridge is `ridge_distance`.
        unpenalised: The best fit by the unpenalised atoms and the intercept alone, whose residual is R₀.
        violation, negativity: Bounds on the tol at which the constraint on the fit, or C ≥ 0, would be just met.
        highest: The greater of the objectives of C and its repair.
        best: The feasible point of least objective, which is at most `upper`.
        dual: The dual feasible point of greatest value.
    """

    def __init__(self, group: Group, C: np.ndarray, feasible: np.ndarray, tol: float) -> None:
        self.group = group
        self.C = C
        self.tol = number(tol)
        self.uses_excluded = bool(C[group.penalty.excluded].any())
        self.value = group.objective(C)
        self.residual_norm = root(group.squared_norm(group.residual(C)))
        self.unpenalised = refit_unpenalised(group, zeros(*C.shape))
        self.violation = self.negativity = Enclosure(ZERO, ZERO)
        if not group.penalised:
            self.violation = self._shares(Enclosure(*(norm - group.bound for norm in self.residual_norm)))
        if (negative := group.negative_part(C)).any():
            self.negativity = self._negativity(negative)

        self.repair = C if group.is_feasible(C) else feasible
        self.distance = group.penalty.norms(self.repair - C).high
        self.ridge_distance = group.penalty.ridge(self.repair - C)
        feasible_value = group.objective(feasible)
        repair_value = self.value if self.repair is C else feasible_value
        self.highest = Enclosure(max(self.value.low, repair_value.low), max(self.value.high, repair_value.high))

        self.best = feasible
        self.upper = feasible_value.high
        self.dual = group.origin()

    def _shares(self, excess: Enclosure) -> Enclosure:
        """The part of ‖R₀‖ by which a change in the fit is more than the last places of X. It is at most 1.

        Rounding the unpenalised coefficients of an optimum may change the fit by the last places of their terms. An
        answer does not pass by those, but it does not fail by them either.
        """
        group = self.group
        remainder = root(group.squared_norm(group.residual(self.unpenalised)))
        last_places = LAST_PLACES * root(group.squared_norm(group.X)).low
        terms = abs(group.X) + product(abs(group.dictionary.D), abs(self.unpenalised))
        low = excess.low - LAST_PLACES * root(group.squared_norm(terms)).high
        return Enclosure(_share(low, remainder.high), _share(excess.high - last_places, remainder.low))

    def _negativity(self, negative: np.ndarray) -> Enclosure:
        """‖min(C, 0)‖ may be tol·‖C‖, or so small that its fit is surely within the allowance for a residual."""
        group = self.group
        D, coefficients = to_array(group.problem.D), self.C[group.penalty.nonnegative]
        relative = root(inner(negative, negative) / inner(coefficients, coefficients))
        shares = self._shares(root(inner(negative, negative) * inner(D, D) * group.W.max()))
        return Enclosure(min(relative.low, shares.low), min(relative.high, shares.high))

    def update_upper(self, C: np.ndarray) -> None:
        repaired = repair(self.group, C)
        if repaired is not None and (value := self.group.objective(repaired).high) < self.upper:
            self.best = repaired
            self.upper = value

    def update_lower(self, Theta: np.ndarray, guesses: ByBlock | None = None) -> None:
        point = self.group.dual_point(Theta, self.best, guesses)
        if point.value > self.dual.value:
            self.dual = point

    def violates_constraint(self) -> bool:
        return self.violation.low > self.tol

    def violates_sign(self) -> bool:
        return self.negativity.low > self.tol

    def meets_constraint(self) -> bool:
        return max(self.violation.high, self.negativity.high) <= self.tol

    def is_near_repair(self) -> bool:
        """Whether each part of Ω((repair − C)/√tol) is within the objective. If not, the two agree only by chance."""
        highest = self.highest.low
        return self.distance**2 <= self.tol * highest**2 and self.ridge_distance <= self.tol * highest

    def gap(self) -> fmpq:
        """The relative width of an interval that holds the optimum and the objectives of C and its repair."""
        return 1 - min(self.dual.value, self.value.low) / self.highest.high if self.highest.high else ZERO

    def optimum_gap(self) -> fmpq:
        """The relative width of the bounds on the optimum."""
        return 1 - self.dual.value / self.upper if self.upper else ZERO

    def verdict(self) -> Verdict:
        is_infeasible = self.uses_excluded or self.violates_constraint() or self.violates_sign()
        if is_infeasible or self.upper < (1 - self.tol) * self.value.low:
            return "fail"
        return "pass" if self.gap() <= self.tol and self.meets_constraint() and self.is_near_repair() else "undecided"

    def is_final(self) -> bool:
        """Whether no witness could change the verdict."""
        can_fail = self.dual.value < (1 - self.tol) * self.value.low
        is_close = min(self.upper, self.value.low) >= (1 - self.tol) * self.highest.high
        can_pass = is_close and self.is_near_repair() and self.meets_constraint()
        return self.verdict() != "undecided" or not (can_fail or can_pass)


def _share(excess: fmpq, whole: fmpq) -> fmpq:
    return ZERO if excess <= 0 else excess / max(whole, excess)
