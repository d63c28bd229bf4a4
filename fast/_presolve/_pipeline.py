"""Compose the transforms of the dictionary: blocks → unpenalised span → scale → rows. None depends on λ or on X."""

import numpy as np

from bgsc._memory import require_memory
from bgsc._problem import Problem
from bgsc.fast._linalg._arrays import reciprocal
from bgsc.fast._linalg._double_double import DoubleDouble, double_double, stacked
from bgsc.fast._penalty import Penalty
from bgsc.fast._presolve._blocks import BlockMap, BlockStack, change_variables, side_by_side
from bgsc.fast._presolve._range import Range
from bgsc.fast._presolve._rows import Rows, double_double_rows, plain_rows, whole_range
from bgsc.fast._presolve._scaling import dictionary_scale
from bgsc.fast._presolve._unpenalised import Unpenalised
from bgsc.fast._standard import StandardForm


class Presolve:
    """The standard form of a problem, and the way back.

    Attributes:
        standard: The standard form in the user's rows, or None if no penalised block is of any use.
        width: How many columns its dictionary has.
        scale: What that was divided by, to be of unit size.
        unpenalised: The unpenalised atoms, if there are any.
        unclear: Whether any rank was a close call.
        cancels: Whether the coefficients can be far larger than their penalty, so that rounding them matters.
    """

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.max_residual = problem.max_residual or 0.0
        is_penalised = np.isfinite(problem.weights) & (problem.weights > 0)
        require_memory(_least_bytes(problem, is_penalised), "Factoring D for the fast solver")
        stacks = change_variables(problem, is_penalised)
        self.unpenalised = Unpenalised.of(problem)
        projected = self._project(stacks)
        self.scale = dictionary_scale(stacks)
        self.width = sum(len(stack.A) * stack.A.shape[2] for stack in projected)
        self.standard = self._standard_form(stacks, projected)

        self.unclear = any(part.unclear for part in (*stacks, self.unpenalised) if part is not None)
        self.cancels = bool(self.unpenalised) or any(isinstance(stack.exact_T, DoubleDouble) for stack in stacks)
        self._block_map = BlockMap(projected, problem.D.shape[1], self.scale)
        self._stacks = [stack._replace(A=np.empty(0)) for stack in projected]  # The standard form has a copy of A.

        self._rotated: tuple[Rows, StandardForm] | None = None
        if problem.form != "penalised" and self.standard is not None:
            numerical_range = Range(problem, stacks, self.unpenalised)
            rows = self._rows_within(numerical_range, self.standard.A)
            self._rotated = rows, self.standard.with_orthogonal_rows(rows.A)
            self.unclear |= numerical_range.unclear

    def rotated(self) -> tuple[Rows, StandardForm]:
        """The standard form with orthogonal rows. The penalised form needs it only at a small λ, and cuts nothing."""
        assert self.standard is not None
        if self._rotated is None:
            atoms = self._accurate_atoms()
            norms = np.linalg.norm(atoms.high, axis=1, keepdims=True)
            atoms = self._outside_span(atoms)
            rows = double_double_rows(atoms.mT, whole_range((atoms * reciprocal(norms)).mT))
            self._rotated = rows, self.standard.with_orthogonal_rows(rows.A)
        return self._rotated

    def accurate_dictionary(self) -> DoubleDouble:
        """The standard dictionary in the user's rows, in double-double."""
        return self._outside_span(self._accurate_atoms()).mT

    def remainder(self, X: np.ndarray | DoubleDouble) -> np.ndarray | DoubleDouble:
        """What the unpenalised atoms leave of X, which is groups × signals × rows."""
        return self.unpenalised.remainder(X) if self.unpenalised else X

    def from_user(self, C: np.ndarray) -> np.ndarray:
        """Standard coefficients for the user's. Both are groups × signals × columns."""
        return self._block_map.from_user(C)

    def to_user(self, Y: np.ndarray, X: np.ndarray | DoubleDouble) -> np.ndarray:
        """The user's coefficients for standard ones."""
        C = self._block_map.to_user(Y)
        if self.unpenalised:
            self.unpenalised.restore(self.problem.D, C, X)
        return C

    def _project(self, stacks: list[BlockStack]) -> list[BlockStack]:
        if not self.unpenalised:
            return stacks
        return [self.unpenalised.project_blocks(stack, self.problem.p) for stack in stacks]

    def _standard_form(self, stacks: list[BlockStack], projected: list[BlockStack]) -> StandardForm | None:
        """The penalty is that of the blocks before the projection, and the dictionary is that of the blocks after."""
        problem = self.problem
        A = side_by_side([stack.A for stack in projected], len(problem.D))
        if not A.any():
            return None
        A /= self.scale
        sizes = np.concatenate([np.full(len(stack.A), stack.A.shape[2]) for stack in stacks])
        L = np.concatenate([stack.basis() for stack in stacks]) if problem.reconstructed and problem.p == 1 else None
        return StandardForm(A, Penalty.of(sizes, problem.p, L), n_signals=len(problem.groups))

    def _rows_within(self, numerical_range: Range, A: np.ndarray) -> Rows:
        basis = numerical_range.plain_basis
        rows = None if basis is None else plain_rows(A, basis)
        return rows or double_double_rows(self.accurate_dictionary(), numerical_range.accurate_basis())

    def _accurate_atoms(self) -> DoubleDouble:
        """The standard atoms, as rows, before the unpenalised span is projected out."""
        D = self.problem.D
        blocks = (double_double(stack.blocks_of(D)) @ stack.exact_T for stack in self._stacks)
        return stacked([block.mT.reshape(-1, len(D)) for block in blocks]) * (1 / self.scale)

    def _outside_span(self, atoms: DoubleDouble) -> DoubleDouble:
        return self.unpenalised.project_off(atoms) if self.unpenalised else atoms


def _least_bytes(problem: Problem, is_penalised: np.ndarray) -> int:
    """The blocks are held as stacks and side by side. The range takes three more copies of their atoms."""
    n = len(problem.X)
    sizes = np.bincount(problem.blocks)[is_penalised]
    columns = 2 * np.minimum(sizes, n).sum()
    if problem.form != "penalised":
        columns += 3 * sizes.sum()
    return 8 * n * int(columns)
