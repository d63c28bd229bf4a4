"""One group over a small D, which is its own working set."""

from functools import cached_property

import numpy as np

from bgsc._problem import Problem
from bgsc.fast._assemble import gather
from bgsc.fast._batch import solve_batch
from bgsc.fast._gap import Limits
from bgsc.fast._presolve._pipeline import Presolve
from bgsc.fast._standard import Answer
from bgsc.fast._threads import one_blas_thread, threads_for_products
from bgsc.fast._working_set._blocks import dense_at_p_2
from bgsc.fast._working_set._descent import Descent
from bgsc.fast._working_set._small import SmallDictionary


class WholeSet:
    unclear = False  # No rank is ever decided, as every block is penalised.

    def __init__(self, problem: Problem, batches: list[np.ndarray]) -> None:
        self.problem = problem
        rotated = SmallDictionary(dense_at_p_2(problem))
        self.multiplications = batches[0].size * max(rotated.A.size, rotated.T.size)  # of its largest product
        with threads_for_products(self.multiplications):
            self.descent = Descent(rotated, gather(problem.X, batches[0])[0])

    def solve(self, lam: float, signals: np.ndarray, X: np.ndarray, init: np.ndarray | None, limits: Limits) -> Answer:
        """As `WorkingSets.solve`."""
        with threads_for_products(self.multiplications):
            self.descent.begin(lam, init)
            answer = self.descent.solve(limits)
        if answer is not None:
            iterations_left = limits.max_iter - int(answer.iterations[0])
            if answer.gap[0] <= limits.tol or not iterations_left:
                return answer
            init, limits = answer.C, limits._replace(max_iter=iterations_left)
        with one_blas_thread():
            answer = solve_batch(self._presolve, lam, X, init, limits)
            self.descent.start_from(answer.C[0])
        return answer

    @cached_property
    def _presolve(self) -> Presolve:
        return Presolve(self.problem)
