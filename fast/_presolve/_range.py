"""The range of the dictionary in the exact and bounded forms, at the numerical rank of all its atoms together."""

import numpy as np

from bgsc._problem import Problem
from bgsc.fast._linalg._arrays import reciprocal
from bgsc.fast._linalg._double_double import DoubleDouble, double_double, stacked
from bgsc.fast._linalg._svd import orthonormaliser, right_svd
from bgsc.fast._presolve import _rank
from bgsc.fast._presolve._blocks import BlockStack, side_by_side
from bgsc.fast._presolve._rows import MAX_PLAIN_CONDITION, leading_range
from bgsc.fast._presolve._unpenalised import Unpenalised


class Range:
    """The directions that the penalised blocks add to the unpenalised span.

    Attributes:
        unclear: Whether the rank was a close call.
        plain_basis: An orthonormal basis, or None if double precision cannot give a good one.
    """

    def __init__(self, problem: Problem, stacks: list[BlockStack], unpenalised: Unpenalised | None) -> None:
        self.problem = problem
        self.stacks = stacks
        self.unpenalised = unpenalised
        blocks = [self._cut_atoms(stack) for stack in stacks]
        if unpenalised:
            basis = unpenalised.basis.high
            blocks.append((basis @ (basis.T @ unpenalised.D))[None])
        atoms = side_by_side(blocks, len(problem.D))
        self.atom_norms = _rank.atom_norms(atoms)
        unit_atoms = atoms * reciprocal(self.atom_norms)
        is_tall = len(atoms) > atoms.shape[1]  # The right singular vectors then cost far less than the left ones.
        (S,), (V,) = right_svd((unit_atoms if is_tall else unit_atoms.T)[None])
        kept, self.unclear = _rank.significant(S, len(atoms), self.atom_norms, problem._precision)
        self.rank = max(int(kept.sum()) - (unpenalised.rank if unpenalised else 0), 0)
        is_plain = not unpenalised and S.max() < MAX_PLAIN_CONDITION * S[kept].min()
        self.plain_basis = V[:, kept] if is_plain else None
        if is_plain and is_tall:
            basis = unit_atoms @ (V[:, kept] / S[kept])
            self.plain_basis = basis @ orthonormaliser(basis)

    def accurate_basis(self) -> DoubleDouble:
        n = len(self.problem.D)
        atoms = stacked([self._accurate_cut_atoms(stack).mT.reshape(-1, n) for stack in self.stacks])
        unit_atoms = atoms * reciprocal(self.atom_norms[: len(atoms.high), None])
        if self.unpenalised:
            unit_atoms = self.unpenalised.project_off(unit_atoms)
        return leading_range(unit_atoms.mT, self.rank)

    def _cut_atoms(self, stack: BlockStack) -> np.ndarray:
        """The stack's own atoms, after the rank rule."""
        blocks = stack.blocks_of(self.problem.D)
        if not self.problem.reconstructed:
            return blocks
        basis = stack.basis()
        return basis @ (basis.mT @ blocks)

    def _accurate_cut_atoms(self, stack: BlockStack) -> DoubleDouble:
        """As `_cut_atoms`, and inside the span of each block to double-double."""
        blocks = double_double(stack.blocks_of(self.problem.D))
        if not self.problem.reconstructed:
            return blocks
        A = blocks @ stack.exact_T
        return A @ (A.high.mT @ blocks.high * reciprocal(stack.norms)[:, None, None] ** 2)
