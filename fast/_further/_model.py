"""A reduced problem with its atoms sorted: the free ones, the excluded ones, and the others block by block."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from bgsc.fast._further._penalty import Penalty
from bgsc.fast._presolve._reductions import Reduction

T = TypeVar("T")

MAX_CACHED_ENTRIES = 2**23  # of all the copies of D that are kept for different weights


class Model:
    """What all groups and all λ share.

    Attributes:
        free: The atoms that have neither a cost nor a sign. They are projected out, and fitted last.
        atoms: The others that are not excluded, in the order of the penalty's columns.
        by_row: Whether all signals have the same weights.
        unclear: Whether any rank so far was a close call.
    """

    def __init__(self, reduction: Reduction) -> None:
        self.problem = problem = reduction.problem
        self.by_row = problem.fit_weights.ndim == 1
        self.unclear = False
        self._cache: dict[Any, Any] = {}

        m = problem.D.shape[1]
        w, tau, rho = problem.weights[problem.blocks], problem.l1, problem.ridge[problem.blocks]
        has_sign = problem.nonnegative & (np.arange(m) < m - reduction.n_constant)
        is_free = (w == 0) & (tau == 0) & (rho == 0) & ~has_sign
        self.free = np.flatnonzero(is_free)
        order = np.argsort(problem.blocks, kind="stable")
        self.atoms = atoms = order[(np.isfinite(w) & ~is_free)[order]]

        if problem.p == 1:
            w, tau = np.zeros(m), tau + w
        # With no norm to tie them, the atoms of a block are blocks of their own.
        labels = np.where(w > 0, problem.blocks, -1 - np.arange(m) // reduction.parts)[atoms]
        firsts = np.flatnonzero(np.diff(labels, prepend=m))
        starts = np.append(firsts, len(atoms))
        self.penalty = Penalty(starts, w[atoms][firsts], tau[atoms], rho[atoms], problem.nonnegative, reduction.parts)

    def cached(self, key: Any, make: Callable[[], T]) -> T:
        """Keeps the result while there is room. Two threads may both make it, to the same effect."""
        if key in self._cache:
            return self._cache[key]
        made = make()
        if len(self._cache) <= 1 + MAX_CACHED_ENTRIES // self.problem.D.size:
            self._cache[key] = made
        return made
