"""The blocks of a working set as descent needs them. Each is rotated once, when it joins, and none ever leaves.

A block's coefficients are C_b = V_b Y_b/(w_b·scale), where V_b makes its atoms orthogonal. Its penalty is then a plain
norm of Y_b.
"""

import math
from typing import NamedTuple

import numpy as np

from bgsc.fast._kernels._descent import Dictionary
from bgsc.fast._linalg._svd import block_rotations
from bgsc.fast._methods._choice import MAX_GRAM_ATOMS
from bgsc.fast._working_set._blocks import AllBlocks

STACK_ENTRIES = 2**17  # blocks are copied and rotated a stack at a time, which stays in cache
SPARE_ROWS = 4  # times as many as are needed are reserved, which costs nothing until they are written


class Rotations(NamedTuple):
    """Those of the blocks of one size, with one row for each block."""

    atoms: np.ndarray  # of D
    columns: np.ndarray  # of Y
    T: np.ndarray  # C_b = T_b Y_b


class RotatedBlocks:
    """`A` has the rotated atoms as rows, and `e` their squared norms. Block b is rows starts[b] to starts[b + 1]."""

    def __init__(self, blocks: AllBlocks) -> None:
        self.blocks = blocks
        self.scale = 0.0  # the largest spectral norm among the first blocks to join
        self.largest = 0.0  # the largest of all so far, as a multiple of that
        self.A = self._reserved = np.empty((0, len(blocks.D)))
        self.e = np.empty(0)
        self.starts = np.zeros(1, np.intp)
        self._rotations: dict[int, Rotations] = {}
        self._single = self._reserved_single = np.empty(self.A.shape, np.float32)
        self._gram = np.empty((0, 0), np.float32)

    def add(self, joining: np.ndarray) -> None:
        """Append the blocks of this mask."""
        n = len(self.blocks.D)
        self._reserve(len(self.A) + self.blocks.sizes @ joining)
        for labels, atoms in self.blocks.by_size:
            chosen = joining[labels].nonzero()[0]
            count = max(1, STACK_ENTRIES // (n * atoms.shape[1]))
            for first in range(0, len(chosen), count):
                some = chosen[first : first + count]
                self._add_stack(atoms[some], self.blocks.inverse_weights[labels[some], None])

    def for_kernel(self, use_gram: bool) -> Dictionary:
        return Dictionary(self._extended_gram() if use_gram else self._single, use_gram, self.e, self.starts)

    def gram_multiplications(self) -> float:
        """Those that the Gram matrix still lacks. They are infinite if it would take too much memory."""
        if len(self.A) > MAX_GRAM_ATOMS:
            return math.inf
        return (len(self.A) ** 2 - len(self._gram) ** 2) * self.A.shape[1] / 2

    def to_user(self, Y: np.ndarray) -> np.ndarray:
        C = np.zeros((len(Y), self.blocks.D.shape[1]))
        for atoms, columns, T in self._rotations.values():
            C.T[atoms] = T @ Y.T[columns]
        return C

    def from_user(self, C: np.ndarray) -> np.ndarray:
        """The columns of each T_b are orthogonal, and of one length."""
        Y = np.zeros((len(C), len(self.A)))
        for atoms, columns, T in self._rotations.values():
            Y.T[columns] = T.mT @ C.T[atoms] / np.vecdot(T.mT, T.mT)[..., None]
        return Y

    def _add_stack(self, atoms: np.ndarray, inverse_weights: np.ndarray) -> None:
        stack = self.blocks.D.T[atoms]  # blocks × atoms × rows
        count, k, n = stack.shape
        # The Gram matrix hides weak directions, but so does single precision. V is orthogonal whatever it hides.
        # Without the copy NumPy would call BLAS's symmetric product, which is several times as slow on small blocks.
        S, V = np.linalg.eigh(stack @ stack.copy().mT) if k <= n else block_rotations(stack.mT)
        if not self.scale:
            self.scale = float((np.abs(S) ** (0.5 if k <= n else 1) * inverse_weights).max())
        T = V * (inverse_weights / (self.scale or 1))[..., None]
        first, last = len(self.A), len(self.A) + count * T.shape[2]
        new = self._reserved[first:last]
        product = np.multiply if k == 1 else np.matmul  # They agree there, and the first is far quicker.
        product(T.mT, stack, out=new.reshape(count, -1, n))
        self._reserved_single[first:last] = new
        self.A, self._single = self._reserved[:last], self._reserved_single[:last]
        e = np.vecdot(new, new)
        self.e = np.concatenate([self.e, e])
        self.largest = max(self.largest, math.sqrt(e.max()))

        columns = np.arange(first, last).reshape(count, -1)
        self.starts = np.concatenate([self.starts, columns[:, -1] + 1])
        rotations = Rotations(atoms, columns, T)
        if earlier := self._rotations.get(k):
            rotations = Rotations(*map(np.concatenate, zip(earlier, rotations, strict=True)))
        self._rotations[k] = rotations

    def _reserve(self, rows: int) -> None:
        if rows > len(self._reserved):
            n, m = self.blocks.D.shape
            shape = min(SPARE_ROWS * rows, m), n
            self._reserved, self._reserved_single = np.empty(shape), np.empty(shape, np.float32)
            self._reserved[: len(self.A)] = self.A
            self._reserved_single[: len(self.A)] = self._single

    def _extended_gram(self) -> np.ndarray:
        known, width = len(self._gram), len(self.A)
        if not known:
            self._gram = self._single @ self._single.T
        elif known < width:
            old, new = self._single[:known], self._single[known:]
            gram = np.empty((width, width), np.float32)
            gram[:known, :known] = self._gram
            gram[known:, known:] = new @ new.T
            gram[known:, :known] = new @ old.T
            gram[:known, known:] = gram[known:, :known].T
            self._gram = gram
        return self._gram
