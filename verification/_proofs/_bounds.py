"""The best bounds so far on one group's optimum, and the verdict that they give on an answer."""

from typing import Literal

import numpy as np
from flint import fmpq

from bgsc.verification._proofs._dual import DualPoint, dual_point
from bgsc.verification._proofs._group import Group
from bgsc.verification._proofs._rational import ZERO, norm, number, zeros

Verdict = Literal["pass", "fail", "undecided"]


class Bounds:
    """For the answer C of a feasible group.

    Attributes:
        value: The objective of C, leaving out any excluded block that it uses.
        repair: The feasible point that a pass also judges. It is C if C is feasible.
        highest: A bound on the objectives of both C and its repair.
        best: The feasible point of least objective, which is at most `upper`.
        dual: The dual feasible point of greatest value.
    """

    def __init__(self, group: Group, C: np.ndarray, repair: np.ndarray, tol: float) -> None:
        self.group, self.C, self.tol = group, C, number(tol)
        self.uses_excluded = bool(C[group.dictionary.excluded].any())
        self.value = group.objective(C)
        self.best, self.upper = repair, group.objective(repair).high
        self.repair = C if group.is_feasible(C) else repair
        self.highest = max(self.value.high, self.upper)
        self.distance = group.dictionary.penalty(self.repair - C).high
        self.residual, self.size = norm(group.residual(C)), norm(group.X)
        Z = {block.label: zeros(*group.X.shape) for block in group.dictionary.blocks if block.reconstructed}
        self.dual = DualPoint(zeros(*group.X.shape), Z, ZERO)

    def update_upper(self, C: np.ndarray) -> None:
        repaired = self.group.repair(C)
        if repaired is not None and (value := self.group.objective(repaired).high) < self.upper:
            self.best, self.upper = repaired, value

    def update_lower(self, Theta: np.ndarray, Z: dict[int, np.ndarray] | None = None) -> None:
        point = dual_point(self.group, Theta, Z)
        if point.value > self.dual.value:
            self.dual = point

    def violates_constraint(self) -> bool:
        return not self.group.penalised and self.residual.low > self.group.bound + self.tol * self.size.high

    def meets_constraint(self) -> bool:
        return self.group.penalised or self.residual.high <= self.group.bound + self.tol * self.size.low

    def is_near_repair(self) -> bool:
        """Whether Ω(repair − C) is within √tol of the objective. If not, the two objectives agree only by chance."""
        return self.distance**2 <= self.tol * self.highest**2

    def gap(self) -> fmpq:
        return 1 - min(self.dual.value, self.value.low) / self.highest if self.highest else ZERO

    def optimum_gap(self) -> fmpq:
        """The relative width of the bounds on the optimum."""
        return 1 - self.dual.value / self.upper if self.upper else ZERO

    def verdict(self) -> Verdict:
        if self.uses_excluded or self.violates_constraint() or self.upper < (1 - self.tol) * self.value.low:
            return "fail"
        return "pass" if self.gap() <= self.tol and self.meets_constraint() and self.is_near_repair() else "undecided"

    def is_final(self) -> bool:
        """Whether no witness could change the verdict."""
        can_fail = self.dual.value < (1 - self.tol) * self.value.low
        can_pass = min(self.upper, self.value.low) >= (1 - self.tol) * self.highest and self.is_near_repair()
        return self.verdict() != "undecided" or not (can_fail or can_pass)
