"""Pad a problem with faint atoms, so that the atoms which matter have indices and labels past a power of two."""

import numpy as np
from scipy import sparse

from bgsc import Problem

FAINT = 0.01  # all the new atoms together, relative to the old ones. The problem stays as easy to solve as it was.


def padded(problem: Problem, count: int, within_a_block: bool, rng: np.random.Generator) -> Problem:
    """The first half of the blocks stay where they are, and the others get the labels from `count` on.

    So labels that wrap around merge blocks which matter. `within_a_block`, the first block gets the new atoms instead.
    """
    n_blocks, size = len(problem.weights), np.count_nonzero(problem.blocks == 0)
    half = n_blocks // 2
    n_new = 0 if within_a_block else count - half
    labels = np.zeros(count, int) if within_a_block else half + np.arange(n_new).repeat(size)
    atoms = rng.normal(size=(len(problem.X), len(labels))) * FAINT * np.abs(problem.D).mean() / np.sqrt(len(labels))
    place = np.argmax(problem.blocks >= half)
    D = np.hstack([problem.D[:, :place], atoms, problem.D[:, place:]])
    return problem.replace(
        D=sparse.csc_array(D) if problem._is_sparse else D,
        blocks=np.insert(problem.blocks + n_new * (problem.blocks >= half), place, labels),
        weights=np.insert(problem.weights, half, np.ones(n_new)),
        ridge=np.insert(problem.ridge, half, np.full(n_new, problem.ridge[0])),
        l1=np.insert(problem.l1, place, np.full(len(labels), problem.l1[0])),
    )
