"""What all groups and all λ share: the atoms in the order of their blocks, and one penalty for p = 1 and 2."""

import numpy as np

from bgsc._problem import Problem, weights_by_entry
from bgsc.fast._sparse._blocks import BlockPenalty
from bgsc.fast._sparse._design import Design
from bgsc.fast._sparse._span import FreeSpan

# The free atoms are held as an array, and projected out, if there are few enough. Otherwise they join the descent.
MAX_PROJECTED_ATOMS = 200
MAX_PROJECTED_ENTRIES = 2**22


class SparseDictionary:
    """`atoms` are the columns of D that descent works on, and `projected` the free ones that it need not see."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        weights = problem.weights[problem.blocks]
        is_used = np.isfinite(weights) & (np.diff(problem._D.indptr) > 0)
        is_free = is_used & (weights == 0) & (problem.l1 == 0) & (problem.ridge == 0)[problem.blocks]
        is_projected = is_free & _can_project(problem, int(is_free.sum()))
        self.projected = np.flatnonzero(is_projected)
        atoms = np.flatnonzero(is_used & ~is_projected)
        self.atoms = atoms[np.argsort(problem.blocks[atoms], kind="stable")]
        self.penalty = _penalty(problem, self.atoms)
        is_whole = np.array_equal(self.atoms, np.arange(len(weights)))
        self.A = problem._D if is_whole else problem._D[:, self.atoms]
        self.shared = self._design(problem.fit_weights[None]) if problem.fit_weights.ndim == 1 else None
        patterns = range(1 if self.shared else len(problem.groups)) if self.projected.size else ()
        self.unclear = any(self.design(np.array([signal])).span.unclear for signal in patterns)

    def design(self, signals: np.ndarray) -> Design:
        """The dictionary as these signals see it."""
        return self.shared or self._design(weights_by_entry(self.problem).T[signals])

    def _design(self, W: np.ndarray) -> Design:
        free = self.problem._D[:, self.projected].toarray() if self.projected.size else np.empty((W.shape[1], 0))
        if self.problem.intercept:
            free = np.column_stack([free, np.ones(len(free))])
        root_weights = np.sqrt(W)
        return Design(self.A, root_weights, FreeSpan(self.problem, free, root_weights))


def _can_project(problem: Problem, count: int) -> bool:
    copies = 1 if problem.fit_weights.ndim == 1 else np.bincount(problem.groups).max()
    is_small = count <= MAX_PROJECTED_ATOMS and copies * count * len(problem.X) <= MAX_PROJECTED_ENTRIES
    return bool(is_small and not problem.nonnegative)


def _penalty(problem: Problem, atoms: np.ndarray) -> BlockPenalty:
    """A block's norm is an ℓ1 term at p = 1, or on one entry. Atoms that no norm ties are blocks of their own."""
    labels = problem.blocks[atoms]
    weights = problem.weights[labels]
    l1 = problem.l1[atoms]
    is_lasso = len(problem.weights) == len(problem.blocks) and problem.groups.max() + 1 == len(problem.groups)
    if problem.p == 1 or is_lasso:
        weights, l1 = np.zeros(len(atoms)), l1 + weights
    first = np.flatnonzero((np.diff(labels, prepend=-1) != 0) | (weights == 0))
    starts = np.append(first, len(atoms))
    return BlockPenalty(starts, weights[first], l1, problem.ridge[labels], problem.nonnegative)
