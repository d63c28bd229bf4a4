"""Whether working sets would cost less than presolving all the blocks. Costs are nanoseconds, as measured."""

import numpy as np

from bgsc._problem import Problem
from bgsc.fast._methods._choice import MAX_GRAM_ATOMS
from bgsc.fast._working_set._route import WorkingSets
from bgsc.fast._working_set._whole import WholeSet

PRESOLVE_COST = 15  # for each entry of the blocks
GRAM_COST = 0.03  # for each entry and atom
PASSES_COST = 0.5  # for each entry and group, of descent without a Gram matrix
ROUNDS_COST = 2e6  # of Python, for each group on working sets

ENTRY_COST = 4  # for each entry of a small dictionary and of its T
JACOBI_COST = 2  # for each entry of those, and each other atom in its block
SMALL_SAVING = 3e5  # what a small dictionary saves in Python


def working_set_route(problem: Problem, batches: list[np.ndarray]) -> type[WorkingSets | WholeSet] | None:
    if not has_scores(problem):
        return None
    n_groups = sum(map(len, batches))
    if n_groups == 1 and not problem.reconstructed and np.count_nonzero(problem.weights) == len(problem.weights):
        return WholeSet if _is_small(problem) else WorkingSets
    n, m = problem._D.shape
    gram_cost = GRAM_COST * m if m <= MAX_GRAM_ATOMS else np.inf
    on_all_blocks = n * m * (PRESOLVE_COST + min(gram_cost, PASSES_COST * n_groups))
    width = min(n, m)
    on_working_sets = n_groups * (ROUNDS_COST + n * width * (PRESOLVE_COST + GRAM_COST * width))
    return WorkingSets if on_working_sets < on_all_blocks else None


def has_scores(problem: Problem) -> bool:
    """Whether a formula says how far each block is from joining."""
    return problem.lam is not None and (problem.p == 2 or not problem.reconstructed)


def _is_small(problem: Problem) -> bool:
    n, m = problem._D.shape
    sizes = np.bincount(problem.blocks)
    n_pairs = (int(sizes.dot(sizes)) - m) // 2
    return (n + m) * (ENTRY_COST * m + JACOBI_COST * n_pairs) < SMALL_SAVING
