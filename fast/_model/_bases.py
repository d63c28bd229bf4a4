"""The reconstructed penalty as a penalty on coefficients: with an orthonormal basis U_b = D_bT_b of each block,

C_b = T_bY_b    gives    D_bC_b = U_bY_b,    and at p = 2    ‖D_bC_b‖ = ‖Y_b‖.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bgsc._arguments._partition import members_by_size
from bgsc._system._memory import require_memory
from bgsc.fast._linalg._arrays import as_slice, blockwise
from bgsc.fast._linalg._double_double import DoubleDouble, double_double, rounded
from bgsc.fast._model._rank import truncate_blocks

STACK_ENTRIES = 2**19  # blocks are factored a stack at a time, which stays in cache and bounds the memory


class Stack(NamedTuple):
    """Blocks of one size, with one row for each."""

    labels: np.ndarray
    atoms: np.ndarray  # their columns of D
    columns: np.ndarray  # of U
    T: np.ndarray  # of the least norm
    exact_T: np.ndarray | DoubleDouble  # gives the same fit as T, with no rounding between it and U


class Bases:
    """Those of the wanted blocks, each at its numerical rank, side by side in `U`. Columns past a rank are zero.

    Attributes:
        labels, sizes: Those of the blocks, in the order of U.
        unclear: Whether any rank was a close call.
        may_cancel: Whether a block is so ill-conditioned that rounding its coefficients can matter.
    """

    def __init__(self, D: np.ndarray, blocks: np.ndarray, wanted: np.ndarray, precision: float, padded: bool) -> None:
        """If `padded`, all blocks get as many columns as the widest."""
        self.D = D
        widths = np.minimum(np.bincount(blocks), len(D)) * wanted
        widths = widths.max() * wanted if padded else widths
        require_memory(8 * len(D) * int(widths.sum()), "Finding a basis of each block")
        self.U = np.zeros((len(D), widths.sum()), order="F")
        self.stacks: list[Stack] = []
        self.unclear = False
        first = 0
        for labels, atoms in _stacks(blocks, wanted, len(D)):
            truncated = truncate_blocks(self._blocks(atoms), precision)
            columns = first + widths[labels[0]] * np.arange(len(labels))[:, None] + np.arange(truncated.T.shape[2])
            self.U[:, columns] = rounded(truncated.basis).swapaxes(0, 1)
            self.stacks.append(Stack(labels, atoms, columns, truncated.least_norm, truncated.T))
            self.unclear |= truncated.unclear
            first += widths[labels].sum()
        self.labels = np.concatenate([np.empty(0, int), *(stack.labels for stack in self.stacks)])
        self.sizes = widths[self.labels]
        self.may_cancel = any(isinstance(stack.exact_T, DoubleDouble) for stack in self.stacks)

    def to_user(self, Y: np.ndarray) -> np.ndarray:
        """Both are groups × signals × columns. Atoms that are in no stack get zeros."""
        C = np.zeros((*Y.shape[:2], self.D.shape[1]))
        for stack in self.stacks:
            C[..., as_slice(stack.atoms.ravel())] = blockwise(Y[..., as_slice(stack.columns.ravel())], stack.T.mT)
        return C

    def from_user(self, C: np.ndarray) -> np.ndarray:
        Y = np.zeros((*C.shape[:2], self.U.shape[1]))
        for stack in self.stacks:
            to_basis = self._blocks(stack.atoms).mT @ self._bases(stack)
            Y[..., stack.columns.ravel()] = blockwise(C[..., stack.atoms.ravel()], to_basis)
        return Y

    def exact(self) -> DoubleDouble:
        """U, inside the span of each block to double-double."""
        U = DoubleDouble(np.zeros(self.U.shape), np.zeros(self.U.shape))
        for stack in self.stacks:
            basis = double_double(self._blocks(stack.atoms)) @ stack.exact_T
            U.high[:, stack.columns], U.low[:, stack.columns] = basis.high.swapaxes(0, 1), basis.low.swapaxes(0, 1)
        return U

    def truncated_atoms(self) -> Iterator[DoubleDouble]:
        """The user's own atoms after rank truncation, as rows."""
        for stack in self.stacks:
            blocks = self._blocks(stack.atoms)
            basis = double_double(blocks) @ stack.exact_T
            yield (basis @ (basis.high.mT @ blocks)).mT.reshape(-1, len(self.D))

    def reconstructed_norms(self, C: np.ndarray, p: float) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The labels of each stack, and their ‖D_bC_b‖_p for each group, at the user's own coefficients."""
        for stack in self.stacks:
            own = C.reshape(-1, C.shape[2])[:, stack.atoms].swapaxes(0, 1)
            fits = (double_double(own) @ self._blocks(stack.atoms).mT).high
            yield stack.labels, np.linalg.norm(fits.reshape(len(own), len(C), -1), p, axis=2)

    def _blocks(self, atoms: np.ndarray) -> np.ndarray:
        return self.D[:, as_slice(atoms.ravel())].reshape(len(self.D), *atoms.shape).swapaxes(0, 1)

    def _bases(self, stack: Stack) -> np.ndarray:
        return self.U[:, stack.columns].swapaxes(0, 1)


def _stacks(blocks: np.ndarray, wanted: np.ndarray, n: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The wanted blocks, a few of one size at a time: their labels and their atoms."""
    for labels, atoms in members_by_size(blocks):
        labels, atoms = labels[wanted[labels]], atoms[wanted[labels]]
        count = max(1, STACK_ENTRIES // (n * atoms.shape[1]))
        for first in range(0, len(labels), count):
            yield labels[first : first + count], atoms[first : first + count]
