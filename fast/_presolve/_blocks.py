"""Change the variables of each penalised block, C_b = T_b Y_b, so that its penalty is a plain norm of Y_b.

T_b absorbs the weight. At p = 2 it also makes the block's atoms orthogonal, and under the reconstructed penalty
it makes them orthonormal, at the block's numerical rank. `BlockMap` is the way back.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bgsc._memory import require_memory
from bgsc._partition import members_by_size
from bgsc._problem import Problem
from bgsc.fast._linalg._arrays import as_slice, blockwise, reciprocal
from bgsc.fast._linalg._double_double import DoubleDouble, double_double, rounded
from bgsc.fast._linalg._svd import block_rotations, right_svd
from bgsc.fast._presolve._rank import cut_blocks

STACK_ENTRIES = 2**19  # blocks are factored a stack at a time, which stays in cache and bounds the memory
MAX_L1_BLOCK = 1024  # atoms. Its T is square, so a wider block is split, which leaves the ℓ1 norm as it is.


class BlockStack(NamedTuple):
    """Blocks of one size, each with C_b = T_b Y_b and D_b C_b = A_b Y_b for the standard coefficients Y_b."""

    atoms: np.ndarray  # their columns of D, one row per block
    T: np.ndarray
    A: np.ndarray
    norms: np.ndarray  # the spectral norm of each A_b
    exact_T: np.ndarray | DoubleDouble  # gives the same fit as T, with no rounding between it and A
    unclear: bool = False  # whether the rank of some block is

    def blocks_of(self, D: np.ndarray) -> np.ndarray:
        return D[:, self.atoms].swapaxes(0, 1)

    def basis(self) -> np.ndarray:
        """Under the reconstructed penalty, an orthonormal basis of each block."""
        return self.A * reciprocal(self.norms)[:, None, None]


def change_variables(problem: Problem, wanted: np.ndarray) -> list[BlockStack]:
    """For the wanted blocks, whose weights are positive and finite."""
    transform = _orthonormalised if problem.reconstructed else _rotated
    stacks = []
    for labels, atoms, blocks in stacks_of(problem, wanted):
        if problem.p == 1 and not problem.reconstructed and atoms.shape[1] > MAX_L1_BLOCK:
            labels, atoms, blocks = _as_single_atoms(labels, atoms, blocks)
        stacks.append(transform(problem, atoms, blocks, 1 / problem.weights[labels, None, None]))
    if problem.reconstructed and problem.p == 1:  # Their bases make up the penalty's L, which has one width.
        width = max((stack.A.shape[2] for stack in stacks), default=0)
        padded_entries = 2 * len(problem.D) * width * int(wanted.sum())  # as stacks, and side by side
        require_memory(8 * padded_entries, "The reconstructed penalty at p = 1, which pads all blocks to the widest,")
        return [_padded(stack, width) for stack in stacks]
    return stacks


class BlockMap:
    """Between the user's coefficients and standard ones, both groups × signals × columns."""

    def __init__(self, stacks: list[BlockStack], n_atoms: int, scale: float) -> None:
        self.n_atoms = n_atoms
        self.maps = [(as_slice(stack.atoms.ravel()), stack.T.mT / scale) for stack in stacks]

    def to_user(self, Y: np.ndarray) -> np.ndarray:
        """Atoms that are in no stack get zeros."""
        C = np.zeros((*Y.shape[:2], self.n_atoms))
        first = 0
        for atoms, T in self.maps:
            last = first + T.shape[0] * T.shape[1]
            C[..., atoms] = blockwise(Y[..., first:last], T)
            first = last
        return C

    def from_user(self, C: np.ndarray) -> np.ndarray:
        pieces = [blockwise(C[..., atoms], np.linalg.pinv(T)) for atoms, T in self.maps]
        return np.concatenate([C[..., :0], *pieces], axis=-1)


def stacks_of(problem: Problem, wanted: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """The wanted blocks, a few of one size at a time: their labels, their atoms, and their stacked matrices."""
    n = len(problem.D)
    for labels, atoms in members_by_size(problem.blocks):
        labels, atoms = labels[wanted[labels]], atoms[wanted[labels]]
        count = max(1, STACK_ENTRIES // (n * atoms.shape[1]))
        for first in range(0, len(labels), count):
            some = atoms[first : first + count]
            blocks = problem.D[:, as_slice(some.ravel())].reshape(n, *some.shape).transpose(1, 0, 2)
            yield labels[first : first + count], some, blocks


def side_by_side(stacks: list[np.ndarray], n: int) -> np.ndarray:
    """Stacks of blocks of n rows as one dictionary, with each atom contiguous in memory."""
    atoms = np.empty((sum(stack.size for stack in stacks) // n, n))
    first = 0
    for stack in stacks:
        last = first + stack.size // n
        atoms[first:last].reshape(stack.mT.shape)[:] = stack.mT
        first = last
    return atoms.T


def _as_single_atoms(labels: np.ndarray, atoms: np.ndarray, blocks: np.ndarray) -> tuple[np.ndarray, ...]:
    return np.repeat(labels, atoms.shape[1]), atoms.reshape(-1, 1), blocks.mT.reshape(atoms.size, -1, 1)


def _rotated(problem: Problem, atoms: np.ndarray, blocks: np.ndarray, inverse_weights: np.ndarray) -> BlockStack:
    if problem.p == 2:
        S, V = block_rotations(blocks)
    else:  # The ℓ1 norm does not survive a rotation.
        S = right_svd(blocks)[0]
        V = np.eye(blocks.shape[2])
    T = V * inverse_weights
    return BlockStack(atoms, T, A=(T.mT @ blocks.mT).mT, norms=S.max(axis=1) * inverse_weights.ravel(), exact_T=T)


def _orthonormalised(
    problem: Problem, atoms: np.ndarray, blocks: np.ndarray, inverse_weights: np.ndarray
) -> BlockStack:
    cut = cut_blocks(blocks, problem._precision)
    A = rounded(cut.basis) * inverse_weights
    norms = inverse_weights.ravel() * A.any(axis=(1, 2))
    return BlockStack(atoms, cut.least_norm * inverse_weights, A, norms, cut.T * inverse_weights, cut.unclear)


def _padded(stack: BlockStack, width: int) -> BlockStack:
    padding = ((0, 0), (0, 0), (0, width - stack.A.shape[2]))
    exact_T = double_double(stack.exact_T)
    exact_T = DoubleDouble(np.pad(exact_T.high, padding), np.pad(exact_T.low, padding))
    return stack._replace(T=np.pad(stack.T, padding), A=np.pad(stack.A, padding), exact_T=exact_T)
