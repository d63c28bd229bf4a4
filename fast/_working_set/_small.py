"""A small dictionary, rotated whole. Its cost is that of Python, so what counts here is the number of calls."""

import math

import numpy as np

from bgsc._problem import Problem
from bgsc.fast._kernels._descent import Dictionary
from bgsc.fast._kernels._jacobi import rotate_blocks


class SmallDictionary:
    """As `RotatedBlocks`, with every block in it from the start. One matrix T holds all the rotations: C = YT."""

    largest = 1.0

    def __init__(self, problem: Problem) -> None:
        blocks = problem.blocks
        order = blocks.argsort(kind="stable")
        self.starts = blocks[order].searchsorted(np.arange(len(problem.weights) + 1))
        inverse_weights = 1 / problem.weights[blocks[order]]
        self.T = np.zeros((len(blocks), len(blocks)))
        self.T[np.arange(len(blocks)), order] = inverse_weights
        self.A = np.multiply(problem._D.T[order], inverse_weights[:, None], order="C")
        rotate_blocks(self.A, self.T, self.starts)

        self.e = np.vecdot(self.A, self.A)
        self.scale = math.sqrt(self.e[self.e.argmax()]) or 1.0
        self.e *= self.scale**-2
        self.A *= 1 / self.scale

    def gram_multiplications(self) -> float:
        """No Gram matrix would repay the cost of its call."""
        return math.inf

    def for_kernel(self, use_gram: bool) -> Dictionary:
        return Dictionary(self.A.astype(np.float32), False, self.e, self.starts)

    def to_user(self, Y: np.ndarray) -> np.ndarray:
        return Y @ self.T / self.scale

    def from_user(self, C: np.ndarray) -> np.ndarray:
        """The rows of T are orthogonal. Those of an excluded block are zero."""
        squared_norms = np.vecdot(self.T, self.T)
        return self.scale * C @ self.T.T / np.where(squared_norms > 0, squared_norms, 1)
