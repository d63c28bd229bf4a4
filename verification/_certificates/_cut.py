"""The problem that the bounds are about: the user's, with the rank rule applied where coefficients cost nothing."""

from functools import cached_property

import numpy as np

from bgsc import Problem
from bgsc.verification._certificates._arithmetic._balls import Ball, residual
from bgsc.verification._certificates._arithmetic._norms import Bounds, Groups
from bgsc.verification._certificates._arithmetic._spans import CutBlock
from bgsc.verification._certificates._penalty import penalty_of


class CutProblem:
    """A problem's objective and residual. They take the user's own D if `as_given`, and otherwise the cut blocks.

    Attributes:
        threshold_factor: What the rank rule's threshold is multiplied by. It is 1 but for trying nearby cuts.
        excluded: Whether each atom has an infinite weight.
        unpenalised: All atoms of weight 0 as one block, if any of them is not zero.
        cut_blocks: The blocks to which the rank rule applies.
        changed: Those that it may have changed.
    """

    def __init__(self, problem: Problem, threshold_factor: float = 1) -> None:
        self.problem = problem
        self.threshold_factor = threshold_factor
        self.D = problem.D
        self.X = problem.X.reshape(len(self.D), -1)
        self.groups = Groups(problem.groups)

        atom_weights = problem.weights[problem.blocks]
        self.excluded = np.isinf(atom_weights)
        unpenalised_atoms = np.flatnonzero(atom_weights == 0)
        self.unpenalised = None
        if self.D[:, unpenalised_atoms].any():
            self.unpenalised = CutBlock(self.D, unpenalised_atoms, problem._precision, threshold_factor)
        self.penalty = penalty_of(problem, self.groups, self.unpenalised, threshold_factor)

        self.cut_blocks = self.penalty.cut_blocks + ([self.unpenalised] if self.unpenalised else [])
        self.changed = [block for block in self.cut_blocks if block.is_changed]

    def residual(self, X: np.ndarray, C: np.ndarray, as_given: bool = False) -> Ball:
        """X − DC."""
        used = C.any(axis=1)
        R = residual(X, self.D[:, used], C[used])
        if not as_given:
            for block in self.changed:
                R += block.removed @ C[block.atoms]
        return R

    def fit(self, C: np.ndarray) -> Ball:
        """DC."""
        return -self.residual(np.zeros(()), C)

    def objective(self, C: np.ndarray, as_given: bool = False) -> Bounds:
        """For each group, without the excluded blocks."""
        misfit = self.groups.norms(self.residual(self.X, C, as_given))
        return self.objective_from(misfit, self.penalty.value(C, as_given))

    def objective_from(self, misfit: Bounds, penalty: Bounds) -> Bounds:
        """From ‖X − DC‖ and Ω(C)."""
        if self.problem.lam is None:
            return penalty
        return misfit * misfit * 0.5 + penalty * self.problem.lam

    @cached_property
    def remainder(self) -> Ball:
        """The part of X that is orthogonal to the unpenalised atoms."""
        if self.unpenalised is None:
            return Ball.exact(self.X)
        R = self.unpenalised.remainder(self.X)  # The fit comes off first, so that an offset costs no digits.
        return R - self.unpenalised.span.project(R)


def objective(problem: Problem, C: np.ndarray) -> np.ndarray:
    """Each group's objective, as a plain number. It is infinite for a group that uses an excluded block."""
    cut = CutProblem(problem)
    C = C.reshape(problem.D.shape[1], -1)
    return np.where(cut.groups.any(C[cut.excluded]), np.inf, cut.objective(C, as_given=True).estimate())
