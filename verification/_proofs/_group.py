"""One group's program: its objective, its constraint, and the nearest point that meets it."""

from functools import cached_property

import numpy as np
from flint import fmpq

from bgsc.verification._proofs._dictionary import Dictionary
from bgsc.verification._proofs._rational import ZERO, Enclosure, inner, number, product, root, round_up

OVERSHOOT = 1 + fmpq(1, 2**10)  # Newton's method approaches the bound from outside, and has to cross it
MAX_NEWTON_STEPS = 100  # it needs a few for each scale of singular values


class Group:
    """The signals X of one group. `bound` is ε in the bounded form, and otherwise 0."""

    def __init__(self, dictionary: Dictionary, X: np.ndarray) -> None:
        self.dictionary, self.problem, self.X = dictionary, dictionary.problem, X
        self.penalised = self.problem.lam is not None
        self.bound = number(self.problem.max_residual or 0)

    def residual(self, C: np.ndarray) -> np.ndarray:
        return self.X - product(self.problem.D, C)

    def objective(self, C: np.ndarray) -> Enclosure:
        penalty = self.dictionary.penalty(C)
        if not self.penalised:
            return penalty
        residual = self.residual(C)
        misfit = inner(residual, residual) / 2
        return Enclosure(penalty.low + misfit, penalty.high + misfit)

    def is_feasible(self, C: np.ndarray) -> bool:
        if C[self.dictionary.excluded].any():
            return False
        if self.penalised:
            return True
        residual = self.residual(C)
        return inner(residual, residual) <= self.bound**2

    @cached_property
    def outside(self) -> np.ndarray:
        """The part of X that no coefficients can fit."""
        return self.dictionary.range.project_off(self.X)

    @cached_property
    def squared_slack(self) -> fmpq:
        """What is left of ε² for the residual within the range. It is negative if nothing is feasible."""
        return self.bound**2 - inner(self.outside, self.outside)

    def repair(self, C: np.ndarray) -> np.ndarray | None:
        """The nearest feasible point, if any. Unpenalised coefficients move freely, and the others at their cost."""
        C = self.dictionary.refit_free(C, self.X)
        if self.is_feasible(C):
            return C
        if self.squared_slack < 0:
            return None
        multiplier = self._nearest_multiplier(self.residual(C) - self.outside)
        return self.dictionary.refit_free(C + self.dictionary.ridge_step(multiplier), self.X)

    def _nearest_multiplier(self, R: np.ndarray) -> np.ndarray:
        """Λ of the ridge step whose residual just meets the bound, by Newton's method on 1/‖residual‖ over κ = 1/μ."""
        dictionary, slack = self.dictionary, root(self.squared_slack).low
        At = dictionary.unit_cost_atoms.T
        kappa, residual, damped = ZERO, R, R
        for _ in range(MAX_NEWTON_STEPS if slack else 0):
            squared = inner(residual, residual)
            slope = inner(product(At, residual), product(At, damped))
            excess = (squared - self.squared_slack) / (slack * (root(squared).high + slack))
            kappa = round_up((kappa + excess * squared / slope) * OVERSHOOT)
            mu = 1 / kappa
            multiplier = dictionary.ridge_multiplier(R, mu)
            residual = multiplier * mu
            if inner(residual, residual) <= self.squared_slack:
                return multiplier
            damped = dictionary.ridge_multiplier(residual, mu) * mu
        return dictionary.ridge_multiplier(R, ZERO)
