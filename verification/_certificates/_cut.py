"""The problem that the bounds are about: the user's, with the rank rule applied where coefficients cost nothing."""

from functools import cached_property

import numpy as np

from bgsc import Problem
from bgsc._partition import members
from bgsc.verification._certificates._balls import Ball, Operand, product, residual
from bgsc.verification._certificates._norms import Bounds, Groups
from bgsc.verification._certificates._spans import CutBlock


class CutProblem:
    """A problem's objective and residual. They take the user's own D if `as_given`, and otherwise the cut blocks.

    Attributes:
        free: All unpenalised atoms as one block, if any of them is not zero.
        labels: Those of the blocks that pay a penalty.
        blocks: The atoms of each of these.
        penalised: All of their atoms, block after block.
        starts: Where each block starts among them.
        weights: Those of the same blocks, as a column.
        reconstructed: The same blocks, cut, under the reconstructed penalty. Otherwise it is empty.
        changed: The blocks that the cut may have changed.
    """

    def __init__(self, problem: Problem, multiple: float = 1) -> None:
        self.problem = problem
        self.multiple = multiple  # of the rank rule's threshold
        self.D = problem.D
        self.X = problem.X.reshape(len(self.D), -1)
        self.groups = Groups(problem.groups)

        atom_weights = problem.weights[problem.blocks]
        self.excluded = np.isinf(atom_weights)
        free_atoms = np.flatnonzero(atom_weights == 0)
        self.free = self._cut(free_atoms) if self.D[:, free_atoms].any() else None

        pays = (problem.weights > 0) & np.isfinite(problem.weights)
        if problem.reconstructed:
            pays &= np.bincount(problem.blocks, self.D.any(axis=0)) > 0
        self.labels = np.flatnonzero(pays)
        self.blocks = blocks = [atoms for atoms, counts in zip(members(problem.blocks), pays, strict=True) if counts]
        self.penalised = np.concatenate([free_atoms[:0], *blocks])
        self.starts = starts_of([len(atoms) for atoms in blocks])
        self.weights = problem.weights[pays, None]
        self.reconstructed = [self._cut(atoms) for atoms in blocks] if problem.reconstructed else []

        self.cut_blocks = self.reconstructed + ([self.free] if self.free else [])
        self.changed = [block for block in self.cut_blocks if block.is_changed]

    def _cut(self, atoms: np.ndarray) -> CutBlock:
        return CutBlock(self.D, atoms, self.problem._precision, self.multiple)

    def residual(self, X: np.ndarray, C: np.ndarray, as_given: bool = False) -> Ball:
        """X − DC."""
        used = C.any(axis=1)
        R = residual(X, self.D[:, used], C[used])
        for block in [] if as_given else self.changed:
            R += block.removed @ C[block.atoms]
        return R

    def product(self, C: np.ndarray) -> Ball:
        """DC."""
        return -self.residual(np.zeros(()), C)

    def block_fit(self, b: int, C: Operand, as_given: bool = False) -> Ball:
        """D_bC_b, for a place b among the penalised blocks."""
        atoms = self.blocks[b]
        fit = product(self.D[:, atoms], C[atoms])
        if self.reconstructed and self.reconstructed[b].is_changed and not as_given:
            fit -= self.reconstructed[b].removed @ C[atoms]
        return fit

    def block_norms(self, C: Operand, as_given: bool = False) -> Bounds:
        """‖C_b‖_p or ‖D_bC_b‖_p, penalised blocks × groups."""
        if not self.reconstructed:
            return self.groups.norms(C[self.penalised], self.problem.p, self.starts)
        fits = (self.block_fit(b, C, as_given) for b in range(len(self.blocks)))
        norms = [self.groups.norms(fit, self.problem.p) for fit in fits]
        return Bounds(np.array([norm.lower for norm in norms]), np.array([norm.upper for norm in norms]))

    def penalty(self, C: Operand, as_given: bool = False) -> Bounds:
        """Ω(C), without the excluded blocks."""
        return (self.block_norms(C, as_given) * self.weights).sum()

    def objective(self, C: np.ndarray, as_given: bool = False) -> Bounds:
        """Without the excluded blocks."""
        misfit = self.groups.norms(self.residual(self.X, C, as_given))
        return self.combined(misfit, self.penalty(C, as_given))

    def combined(self, misfit: Bounds, penalty: Bounds) -> Bounds:
        """The objective, from ‖X − DC‖ and Ω(C)."""
        return penalty if self.problem.lam is None else misfit * misfit * 0.5 + penalty * self.problem.lam

    def less_unpenalised(self, M: np.ndarray) -> Ball:
        """M, less a combination of the cut unpenalised atoms that is nearly its least-squares fit."""
        if self.free is None:
            return Ball.exact(M)
        C = self.free.span.least_squares(M)
        R = residual(M, self.free.D, C)
        return R + self.free.removed @ C if self.free.is_changed else R

    @cached_property
    def signal(self) -> Ball:
        """The part of X outside the unpenalised span. The fit comes off first, so that an offset costs no digits."""
        R = self.less_unpenalised(self.X)
        return R - self.free.span.project(R) if self.free else R


def starts_of(sizes: list[int]) -> np.ndarray:
    """Where each part starts, if they come one after another."""
    return np.cumsum([0, *sizes])[:-1]


def objective(problem: Problem, C: np.ndarray) -> np.ndarray:
    """Each group's objective, as a plain number. It is infinite for a group that uses an excluded block."""
    cut = CutProblem(problem)
    C = C.reshape(problem.D.shape[1], -1)
    return np.where(cut.groups.any(C[cut.excluded]), np.inf, cut.objective(C, as_given=True).estimate())
