"""The best bounds so far on one group's optimum, and the verdict that they give on an answer."""

from typing import Literal

import numpy as np
from flint import fmpq

from bgsc.verification._proofs._group import Group
from bgsc.verification._proofs._penalty import ByBlock
from bgsc.verification._proofs._rational import ZERO, Enclosure, inner, number, root, to_array
from bgsc.verification._proofs._repair import repair

Verdict = Literal["pass", "fail", "undecided"]


class Bounds:
    """For the answer C of a group, with its intercept, given a feasible point nearby.

    Attributes:
        value: The objective of C, leaving out any excluded block that it uses.
        repair: The feasible point that a pass also judges. It is C if C is feasible.
        distance: An upper bound on the norms in Ω(repair − C). Its ridge is `ridge_distance`.
        squared_negativity: The square of ‖min(C, 0)‖/max(‖C‖, ‖X‖/‖D‖) under C ≥ 0, and otherwise 0.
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
        self.signal_norm = root(group.squared_norm(group.X))
        self.squared_negativity = _squared_negativity(group, C)

        self.repair = C if group.is_feasible(C) else feasible
        self.distance = group.penalty.norms(self.repair - C).high
        self.ridge_distance = group.penalty.ridge(self.repair - C)
        feasible_value = group.objective(feasible)
        repair_value = self.value if self.repair is C else feasible_value
        self.highest = Enclosure(max(self.value.low, repair_value.low), max(self.value.high, repair_value.high))

        self.best = feasible
        self.upper = feasible_value.high
        self.dual = group.origin()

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
        return not self.group.penalised and self.residual_norm.low > self.group.bound + self.tol * self.signal_norm.high

    def violates_sign(self) -> bool:
        return self.squared_negativity > self.tol**2

    def meets_constraint(self) -> bool:
        return self.group.penalised or self.residual_norm.high <= self.group.bound + self.tol * self.signal_norm.low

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
        can_pass = min(self.upper, self.value.low) >= (1 - self.tol) * self.highest.high and self.is_near_repair()
        return self.verdict() != "undecided" or not (can_fail or can_pass)


def _squared_negativity(group: Group, C: np.ndarray) -> fmpq:
    negative = group.negative_part(C)
    if not negative.any() or not (D := to_array(group.problem.D)).any():  # for D = 0 the scale is infinite
        return ZERO
    coefficients = C[group.penalty.nonnegative]
    return inner(negative, negative) / max(inner(coefficients, coefficients), inner(group.X, group.X) / inner(D, D))
