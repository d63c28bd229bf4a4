"""One group's program: its objective, and the step from any point to a feasible one, primal or dual."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from flint import fmpq

from bgsc.verification._proofs._dictionary import Dictionary
from bgsc.verification._proofs._penalty import ByBlock
from bgsc.verification._proofs._rational import (
    ZERO,
    Enclosure,
    inner,
    norm,
    number,
    product,
    root,
    round_down,
    round_up,
    zeros,
)

OVERSHOOT = 1 + fmpq(1, 2**10)  # Newton's method approaches the bound from outside, and has to cross it
MAX_NEWTON_STEPS = 100  # it needs a few for each scale of singular values
SCALE_BITS = 128  # kept of the factor that makes Θ feasible, far more than any tol needs
INTERIOR = 1 - fmpq(1, 2**SCALE_BITS)  # leaves room for the checker's own rounding of the dual norms


class DualPoint(NamedTuple):
    """A feasible Θ, its `Penalty.dual_variables`, and its value, which is at most the optimum."""

    Theta: np.ndarray
    Z: ByBlock
    value: fmpq


class Group:
    """The signals X of one group. `bound` is ε in the bounded form, and otherwise 0."""

    def __init__(self, dictionary: Dictionary, X: np.ndarray) -> None:
        self.dictionary = dictionary
        self.problem = dictionary.problem
        self.penalty = dictionary.penalty
        self.X = X
        self.penalised = self.problem.lam is not None
        self.bound = number(self.problem.max_residual or 0)

    def residual(self, C: np.ndarray) -> np.ndarray:
        return self.X - product(self.problem.D, C)

    def objective(self, C: np.ndarray) -> Enclosure:
        """Ω(C), or ½‖X − DC‖² + λΩ(C) in the penalised form."""
        penalty = self.penalty.value(C)
        if not self.penalised:
            return penalty
        residual = self.residual(C)
        misfit = inner(residual, residual) / 2
        return Enclosure(penalty.low + misfit, penalty.high + misfit)

    def is_feasible(self, C: np.ndarray) -> bool:
        if C[self.penalty.excluded].any():
            return False
        if self.penalised:
            return True
        residual = self.residual(C)
        return inner(residual, residual) <= self.bound**2

    def origin(self) -> DualPoint:
        """Θ = 0, which is always feasible."""
        return DualPoint(zeros(*self.X.shape), self.penalty.zero_dual_variables(self.X.shape[1]), ZERO)

    def dual_point(self, Theta: np.ndarray, guesses: ByBlock | None = None) -> DualPoint:
        """The best feasible multiple tΘ, once Θ is projected off the free atoms. `guesses` are nearly valid Z.

        Its value is t·(⟨X,Θ⟩ − ε‖Θ‖), less ½t²‖Θ‖² in the penalised form.
        """
        Theta = self.dictionary.free_span.project_off(Theta)
        Z = self.penalty.dual_variables(Theta, product(self.dictionary.transpose, Theta), guesses)
        slope = inner(self.X, Theta)
        if self.bound:
            slope -= self.bound * norm(Theta).high
        curvature = inner(Theta, Theta) if self.penalised else ZERO
        t = ZERO
        # Feasibility needs 1/t ≥ the dual norm, and the value peaks at 1/t = curvature/slope.
        if slope > 0 and (reciprocal := max(self.penalty.dual_norm(Z), curvature / slope)):
            t = round_down(INTERIOR / reciprocal, SCALE_BITS)
        value = t * slope - t**2 * curvature / 2
        return DualPoint(Theta * t, {label: Z[label] * t for label in Z}, value)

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
        dictionary = self.dictionary
        slack = root(self.squared_slack).low
        At = dictionary.unit_cost_atoms.T
        kappa = ZERO
        residual = damped = R  # (I + κAAᵀ)⁻¹R and (I + κAAᵀ)⁻²R
        for _ in range(MAX_NEWTON_STEPS if slack else 0):
            squared = inner(residual, residual)
            slope = inner(product(At, residual), product(At, damped))  # of −½‖residual‖² over κ
            # ‖residual‖/slack − 1, without the cancellation
            excess = (squared - self.squared_slack) / (slack * (root(squared).high + slack))
            kappa = round_up((kappa + excess * squared / slope) * OVERSHOOT)
            mu = 1 / kappa
            multiplier = dictionary.ridge_multiplier(R, mu)
            residual = multiplier * mu
            if inner(residual, residual) <= self.squared_slack:
                return multiplier
            damped = dictionary.ridge_multiplier(residual, mu) * mu
        return dictionary.ridge_multiplier(R, ZERO)
