"""Whether working sets would cost less than presolving all the blocks. Costs are nanoseconds, as measured."""

from bgsc._problem import Problem
from bgsc.fast._methods._choice import MAX_GRAM_ATOMS

PRESOLVE_COST = 15  # for each entry of the blocks
GRAM_COST = 0.03  # for each entry and atom
PASSES_COST = 3  # for each entry and group, of descent without a Gram matrix
ROUNDS_COST = 2e6  # of Python, for each group on working sets


def has_scores(problem: Problem) -> bool:
    """Whether a formula says how far each block is from joining."""
    return problem.lam is not None and (problem.p == 2 or not problem.reconstructed)


def wants_working_sets(problem: Problem, n_groups: int) -> bool:
    if not has_scores(problem):
        return False
    if n_groups == 1 and not problem.reconstructed and problem.weights.all():
        return True
    n, m = problem._D.shape
    on_all_blocks = n * m * (PRESOLVE_COST + min(GRAM_COST * m if m <= MAX_GRAM_ATOMS else 1e9, PASSES_COST * n_groups))
    width = min(n, m)
    return n_groups * (ROUNDS_COST + n * width * (PRESOLVE_COST + GRAM_COST * width)) < on_all_blocks
